/* Geometry, colour and accuracy. test-preprocess-output.c has the types and layouts. */
#include <math.h>

#include "runtime/preprocess/preprocess.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/picture.h"
#include "tests/support/support.h"

#define N_FORMATS (NPU_PIXEL_GRAY8 + 1)

typedef SimaPluginProcessCvuStagePayload Payload;

static const Payload levels = {.pad = 114, .range = {0, 255}, .std = {1, 1, 1}};

static sima_ev_tensor_desc make_canvas(const Payload *payload, gint width, gint height) {
  const gint64 sizes[] = {1, height, width, payload->color == NPU_COLOR_GRAY ? 1 : 3};
  sima_ev_tensor_desc desc;
  ck_assert(npu_tensor_init(&desc, SIMA_EV_DTYPE_FP32, 4, sizes, "NHWC", NULL));
  return desc;
}

static gfloat *run(const Payload *payload, const NpuImage *image, const NpuRect *region, gint width,
                   gint height, NpuPreprocessMeta *meta) {
  const sima_ev_tensor_desc desc = make_canvas(payload, width, height);
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPreprocess) preprocess = npu_preprocess_new(payload, &desc, 1, &error);
  gfloat *out = memset(g_malloc(desc.storage.nbytes), 0xff, desc.storage.nbytes);
  NpuPreprocessMeta unused;
  assert_no_error(error);
  npu_preprocess_run(preprocess, image, region, out, 0, NULL, meta ? meta : &unused, &error);
  assert_no_error(error);
  return out;
}

/* The border is left out of the mean, which it would flatter. */
static void assert_accurate(const Payload *payload, const NpuImage *image, const NpuRect *region,
                            gint width, gint height) {
  const gint n_channels = payload->color == NPU_COLOR_GRAY ? 1 : 3;
  NpuPreprocessMeta meta;
  g_autofree gfloat *out = run(payload, image, region, width, height, &meta);
  g_autofree gdouble *expected = test_preprocess(payload, image, region, width, height);
  const gint count = meta.scaled_width * meta.scaled_height * n_channels;
  gdouble sum = 0, largest = 0;
  for (gint i = 0; i < width * height * n_channels; i++) {
    sum += fabs(out[i] - expected[i]);
    largest = fmax(largest, fabs(out[i] - expected[i]));
  }
  ck_assert_msg(largest < 2.25 && sum < 0.4 * count + 25,
                "format %d, %dx%d to %dx%d, resize %d, scaling %d: mean %f, largest %f",
                image->format.format, meta.region.width, meta.region.height, width, height,
                payload->resize, payload->scaling, sum / count, largest);
}

START_TEST(every_format_is_accurate) {
  static const gint sizes[][4] = {{1920, 54, 640, 20}, {1920, 54, 416, 20}, {3840, 60, 416, 9},
                                  {1280, 36, 640, 18}, {33, 21, 300, 200},  {1, 1, 40, 30},
                                  {2, 301, 64, 64},    {1001, 3, 17, 5},    {64, 48, 1, 1}};
  for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++) {
    for (TestContent content = TEST_NOISE; content <= TEST_NATURAL; content++) {
      const NpuImageFormat format = test_format(_i, sizes[i][0], sizes[i][1]);
      g_autoptr(NpuImage) image = test_image_new(&format, content, content * 7, i);
      assert_accurate(&levels, image, NULL, sizes[i][2], sizes[i][3]);
    }
  }
}
END_TEST

START_TEST(random_settings_are_accurate) {
  static const gdouble matrices[][2] = {{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}};
  g_autoptr(GRand) rand = g_rand_new_with_seed(_i);
#define PICK(low, high) g_rand_int_range(rand, (low), (high) + 1)
  for (gint round = 0; round < 60; round++) {
    NpuImageFormat format = test_format(_i, PICK(1, 400), PICK(1, 60));
    const gdouble *matrix = matrices[PICK(0, 2)];
    format.kr = matrix[0];
    format.kb = matrix[1];
    format.full_range = PICK(0, 1);
    format.h_cosited = PICK(0, 1);
    format.v_cosited = PICK(0, 1);
    format.par_n = PICK(2, 4);
    format.par_d = 3;
    NpuRect region = {PICK(0, format.width / 3), PICK(0, format.height / 3)};
    region.width = PICK(1, format.width - region.x);
    region.height = PICK(1, format.height - region.y);
    Payload payload = levels;
    payload.color = PICK(NPU_COLOR_RGB, NPU_COLOR_GRAY);
    payload.resize = PICK(NPU_RESIZE_LETTERBOX, NPU_RESIZE_NONE);
    payload.scaling = PICK(NPU_SCALING_BILINEAR, NPU_SCALING_ASYMMETRIC_BILINEAR);
    payload.align = PICK(NPU_ALIGN_CENTER, NPU_ALIGN_TOP_LEFT);
    payload.pad = PICK(0, 510) / 2.0f;
    const gboolean unscaled = payload.resize == NPU_RESIZE_NONE;
    const gint width = PICK(1, round % 2 ? 40 : 300) + (unscaled ? region.width - 1 : 0);
    const gint height = PICK(1, 30) + (unscaled ? region.height - 1 : 0);
    g_autoptr(NpuImage) image = test_image_new(&format, round % 3, PICK(0, 9), round);
    assert_accurate(&payload, image, &region, width, height);
  }
#undef PICK
}
END_TEST

