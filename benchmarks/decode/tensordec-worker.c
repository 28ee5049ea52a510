/* Times yolov8tensordec for npu-bench. It is a program of its own because the element needs
 * GStreamer 1.28, which cannot share a process with an older one. */
#include "benchmarks/decode/tensordec-worker.h"

#include <gst/analytics/analytics.h>
#include <gst/check/gstharness.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TENSOR_ID "yolo-v8-out"

static gsize head_size(const WorkerJob *job) {
  return sizeof(gfloat) * job->channels * job->cells;
}

static GstHarness *open_decoder(const WorkerJob *job) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GstPlugin) plugin = gst_plugin_load_file(PLUGIN_PATH, &error);

  if (!plugin) {
    g_printerr("%s\n", error->message);
    return NULL;
  }
  g_autofree gchar *caps = g_strdup_printf(
      "video/x-raw,format=RGB,width=%u,height=%u,framerate=0/1,tensors=(structure)[tensorgroups,"
      "%s=(/uniquelist){(GstCaps)[tensor/strided,tensor-id=%s,dims=<1,%u,%u>,"
      "dims-order=col-major,type=float32]}]",
      job->side, job->side, TENSOR_ID, TENSOR_ID, job->channels, job->cells);
  GstHarness *harness = gst_harness_new("yolov8tensordec");

  g_object_set(harness->element, "class-confidence-threshold", job->threshold, "iou-threshold",
               job->iou, "max-detections", WORKER_MAX_BOXES, NULL);
  gst_harness_set_src_caps_str(harness, caps);
  return harness;
}

/* The decoder never looks at the picture, so the frame has none. */
static GstBuffer *new_frame(const WorkerJob *job, guint8 *head) {
  gsize dims[] = {1, job->channels, job->cells}, size = head_size(job);
  GstBuffer *frame = gst_buffer_new();
  GstTensor **tensors = g_new(GstTensor *, 1);

  tensors[0] = gst_tensor_new_simple(
      g_quark_from_static_string(TENSOR_ID), GST_TENSOR_DATA_TYPE_FLOAT32,
      gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, head, size, 0, size, NULL, NULL),
      GST_TENSOR_DIM_ORDER_COL_MAJOR, G_N_ELEMENTS(dims), dims);
  gst_tensor_meta_set(gst_buffer_add_tensor_meta(frame), 1, tensors);
  return frame;
}

static void list_boxes(GstBuffer *frame, WorkerAnswer *answer) {
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  GstAnalyticsODMtd found;
  gpointer state = NULL;

  while (meta && answer->n_boxes < WORKER_MAX_BOXES &&
         gst_analytics_relation_meta_iterate(meta, &state, gst_analytics_od_mtd_get_mtd_type(),
                                             &found)) {
    gint box[4];
    gst_analytics_od_mtd_get_location(&found, &box[0], &box[1], &box[2], &box[3], NULL);
    for (guint i = 0; i < 4; i++)
      answer->boxes[answer->n_boxes][i] = (gfloat)box[i];
    answer->n_boxes++;
  }
}

static gdouble thread_milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static gboolean answer_turn(GstHarness *harness, const WorkerJob *job, guint8 *head) {
  WorkerAnswer answer = {.version = {GST_VERSION_MAJOR, GST_VERSION_MINOR, GST_VERSION_MICRO}};
  gdouble start = thread_milliseconds();
  g_autoptr(GstBuffer) frame = gst_harness_push(harness, new_frame(job, head)) == GST_FLOW_OK
                                   ? gst_harness_try_pull(harness)
                                   : NULL;

  answer.milliseconds = thread_milliseconds() - start;
  if (!frame)
    return FALSE;
  list_boxes(frame, &answer);
  return fwrite(&answer, sizeof answer, 1, stdout) == 1 && fflush(stdout) == 0;
}

int main(void) {
  WorkerJob job;

  /* The caller's plugins and registry belong to another GStreamer. */
  g_setenv("GST_REGISTRY_DISABLE", "yes", TRUE);
  gst_init(NULL, NULL);
  if (fread(&job, sizeof job, 1, stdin) != 1 || job.copies == 0)
    return EXIT_FAILURE;

  gsize size = head_size(&job);
  g_autofree guint8 *heads = g_malloc_n(job.copies, size);
  GstHarness *harness = fread(heads, size, 1, stdin) == 1 ? open_decoder(&job) : NULL;
  if (!harness)
    return EXIT_FAILURE;
  for (gsize i = 1; i < job.copies; i++)
    memcpy(heads + i * size, heads, size);

  gboolean sound = TRUE;
  for (guint32 turn; sound && fread(&turn, sizeof turn, 1, stdin) == 1;)
    sound = answer_turn(harness, &job, heads + turn % job.copies * size);
  gst_harness_teardown(harness);
  return sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
