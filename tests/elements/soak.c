/* A million frames through one chain, with changes of size, flushes, swaps of the model and failed
 * requests on the way. Every frame is checked, and the process must end no larger than it was. */
#include <malloc.h>

#include "tests/elements/subjects.h"

#define FRAMES 1000000
#define IN_FLIGHT 8
#define RESIZE_EVERY 500
#define FLUSH_EVERY 2500
#define SWAP_EVERY 5000
#define FAULTS "fail-every: 997"

/* Under a third of a byte for each frame. */
#define MAX_HEAP_GROWTH_KB 256
#define MAX_RESIDENT_GROWTH_KB 4096
/* GLib keeps up to two idle threads, for a while. */
#define MAX_THREAD_GROWTH 2

typedef struct {
  gint64 heap_kb, resident_kb, n_descriptors, n_threads;
} Usage;

static gint64 count_entries(const gchar *path) {
  g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
  gint64 count = 0;

  while (g_dir_read_name(folder))
    count++;
  return count;
}

static Usage report_usage(guint n_frames) {
  struct mallinfo2 heap = mallinfo2();
  g_autofree gchar *status = NULL;

  ck_assert(g_file_get_contents("/proc/self/status", &status, NULL, NULL));

  Usage usage = {(gint64)(heap.uordblks + heap.hblkhd) / 1024,
                 g_ascii_strtoll(strstr(status, "RssAnon:") + strlen("RssAnon:"), NULL, 10),
                 count_entries("/proc/self/fd"), count_entries("/proc/self/task")};
  g_print("%7u frames: heap %d kB, resident %d kB, %d descriptors, %d threads\n", n_frames,
          (gint)usage.heap_kb, (gint)usage.resident_kb, (gint)usage.n_descriptors,
          (gint)usage.n_threads);
  return usage;
}

static gint width_of(guint index) {
  return index / RESIZE_EVERY % 2 ? 128 : 64;
}

/* Check's assertions each write to a file, which is too slow for every frame. */
static GstPadProbeReturn check_results(GstPad *pad, GstPadProbeInfo *info, gpointer n_without) {
  guint index = (guint)(GST_BUFFER_PTS(info->data) / FRAME_TIME);

  if (subject_has_results(subjects, info->data))
    subject_assert_frame(subjects, info->data, width_of(index), 64, index);
  else
    g_atomic_int_inc((gint *)n_without);
  return GST_PAD_PROBE_OK;
}

static void pull_line(GstHarness *harness, guint index) {
  g_autoptr(GstBuffer) line = gst_harness_pull(harness);
  g_autofree gchar *expected = g_strdup_printf("\"frame\": %u,", index);
  gchar start[64] = "";

  if (line)
    gst_buffer_extract(line, 0, start, sizeof start - 1);
  if (!line || !strstr(start, expected) || GST_BUFFER_PTS(line) != index * FRAME_TIME)
    ck_abort_msg("frame %u is not next: %s", index, start);
}

static void run_frames(GstHarness *harness, guint first, guint count) {
  GstSegment segment;

  gst_segment_init(&segment, GST_FORMAT_TIME);
  ck_assert(gst_harness_push_event(harness, gst_event_new_flush_start()));
  ck_assert(gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE)));
  ck_assert(gst_harness_push_event(harness, gst_event_new_segment(&segment)));
  for (guint i = first; i < first + count + IN_FLIGHT; i++) {
    if (i < first + count && i % RESIZE_EVERY == 0)
      rig_set_size(harness, width_of(i), 64);
    if (i < first + count &&
        gst_harness_push(harness, subject_frame(width_of(i), 64, i)) != GST_FLOW_OK)
      ck_abort_msg("frame %u is refused", i);
    if (i >= first + IN_FLIGHT)
      pull_line(harness, i - IN_FLIGHT);
  }
}

/* Empties all that the harness keeps, and counts the failed requests. */
static guint take_messages(GstHarness *harness) {
  guint n_failures = 0;

  for (GstEvent *event; (event = gst_harness_try_pull_event(harness));)
    gst_event_unref(event);
  for (GstEvent *event; (event = gst_harness_try_pull_upstream_event(harness));)
    gst_event_unref(event);
  for (GstMessage *message; (message = rig_pop(harness, GST_MESSAGE_ANY));) {
    ck_assert_int_ne(GST_MESSAGE_TYPE(message), GST_MESSAGE_ERROR);
    n_failures += GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING;
    gst_message_unref(message);
  }
  return n_failures;
}

START_TEST(runs_a_million_frames) {
  g_autofree gchar *faulty = rig_detector(FAULTS), *sound = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness("npuinfer name=infer manifest=%s on-error=skip ! "
                                              "nputrack ! npuoverlay labels=false ! npujson",
                                              faulty);
  GstElement *infer = rig_element(harness, "infer");
  guint step = MAX(rig_share(FRAMES) / 10 / (2 * SWAP_EVERY), 1) * 2 * SWAP_EVERY, n_failures = 0;
  gint n_without = 0;
  Usage settled = {0}, last = {0};

  gst_pad_add_probe(infer->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, check_results, &n_without,
                    NULL);
  rig_set_size(harness, 64, 64);
  for (guint done = 0; done < rig_share(FRAMES);) {
    if (done % SWAP_EVERY == 0)
      g_object_set(infer, "manifest", done / SWAP_EVERY % 2 ? sound : faulty, NULL);
    run_frames(harness, done, FLUSH_EVERY);
    n_failures += take_messages(harness);
    done += FLUSH_EVERY;
    if (done % step == 0)
      last = report_usage(done);
    if (done == step)
      settled = last;
  }
  g_print("%u requests failed as asked, and %d frames had no results\n", n_failures, n_without);
  ck_assert_uint_gt(n_failures, 0);
  ck_assert_uint_eq(n_without, n_failures);
  ck_assert_int_le(last.heap_kb, settled.heap_kb + MAX_HEAP_GROWTH_KB);
  ck_assert_int_le(last.resident_kb, settled.resident_kb + MAX_RESIDENT_GROWTH_KB);
  ck_assert_int_le(last.n_descriptors, settled.n_descriptors);
  ck_assert_int_le(last.n_threads, settled.n_threads + MAX_THREAD_GROWTH);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("soak");

  /* Or Check would end it after two minutes. A frame that never comes still fails. */
  g_setenv("CK_FORK", "no", TRUE);
  tcase_add_test(tcase, runs_a_million_frames);
  return rig_run("soak", tcase);
}
