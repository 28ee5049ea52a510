#include "config.h"

#include "runtime/model/stated.h"

#include <glib/gstdio.h>
#include <yaml.h>

#include "runtime/base/python.h"
#include "runtime/model/info.h"

#define METADATA_FILE "metadata.yaml"
#define MAX_DEPTH 8
#define MAX_ZIPPED_FILES 256

/* Prints the values of a YAML mapping as Python would, one event at a time. */
typedef struct {
  NpuModelInfo *found;
  GString *key, *value;
  guint depth; /* 1 inside the outermost mapping */
  struct {
    gboolean mapping;
    guint n_items; /* keys and values */
  } open[MAX_DEPTH + 1];
} Printer;

static void begin_item(Printer *self) {
  guint place = self->open[self->depth].n_items++;

  if (self->depth > 1 && place > 0)
    g_string_append(self->value, self->open[self->depth].mapping && place % 2 ? ": " : ", ");
}

static void end_item(Printer *self) {
  if (self->depth != 1)
    return;
  if (self->open[1].n_items % 2)
    g_string_assign(self->key, self->value->str);
  else
    npu_model_info_add_metadata(self->found, self->key->str, self->value->str);
  g_string_truncate(self->value, 0);
}

static void print_scalar(Printer *self, const gchar *text, gboolean plain) {
  gboolean number = plain && *text && text[strspn(text, G_CSET_DIGITS ".-")] == '\0';

  if (plain && g_ascii_strcasecmp(text, "true") == 0)
    g_string_append(self->value, "True");
  else if (plain && g_ascii_strcasecmp(text, "false") == 0)
    g_string_append(self->value, "False");
  else if (number || self->depth == 1)
    g_string_append(self->value, text);
  else
    npu_python_append_string(self->value, text);
}

/* FALSE for what is not a mapping, or is nested too deeply. */
static gboolean print_event(Printer *self, const yaml_event_t *event) {
  gboolean mapping =
      event->type == YAML_MAPPING_START_EVENT || event->type == YAML_MAPPING_END_EVENT;

  switch (event->type) {
  case YAML_MAPPING_START_EVENT:
  case YAML_SEQUENCE_START_EVENT:
    if (self->depth == MAX_DEPTH || (self->depth == 0 && !mapping))
      return FALSE;
    begin_item(self);
    if (self->depth++ > 0)
      g_string_append_c(self->value, mapping ? '{' : '[');
    self->open[self->depth].mapping = mapping;
    self->open[self->depth].n_items = 0;
    return TRUE;
  case YAML_MAPPING_END_EVENT:
  case YAML_SEQUENCE_END_EVENT:
    if (--self->depth > 0)
      g_string_append_c(self->value, mapping ? '}' : ']');
    end_item(self);
    return TRUE;
  case YAML_SCALAR_EVENT:
  case YAML_ALIAS_EVENT:
    begin_item(self);
    if (event->type == YAML_ALIAS_EVENT)
      g_string_append(self->value, "None");
    else
      print_scalar(self, (const gchar *)event->data.scalar.value,
                   event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE);
    end_item(self);
    return self->depth > 0;
  default:
    return TRUE;
  }
}

static gboolean print_mapping(const gchar *text, NpuModelInfo *found) {
  g_autoptr(GString) key = g_string_new(NULL);
  g_autoptr(GString) value = g_string_new(NULL);
  Printer printer = {found, key, value};
  gboolean sound = TRUE, ended = FALSE;
  yaml_parser_t parser;
  yaml_event_t event;

  if (!yaml_parser_initialize(&parser))
    return FALSE;
  yaml_parser_set_input_string(&parser, (const guchar *)text, strlen(text));
  while (sound && !ended && yaml_parser_parse(&parser, &event)) {
    sound = print_event(&printer, &event);
    ended = event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT;
    yaml_event_delete(&event);
  }
  yaml_parser_delete(&parser);
  return sound && ended;
}

