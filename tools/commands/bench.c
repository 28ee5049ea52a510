/* gst-npu bench: where a model's pipeline spends its time, what limits it, and how many cameras
 * this machine holds. */
#include <gst/video/video.h>
#include <math.h>
#include <npu/model.h>
#include <time.h>

#include "runtime/stage/row.h"
#include "tools/cli.h"
#include "tools/media/feed.h"
#include "tools/media/pipe.h"

#define N_PATTERNS 16 /* frames in rotation, which together pass the caches */
#define MIN_FRAMES 8
#define MAX_SIDE 8192
#define NEAR_LIMIT 0.85

static struct {
  gchar **inputs;
  gchar *size;
  gchar *seconds;
  gchar **frames;
} options;

static const GOptionEntry entries[] = {
    {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.inputs,
     "Read and decode this, in place of raw test frames; may be repeated", "INPUT"},
    {"size", 0, 0, G_OPTION_ARG_STRING, &options.size,
     "The size of the test frames, which are NV12 (default: 1920x1080)", "WxH"},
    {"seconds", 0, 0, G_OPTION_ARG_STRING, &options.seconds,
     "How long each measurement takes (default: 2)", "S"},
    {"frames", 'n', 0, G_OPTION_ARG_STRING_ARRAY, &options.frames,
     "Measure N frames each time, in place of --seconds; or \"key\", to decode only key frames",
     "N"},
    {NULL},
};

typedef struct {
  gint width, height;
  gdouble seconds;
  guint64 frames; /* 0: by @seconds */
  gboolean key_frames;
  NpuPlan *plan;
  const SimaPluginStageSpec *slowest_engine;
  gdouble engine_rate;
  GPtrArray *models;  /* kept, so that each feed joins the copy that is loaded and warm */
  GPtrArray *inputs;  /* Input, or NULL */
  GPtrArray *samples; /* test frames, or the inputs' first frames */
  gdouble decoding;   /* seconds of processor time for a frame of the first input */
} Bench;

/* One measurement of the pipeline. */
typedef struct {
  Bench *bench;
  gboolean one_at_a_time, draws;
  Feed *feed;
  GArray *stages;    /* StageTime */
  GArray *latencies; /* GstClockTime */
  gint64 deadline;
  gdouble cost;         /* seconds of processor time, in all */
  GstClockTime filmed;  /* the time between neighbouring frames of videos, in all */
  guint64 n_intervals;  /* between such frames */
  GstClockTime last_at; /* the last frame's time */
} Pass;

static void bench_clear(Bench *bench) {
  g_clear_pointer(&bench->samples, g_ptr_array_unref);
  g_clear_pointer(&bench->inputs, g_ptr_array_unref);
  g_clear_pointer(&bench->models, g_ptr_array_unref);
  g_clear_pointer(&bench->plan, npu_plan_unref);
}

