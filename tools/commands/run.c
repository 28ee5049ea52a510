/* gst-npu run: inputs through a model, to JSON Lines, annotated files and the screen. */
#include "runtime/base/private.h"
#include "runtime/model/batch.h"
#include "runtime/result/result.h"
#include "runtime/secrets/secrets.h"
#include "tools/accuracy/samples.h"
#include "tools/cli.h"
#include "tools/commands/run-filters.h"
#include "tools/commands/run-sound.h"
#include "tools/media/interrupt.h"
#include "tools/media/outputs.h"
#include "tools/media/streams.h"

#define PROGRESS_INTERVAL (G_USEC_PER_SEC / 10)
#define MAX_MANIFESTS 8
#define USUAL_MOTION "0.005"

static struct {
  gchar **inputs;
  gchar *json;
  gchar *output;
  gboolean show;
  gchar **frames;
  gchar *threshold;
  gchar *iou;
  gboolean track;
  RunFilters filters;
  gchar *interval;
  gchar *track_interval;
  gchar *motion;
  gchar *policy;
  gchar *batch_size;
  gchar *on_error;
  gchar *timeout;
  gchar *preset;
  gboolean quiet;
} options;

static gboolean read_motion(const gchar *name, const gchar *share, gpointer data, GError **error) {
  g_free(options.motion);
  options.motion = g_strdup(share ? share : USUAL_MOTION);
  return TRUE;
}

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
    {"frames", 'n', 0, G_OPTION_ARG_STRING_ARRAY, &options.frames,
     "Stop after N frames in all; or \"key\", to decode only key frames", "N"},
    {"preset", 0, 0, G_OPTION_ARG_STRING, &options.preset,
     "How fast -o encodes, from ultrafast to veryslow (default: veryfast, and ultrafast for "
     "cameras)",
     "PRESET"},
    {"threshold", 0, 0, G_OPTION_ARG_STRING, &options.threshold,
     "The lowest score kept, in place of the manifest's", "0..1"},
    {"iou", 0, 0, G_OPTION_ARG_STRING, &options.iou,
     "The overlap that suppresses a box, in place of the manifest's", "0..1"},
    {"track", 0, 0, G_OPTION_ARG_NONE, &options.track,
     "Follow the first model's detections from frame to frame, and give each an id"},
    {"filter-labels", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.filters.labels,
     "Run later models only on detections with these labels; once, or once for each later model",
     "LABEL,..."},
    {"min-size", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.filters.sizes,
     "Run later models only on detections at least N pixels wide and high; once, or once for each",
     "N"},
    {"interval", 0, 0, G_OPTION_ARG_STRING, &options.interval,
     "Run the first model on every Nth frame of each input (default: 1)", "N"},
    {"track-interval", 0, 0, G_OPTION_ARG_STRING, &options.track_interval,
     "With --track: run later models on each object every Nth frame, or \"once\", and keep their "
     "answers",
     "N"},
    {"motion", 0, G_OPTION_FLAG_OPTIONAL_ARG, G_OPTION_ARG_CALLBACK, read_motion,
     "Repeat the last results until this share of the picture has changed (alone: " USUAL_MOTION
     ")",
     "0..1"},
    {"policy", 0, 0, G_OPTION_ARG_STRING, &options.policy,
     "What a camera does when the engine is busy: block, drop-oldest or pass (default: "
     "drop-oldest)",
     "POLICY"},
    {"batch-size", 0, 0, G_OPTION_ARG_STRING, &options.batch_size,
     "Give the first model up to N frames at once, from any of the inputs (default: the manifest's "
     "batch)",
     "N"},
    {"timeout", 0, 0, G_OPTION_ARG_STRING, &options.timeout,
     "Milliseconds after which a request has failed (default: 60000)", "N"},
    {"on-error", 0, 0, G_OPTION_ARG_STRING, &options.on_error,
     "What follows a request that the engine fails: stop its input, or skip the frame (default: "
     "stop)",
     "ACTION"},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &options.quiet, "Print no progress and no summary"},
    {NULL},
};

/* What a slot's stream has given so far. */
typedef struct {
  const Input *input; /* of the last frame, or NULL */
  guint64 frames;
  guint64 searched; /* frames that a detector has seen */
  guint64 detections;
} Tally;

