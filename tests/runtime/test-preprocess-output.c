/* Every type and layout holds the same bits as a float preprocess followed by a conversion. */
#include <math.h>

#include "runtime/preprocess/preprocess.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/picture.h"
#include "tests/support/support.h"

#define WIDTH 275
#define HEIGHT 37
#define BATCH 3
#define OFFSET 8

typedef SimaPluginProcessCvuStagePayload Payload;

static const Payload unit = {.pad = 114, .range = {0, 1}, .std = {1, 1, 1}};
static const Payload imagenet = {.pad = 114.5f,
                                 .range = {0, 1},
                                 .mean = {0.485f, 0.456f, 0.406f},
                                 .std = {0.229f, 0.224f, 0.225f}};

/* Bars at the sides, bars above and below, and a small upscaled region. */
static const NpuRect regions[BATCH] = {{0, 0, 300, 50}, {0, 9, 300, 21}, {7, 3, 5, 9}};

static const struct {
  const gchar *axes;
  NpuLayout layout;
} layouts[] = {
    {"NCHW"},
    {"NHWC"},
    {"NWHC"},
    {"NCWH"},
    {"HWCN"},
    {"NHWC", {NPU_LAYOUT_PIXEL_PADDED}},
    {"NCHW", {NPU_LAYOUT_PIXEL_PADDED, .align = 64}},
    {"NHWC", {NPU_LAYOUT_COMPACT}},
    {"NHWC", {NPU_LAYOUT_COMPACT, {0, 0, 13, 0}}},
    {"NHWC", {NPU_LAYOUT_COMPACT, {0, 5, 0, 0}}},
    {"NHWC", {NPU_LAYOUT_COMPACT, {0, 7, 100, 2}}},
    {"NCHW", {NPU_LAYOUT_COMPACT, {0, 1, 1, 1}}},
    {"NHWC", {NPU_LAYOUT_PADDED, {0, 16, 31, 0}}},
    {"NHWC", {NPU_LAYOUT_BLOCKED, {0, 9, 64, 0}}},
    {"NCHW", {NPU_LAYOUT_NC1HWC2, .block = 2, .align = 64}},
    {"NCHW", {NPU_LAYOUT_CHW32}},
    {"NHWC", {NPU_LAYOUT_F8CR}},
    {"NHWC", {NPU_LAYOUT_NHCW}},
};

static sima_ev_tensor_desc make_tensor(guint32 dtype, const Payload *payload, const gchar *axes,
                                       const NpuLayout *layout) {
  const gint64 nchw[] = {BATCH, payload->color == NPU_COLOR_GRAY ? 1 : 3, HEIGHT, WIDTH};
  const gchar *const names = "NCHW";
  g_autoptr(GError) error = NULL;
  sima_ev_tensor_desc desc;
  gint64 sizes[4];
  for (gint i = 0; i < 4; i++)
    sizes[i] = nchw[strchr(names, axes[i]) - names];
  if (npu_tensor_init(&desc, dtype, 4, sizes, axes, &error) && layout)
    npu_tensor_set_layout(&desc, layout, &error);
  assert_no_error(error);
  desc.storage.storage_offset_bytes = OFFSET;
  return desc;
}

static guint8 *new_segment(const sima_ev_tensor_desc *desc) {
  return memset(g_malloc(OFFSET + desc->storage.nbytes), 0xa5, OFFSET + desc->storage.nbytes);
}

static NpuImage *new_frame(guint32 seed) {
  const NpuImageFormat format = test_format(NPU_PIXEL_NV12, 300, 50);
  return test_image_new(&format, TEST_NOISE, 0, seed);
}

/* The last item is written first, and over another frame when @reuse. */
static guint8 *run(const Payload *payload, const sima_ev_tensor_desc *desc, guint n_threads,
                   gboolean reuse) {
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPreprocess) preprocess = npu_preprocess_new(payload, desc, n_threads, &error);
  g_autoptr(NpuImage) frame = new_frame(0);
  g_autoptr(NpuImage) earlier = new_frame(1);
  guint8 *segment = new_segment(desc);
  assert_no_error(error);
  for (gint item = BATCH - 1; item >= 0; item--) {
    NpuPreprocessMeta meta;
    if (reuse)
      ck_assert(npu_preprocess_run(preprocess, earlier, regions, segment, item, NULL, &meta, NULL));
    ck_assert(npu_preprocess_run(preprocess, frame, &regions[item], segment, item,
                                 reuse ? &meta : NULL, &meta, NULL));
  }
  return segment;
}

static void assert_as_converted(const Payload *payload, const sima_ev_tensor_desc *desc) {
  const sima_ev_tensor_desc floats = make_tensor(SIMA_EV_DTYPE_FP32, payload, "NHWC", NULL);
  Payload unquantised = *payload;
  unquantised.quant.multipliers_len = 0;
  const gfloat multiplier = payload->quant.multipliers_len ? payload->quant.multipliers[0] : 0;
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuConverter) converter =
      npu_converter_new(&floats, desc, payload->quant.rounding, multiplier, &error);
  g_autofree guint8 *plain = run(&unquantised, &floats, 1, FALSE);
  g_autofree guint8 *expected = new_segment(desc);
  g_autofree gchar *name = npu_tensor_to_string(desc);
  assert_no_error(error);
  npu_converter_run(converter, plain, expected);
  for (gint reuse = 0; reuse < 2; reuse++) {
    g_autofree guint8 *fused = run(payload, desc, 1 + reuse, reuse);
    ck_assert_msg(memcmp(fused, expected, OFFSET + desc->storage.nbytes) == 0, "%s differs", name);
  }
}