static void pass_clear(Pass *pass) {
  g_clear_pointer(&pass->feed, feed_free);
  g_clear_pointer(&pass->stages, g_array_unref);
  g_clear_pointer(&pass->latencies, g_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bench, bench_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

static gboolean parse_options(Bench *bench) {
  g_auto(GStrv) sides = g_strsplit(options.size ? options.size : "1920x1080", "x", 0);
  guint64 width, height;

  if (options.size && options.inputs) {
    cli_usage_error("--size is for the test frames, which -i replaces");
    return FALSE;
  }
  for (gchar **text = options.frames; text && *text; text++) {
    if (g_str_equal(*text, "key"))
      bench->key_frames = TRUE;
    else if (!cli_parse_count("--frames", *text, &bench->frames))
      return FALSE;
  }
  if (bench->key_frames && !options.inputs) {
    cli_usage_error("--frames key needs a video, from -i");
    return FALSE;
  }
  if (options.seconds && bench->frames) {
    cli_usage_error("choose one of --seconds and --frames");
    return FALSE;
  }
  if (g_strv_length(sides) != 2 ||
      !g_ascii_string_to_unsigned(sides[0], 10, 1, MAX_SIDE, &width, NULL) ||
      !g_ascii_string_to_unsigned(sides[1], 10, 1, MAX_SIDE, &height, NULL)) {
    cli_usage_error("--size takes a width and a height up to %d, such as 1280x720", MAX_SIDE);
    return FALSE;
  }
  bench->width = (gint)width;
  bench->height = (gint)height;
  return cli_parse_number("--seconds", options.seconds, 0.01, 3600, &bench->seconds);
}

/* A first short run warms the engine up, and tells how many requests fill the time. */
static gboolean measure_engine(Bench *bench, const SimaPluginStageSpec *stage, GError **error) {
  NpuModel *model = npu_model_new_for_stage(stage, error);
  NpuModelStats stats;

  if (!model)
    return FALSE;
  g_ptr_array_add(bench->models, model);
  if (!npu_model_launch(model, error) ||
      !npu_model_speed_run(model, npu_model_get_depth(model), &stats, error))
    return FALSE;

  gdouble requests = bench->frames ? bench->frames : MAX(stats.rate * bench->seconds, MIN_FRAMES);
  if (!npu_model_speed_run(model, (guint)MIN(requests, G_MAXINT), &stats, error))
    return FALSE;
  if (!bench->slowest_engine || stats.rate < bench->engine_rate) {
    bench->slowest_engine = stage;
    bench->engine_rate = stats.rate;
  }
  return TRUE;
}

static gboolean measure_engines(Bench *bench, GError **error) {
  const NpuStageTable *table = npu_plan_get_table(bench->plan);

  cli_progress("measuring the engine alone");
  for (guint i = 0; i < table->stages_len; i++)
    if (table->stages[i].payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA &&
        !measure_engine(bench, &table->stages[i], error))
      return FALSE;
  return TRUE;
}

static gboolean make_test_frames(Bench *bench, GError **error) {
  g_autofree gchar *description = g_strdup_printf(
      "videotestsrc horizontal-speed=16 ! video/x-raw,format=NV12,width=%d,height=%d ! "
      "appsink name=out",
      bench->width, bench->height);
  g_autoptr(Pipe) pipe = pipe_new(description, error);

  if (!pipe || !pipe_start(pipe, error))
    return FALSE;
  while (bench->samples->len < N_PATTERNS) {
    GstSample *sample = pipe_pull(pipe, error);

    if (!sample)
      return FALSE;
    g_ptr_array_add(bench->samples, sample);
  }
  return TRUE;
}

static gboolean is_done(const Pass *pass, guint64 frames) {
  return pass->bench->frames ? frames >= pass->bench->frames
                             : frames >= MIN_FRAMES && g_get_monotonic_time() >= pass->deadline;
}

static void push_samples(Feed *feed, gpointer data) {
  const Pass *pass = data;
  const GPtrArray *samples = pass->bench->samples;

  for (FeedFrame frame = {0}; !is_done(pass, frame.index); frame.index++) {
    if (!feed_push(feed, samples->pdata[frame.index % samples->len], &frame))
      break;
    if (pass->one_at_a_time)
      feed_drain(feed);
  }
}

static gboolean on_frame(const FeedFrame *frame, gpointer data, GError **error) {
  Pass *pass = data;

  g_array_append_val(pass->latencies, frame->latency);
  if (frame->input && frame->index > 0 && frame->time > pass->last_at) {
    pass->filmed += frame->time - pass->last_at;
    pass->n_intervals++;
  }
  pass->last_at = frame->time;
  if (frame->input && is_done(pass, pass->latencies->len))
    feed_stop(pass->feed);
  return TRUE;
}

static gint compare_times(gconstpointer a, gconstpointer b) {
  GstClockTime first = *(const GstClockTime *)a, second = *(const GstClockTime *)b;

  return (first > second) - (first < second);
}

static gboolean run_pass(Pass *pass, GError **error) {
  Bench *bench = pass->bench;

  cli_progress("measuring the pipeline %s", pass->one_at_a_time ? "frame by frame"
                                            : pass->draws       ? "with drawing"
                                                                : "at full load");
  pass->latencies = g_array_new(FALSE, FALSE, sizeof(GstClockTime));
  pass->stages = stage_times_new(&bench->plan, 1);
  pass->feed =
      feed_new_full(&(FeedSettings){&bench->plan, 1, .draw = pass->draws,
                                    .key_frames = bench->key_frames, .stages = pass->stages},
                    error);
  if (!pass->feed)
    return FALSE;
  pass->deadline = g_get_monotonic_time() + (gint64)(bench->seconds * G_USEC_PER_SEC);

  clock_t start = clock();
  if (!(bench->inputs && !pass->one_at_a_time
            ? feed_run_inputs(pass->feed, bench->inputs, bench->frames, on_frame, pass, error)
            : feed_run(pass->feed, push_samples, on_frame, pass, error)))
    return FALSE;

  const FeedTotals *totals = feed_get_totals(pass->feed);
  pass->cost = (gdouble)(clock() - start) / CLOCKS_PER_SEC;
  g_array_sort(pass->latencies, compare_times);
  return totals->frames > 0 || npu_fail(error, NPU_ERROR_FAILED, "no frame was measured");
}

/* Frame by frame, the first input's first frames are used again and again. */
static gboolean keep_first_frames(Bench *bench, GError **error) {
  g_autoptr(Pipe) reader = pipe_new_reader(bench->inputs->pdata[0], error);

  while (reader && bench->samples->len < N_PATTERNS) {
    g_autoptr(GstSample) sample = pipe_pull(reader, error);

    if (!sample)
      break;
    g_autoptr(GstBuffer) copy = gst_buffer_copy_deep(gst_sample_get_buffer(sample));
    g_ptr_array_add(bench->samples, gst_sample_new(copy, gst_sample_get_caps(sample), NULL, NULL));
  }
  return !*error;
}

static gboolean measure_decoding(Bench *bench, GError **error) {
  const Pass pass = {bench, .deadline =
                                g_get_monotonic_time() + (gint64)(bench->seconds * G_USEC_PER_SEC)};
  const Input *input = bench->inputs->pdata[0];
  g_autoptr(Pipe) pipe = pipe_new("npusrc name=reader ! appsink name=out", error);
  clock_t start = clock();
  guint64 frames = 0;

  cli_progress("measuring the input alone");
  if (!pipe)
    return FALSE;
  g_object_set(pipe_get(pipe, "reader"), "uri", input->path ? input->path : input->uri, NULL);
  gst_util_set_object_arg(G_OBJECT(pipe_get(pipe, "reader")), "frames",
                          bench->key_frames ? "key" : "all");
  if (!pipe_start(pipe, error))
    return FALSE;
  /* The pipeline's own run reports a damaged input. */
  for (GstSample *sample; !is_done(&pass, frames) && (sample = pipe_pull(pipe, NULL)); frames++)
    gst_sample_unref(sample);
  bench->decoding = (gdouble)(clock() - start) / CLOCKS_PER_SEC / MAX(frames, 1);
  return TRUE;
}

/* The nearest rank, in milliseconds. */
static gdouble percentile(const Pass *pass, gdouble share) {
  guint rank = (guint)ceil(share * pass->latencies->len);

  return (gdouble)g_array_index(pass->latencies, GstClockTime, rank - 1) / GST_MSECOND;
}

static gdouble get_rate(const Pass *pass) {
  return feed_get_totals(pass->feed)->frames / feed_get_totals(pass->feed)->seconds;
}

static void append_latency(GString *text, const gchar *title, const Pass *pass) {
  g_string_append_printf(text, "  %-14s median %8.2f ms, p99 %8.2f ms  (%u frames)\n", title,
                         percentile(pass, 0.5), percentile(pass, 0.99), pass->latencies->len);
}

static void append_limit(GString *text, const Pass *load, const Pass *single) {
  const Bench *bench = load->bench;
  const FeedTotals *totals = feed_get_totals(load->feed);
  const GArray *stages = single->stages;
  const gchar *slowest = NULL;
  gdouble slowest_time = 0;

  for (guint i = 0; i < stages->len; i++) {
    const StageTime *stage = &g_array_index(stages, StageTime, i);
    gdouble time = stage_time_get_mean(stage, stage->frames);

    if (stage->spec->payload_kind != SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA && time > slowest_time) {
      slowest = stage->spec->logical_stage_id;
      slowest_time = time;
    }
  }

  /* The engine also limits a pipeline that shares its cores, if it is most of the work. */
  gdouble input_time = totals->reading / totals->frames;
  gdouble engine_time = bench->slowest_engine ? 1 / bench->engine_rate : 0;
  g_string_append(text, "limit: ");
  if (bench->slowest_engine &&
      (engine_time * get_rate(load) >= NEAR_LIMIT || engine_time >= MAX(slowest_time, input_time)))
    g_string_append_printf(text, "the engine (stage %s)", bench->slowest_engine->logical_stage_id);
  else if (input_time > slowest_time)
    g_string_append(text, "reading and decoding the input");
  else
    g_string_append_printf(text, "the host (stage %s)", slowest);
  g_string_append_printf(text, "; %.1f of %u cores were busy\n", load->cost / totals->seconds,
                         g_get_num_processors());
}

/* A frame that a camera's policy dropped counts as one that was filmed. */
static gdouble get_camera_rate(const Pass *pass) {
  return (gdouble)(pass->n_intervals + feed_get_totals(pass->feed)->dropped) * GST_SECOND /
         pass->filmed;
}

static void append_job(GString *text, const gchar *title, gdouble cost, gdouble most_frames,
                       gdouble camera_rate) {
  gdouble frames = MIN(g_get_num_processors() / cost, most_frames);

  g_string_append_printf(text, "  %-14s %9.3f ms", title, 1e3 * cost);
  if (camera_rate > 0)
    g_string_append_printf(text, "  %6.1f cameras%s", frames / camera_rate,
                           frames == most_frames ? ", which fill the engine" : "");
  g_string_append_c(text, '\n');
}

static void append_jobs(GString *text, const Pass *load, const Pass *drawing) {
  const Bench *bench = load->bench;
  gdouble rate = load->n_intervals ? get_camera_rate(load) : 0;
  gdouble most = bench->slowest_engine ? bench->engine_rate : INFINITY;

  g_string_append(text, "processor time for a frame");
  if (rate > 0)
    g_string_append_printf(text, ", and how many such cameras of %.3g fps this machine holds",
                           rate);
  g_string_append(text, ":\n");
  if (bench->inputs)
    append_job(text, "decoding alone", bench->decoding, INFINITY, 0);
  append_job(text, "to results", load->cost / load->latencies->len, most, rate);
  if (drawing->feed)
    append_job(text, "with drawing", drawing->cost / drawing->latencies->len, most, rate);
  if (!bench->inputs)
    g_string_append(text, "  (no decoding; with -i and a camera's recording, it counts cameras)\n");
}

static gchar *describe(const Pass *load, const Pass *single, const Pass *drawing) {
  const Bench *bench = load->bench;
  GString *text = g_string_new(npu_plan_get_table(bench->plan)->name);
  g_autofree gchar *times = stage_times_describe(single->stages, single->latencies->len);
  GstVideoInfo info;

  gst_video_info_from_caps(&info, gst_sample_get_caps(bench->samples->pdata[0]));
  g_string_append_printf(text, ", on %dx%d %s %s\n", info.width, info.height,
                         GST_VIDEO_INFO_NAME(&info), bench->inputs ? "input" : "test frames");
  g_string_append_printf(text, "time in each stage, frame by frame:\n%slatency:\n", times);
  append_latency(text, "frame by frame", single);
  append_latency(text, "at full load", load);
  g_string_append_printf(text, "rate:\n  %-14s %9.1f fps\n", "pipeline", get_rate(load));
  if (bench->slowest_engine)
    g_string_append_printf(text, "  %-14s %9.1f fps  (the pipeline reaches %.0f%% of it)\n",
                           "engine alone", bench->engine_rate,
                           100 * get_rate(load) / bench->engine_rate);
  append_jobs(text, load, drawing);
  append_limit(text, load, single);
  return g_string_free(text, FALSE);
}

static gboolean prepare(Bench *bench, const gchar *manifest, GError **error) {
  if (!feed_init(error))
    return FALSE;
  bench->inputs = options.inputs ? inputs_expand(options.inputs, error) : NULL;
  if (options.inputs && !bench->inputs)
    return FALSE;
  bench->plan = cli_load_plan(manifest, error);
  return bench->plan && (bench->inputs ? keep_first_frames : make_test_frames)(bench, error);
}

static gboolean can_draw(const Bench *bench) {
  return plan_get_decode(bench->plan) &&
         gst_registry_check_feature_version(gst_registry_get(), "npuoverlay", 1, 0, 0);
}

static CliStatus run_command(gchar **arguments) {
  g_auto(Bench) bench = {
      .seconds = 2,
      .models = g_ptr_array_new_with_free_func((GDestroyNotify)npu_model_unref),
      .samples = g_ptr_array_new_with_free_func((GDestroyNotify)gst_sample_unref),
  };
  g_auto(Pass) load = {.bench = &bench};
  g_auto(Pass) single = {.bench = &bench, .one_at_a_time = TRUE};
  g_auto(Pass) drawing = {.bench = &bench, .draws = TRUE};
  g_autoptr(GError) error = NULL;

  if (!parse_options(&bench))
    return CLI_USAGE;
  if (!prepare(&bench, arguments[0], &error) || !measure_engines(&bench, &error) ||
      !run_pass(&load, &error) || !run_pass(&single, &error) ||
      (bench.inputs && !measure_decoding(&bench, &error)) ||
      (can_draw(&bench) && !run_pass(&drawing, &error)))
    return cli_fail(error);

  g_autofree gchar *text = describe(&load, &single, &drawing);
  cli_progress_end();
  return cli_print(text) == CLI_OK && !feed_get_totals(load.feed)->bad_inputs ? CLI_OK : CLI_FAILED;
}

const CliCommand cli_bench = {
    .name = "bench",
    .summary = "Time each stage of a manifest's pipeline, and count the cameras that it holds",
    .arguments = "MANIFEST",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = entries,
    .run = run_command,
};
