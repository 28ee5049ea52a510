#include "tools/launch-line.h"

#include "runtime/stage/row.h"

#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-"
#define TEST_FRAMES 10

typedef const SimaPluginStageSpec Stage;

typedef struct {
  GString *text;
  const NpuStageTable *table;
  const LaunchEnds *ends;
  guint n_inputs, n_outputs; /* written so far */
  gboolean video_added;
  GError *error;
} Line;

static gboolean holds_only(const gchar *text, const gchar *characters) {
  return *text && text[strspn(text, characters)] == '\0';
}

static gboolean has_control_character(const gchar *text) {
  while (*text && !g_ascii_iscntrl(*text))
    text++;
  return *text != '\0';
}

/* A value passes through the shell, gst-launch-1.0's joining of its arguments, its parser, and the
 * string deserialiser. The last takes octal escapes, within quotes of its own. */
gboolean launch_append_property(GString *text, const gchar *name, const gchar *value,
                                GError **error) {
  if (holds_only(value, WORD_CHARACTERS "/.:+%@") && !g_str_equal(value, "NULL")) {
    g_string_append_printf(text, " %s=%s", name, value);
    return TRUE;
  }

  if (!g_utf8_validate(value, -1, NULL))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s: gst-launch-1.0 takes only UTF-8 names\nhint: rename it, or link to it",
                    value);

  g_autoptr(GString) inner = g_string_new(NULL);
  if (has_control_character(value) || strpbrk(value, "\"\\") || g_str_equal(value, "NULL")) {
    g_string_append(inner, "\\\"");
    for (const gchar *c = value; *c; c++)
      g_string_append_printf(inner, strchr(WORD_CHARACTERS "/.", *c) ? "%c" : "\\\\%03o",
                             (guchar)*c);
    g_string_append(inner, "\\\"");
  } else {
    g_string_append(inner, value);
  }

  g_autofree gchar *word = g_strdup_printf("%s=\"%s\"", name, inner->str);
  g_autofree gchar *quoted = g_shell_quote(word);
  g_string_append_printf(text, " %s", quoted);
  return TRUE;
}

static void add_property(Line *line, const gchar *name, const gchar *value) {
  launch_append_property(line->text, name, value, line->error ? NULL : &line->error);
}

/* The line runs from any folder. */
static void add_path(Line *line, const gchar *name, const gchar *path) {
  g_autofree gchar *absolute = npu_path_make_absolute(path);

  add_property(line, name, absolute);
}

/* An optional pad that no stage feeds is left out. */
static gboolean uses_pad(Stage *stage, guint pad) {
  for (guint i = 0; i < stage->input_bindings_len; i++) {
    const SimaPluginInputBinding *binding = &stage->input_bindings[i];

    if (binding->sink_pad == pad && (binding->required || binding->source_stage != NPU_NO_NAME))
      return TRUE;
  }
  return pad == 0;
}

/* How many of @stage's pads @source feeds; with NULL, how many are open. */
static guint count_links(const NpuStageTable *table, Stage *source, Stage *stage) {
  guint count = 0;

  for (guint pad = 0; pad < npu_stage_count_pads(stage); pad++)
    count += uses_pad(stage, pad) && npu_stage_find_source(table, stage, pad) == source;
  return count;
}

static guint count_readers(const NpuStageTable *table, Stage *source) {
  guint count = 0;

  for (guint i = 0; i < table->stages_len; i++)
    count += count_links(table, source, &table->stages[i]);
  return count;
}

static guint count_video_readers(const NpuStageTable *table) {
  guint count = 0;

  for (guint i = 0; i < table->stages_len; i++)
    count += npu_stage_is_preprocess(&table->stages[i]);
  return count;
}

void launch_count_ends(const NpuStageTable *table, guint *inputs, guint *outputs) {
  guint video_readers = count_video_readers(table);

  *inputs = count_readers(table, NULL) - video_readers + (video_readers > 0);
  *outputs = 0;
  for (guint i = 0; i < table->stages_len; i++)
    *outputs += count_readers(table, &table->stages[i]) == 0;
}

/* A link can name only an element whose name is a plain word. Our own names have a colon, so they
 * never clash with one. */
static void add_name(Line *line, Stage *stage) {
  if (holds_only(stage->element_name, WORD_CHARACTERS) && g_ascii_isalpha(*stage->element_name) &&
      !g_str_equal(stage->element_name, "NULL"))
    g_string_append(line->text, stage->element_name);
  else
    g_string_append_printf(line->text, "stage:%td", stage - line->table->stages);
}

static void add_tee_name(Line *line, Stage *stage) {
  g_string_append_printf(line->text, "tee:%td", stage - line->table->stages);
}

static guint64 count_input_bytes(Stage *stage, guint pad) {
  guint64 size = 0;

  for (guint segment = 0; segment < stage->physical_inputs_len; segment++) {
    gboolean on_pad = FALSE;

    for (guint i = 0; i < stage->input_bindings_len; i++) {
      const SimaPluginInputBinding *binding = &stage->input_bindings[i];

      on_pad |= binding->sink_pad == pad &&
                stage->logical_inputs[binding->logical_input].physical_index == segment;
    }
    size += on_pad ? stage->physical_inputs[segment].size_bytes : 0;
  }
  return size;
}

