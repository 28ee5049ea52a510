/* Decoding YOLOv8's heads. Errors are in pixels: ours from the boxes that OpenCV or the unpacking
 * route keeps, and another peer's from ours. */
#include <math.h>

#include "benchmarks/bench.h"
#include "benchmarks/decode/element.h"
#include "benchmarks/decode/opencv.h"
#include "benchmarks/decode/peers.h"
#include "benchmarks/decode/scene.h"
#include "runtime/tensor/converter.h"

typedef struct {
  const Scene *scene;
  NpuDecoder *decoder;
  OpenCvDecoder *opencv;
  Scene unpacked;
  NpuConverter *converters[SCENE_MAX_HEADS];
} Route;

static void route_free(gpointer data) {
  Route *self = data;

  npu_decoder_free(self->decoder);
  opencv_decoder_free(self->opencv);
  scene_clear(&self->unpacked);
  for (guint i = 0; i < SCENE_MAX_HEADS; i++)
    g_clear_pointer(&self->converters[i], npu_converter_free);
  g_free(self);
}

static Route *route_new(const Scene *scene) {
  Route *self = g_new0(Route, 1);
  self->scene = scene;
  return self;
}

static Route *direct_new(const Scene *scene) {
  Route *self = route_new(scene);
  self->decoder = scene_new_decoder(scene);
  return self;
}

static Route *opencv_new(const Scene *scene, gboolean reduce) {
  const OpenCvSettings settings = {scene->payload.threshold, scene->payload.nms_iou, reduce};
  Route *self = route_new(scene);

  self->opencv =
      opencv_decoder_new(&settings, SCENE_CLASSES, (gint)scene->descs[0].logical.sizes[2]);
  return self;
}

static Route *unpacking_new(const Scene *scene) {
  g_autoptr(GError) error = NULL;
  Route *self = route_new(scene);

  self->unpacked = scene_new_unpacked(scene);
  self->decoder = scene_new_decoder(&self->unpacked);
  for (guint i = 0; i < scene->n_heads; i++) {
    self->converters[i] = npu_converter_new(&scene->descs[i], &self->unpacked.descs[i],
                                            SIMA_EV_ROUND_DEFAULT, 0, &error);
    bench_check(error);
  }
  return self;
}

static NpuResult *decode(const Route *self, guint turn) {
  if (!self->unpacked.data)
    return scene_decode(self->scene, self->decoder, turn);
  for (guint i = 0; i < self->scene->n_heads; i++)
    npu_converter_run(self->converters[i], scene_get(self->scene, turn), self->unpacked.data);
  return scene_decode(&self->unpacked, self->decoder, 0);
}

static void run_ours(gpointer data, guint turn) {
  npu_result_unref(decode(data, turn));
}

static void run_nms_boxes(gpointer data, guint turn) {
  opencv_decoder_suppress(((Route *)data)->opencv);
}

static void run_opencv(gpointer data, guint turn) {
  const Route *self = data;

  opencv_decoder_find(self->opencv, (const gfloat *)scene_get(self->scene, turn));
  opencv_decoder_suppress(self->opencv);
}

/* Both lists hold x, y, width and height for each box. A box that one lacks is infinitely wrong. */
static void set_error(BenchCase *bench_case, const NpuResult *result, const gfloat (*wanted)[4],
                      guint count) {
  guint found = npu_result_get_n_detections(result);
  gdouble sum = 0, largest = found == count ? 0 : INFINITY;

  for (guint i = 0; i < MIN(found, count); i++) {
    gfloat box[4];
    npu_detection_get_box(npu_result_get_detection(result, i), &box[0], &box[1], &box[2], &box[3]);
    for (guint j = 0; j < 4; j++) {
      sum += fabsf(box[j] - wanted[i][j]);
      largest = MAX(largest, fabsf(box[j] - wanted[i][j]));
    }
  }
  bench_case_set_error(bench_case, sum / 4 / MAX(count, 1), largest);
}

static void compare_with_opencv(BenchGroup *group, BenchCase *bench_case, const Route *ours,
                                const Route *peer) {
  g_autoptr(NpuResult) result = decode(ours, 0);
  guint candidates = opencv_decoder_find(peer->opencv, (const gfloat *)scene_get(peer->scene, 0));
  guint count = opencv_decoder_suppress(peer->opencv);
  g_autofree gfloat(*boxes)[4] = g_malloc_n(count, sizeof *boxes);

  for (guint i = 0; i < count; i++)
    opencv_decoder_get_box(peer->opencv, i, boxes[i]);
  set_error(bench_case, result, (const gfloat(*)[4])boxes, count);
  bench_group_note(group, "%u candidates, %u boxes", candidates, count);
}