typedef struct {
  guint64 max_frames;
  GstStructure *first, *each; /* properties of the first npuinfer, and of each */
  GstStructure *later[MAX_MANIFESTS - 1];
  FeedSettings settings;
  OutputNames names;
  GPtrArray *inputs;
  NpuPlan *plans[MAX_MANIFESTS]; /* one for each manifest */
  gchar **manifests;
  FeedTotals totals;
  Outputs *outputs;
  gint64 started, ended;

  GMutex lock;
  Tally *slots, all;
  gint64 reported, writing;
  gboolean warned;
} Run;

static void run_clear(Run *run) {
  g_clear_pointer(&run->outputs, outputs_free);
  for (guint i = 0; i < run->settings.n_plans; i++)
    npu_plan_unref(run->plans[i]);
  g_clear_pointer(&run->inputs, g_ptr_array_unref);
  g_clear_pointer(&run->settings.stages, g_array_unref);
  gst_clear_structure(&run->first);
  gst_clear_structure(&run->each);
  for (guint i = 0; i < G_N_ELEMENTS(run->later); i++)
    gst_clear_structure(&run->later[i]);
  g_free(run->slots);
  g_mutex_clear(&run->lock);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

/* Notes the value of an option that is named after a property of npuinfer. Takes @value. */
static gboolean keep(GstStructure *properties, const gchar *option, gchar *value) {
  if (properties)
    gst_structure_set(properties, option + 2, G_TYPE_STRING, value, NULL);
  g_free(value);
  return TRUE;
}

static gboolean parse_word(GstStructure *properties, const gchar *option, const gchar *text,
                           const gchar *choices) {
  g_auto(GStrv) words = g_regex_split_simple(", | or ", choices, 0, 0);

  if (!text || g_strv_contains((const gchar *const *)words, text))
    return !text || keep(properties, option, g_strdup(text));
  cli_usage_error("%s takes %s, not \"%s\"", option, choices, text);
  return FALSE;
}

static gboolean parse_share(GstStructure *properties, const gchar *option, const gchar *text) {
  gdouble value = 0;

  return !text ||
         (cli_parse_number(option, text, 0, 1, &value) && keep(properties, option, g_strdup(text)));
}

static gboolean parse_count(GstStructure *properties, const gchar *option, const gchar *text,
                            guint max) {
  guint64 value = 0;

  if (!cli_parse_count(option, text, &value))
    return FALSE;
  if (value <= max)
    return !text || keep(properties, option, g_strdup_printf("%u", (guint)value));
  cli_usage_error("%s takes %u at most, not %s", option, max, text);
  return FALSE;
}

static gboolean check_is_path(const gchar *option, const gchar *text) {
  g_autofree gchar *shown = text && npu_address_is_uri(text) ? npu_uri_hide_secrets(text) : NULL;

  if (shown)
    cli_usage_error("%s takes a path, and cannot send to %s", option, shown);
  return !shown;
}

/* It may be given twice, as a number and as "key". */
static gboolean parse_frames(Run *run) {
  for (gchar **text = options.frames; text && *text; text++) {
    if (g_str_equal(*text, "key"))
      run->settings.key_frames = TRUE;
    else if (!cli_parse_count("--frames", *text, &run->max_frames))
      return FALSE;
  }
  return TRUE;
}

static gboolean parse_track_interval(Run *run) {
  const gchar *text = options.track_interval;

  if (text && !options.track) {
    cli_usage_error("--track-interval keeps an answer for each track, so it needs --track");
    return FALSE;
  }
  if (g_strcmp0(text, "once") == 0 || g_strcmp0(text, "0") == 0)
    return keep(run->each, "--track-interval", g_strdup("0"));
  return parse_count(run->each, "--track-interval", text, G_MAXINT);
}

static gboolean parse_options(Run *run) {
  if (!options.inputs) {
    cli_usage_error("run needs an input: -i VIDEO, IMAGE, FOLDER, URI or CAMERA");
    return FALSE;
  }
  if (!check_is_path("-o", options.output) || !check_is_path("--json", options.json))
    return FALSE;
  if (options.output && outputs_find_kind(options.output) == OUTPUT_NONE) {
    cli_usage_error("-o \"%s\" is not a known kind of video or image; a folder's name may end in /",
                    options.output);
    return FALSE;
  }
  run->names = (OutputNames){options.json, options.output, options.preset, options.show};
  if (!options.json && !options.output && !options.show)
    run->names.json = "-";
  run->first = gst_structure_new_empty("properties");
  run->each = gst_structure_new_empty("properties");
  run->settings = (FeedSettings){
      .plans = run->plans,
      .track = options.track,
      .draw = options.output || options.show,
      .policy = options.policy,
      .first = run->first,
      .all = run->each,
      .later = run->later,
  };
  if (!run_filters_check(&options.filters, g_strv_length(run->manifests)))
    return FALSE;
  for (guint i = 1; run->manifests[i]; i++)
    run->later[i - 1] = run_filters_get_properties(&options.filters, i);
  return parse_frames(run) && parse_share(run->first, "--threshold", options.threshold) &&
         parse_share(run->first, "--iou", options.iou) &&
         parse_count(run->first, "--interval", options.interval, G_MAXINT) &&
         parse_track_interval(run) && parse_share(run->each, "--motion", options.motion) &&
         parse_count(run->first, "--batch-size", options.batch_size, NPU_MAX_BATCH_SIZE) &&
         parse_count(run->each, "--timeout", options.timeout, G_MAXUINT) &&
         parse_word(run->each, "--on-error", options.on_error, "stop or skip") &&
         parse_word(NULL, "--policy", options.policy, "block, drop-oldest or pass") &&
         parse_word(
             NULL, "--preset", options.preset,
             "ultrafast, superfast, veryfast, faster, fast, medium, slow, slower or veryslow");
}

static gboolean output_holds_inputs(const Run *run) {
  const Input *first = run->inputs->pdata[0];

  return outputs_find_kind(options.output) != OUTPUT_IMAGE || run->max_frames == 1 ||
         (run->inputs->len == 1 && first->still);
}

static gboolean check_decodes(const gchar *manifest, NpuPlan *plan, GError **error) {
  return plan_get_decode(plan) ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "%s ends in tensors, so there are no results to write\n"
                  "hint: add a \"decode\" section, or dump the tensors with the line that "
                  "\"gst-npu pipeline\" prints",
                  manifest);
}