static const Input *take_input(Line *line) {
  return line->ends->inputs ? line->ends->inputs->pdata[line->n_inputs++] : NULL;
}

static void add_video_source(Line *line) {
  if (line->video_added) {
    g_string_append(line->text, " tee:video.");
    return;
  }

  const Input *input = take_input(line);
  if (input) {
    g_string_append(line->text, " npusrc");
    add_property(line, "uri", input->uri);
  } else {
    g_string_append_printf(line->text, " videotestsrc num-buffers=%d", TEST_FRAMES);
  }
  if (count_video_readers(line->table) > 1)
    g_string_append(line->text, " ! tee name=tee:video");
  line->video_added = TRUE;
}

static void add_sound_source(Line *line) {
  const Input *input = take_input(line);

  if (input) {
    g_string_append(line->text, " uridecodebin");
    add_property(line, "uri", input->uri);
  } else {
    g_string_append_printf(line->text, " audiotestsrc num-buffers=%d", TEST_FRAMES);
  }
  g_string_append(line->text, " ! audioconvert ! audioresample");
}

static void add_byte_source(Line *line, guint64 size) {
  const Input *input = take_input(line);

  if (!input) {
    g_string_append_printf(
        line->text,
        " fakesrc num-buffers=%d filltype=zero sizetype=fixed sizemax=%" G_GUINT64_FORMAT,
        TEST_FRAMES, size);
  } else if (input->path) {
    g_string_append(line->text, " filesrc");
    add_path(line, "location", input->path);
  } else {
    g_string_append(line->text, " urisourcebin");
    add_property(line, "uri", input->uri);
  }
}

/* Writes what feeds @pad, up to the "!". A bare line leaves an open pad alone. */
static gboolean add_feeder(Line *line, Stage *stage, guint pad) {
  Stage *source = npu_stage_find_source(line->table, stage, pad);

  if (!uses_pad(stage, pad) || (!source && line->ends->bare))
    return FALSE;
  if (npu_stage_is_preprocess(stage)) {
    add_video_source(line);
  } else if (npu_stage_is_window(stage)) {
    add_sound_source(line);
  } else if (!source) {
    add_byte_source(line, count_input_bytes(stage, pad));
  } else if (pad > 0 || source != stage - 1) {
    g_string_append_c(line->text, ' ');
    (count_readers(line->table, source) > 1 ? add_tee_name : add_name)(line, source);
    g_string_append_c(line->text, '.');
  }
  /* Each branch of a tee needs a thread, for a sink to hold while it prerolls. Sinks with
   * async=false would need none, but a short stream then often loses its EOS. */
  gboolean from_tee = npu_stage_is_preprocess(stage)
                          ? count_video_readers(line->table) > 1
                          : source && count_readers(line->table, source) > 1;
  g_string_append(line->text, from_tee ? " ! queue !" : " !");
  return TRUE;
}

static void add_sink(Line *line, Stage *stage) {
  const gchar *path = line->ends->outputs ? line->ends->outputs[line->n_outputs++] : NULL;
  gboolean results = stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE;

  if (results)
    g_string_append(line->text, " ! npujson");
  g_string_append(line->text, path ? " ! filesink" : results ? " ! fdsink" : " ! fakesink");
  if (path)
    add_path(line, "location", path);
}

static void add_stage(Line *line, Stage *stage) {
  guint readers = count_readers(line->table, stage);

  add_feeder(line, stage, 0);
  g_string_append_printf(line->text, " %s name=", stage->plugin_kind);
  add_name(line, stage);
  add_property(line, "stage-id", stage->logical_stage_id);
  if (count_links(line->table, NULL, stage) > 0)
    add_path(line, "manifest", line->ends->manifest);
  if (readers > 1) {
    g_string_append(line->text, " ! tee name=");
    add_tee_name(line, stage);
  } else if (readers == 0 && !line->ends->bare) {
    add_sink(line, stage);
  }
}

gchar *launch_line_new(const NpuStageTable *table, const LaunchEnds *ends, GError **error) {
  Line line = {.text = g_string_new(NULL), .table = table, .ends = ends};

  for (guint i = 0; i < table->stages_len; i++)
    add_stage(&line, &table->stages[i]);
  for (Stage *stage = table->stages; stage < table->stages + table->stages_len; stage++) {
    for (guint pad = 1; pad < npu_stage_count_pads(stage); pad++) {
      if (!add_feeder(&line, stage, pad))
        continue;
      g_string_append_c(line.text, ' ');
      add_name(&line, stage);
      g_string_append_printf(line.text, ".sink_%u", pad);
    }
  }
  g_string_append_c(line.text, '\n');
  if (line.error)
    g_propagate_error(error, line.error);

  gchar *text = g_string_free(line.text, line.error != NULL);
  return text ? g_strchug(text) : NULL;
}
