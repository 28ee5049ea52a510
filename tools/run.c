/* gst-npu run: inputs through a model, to JSON Lines, annotated files and the screen. */
#include <math.h>

#include "runtime/decode/result-json.h"
#include "runtime/decode/result.h"
#include "tools/cli.h"
#include "tools/media/annotate.h"
#include "tools/media/window.h"

#define PROGRESS_INTERVAL (G_USEC_PER_SEC / 10)
#define MAX_MANIFESTS 8

static struct {
  gchar **inputs;
  gchar *json;
  gchar *output;
  gboolean show;
  gchar *frames;
  gchar *threshold;
  gchar *iou;
  gboolean quiet;
} options;

static const GOptionEntry entries[] = {
    {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.inputs,
     "A video, an image, a folder of images, a URI or a camera; may be repeated", "INPUT"},
    {"json", 0, 0, G_OPTION_ARG_FILENAME, &options.json,
     "Write a line of JSON for each frame; - is standard output, the default with no other output",
     "FILE"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output,
     "Write the annotated video (.mp4 .mkv .mov .webm .avi .ts), image (.png .jpg .bmp .tif) or "
     "folder",
     "OUTPUT"},
    {"show", 0, 0, G_OPTION_ARG_NONE, &options.show, "Show the annotated picture in a window"},
    {"frames", 'n', 0, G_OPTION_ARG_STRING, &options.frames, "Stop after N frames in all", "N"},
    {"threshold", 0, 0, G_OPTION_ARG_STRING, &options.threshold,
     "The lowest score kept, in place of the manifest's", "0..1"},
    {"iou", 0, 0, G_OPTION_ARG_STRING, &options.iou,
     "The overlap that suppresses a box, in place of the manifest's", "0..1"},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &options.quiet, "Print no progress and no summary"},
    {NULL},
};

typedef struct {
  guint64 max_frames;
  gdouble threshold, iou; /* -1: the manifest's */
  GPtrArray *inputs;
  NpuPlan *plans[MAX_MANIFESTS]; /* one for each manifest */
  guint n_plans;
  Feed *feed;

  Outfile *json;
  GString *line;
  Annotator *annotator;
  Window *window;

  guint64 frames, detections;
  gint64 started, reported;

  const Input *input;   /* of the last frame */
  guint64 empty_frames; /* how many that input has given, if none had a detection; or 0 */
  gboolean warned;
} Run;