START_TEST(area_at_half_the_size_is_accurate) {
  Payload payload = levels;
  payload.scaling = NPU_SCALING_AREA;
  for (gint odd = 0; odd < 4; odd++) {
    NpuImageFormat format = test_format(_i, 102, 22);
    format.h_cosited = format.v_cosited = odd / 2;
    g_autoptr(NpuImage) image = test_image_new(&format, TEST_NOISE, 0, odd);
    assert_accurate(&payload, image, &(NpuRect){odd % 2, odd % 2, 100, 20}, 50, 10);
  }
}
END_TEST

START_TEST(unscaled_rgb_is_exact) {
  const NpuImageFormat format = test_format(_i, 301, 7);
  g_autoptr(NpuImage) image = test_image_new(&format, TEST_NOISE, 1, 0);
  Payload payload = levels;
  for (payload.scaling = 0; payload.scaling <= NPU_SCALING_ANTIALIASED_BICUBIC; payload.scaling++) {
    g_autofree gfloat *out = run(&payload, image, NULL, 301, 7, NULL);
    gint wrong = 0;
    for (gint i = 0; i < 301 * 7 * 3; i++) {
      const guint8 level = *test_image_at(image, i % 3, i / 3 % 301, i / 3 / 301);
      wrong += out[i] != (gfloat)level;
    }
    ck_assert_int_eq(wrong, 0);
  }
}
END_TEST

/* The standards' codes for pure colours, which are within a level or so of them. */
START_TEST(colour_bars_have_their_colours) {
  static const struct {
    gdouble kr, kb;
    gboolean full;
    guint8 yuv[3], rgb[3];
  } bars[] = {
      {0.299, 0.114, FALSE, {81, 90, 240}, {255, 0, 0}},
      {0.299, 0.114, FALSE, {145, 54, 34}, {0, 255, 0}},
      {0.2126, 0.0722, FALSE, {63, 102, 240}, {255, 0, 0}},
      {0.2126, 0.0722, FALSE, {32, 240, 118}, {0, 0, 255}},
      {0.2627, 0.0593, FALSE, {74, 97, 240}, {255, 0, 0}},
      {0.299, 0.114, TRUE, {150, 44, 21}, {0, 255, 0}},
      {0.2126, 0.0722, FALSE, {235, 128, 128}, {255, 255, 255}},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(bars); i++) {
    NpuImage image = {test_format(NPU_PIXEL_I420, 1, 1),
                      {&bars[i].yuv[0], &bars[i].yuv[1], &bars[i].yuv[2]},
                      {1, 1, 1}};
    image.format.kr = bars[i].kr;
    image.format.kb = bars[i].kb;
    image.format.full_range = bars[i].full;
    g_autofree gfloat *out = run(&levels, &image, NULL, 1, 1, NULL);
    for (gint c = 0; c < 3; c++)
      ck_assert_float_eq_tol(out[c], bars[i].rgb[c], 1.5);
  }
}
END_TEST

