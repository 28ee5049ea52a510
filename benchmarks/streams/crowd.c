#include "benchmarks/streams/crowd.h"

#include <malloc.h>
#include <npu/gst.h>
#include <time.h>

#include "benchmarks/bench.h"
#include "benchmarks/pipeline/stream.h"

#define WARM_UP G_TIME_SPAN_SECOND

typedef struct {
  guint index;
  gint64 period;      /* of a camera; 0 for a file */
  gint64 from, until; /* when a camera is measured; it ends then */
  guint n_frames;     /* of a file */
  gint64 due;
  guint n_sent, n_results;
  gint64 worst_latency;
} Branch;

/* A camera that is held up misses frames, and does not make up for them. */
static void send_frame(GstElement *source, guint length, gpointer data) {
  Branch *branch = data;
  gint64 now = g_get_monotonic_time();
  GstFlowReturn flow;

  if (branch->period ? now > branch->until : branch->n_sent == branch->n_frames) {
    g_signal_emit_by_name(source, "end-of-stream", &flow);
    return;
  }
  if (branch->period) {
    branch->due += ((now - branch->due) / branch->period + 1) * branch->period;
    g_usleep(branch->due - now);
  }

  g_autoptr(GstBuffer) frame = stream_get_frame(branch->index + branch->n_sent++);
  GST_BUFFER_PTS(frame) = g_get_monotonic_time() * GST_USECOND;
  g_signal_emit_by_name(source, "push-buffer", frame, &flow);
}

static void receive_frame(GstElement *sink, GstBuffer *buffer, GstPad *pad, gpointer data) {
  Branch *branch = data;
  gint64 now = g_get_monotonic_time(), taken = GST_TIME_AS_USECONDS(GST_BUFFER_PTS(buffer));

  if (!npu_gst_buffer_get_result(buffer) ||
      (branch->period && (now < branch->from || now >= branch->until)))
    return;
  branch->n_results++;
  branch->worst_latency = MAX(branch->worst_latency, now - taken);
}

static void add_branch(GstElement *pipeline, NpuPlan *plan, Branch *branch) {
  g_autofree gchar *line = g_strdup_printf(
      STREAM_SOURCE " name=source is-live=%s ! npuinfer name=npu policy=%s ! "
                    "fakesink name=sink sync=false async=false signal-handoffs=true",
      branch->period ? "true" : "false", branch->period ? "drop-oldest" : "block");
  g_autoptr(GError) error = NULL;
  GstElement *bin = gst_parse_bin_from_description(line, FALSE, &error);

  bench_check(error);
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(bin), "source");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(bin), "sink");
  g_autoptr(GstElement) npu = gst_bin_get_by_name(GST_BIN(bin), "npu");
  g_object_set(npu, "plan", plan, NULL);
  g_signal_connect(source, "need-data", G_CALLBACK(send_frame), branch);
  g_signal_connect(sink, "handoff", G_CALLBACK(receive_frame), branch);
  gst_bin_add(GST_BIN(pipeline), bin);
}

/* Returns the pipeline at the end of its streams, with all that it has loaded. */
static GstElement *play(NpuPlan *plan, Branch *branches, guint n_streams) {
  GstElement *pipeline = gst_object_ref_sink(gst_pipeline_new(NULL));

  for (guint i = 0; i < n_streams; i++)
    add_branch(pipeline, plan, &branches[i]);
  stream_play(pipeline);
  return pipeline;
}

static void finish(GstElement *pipeline) {
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

static guint count_descriptors(const gchar *path) {
  g_autoptr(GDir) dir = g_dir_open("/proc/self/fd", 0, NULL);
  g_autofree gchar *real = realpath(path, NULL);
  guint count = 0;

  for (const gchar *name; dir && (name = g_dir_read_name(dir));) {
    g_autofree gchar *link = g_build_filename("/proc/self/fd", name, NULL);
    g_autofree gchar *target = g_file_read_link(link, NULL);

    count += g_strcmp0(target, real) == 0;
  }
  if (count == 0)
    g_error("%s is not open, so the copies of the model cannot be counted", path);
  return count;
}

LiveFigures crowd_run_live(NpuPlan *plan, const gchar *dump_path, guint n_streams, gdouble slowest,
                           gdouble fastest, gdouble seconds) {
  Branch branches[CROWD_MAX_STREAMS];
  LiveFigures figures = {0};

  stream_make_frames();
  gint64 now = g_get_monotonic_time(), from = now + WARM_UP;
  for (guint i = 0; i < n_streams; i++) {
    gdouble rate = slowest + (fastest - slowest) * i / MAX(n_streams - 1, 1);

    branches[i] = (Branch){i, (gint64)(G_TIME_SPAN_SECOND / rate), from,
                           from + (gint64)(seconds * G_TIME_SPAN_SECOND), .due = now};
  }

  GstElement *pipeline = play(plan, branches, n_streams);
  figures.n_copies = count_descriptors(dump_path);
  finish(pipeline);
  for (guint i = 0; i < n_streams; i++) {
    figures.rates[i] = branches[i].n_results / seconds;
    figures.worst_latency_ms = MAX(figures.worst_latency_ms, branches[i].worst_latency / 1e3);
  }
  return figures;
}

FileFigures crowd_run_files(NpuPlan *plan, guint n_streams, guint n_frames) {
  Branch branches[CROWD_MAX_STREAMS];

  stream_make_frames();
  malloc_trim(0); /* or this run would reuse, unseen, what the last has freed */
  for (guint i = 0; i < n_streams; i++)
    branches[i] = (Branch){i, .n_frames = n_frames};

  gdouble before = stream_get_resident_kib();
  gint64 start = g_get_monotonic_time();
  clock_t processor = clock();
  GstElement *pipeline = play(plan, branches, n_streams);
  gdouble after = stream_get_resident_kib();
  finish(pipeline);
  for (guint i = 0; i < n_streams; i++)
    if (branches[i].n_results != n_frames)
      g_error("stream %u gave %u results for %u frames", i, branches[i].n_results, n_frames);
  return (FileFigures){(gdouble)(g_get_monotonic_time() - start) / 1e3,
                       1e3 * (gdouble)(clock() - processor) / CLOCKS_PER_SEC, after - before};
}