static void run_clear(Run *run) {
  g_clear_pointer(&run->window, window_free);
  g_clear_pointer(&run->annotator, annotator_free);
  g_clear_pointer(&run->json, outfile_free);
  g_clear_pointer(&run->feed, feed_free);
  for (guint i = 0; i < run->n_plans; i++)
    npu_plan_unref(run->plans[i]);
  g_clear_pointer(&run->inputs, g_ptr_array_unref);
  g_string_free(run->line, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static gboolean parse_options(Run *run) {
  if (!options.inputs) {
    cli_usage_error("run needs an input: -i VIDEO, IMAGE, FOLDER, URI or CAMERA");
    return FALSE;
  }
  if (options.output && annotator_find_kind(options.output) == ANNOTATE_UNKNOWN) {
    cli_usage_error("-o \"%s\" is not a known kind of video or image; a folder's name may end in /",
                    options.output);
    return FALSE;
  }
  return cli_parse_count("--frames", options.frames, &run->max_frames) &&
         cli_parse_number("--threshold", options.threshold, 0, 1, &run->threshold) &&
         cli_parse_number("--iou", options.iou, 0, 1, &run->iou);
}

static gboolean output_holds_inputs(const Run *run) {
  const Input *first = run->inputs->pdata[0];

  return !options.output || annotator_find_kind(options.output) != ANNOTATE_IMAGE ||
         run->max_frames == 1 || (run->inputs->len == 1 && first->still);
}

static gboolean check_decodes(const gchar *manifest, NpuPlan *plan, GError **error) {
  const NpuStageTable *table = npu_plan_get_table(plan);

  return table->stages[table->stages_len - 1].payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "%s ends in tensors, so there are no results to write\n"
                  "hint: add a \"decode\" section, or dump the tensors with the line that "
                  "\"gst-npu pipeline\" prints",
                  manifest);
}

static FileClaims *claim_inputs(const Run *run, gchar **manifests) {
  FileClaims *claims = file_claims_new();

  for (guint plan = 0; plan < run->n_plans; plan++) {
    const NpuStageTable *table = npu_plan_get_table(run->plans[plan]);

    file_claims_add(claims, manifests[plan], "the manifest");
    for (guint i = 0; i < table->stages_len; i++)
      if (table->stages[i].payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA)
        file_claims_add(claims, table->stages[i].payload.processmla.model_path, "the model");
  }
  for (guint i = 0; i < run->inputs->len; i++)
    file_claims_add(claims, ((Input *)run->inputs->pdata[i])->path, "an input");
  return claims;
}

static gboolean open_outputs(Run *run, gchar **manifests, GError **error) {
  g_autoptr(GHashTable) claims = claim_inputs(run, manifests);
  const gchar *json = options.json || options.output || options.show ? options.json : "-";

  if (options.show) {
    run->window = window_new(error);
    if (!run->window)
      return FALSE;
  }
  if (options.output) {
    run->annotator = annotator_new(options.output, run->inputs, claims, error);
    if (!run->annotator)
      return FALSE;
  }
  if (json && (g_str_equal(json, "-") || file_claims_add_output(claims, json, error)))
    run->json = outfile_new(json, OUTFILE_GROWS, error);
  return !json || run->json;
}

static gboolean write_json(Run *run, const FeedFrame *frame, GError **error) {
  const NpuFrameInfo info = {
      .source = frame->input->name,
      .frame = frame->index,
      .time = GST_CLOCK_TIME_IS_VALID(frame->time) ? (gdouble)frame->time / GST_SECOND : NAN,
      .width = frame->width,
      .height = frame->height,
  };
  g_autoptr(GError) cause = NULL;

  npu_json_append_frame(g_string_truncate(run->line, 0), &info, frame->result);
  if (outfile_write(run->json, run->line->str, run->line->len, &cause))
    return TRUE;
  /* Ctrl-C also ends the program that reads our pipe, which must not cost the video. */
  if (feed_is_interrupted() && g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_PIPE))
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&cause));
  return FALSE;
}

static void show_progress(Run *run, const FeedFrame *frame) {
  gint64 now = g_get_monotonic_time();
  gdouble seconds = (gdouble)(now - run->started) / G_USEC_PER_SEC;
  g_autofree gchar *share = NULL;

  if (options.quiet || now - run->reported < PROGRESS_INTERVAL)
    return;
  run->reported = now;
  if (frame->progress > 0)
    share = g_strdup_printf(", %.0f%%, %.0f s left", 100 * frame->progress,
                            seconds / frame->progress - seconds);
  cli_progress("frame %" G_GUINT64_FORMAT ", %.1f fps%s", run->frames, run->frames / seconds,
               share ? share : "");
}

static void warn_of_nothing(Run *run, guint64 frames, const gchar *source) {
  cli_message("warning: nothing was found in the %" G_GUINT64_FORMAT " frame%s of %s%s", frames,
              frames == 1 ? "" : "s", source,
              run->warned
                  ? ""
                  : "\nhint: if something should have been, the preprocessing may be wrong; "
                    "\"gst-npu tune MANIFEST -i INPUT\" tries others");
  run->warned = TRUE;
}

/* An empty picture among others is common; a whole empty clip is not. */
static void end_input(Run *run) {
  if (run->empty_frames > 0 && !run->input->still)
    warn_of_nothing(run, run->empty_frames, run->input->name);
}

static void watch_for_nothing(Run *run, const FeedFrame *frame) {
  gboolean empty =
      frame->result && frame->result->detections && frame->result->detections->len == 0;

  if (frame->index == 0)
    end_input(run);
  run->input = frame->input;
  run->empty_frames = empty && (frame->index == 0 || run->empty_frames > 0) ? frame->index + 1 : 0;
}