START_TEST(geometry_is_that_of_the_models) {
  static const struct {
    NpuResize resize;
    NpuAlign align;
    gint width, height, par_n, side;
    NpuRect picture;
    gdouble x_unit, x_origin, y_unit, y_origin;
  } cases[] = {
      {NPU_RESIZE_LETTERBOX,
       NPU_ALIGN_CENTER,
       1920,
       1080,
       1,
       640,
       {0, 140, 640, 360},
       3,
       0,
       3,
       -420},
      /* 277.55 rows: rounded, then truncated. Both map back by the one ratio. */
      {NPU_RESIZE_LETTERBOX,
       NPU_ALIGN_CENTER,
       640,
       427,
       1,
       416,
       {0, 69, 416, 278},
       1 / 0.65,
       0,
       1 / 0.65,
       -69 / 0.65},
      {NPU_RESIZE_LETTERBOX,
       NPU_ALIGN_TOP_LEFT,
       640,
       427,
       1,
       416,
       {0, 0, 416, 277},
       1 / 0.65,
       0,
       1 / 0.65,
       0},
      /* Python rounds 212.5 to 212, and 213.5 to 214. */
      {NPU_RESIZE_LETTERBOX, NPU_ALIGN_CENTER, 425, 640, 1, 320, {54, 0, 212, 320}, 2, -108, 2, 0},
      {NPU_RESIZE_LETTERBOX, NPU_ALIGN_CENTER, 427, 640, 1, 320, {53, 0, 214, 320}, 2, -106, 2, 0},
      {NPU_RESIZE_LETTERBOX, NPU_ALIGN_CENTER, 100, 100, 2, 50, {0, 12, 50, 25}, 2, 0, 4, -48},
      {NPU_RESIZE_STRETCH, NPU_ALIGN_CENTER, 200, 100, 2, 50, {0, 0, 50, 50}, 4, 0, 2, 0},
      {NPU_RESIZE_CROP, NPU_ALIGN_CENTER, 202, 100, 1, 50, {0, 0, 50, 50}, 2, 50, 2, 0},
      {NPU_RESIZE_NONE, NPU_ALIGN_CENTER, 21, 10, 1, 32, {5, 11, 21, 10}, 1, -5, 1, -11},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    const NpuRect region = {3, 5, cases[i].width, cases[i].height}, picture = cases[i].picture;
    NpuImageFormat format = test_format(NPU_PIXEL_GRAY8, region.width + 4, region.height + 6);
    format.par_n = cases[i].par_n;
    g_autoptr(NpuImage) image = test_image_new(&format, TEST_NOISE, 0, 0);
    Payload payload = levels;
    NpuPreprocessMeta meta;
    payload.resize = cases[i].resize;
    payload.align = cases[i].align;
    g_free(run(&payload, image, &region, cases[i].side, cases[i].side, &meta));
    ck_assert_int_eq(meta.original_width, format.width);
    ck_assert_int_eq(meta.pad_left, picture.x);
    ck_assert_int_eq(meta.pad_top, picture.y);
    ck_assert_int_eq(meta.scaled_width, picture.width);
    ck_assert_int_eq(meta.scaled_height, picture.height);
    ck_assert_int_eq(meta.pad_right, cases[i].side - picture.x - picture.width);
    ck_assert_int_eq(meta.pad_bottom, cases[i].side - picture.y - picture.height);
    ck_assert_double_eq_tol(meta.affine[0], cases[i].x_unit, 1e-9);
    ck_assert_double_eq_tol(meta.affine[2], 3 + cases[i].x_origin, 1e-9);
    ck_assert_double_eq_tol(meta.affine[4], cases[i].y_unit, 1e-9);
    ck_assert_double_eq_tol(meta.affine[5], 5 + cases[i].y_origin, 1e-9);
  }
}
END_TEST

START_TEST(a_size_alone_gives_the_meta) {
  const sima_ev_tensor_desc desc = make_canvas(&levels, 640, 640);
  NpuPreprocessMeta meta;
  ck_assert(npu_preprocess_describe(&levels, &desc, 1920, 1080, &meta, NULL));
  ck_assert_int_eq(meta.pad_top, 140);
  ck_assert_double_eq_tol(meta.affine[5], -420, 1e-9);
  ck_assert(!npu_preprocess_describe(&levels, &desc, 0, 1080, &meta, NULL));
}
END_TEST

/* With one object and one buffer, as an element has, on up to four threads. */
START_TEST(replanning_gives_what_a_new_object_gives) {
  Payload payload = levels;
  payload.scaling = _i;
  const sima_ev_tensor_desc desc = make_canvas(&payload, 90, 130);
  g_autoptr(NpuPreprocess) preprocess = npu_preprocess_new(&payload, &desc, _i + 1, NULL);
  g_autofree gfloat *out = g_malloc(desc.storage.nbytes);
  NpuPreprocessMeta meta;
  for (gint i = 0; i < 8 * N_FORMATS; i++) {
    const NpuImageFormat format = test_format(i / 8, 200, 150);
    const NpuRect region = {i / 2 % 7, i / 2 % 5, 190 - i / 2 * 37 % 180, 140 - i / 2 * 53 % 130};
    g_autoptr(NpuImage) image = test_image_new(&format, TEST_NOISE, 0, i);
    g_autofree gfloat *expected = run(&payload, image, &region, 90, 130, NULL);
    ck_assert(
        npu_preprocess_run(preprocess, image, &region, out, 0, i ? &meta : NULL, &meta, NULL));
    ck_assert_mem_eq(out, expected, desc.storage.nbytes);
  }
}
END_TEST

