#include "tools/commands/run-sound.h"

#include "runtime/base/private.h"
#include "runtime/stage/row.h"
#include "tools/media/input.h"
#include "tools/media/interrupt.h"
#include "tools/media/outfile.h"
#include "tools/media/pipe.h"

#define LINE                                                                                       \
  "filesrc name=file ! decodebin name=decoder caps=audio/x-raw expose-all-streams=false ! "        \
  "npuinfer name=model ! npujson name=json ! appsink name=out"

typedef struct {
  Outfile *json;
  guint64 n_windows;
  GstClockTime heard;
  GError *output_error;
} Progress;

gboolean plan_takes_sound(const NpuPlan *plan) {
  const SimaPluginStageSpec *entry = npu_stage_find_entry(npu_plan_get_table(plan));

  return entry && npu_stage_is_window(entry);
}

static gboolean set_property(GQuark name, const GValue *value, gpointer element) {
  gst_util_set_object_arg(element, g_quark_to_string(name), g_value_get_string(value));
  return TRUE;
}

/* A file must not make us fetch what it names, as a playlist would. The values are decodebin's
 * GstAutoplugSelectResult, which has no header. */
static gint select_factory(GstElement *bin, GstPad *pad, GstCaps *caps, GstElementFactory *factory,
                           gpointer unused) {
  enum {
    TRY = 0,
    SKIP = 2
  };
  const gchar *kind = gst_element_factory_get_metadata(factory, GST_ELEMENT_METADATA_KLASS);

  return strstr(kind, "Adaptive") || strstr(kind, "Network") ? SKIP : TRY;
}

static Pipe *open_input(const SoundRun *run, const Input *input, GError **error) {
  if (!input->path || !input->finite || input->still) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "this model listens, and run gives it only files of sound\n"
                "hint: for a microphone or a stream, use the element npuinfer");
    return NULL;
  }

  g_autoptr(Pipe) pipe = pipe_new(LINE, error);
  if (!pipe)
    return NULL;
  g_object_set(pipe_get(pipe, "file"), "location", input->path, NULL);
  g_signal_connect(pipe_get(pipe, "decoder"), "autoplug-select", G_CALLBACK(select_factory), NULL);
  g_object_set(pipe_get(pipe, "model"), "plan", run->plan, NULL);
  gst_structure_foreach(run->all, set_property, pipe_get(pipe, "model"));
  gst_structure_foreach(run->first, set_property, pipe_get(pipe, "model"));
  g_object_set(pipe_get(pipe, "json"), "source", input->name, NULL);
  return pipe_start(pipe, error) ? g_steal_pointer(&pipe) : NULL;
}

static gboolean goes_on(const SoundRun *run, const Progress *progress) {
  return !progress->output_error && !interrupt_has_come() &&
         (!run->max_windows || progress->n_windows < run->max_windows);
}

static void write_line(Progress *progress, GstBuffer *line) {
  GstMapInfo map;

  if (!gst_buffer_map(line, &map, GST_MAP_READ))
    return;
  outfile_write(progress->json, map.data, map.size, &progress->output_error);
  gst_buffer_unmap(line, &map);
  progress->n_windows++;
  progress->heard += GST_BUFFER_DURATION(line);
}

static gboolean read_input(const SoundRun *run, const Input *input, Progress *progress) {
  g_autoptr(GError) error = NULL;
  g_autoptr(Pipe) pipe = open_input(run, input, &error);
  guint64 before = progress->n_windows;

  while (pipe && goes_on(run, progress)) {
    g_autoptr(GstSample) sample = pipe_pull(pipe, &error);

    if (!sample)
      break;
    write_line(progress, gst_sample_get_buffer(sample));
  }

  gboolean is_silent = progress->n_windows == before && !interrupt_has_come();
  if (g_error_matches(error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
      (is_silent && !error))
    cli_message("%s: it holds no sound that can be decoded here", input->name);
  else if (error)
    cli_message("%s: %s", input->name, error->message);
  return !error && !is_silent;
}

CliStatus sound_run(const SoundRun *run, FileClaims *claims) {
  g_autoptr(GError) error = NULL;
  g_autoptr(Outfile) json = NULL;
  gint64 started = g_get_monotonic_time();
  gboolean all_read = TRUE;

  if (g_str_equal(run->json, "-") || file_claims_add_output(claims, run->json, &error))
    json = outfile_new(run->json, OUTFILE_WHOLE, &error);
  if (!json)
    return cli_fail(error);

  Progress progress = {json};
  interrupt_catch();
  for (guint i = 0; i < run->inputs->len && goes_on(run, &progress); i++)
    all_read &= read_input(run, run->inputs->pdata[i], &progress);
  error = progress.output_error;
  if (error || (progress.n_windows && !outfile_commit(json, &error)))
    return cli_fail(error);
  if (progress.n_windows && !run->quiet)
    cli_message("%" G_GUINT64_FORMAT " window%s, of %.2f s of sound, in %.2f s", progress.n_windows,
                progress.n_windows == 1 ? "" : "s", (gdouble)progress.heard / GST_SECOND,
                (gdouble)(g_get_monotonic_time() - started) / G_USEC_PER_SEC);
  return all_read ? CLI_OK : CLI_FAILED;
}