static void add_optional_peer(BenchGroup *group, AddPeerFunc add, const Route *ours) {
  g_autoptr(NpuResult) result = decode(ours, 0);
  g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(gfloat[4]));
  BenchCase *peer = add(group, ours->scene, boxes);

  if (peer)
    set_error(peer, result, (gconstpointer)boxes->data, boxes->len);
}

/* An accelerator leaves its output in memory, and an engine on this processor leaves it cached. */
static void bench_float(BenchGroup *group, gboolean cached) {
  Scene scene = scene_new_decoded(640, 10, 10, 0.3f);

  scene.payload.agnostic_nms = TRUE;
  scene.copies = cached ? 1 : scene.copies;
  Route *direct = direct_new(&scene), *usual = opencv_new(&scene, FALSE);
  BenchCase *ours = bench_add(group, BENCH_OURS, "decoder", run_ours, direct, route_free);
  BenchCase *element = bench_add_decode_element(group, &scene);
  BenchCase *chain = bench_add(group, BENCH_PEER, "OpenCV transpose, minMaxLoc, NMSBoxes",
                               run_opencv, usual, route_free);

  bench_add(group, BENCH_PEER, "OpenCV reduce, NMSBoxes", run_opencv, opencv_new(&scene, TRUE),
            route_free);
  add_optional_peer(group, bench_add_nnstreamer_decoder, direct);
  add_optional_peer(group, bench_add_tensordec, direct);
  BenchCase *floor = bench_add(group, BENCH_FLOOR, "read the tensor", scene_read, &scene, NULL);
  compare_with_opencv(group, ours, direct, usual);
  bench_group_run(group);
  bench_expect_within(group, element, floor, 1.5);
  bench_expect_faster(group, element, chain, 12);
  scene_clear(&scene);
}

static void bench_tiled(BenchGroup *group, guint32 dtype) {
  Scene scene = scene_new_tiled(dtype);
  Route *direct = direct_new(&scene), *unpacking = unpacking_new(&scene);
  BenchCase *ours = bench_add(group, BENCH_OURS, "decoder", run_ours, direct, route_free);
  BenchCase *other = bench_add(group, BENCH_PEER, "our detessdequant, then float decode", run_ours,
                               unpacking, route_free);
  g_autoptr(NpuResult) found = decode(direct, 0);
  g_autoptr(NpuResult) wanted = decode(unpacking, 0);
  guint count = npu_result_get_n_detections(wanted);
  g_autofree gfloat(*boxes)[4] = g_malloc_n(count, sizeof *boxes);

  bench_add_decode_element(group, &scene);
  bench_add(group, BENCH_FLOOR, "read all six heads", scene_read, &scene, NULL);
  for (guint i = 0; i < count; i++)
    npu_detection_get_box(npu_result_get_detection(wanted, i), &boxes[i][0], &boxes[i][1],
                          &boxes[i][2], &boxes[i][3]);
  set_error(ours, found, (const gfloat(*)[4])boxes, count);
  bench_group_note(group, "100 candidates, %u boxes", count);
  bench_group_run(group);
  if (dtype == SIMA_EV_DTYPE_INT8)
    bench_expect_faster(group, ours, other, 5);
  scene_clear(&scene);
}

/* Like for like with NMSBoxes: all classes together, and no limit on the boxes kept. Our time
 * includes the scan, and OpenCV's does not. */
static void bench_crowd(BenchGroup *group, guint objects) {
  Scene scene = scene_new_decoded(704, objects, 10000 / objects, 0.002f);

  scene.payload.threshold = 0.001f;
  scene.payload.agnostic_nms = TRUE;
  scene.payload.top_k = 10000;
  Route *direct = direct_new(&scene), *peer = opencv_new(&scene, TRUE);
  BenchCase *ours = bench_add(group, BENCH_OURS, "decoder", run_ours, direct, route_free);
  bench_add(group, BENCH_PEER, "OpenCV NMSBoxes alone", run_nms_boxes, peer, route_free);
  compare_with_opencv(group, ours, direct, peer);
  bench_group_run(group);
  bench_expect_faster(group, ours, NULL, 1);
  scene_clear(&scene);
}

void bench_decode(void) {
  BenchGroup *group = bench_group_new("decode/yolov8/float");

  if (group)
    bench_float(group, FALSE);
  if ((group = bench_group_new("decode/yolov8/float-in-cache")))
    bench_float(group, TRUE);
  if ((group = bench_group_new("decode/yolov8/int8-tiles")))
    bench_tiled(group, SIMA_EV_DTYPE_INT8);
  if ((group = bench_group_new("decode/yolov8/bf16-tiles")))
    bench_tiled(group, SIMA_EV_DTYPE_BF16);
  for (guint objects = 10; objects <= 1000; objects *= 10) {
    if ((group = bench_group_new("decode/10000-candidates/%u-objects", objects)))
      bench_crowd(group, objects);
  }
}