static FileClaims *claim_inputs(const Run *run, gchar **manifests) {
  FileClaims *claims = file_claims_new();

  for (guint i = 0; i < run->settings.n_plans; i++)
    file_claims_add_plan(claims, manifests[i], run->plans[i]);
  file_claims_add_inputs(claims, run->inputs);
  return claims;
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
  cli_progress("frame %" G_GUINT64_FORMAT ", %.1f fps%s", run->all.frames,
               run->all.frames / seconds, share ? share : "");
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

static void count_frame(Tally *tally, const FeedFrame *frame) {
  tally->input = frame->input;
  tally->frames++;
  tally->searched += frame->result && frame->result->detections;
  tally->detections += frame->result ? npu_result_get_n_detections(frame->result) : 0;
}

static gboolean found_nothing(const Tally *tally) {
  return tally->searched > 0 && tally->detections == 0;
}

static gboolean on_frame(Run *run, guint slot, const FeedFrame *frame, GError **error) {
  gint64 start = g_get_monotonic_time();
  gboolean goes_on = outputs_write(run->outputs, slot, frame, error);

  count_frame(&run->slots[slot], frame);
  g_mutex_lock(&run->lock);
  run->ended = g_get_monotonic_time();
  run->writing += run->ended - start;
  count_frame(&run->all, frame);
  show_progress(run, frame);
  g_mutex_unlock(&run->lock);
  return goes_on;
}

static gboolean on_end(Run *run, guint slot, GError **error) {
  Tally tally = run->slots[slot];

  run->slots[slot] = (Tally){0};
  if (!tally.input)
    return TRUE;
  /* An empty picture among others is common; a whole empty clip is not. */
  g_mutex_lock(&run->lock);
  if (found_nothing(&tally) && !tally.input->still)
    warn_of_nothing(run, tally.frames, tally.input->name);
  g_mutex_unlock(&run->lock);
  return outputs_end_input(run->outputs, tally.input, error);
}

static gboolean on_news(guint slot, const FeedFrame *frame, gpointer run, GError **error) {
  return frame ? on_frame(run, slot, frame, error) : on_end(run, slot, error);
}

static void print_summary(const Run *run) {
  const FeedTotals *totals = &run->totals;
  const Tally *all = &run->all;
  gdouble seconds = (gdouble)(run->ended - run->started) / G_USEC_PER_SEC;
  g_autofree gchar *times = stage_times_describe(run->settings.stages, totals->frames);
  g_autofree gchar *dropped =
      g_strdup_printf(", %" G_GUINT64_FORMAT " frames dropped", totals->dropped);

  cli_message("%" G_GUINT64_FORMAT " frame%s in %.2f s, %.1f fps, %" G_GUINT64_FORMAT
              " detection%s%s%s; for each frame, waiting included:\n"
              "  %-14s %9.3f ms  reading and decoding\n%s  %-14s %9.3f ms  encoding and writing",
              all->frames, all->frames == 1 ? "" : "s", seconds, all->frames / seconds,
              all->detections, all->detections == 1 ? "" : "s", totals->dropped ? dropped : "",
              interrupt_has_come() ? " (interrupted)" : "", "input",
              1e3 * totals->reading / totals->frames, times, "output",
              1e-3 * run->writing / all->frames);
}

static gboolean load_plans(Run *run, gchar **manifests, GError **error) {
  for (gchar **manifest = manifests; *manifest; manifest++) {
    NpuPlan *plan = samples_load_plan(*manifest, run->inputs, error);

    if (!plan)
      return FALSE;
    run->plans[run->settings.n_plans++] = plan;
    if (!check_decodes(*manifest, plan, error))
      return FALSE;
  }
  return run_filters_check_labels(&options.filters, run->plans, run->settings.n_plans, error);
}

static gboolean open_outputs(guint n_slots, gpointer data, GError **error) {
  Run *run = data;
  g_autoptr(GHashTable) claims = claim_inputs(run, run->manifests);

  run->slots = g_new0(Tally, n_slots);
  run->outputs = outputs_new(&run->names, run->inputs, n_slots, claims, error);
  run->started = g_get_monotonic_time();
  return run->outputs != NULL;
}

/* A run that gave no frame leaves old files as they were. */
static gboolean process(Run *run, GError **error) {
  run->settings.stages = stage_times_new(run->plans, run->settings.n_plans);

  const StreamJob job = {
      .feed = run->settings,
      .inputs = run->inputs,
      .in_sequence = outputs_need_sequence(&run->names, run->inputs),
      .max_frames = run->max_frames,
      .begin = open_outputs,
      .take = on_news,
      .data = run,
  };
  return streams_run(&job, &run->totals, error) &&
         (run->all.frames == 0 || outputs_finish(run->outputs, error));
}

static CliStatus run_on_sound(const Run *run, gchar **manifests) {
  g_autoptr(GHashTable) claims = claim_inputs(run, manifests);

  if (run->settings.n_plans > 1 || options.output || options.show || options.track ||
      options.interval || options.motion || run->settings.key_frames)
    return cli_usage_error("%s starts from sound, so it runs alone and writes only JSON, with no "
                           "option that is about pictures",
                           manifests[0]);
  return sound_run(&(SoundRun){run->plans[0], run->first, run->each, run->inputs, run->names.json,
                               run->max_frames, options.quiet},
                   claims);
}

static CliStatus run_command(gchar **arguments) {
  g_auto(Run) run = {.manifests = arguments};
  g_autoptr(GError) error = NULL;

  g_mutex_init(&run.lock);
  if (!feed_init(&error))
    return cli_fail(error);
  if (!parse_options(&run))
    return CLI_USAGE;
  run.inputs = inputs_expand(options.inputs, &error);
  if (!run.inputs)
    return cli_fail(error);
  if (!output_holds_inputs(&run))
    return cli_usage_error("-o %s holds one picture; name a folder or a video, or add --frames 1",
                           options.output);
  if (!load_plans(&run, arguments, &error))
    return cli_fail(error);
  if (plan_takes_sound(run.plans[0]))
    return run_on_sound(&run, arguments);
  if (!process(&run, &error))
    return cli_fail(error);

  cli_progress_end();
  if (found_nothing(&run.all) && !run.warned)
    warn_of_nothing(&run, run.all.frames,
                    run.inputs->len > 1 ? "these inputs" : run.all.input->name);
  if (run.all.frames > 0 && !options.quiet)
    print_summary(&run);
  return run.totals.bad_inputs ? CLI_FAILED : CLI_OK;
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