START_TEST(bottom_up_frames_are_read) {
  const NpuImageFormat format = test_format(NPU_PIXEL_BGR, 50, 40);
  g_autoptr(NpuImage) image = test_image_new(&format, TEST_NOISE, 2, 0);
  const NpuImage flipped = {
      format, {image->planes[0] + 39 * image->strides[0]}, {-image->strides[0]}};
  assert_accurate(&levels, &flipped, NULL, 32, 32);
}
END_TEST

static void assert_refused(const Payload *payload, const NpuImage *image, const NpuRect *region,
                           guint item, const gchar *part) {
  const sima_ev_tensor_desc desc = make_canvas(&levels, 8, 8);
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPreprocess) preprocess = npu_preprocess_new(payload, &desc, 1, &error);
  gfloat out[8 * 8 * 3];
  NpuPreprocessMeta meta;
  ck_assert(!preprocess ||
            !npu_preprocess_run(preprocess, image, region, out, item, NULL, &meta, &error));
  assert_contains(error->message, part);
}

START_TEST(bad_input_is_refused) {
  const NpuImageFormat format = test_format(NPU_PIXEL_NV12, 11, 10);
  g_autoptr(NpuImage) image = test_image_new(&format, TEST_NOISE, 0, 0);
  assert_refused(&levels, image, NULL, 1, "no item 1");
  assert_refused(&levels, image, &(NpuRect){5, 0, 7, 10}, 0, "not inside");
  assert_refused(&levels, image, &(NpuRect){G_MAXINT, 0, G_MAXINT, 1}, 0, "not inside");
  assert_refused(&levels, image, &(NpuRect){0, 0, 0, 1}, 0, "empty");
#define REFUSE(change, part)                                                                       \
  do {                                                                                             \
    Payload payload = levels;                                                                      \
    NpuImage frame = *image;                                                                       \
    (change);                                                                                      \
    assert_refused(&payload, &frame, NULL, 0, part);                                               \
  } while (0)
  REFUSE(payload.resize = NPU_RESIZE_NONE, "11x10 picture does not fit");
  REFUSE(payload.color = NPU_COLOR_GRAY, "1 channel");
  REFUSE(payload.std[1] = 0, "std");
  REFUSE(payload.pad = NAN, "pad");
  REFUSE(payload.crop_fraction = 0.875f, "crop-fraction");
  REFUSE(payload.scaling = 9, "scaling");
  REFUSE(frame.strides[1] = 11, "rows take 12");
  REFUSE(frame.planes[1] = NULL, "plane 1");
  REFUSE(frame.format.kr = 0, "colorimetry");
  REFUSE(frame.format.par_d = 0, "aspect");
  REFUSE(frame.format.width = G_MAXINT, "limit");
  REFUSE(frame.format.format = 99, "pixel format");
#undef REFUSE
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("preprocess");
  tcase_add_loop_test(tcase, every_format_is_accurate, 0, N_FORMATS);
  tcase_add_loop_test(tcase, random_settings_are_accurate, 0, N_FORMATS);
  tcase_add_loop_test(tcase, area_at_half_the_size_is_accurate, 0, N_FORMATS);
  tcase_add_loop_test(tcase, unscaled_rgb_is_exact, NPU_PIXEL_RGB, NPU_PIXEL_XBGR + 1);
  tcase_add_test(tcase, colour_bars_have_their_colours);
  tcase_add_test(tcase, geometry_is_that_of_the_models);
  tcase_add_test(tcase, a_size_alone_gives_the_meta);
  tcase_add_loop_test(tcase, replanning_gives_what_a_new_object_gives, 0,
                      NPU_SCALING_ASYMMETRIC_BILINEAR + 1);
  tcase_add_test(tcase, bottom_up_frames_are_read);
  tcase_add_test(tcase, bad_input_is_refused);
  return test_run("preprocess", tcase);
}