/* Another tool's file of the same name has no stride. */
static void add_ultralytics(NpuModelInfo *info, const gchar *yaml) {
  g_autoptr(NpuModelInfo) found = npu_model_info_new();

  if (print_mapping(yaml, found) && g_hash_table_contains(found->metadata, "names") &&
      g_hash_table_contains(found->metadata, "stride"))
    npu_model_info_merge(info, found);
}

static void read_beside(NpuModelInfo *info, const NpuEngine *engine, const gchar *model) {
  g_autofree gchar *folder = g_path_get_dirname(model);
  g_autofree gchar *path = g_build_filename(folder, METADATA_FILE, NULL);
  g_autofree gchar *text = NULL;
  GStatBuf status;

  if (g_stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
      (gsize)status.st_size > NPU_MAX_STATED_BYTES)
    return;
  g_autoptr(GPtrArray) own = npu_engine_list_files(engine, model, NULL);
  if (own && g_ptr_array_find_with_equal_func(own, METADATA_FILE, g_str_equal, NULL) &&
      g_file_get_contents(path, &text, NULL, NULL))
    add_ultralytics(info, text);
}

#if HAVE_ARCHIVE

#include <archive.h>
#include <archive_entry.h>

static gchar *read_entry(struct archive *zip, struct archive_entry *entry) {
  gint64 size = archive_entry_size(entry);
  g_autofree gchar *text =
      size > 0 && (guint64)size <= NPU_MAX_STATED_BYTES ? g_malloc0(size + 1) : NULL;

  return text && archive_read_data(zip, text, size) == size ? g_steal_pointer(&text) : NULL;
}

/* Ultralytics zips JSON, and once zipped a Python dictionary as a text file. TensorFlow's tools zip
 * a label file for each language, of which the first is the default. */
static void read_zipped(NpuModelInfo *info, const gchar *path) {
  struct archive *zip = archive_read_new();
  struct archive_entry *entry;
  gboolean named_labels = FALSE;

  archive_read_support_format_zip_seekable(zip);
  gboolean open = archive_read_open_filename(zip, path, 65536) == ARCHIVE_OK;
  for (guint i = 0; open && i < MAX_ZIPPED_FILES; i++) {
    gint status = archive_read_next_header(zip, &entry);
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
      break;

    const gchar *name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
    gboolean lines = g_str_has_suffix(name, ".txt");
    g_autofree gchar *text =
        lines || g_str_equal(name, "metadata.json") ? read_entry(zip, entry) : NULL;
    if (text && *text == '{') {
      g_autofree gchar *yaml = npu_python_to_yaml(text);

      add_ultralytics(info, yaml);
    } else if (text && lines && !named_labels && !strstr(name, "calibration") &&
               !strstr(name, "vocab")) {
      named_labels = strstr(name, "label") != NULL;
      if (named_labels || !g_hash_table_contains(info->metadata, NPU_METADATA_ZIPPED_LABELS))
        npu_model_info_add_metadata(info, NPU_METADATA_ZIPPED_LABELS, text);
    }
  }
  archive_read_free(zip);
}

#else

static void read_zipped(NpuModelInfo *info, const gchar *path) {
  g_debug("%s: this build has no libarchive, so reads nothing that is zipped into it", path);
}

#endif

void npu_model_info_read_stated(NpuModelInfo *info, const NpuEngine *engine, const gchar *path) {
  if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
      g_hash_table_contains(info->metadata, "names"))
    return;
  read_beside(info, engine, path);
  if (!g_hash_table_contains(info->metadata, "names") && !g_str_has_suffix(path, ".onnx"))
    read_zipped(info, path);
}

/* Ultralytics' NMS is a loop over the pictures, which exporting unrolls. */
guint npu_model_info_get_batch_limit(const NpuModelInfo *info) {
  const gchar *arguments = g_hash_table_lookup(info->metadata, "args");
  const gchar *batch = g_hash_table_lookup(info->metadata, "batch");
  guint64 limit = 1;

  if (!npu_python_has_true(arguments, "nms") || !npu_python_has_true(arguments, "dynamic"))
    return 0;
  if (batch)
    g_ascii_string_to_unsigned(batch, 10, 1, G_MAXINT, &limit, NULL);
  return (guint)limit;
}
