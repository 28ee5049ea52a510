/* Semantic maps and instance masks, beside numpy. Errors are the share of cells that differ. */
#include <gio/gio.h>
#include <glib/gstdio.h>
#include <math.h>

#include "benchmarks/bench.h"
#include "benchmarks/decode/scene.h"
#include "runtime/tensor/tensor.h"

typedef struct {
  const gchar *name;
  guint32 dtype;
  const gchar *axes;
  gint64 sizes[4];
  const gchar *methods[2]; /* of masks.py; the target is set against the first */
  gdouble speed;           /* over that; or 0, to take at most twice as long as reading the map */
} Job;

static const Job jobs[] = {
    {"semantic/float-nchw",
     SIMA_EV_DTYPE_FP32,
     "NCHW",
     {1, 21, 512, 512},
     {"argmax", "plane_by_plane"},
     6},
    {"semantic/int8-nhwc", SIMA_EV_DTYPE_INT8, "NHWC", {1, 512, 512, 21}, {"argmax"}, 6},
    {"semantic/ids-int64", SIMA_EV_DTYPE_INT64, "NCHW", {1, 1, 512, 512}, {"astype"}},
    {"semantic/ids-int32", SIMA_EV_DTYPE_INT32, "NCHW", {1, 1, 512, 512}, {"astype"}},
    {"instances/float-nchw", SIMA_EV_DTYPE_FP32, "NCHW", {1, 32, 160, 160}, {"crop_first"}, 3},
    {"instances/int8-nhwc", SIMA_EV_DTYPE_INT8, "NHWC", {1, 160, 160, 32}, {"crop_first"}, 3},
};

typedef struct {
  GSubprocess *process;
  GDataInputStream *lines;
} Peer;

typedef struct {
  Scene scene;
  NpuDecoder *decoder;
} Ours;

static gdouble read_answer(Peer *self) {
  g_autofree gchar *line = g_data_input_stream_read_line(self->lines, NULL, NULL, NULL);

  if (!line)
    g_error("masks.py gave no answer; it needs numpy and OpenCV");
  return g_ascii_strtod(line, NULL);
}

static gdouble run_peer(gpointer data, guint turn) {
  Peer *self = data;

  g_output_stream_write(g_subprocess_get_stdin_pipe(self->process), "\n", 1, NULL, NULL);
  return read_answer(self);
}

static void end_peer(gpointer data) {
  Peer *self = data;

  g_output_stream_close(g_subprocess_get_stdin_pipe(self->process), NULL, NULL);
  g_subprocess_wait(self->process, NULL, NULL);
  g_object_unref(self->lines);
  g_object_unref(self->process);
  g_free(self);
}

static BenchCase *add_peer(BenchGroup *group, const Job *job, const gchar *method,
                           const gchar *path) {
  g_autofree gchar *name = g_strdelimit(g_strconcat("numpy, ", method, NULL), "_", ' ');
  g_autoptr(GError) error = NULL;
  Peer *self = g_new(Peer, 1);

  self->process = g_subprocess_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE,
                                   &error, "env", "OPENBLAS_NUM_THREADS=1", "python3",
                                   SOURCE_PATH "/decode/masks.py", job->name, method, path, NULL);
  bench_check(error);
  self->lines = g_data_input_stream_new(g_subprocess_get_stdout_pipe(self->process));
  read_answer(self);
  return bench_add_remote(group, BENCH_PEER, name, run_peer, self, end_peer);
}

static void add_head(Scene *scene, guint32 dtype, guint rank, const gint64 *sizes,
                     const gchar *axes) {
  sima_ev_tensor_desc *desc = &scene->descs[scene->n_heads++];

  npu_tensor_init(desc, dtype, rank, sizes, axes, NULL);
  if (dtype == SIMA_EV_DTYPE_INT8)
    desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, .scale = 1.f / 32};
  desc->storage.storage_offset_bytes = (gint64)scene->nbytes;
  scene->nbytes += desc->storage.nbytes;
}

static Scene make_scene(const Job *job, const gchar *heads) {
  Scene scene = {{"semantic", 512, 512, .threshold = 0.3f, .nms_iou = 0.45f, .top_k = 100}};

  if (g_str_has_prefix(job->name, "instances")) {
    scene.payload.decode_type = "yolo26-seg";
    scene.payload.canvas_width = scene.payload.canvas_height = 640;
    add_head(&scene, SIMA_EV_DTYPE_FP32, 3, (gint64[]){1, 300, 38}, NULL);
  }
  add_head(&scene, job->dtype, 4, job->sizes, job->axes);
  scene.copies = bench_count_inputs(scene.nbytes);
  scene.data = aligned_alloc(64, (scene.copies * scene.nbytes + 63) / 64 * 64);
  for (guint i = 0; i < scene.copies; i++)
    memcpy(scene.data + i * scene.nbytes, heads, scene.nbytes);
  return scene;
}

static void run_ours(gpointer data, guint turn) {
  Ours *self = data;

  npu_result_unref(scene_decode(&self->scene, self->decoder, turn));
}

static gdouble measure_error(Ours *self, const guint8 *wanted, gsize length) {
  g_autoptr(NpuResult) result = scene_decode(&self->scene, self->decoder, 0);
  gsize seen = 0, wrong = 0;

  for (guint i = 0; i < MAX(npu_result_get_n_detections(result), 1); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    gsize count;
    const guint8 *cells = npu_mask_get_cells(detection ? detection->mask : result->mask, &count);

    for (gsize j = 0; j < count; j++, seen++)
      wrong += seen < length && cells[j] != wanted[seen];
  }
  return seen == length ? (gdouble)wrong / (gdouble)length : INFINITY;
}

static void bench_job(BenchGroup *group, const Job *job) {
  g_autofree gchar *path = bench_new_scratch_file(), *file = NULL;
  BenchCase *peer = add_peer(group, job, job->methods[0], path);
  g_autoptr(GError) error = NULL;
  gsize size;

  if (job->methods[1])
    add_peer(group, job, job->methods[1], path);
  g_file_get_contents(path, &file, &size, &error);
  bench_check(error);
  g_unlink(path);

  Ours self = {make_scene(job, file)};
  self.decoder = scene_new_decoder(&self.scene);
  BenchCase *ours = bench_add(group, BENCH_OURS, "decoder", run_ours, &self, NULL);
  BenchCase *floor = bench_add(group, BENCH_FLOOR, "read the heads", scene_read, &self.scene, NULL);
  gdouble share =
      measure_error(&self, (const guint8 *)file + self.scene.nbytes, size - self.scene.nbytes);

  bench_case_set_error(ours, share, share);
  bench_group_run(group);
  if (job->speed > 0)
    bench_expect_faster(group, ours, peer, job->speed);
  else
    bench_expect_within(group, ours, floor, 2);
  npu_decoder_free(self.decoder);
  scene_clear(&self.scene);
}

void bench_decode_masks(void) {
  for (const Job *job = jobs; job < jobs + G_N_ELEMENTS(jobs); job++) {
    BenchGroup *group = bench_group_new("decode/%s", job->name);

    if (group)
      bench_job(group, job);
  }
}
