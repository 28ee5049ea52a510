/* 50 crops of 40 to 200 pixels a side, from 1080p in BT.601, which is OpenCV's only matrix. Each is
 * planned afresh, and is written to its own item of a batch. */
#include "benchmarks/preprocess/crops.h"

#include <libyuv.h>
#include <math.h>

#include "runtime/preprocess/preprocess.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/picture.h"

#define N_CROPS 50
#define MAX_SIDE 224

static const SimaPluginProcessCvuStagePayload payload = {
    .resize = NPU_RESIZE_STRETCH, .range = {0, 255}, .std = {1, 1, 1}};

typedef struct {
  const NpuImage *frame;
  NpuCut cuts[N_CROPS];
  gint side;
  guint8 *batch;
  NpuPreprocess *ours;
} Crops;

typedef struct {
  const Crops *crops;
  CropFunc func; /* NULL: ours */
} Contender;

static void libyuv_scale_then_convert(const NpuImage *frame, const NpuCut *cut, gint side,
                                      guint8 *out) {
  static guint8 y[MAX_SIDE * MAX_SIDE], uv[MAX_SIDE * MAX_SIDE / 2];
  const NpuRect at = crop_get_rect(cut);
  NV12Scale(frame->planes[0] + at.y * frame->strides[0] + at.x, (gint)frame->strides[0],
            frame->planes[1] + at.y / 2 * frame->strides[1] + at.x, (gint)frame->strides[1],
            at.width, at.height, y, side, uv, side, side, side, kFilterBilinear);
  NV12ToRAW(y, side, uv, side, out, 3 * side, side, side);
}

/* The better order for a crop that grows. */
static void libyuv_convert_then_scale(const NpuImage *frame, const NpuCut *cut, gint side,
                                      guint8 *out) {
  static guint8 color[4 * MAX_SIDE * MAX_SIDE], scaled[4 * MAX_SIDE * MAX_SIDE];
  const NpuRect at = crop_get_rect(cut);
  NV12ToARGB(frame->planes[0] + at.y * frame->strides[0] + at.x, (gint)frame->strides[0],
             frame->planes[1] + at.y / 2 * frame->strides[1] + at.x, (gint)frame->strides[1], color,
             4 * at.width, at.width, at.height);
  ARGBScale(color, 4 * at.width, at.width, at.height, scaled, 4 * side, side, side,
            kFilterBilinear);
  ARGBToRAW(scaled, 4 * side, out, 3 * side, side, side);
}

static void run(gpointer data, guint turn) {
  const Contender *self = data;
  const Crops *crops = self->crops;
  const NpuImage *frame = crops->frame;
  g_autoptr(GError) error = NULL;
  NpuPreprocessMeta meta;

  for (gsize i = 0; i < N_CROPS && !error; i++) {
    const NpuCut *cut = &crops->cuts[i];
    const NpuRect rect = crop_get_rect(cut);
    if (self->func)
      self->func(frame, cut, crops->side, crops->batch + i * 3 * crops->side * crops->side);
    else if (cut->angle != 0)
      npu_preprocess_run_cut(crops->ours, frame, NULL, cut, crops->batch, i, NULL, &meta, &error);
    else
      npu_preprocess_run(crops->ours, frame, &rect, crops->batch, i, NULL, &meta, &error);
  }
  bench_check(error);
}

static gdouble *new_reference(const NpuImage *frame, const NpuCut *cut, gint side) {
  const NpuRect rect = crop_get_rect(cut), all = {0, 0, frame->format.width, frame->format.height};
  if (cut->angle == 0)
    return test_preprocess(&payload, frame, &rect, side, side);

  gdouble *levels = g_new0(gdouble, (gsize)3 * side * side + 1), *next = levels;
  for (gint y = 0; y < side; y++) {
    for (gint x = 0; x < side; x++, next += 3) {
      const gdouble u = ((x + 0.5) / side - 0.5) * cut->width;
      const gdouble v = ((y + 0.5) / side - 0.5) * cut->height;
      test_sample(frame, all, cut->x + u * cos(cut->angle) - v * sin(cut->angle),
                  cut->y + u * sin(cut->angle) + v * cos(cut->angle), next);
    }
  }
  return levels;
}

