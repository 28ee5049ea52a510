/* GStreamer's yolov8tensordec, which takes its turns in a worker process. */
#include <gio/gio.h>

#include "benchmarks/decode/peers.h"
#include "benchmarks/decode/tensordec-worker.h"

static void tell(GSubprocess *worker, gconstpointer data, gsize size) {
  g_autoptr(GError) error = NULL;

  if (!g_output_stream_write_all(g_subprocess_get_stdin_pipe(worker), data, size, NULL, NULL,
                                 &error))
    g_prefix_error(&error, "%s: ", TENSORDEC_WORKER);
  bench_check(error);
}

static WorkerAnswer ask(GSubprocess *worker, guint32 turn) {
  WorkerAnswer answer;
  gsize size = 0;

  tell(worker, &turn, sizeof turn);
  g_input_stream_read_all(g_subprocess_get_stdout_pipe(worker), &answer, sizeof answer, &size, NULL,
                          NULL);
  if (size != sizeof answer)
    g_error("%s gave no answer; GST_DEBUG=2 says why", TENSORDEC_WORKER);
  return answer;
}

static gdouble run_worker(gpointer worker, guint turn) {
  return ask(worker, turn).milliseconds;
}

static void end_worker(gpointer worker) {
  g_output_stream_close(g_subprocess_get_stdin_pipe(worker), NULL, NULL);
  g_subprocess_wait(worker, NULL, NULL);
  g_object_unref(worker);
}

BenchCase *bench_add_tensordec(BenchGroup *group, const Scene *scene, GArray *boxes) {
  const WorkerJob job = {scene->payload.canvas_width,      4 + SCENE_CLASSES,
                         scene->descs[0].logical.sizes[2], scene->copies,
                         scene->payload.threshold,         scene->payload.nms_iou};
  g_autoptr(GError) error = NULL;

  if (!*TENSORDEC_WORKER) {
    bench_group_note(group, "yolov8tensordec is left out: it needs GStreamer 1.28, installed or "
                            "named by the build option tensordec-prefix");
    return NULL;
  }
  GSubprocess *worker =
      g_subprocess_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE, &error,
                       TENSORDEC_WORKER, NULL);
  bench_check(error);
  tell(worker, &job, sizeof job);
  tell(worker, scene_get(scene, 0), scene->nbytes);

  WorkerAnswer answer = ask(worker, 0);
  g_autofree gchar *name = g_strdup_printf("GStreamer %u.%u.%u yolov8tensordec", answer.version[0],
                                           answer.version[1], answer.version[2]);
  g_array_append_vals(boxes, answer.boxes, answer.n_boxes);
  return bench_add_remote(group, BENCH_PEER, name, run_worker, worker, end_worker);
}