static gboolean on_frame(const FeedFrame *frame, gpointer data, GError **error) {
  Run *run = data;

  if ((run->json && !write_json(run, frame, error)) ||
      (run->annotator && !annotator_write(run->annotator, frame, error)) ||
      (run->window && !window_show(run->window, frame, error)))
    return FALSE;
  if (run->window && window_is_closed(run->window))
    feed_stop(run->feed);
  watch_for_nothing(run, frame);
  run->frames++;
  run->detections += frame->result ? npu_result_get_n_detections(frame->result) : 0;
  show_progress(run, frame);
  return TRUE;
}

/* A run that gave no frame leaves old files as they were. */
static gboolean close_outputs(Run *run, GError **error) {
  return run->frames == 0 || ((!run->annotator || annotator_finish(run->annotator, error)) &&
                              (!run->json || outfile_commit(run->json, error)));
}

static void print_summary(const Run *run) {
  const FeedTotals *totals = feed_get_totals(run->feed);
  g_autofree gchar *times = feed_describe_times(run->feed);

  cli_message("%" G_GUINT64_FORMAT " frame%s in %.2f s, %.1f fps, %" G_GUINT64_FORMAT
              " detection%s%s; for each frame, waiting included:\n"
              "  %-14s %9.3f ms  reading and decoding\n%s  %-14s %9.3f ms  drawing and writing",
              run->frames, run->frames == 1 ? "" : "s", totals->seconds,
              run->frames / totals->seconds, run->detections, run->detections == 1 ? "" : "s",
              feed_is_interrupted() ? " (interrupted)" : "", "input",
              1e3 * totals->reading / run->frames, times, "output",
              1e3 * totals->handling / run->frames);
}

static gboolean load_plans(Run *run, gchar **manifests, GError **error) {
  for (gchar **manifest = manifests; *manifest; manifest++) {
    NpuPlan *plan = cli_load_plan(*manifest, error);

    if (!plan)
      return FALSE;
    run->plans[run->n_plans++] = plan;
    if (!check_decodes(*manifest, plan, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean process(Run *run, gchar **manifests, GError **error) {
  if (!load_plans(run, manifests, error))
    return FALSE;
  run->feed = feed_new_cascade(run->plans, run->n_plans, error);
  if (!run->feed || !open_outputs(run, manifests, error))
    return FALSE;
  g_object_set(feed_get_element(run->feed), "threshold", run->threshold, "iou", run->iou, NULL);
  run->started = g_get_monotonic_time();
  return feed_run_inputs(run->feed, run->inputs, run->max_frames, on_frame, run, error) &&
         close_outputs(run, error);
}

static CliStatus run_command(gchar **arguments) {
  g_auto(Run) run = {.threshold = -1, .iou = -1, .line = g_string_new(NULL)};
  g_autoptr(GError) error = NULL;

  if (!parse_options(&run))
    return CLI_USAGE;
  if (feed_init(&error))
    run.inputs = inputs_expand(options.inputs, &error);
  if (!run.inputs)
    return cli_fail(error);
  if (!output_holds_inputs(&run))
    return cli_usage_error("-o %s holds one picture; name a folder or a video, or add --frames 1",
                           options.output);
  if (!process(&run, arguments, &error))
    return cli_fail(error);

  cli_progress_end();
  end_input(&run);
  if (run.empty_frames > 0 && run.detections == 0 && !run.warned)
    warn_of_nothing(&run, run.frames, run.inputs->len > 1 ? "these inputs" : run.input->name);
  if (run.frames > 0 && !options.quiet)
    print_summary(&run);
  if (run.window)
    window_linger(run.window);
  return feed_get_totals(run.feed)->bad_inputs ? CLI_FAILED : CLI_OK;
}

const CliCommand cli_run = {
    .name = "run",
    .summary = "Run a model on videos, images, folders, URIs or cameras",
    .arguments = "MANIFEST... -i INPUT",
    .min_arguments = 1,
    .max_arguments = MAX_MANIFESTS,
    .options = entries,
    .run = run_command,
};