/* The error is that of the first few crops. */
static BenchCase *add(BenchGroup *group, const gchar *name, const Crops *crops, CropFunc func) {
  const gsize size = (gsize)3 * crops->side * crops->side, n_checked = 8;
  Contender *self = g_memdup2(&(Contender){crops, func}, sizeof *self);
  BenchCase *added = bench_add(group, func ? BENCH_PEER : BENCH_OURS, name, run, self, g_free);
  gdouble sum = 0, largest = 0;

  run(self, 0);
  for (gsize i = 0; i < n_checked; i++) {
    g_autofree gdouble *expected = new_reference(crops->frame, &crops->cuts[i], crops->side);
    for (gsize j = 0; j < size; j++) {
      sum += fabs(crops->batch[i * size + j] - expected[j]);
      largest = fmax(largest, fabs(crops->batch[i * size + j] - expected[j]));
    }
  }
  bench_case_set_error(added, sum / (gdouble)(n_checked * size), largest);
  return added;
}

static void compare(gboolean turned, gint side) {
  BenchGroup *group = bench_group_new("preprocess/crops/%s/%d", turned ? "turned" : "plain", side);
  if (!group)
    return;
  g_autoptr(GRand) rand = g_rand_new_with_seed(1);
  g_autoptr(GError) error = NULL;
  NpuImageFormat format = test_format(NPU_PIXEL_NV12, 1920, 1080);
  sima_ev_tensor_desc desc;

  format.kr = 0.299;
  format.kb = 0.114;
  /* The frame has just been decoded and shown to a detector, so it is not read from memory. */
  g_autoptr(NpuImage) frame = test_image_new(&format, TEST_NATURAL, 0, 0);
  npu_tensor_init(&desc, SIMA_EV_DTYPE_UINT8, 4, (gint64[]){N_CROPS, side, side, 3}, "NHWC", NULL);
  g_autoptr(NpuPreprocess) ours = npu_preprocess_new(&payload, &desc, 1, &error);
  g_autofree guint8 *batch = g_malloc0(desc.storage.nbytes);
  Crops crops = {frame, .side = side, .batch = batch, .ours = ours};
  bench_check(error);
  for (NpuCut *cut = crops.cuts; cut < crops.cuts + N_CROPS; cut++) {
    cut->x = 2.0 * g_rand_int_range(rand, 75, 885);
    cut->y = 2.0 * g_rand_int_range(rand, 75, 465);
    cut->width = 4.0 * g_rand_int_range(rand, 10, 51);
    cut->height = 4.0 * g_rand_int_range(rand, 10, 51);
    cut->angle = g_rand_double_range(rand, -G_PI_4, G_PI_4) * turned;
  }

  BenchCase *first = add(group, "gst-npu", &crops, NULL);
  if (turned) {
    add(group, "OpenCV: cvtColor, warpAffine", &crops, opencv_convert_then_warp);
    add(group, "OpenCV: warpAffine, cvtColor", &crops, opencv_warp_then_convert);
  } else {
    add(group, "libyuv: scale, convert", &crops, libyuv_scale_then_convert);
    add(group, "libyuv: convert, scale", &crops, libyuv_convert_then_scale);
    add(group, "OpenCV: resize, cvtColor", &crops, opencv_scale_then_convert);
  }
  bench_group_run(group);
  bench_expect_faster(group, first, NULL, 1.5);
}

void compare_crops(void) {
  for (gboolean turned = FALSE; turned <= TRUE; turned++) {
    compare(turned, MAX_SIDE / 2);
    compare(turned, MAX_SIDE);
  }
}