START_TEST(floats_are_normalised) {
  const sima_ev_tensor_desc desc = make_tensor(SIMA_EV_DTYPE_FP32, &imagenet, "NHWC", NULL);
  Payload payload = imagenet;
  payload.color = NPU_COLOR_BGR;
  payload.range[0] = -1;
  g_autofree guint8 *segment = run(&payload, &desc, 1, FALSE);
  g_autoptr(NpuImage) frame = new_frame(0);
  g_autofree gdouble *levels = test_preprocess(&payload, frame, regions, WIDTH, HEIGHT);
  gdouble largest = 0;
  for (gint i = 0; i < WIDTH * HEIGHT * 3; i++) {
    const gdouble value = ((gfloat *)(segment + OFFSET))[i];
    const gdouble level = (value * payload.std[i % 3] + payload.mean[i % 3] + 1) / 2 * 255;
    largest = fmax(largest, fabs(level - levels[i]));
  }
  ck_assert_double_lt(largest, 2.25);
}
END_TEST

START_TEST(every_layout_holds_every_type) {
  static const struct {
    guint32 dtype;
    gfloat scale;
    gint32 zero_point;
  } types[] = {
      {SIMA_EV_DTYPE_FP32},
      {SIMA_EV_DTYPE_BF16},
      {SIMA_EV_DTYPE_FP16},
      {SIMA_EV_DTYPE_INT8, 1 / 255.0f, -128},
      {SIMA_EV_DTYPE_UINT8, 1 / 255.0f, 0},
      {SIMA_EV_DTYPE_INT16, 1e-4f, 7},
      {SIMA_EV_DTYPE_INT32, 1e-7f, 100000},
  };
  Payload payloads[] = {unit, imagenet, imagenet};
  payloads[2].color = NPU_COLOR_GRAY;
  for (gsize p = 0; p < G_N_ELEMENTS(payloads); p++) {
    for (gsize t = 0; t < G_N_ELEMENTS(types); t++) {
      sima_ev_tensor_desc desc =
          make_tensor(types[t].dtype, &payloads[p], layouts[_i].axes, &layouts[_i].layout);
      if (types[t].scale != 0)
        desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, types[t].scale,
                                          types[t].zero_point};
      assert_as_converted(&payloads[p], &desc);
    }
  }
}
END_TEST

START_TEST(quantisation_follows_the_stage) {
  static const gfloat scales[] = {0.02f, 0.01f, 0.05f}, multiplier = 53.7f;
  static const gint32 zero_points[] = {-14, 0, 90};
  sima_ev_tensor_desc desc = make_tensor(SIMA_EV_DTYPE_INT8, &imagenet, "NCHW", NULL);
  Payload payload = imagenet;
  payload.quant.rounding = _i;
  assert_as_converted(&payload, &desc);
  desc.quant =
      (sima_ev_quant_desc){SIMA_EV_QUANT_PER_AXIS_AFFINE, 1, .scale_addr = (guintptr)scales,
                           .zero_point_addr = (guintptr)zero_points, .param_count = 3};
  assert_as_converted(&payload, &desc);
  desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, 1 / multiplier, -14};
  payload.quant.multipliers = &multiplier;
  payload.quant.multipliers_len = 1;
  assert_as_converted(&payload, &desc);
}
END_TEST

START_TEST(a_kept_border_is_not_written) {
  const sima_ev_tensor_desc desc = make_tensor(SIMA_EV_DTYPE_FP32, &unit, "NCHW", NULL);
  g_autoptr(NpuPreprocess) preprocess = npu_preprocess_new(&unit, &desc, 1, NULL);
  g_autoptr(NpuImage) frame = new_frame(0);
  g_autofree guint8 *segment = new_segment(&desc);
  gfloat *corner = (gfloat *)(segment + OFFSET);
  NpuPreprocessMeta meta;
  ck_assert(npu_preprocess_run(preprocess, frame, NULL, segment, 0, NULL, &meta, NULL));
  ck_assert_float_eq_tol(*corner, 114 / 255.0f, 1e-6);
  *corner = -1;
  ck_assert(npu_preprocess_run(preprocess, frame, NULL, segment, 0, &meta, &meta, NULL));
  ck_assert_float_eq(*corner, -1);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("preprocess-output");
  tcase_add_test(tcase, floats_are_normalised);
  tcase_add_loop_test(tcase, every_layout_holds_every_type, 0, G_N_ELEMENTS(layouts));
  tcase_add_loop_test(tcase, quantisation_follows_the_stage, 0, SIMA_EV_ROUND_TO_NEG_INF + 1);
  tcase_add_test(tcase, a_kept_border_is_not_written);
  return test_run("preprocess-output", tcase);
}
