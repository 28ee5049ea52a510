/* Cuts: where they lie, what they show, and the way back. tests/cli/test_region.py has OpenCV. */
#include <math.h>

#include "runtime/cascade/cuts.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/result/result.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/picture.h"
#include "tests/support/support.h"

typedef SimaPluginProcessCvuStagePayload Payload;

static const Payload levels = {
    .resize = NPU_RESIZE_STRETCH, .pad = 127.5f, .range = {0, 255}, .std = {1, 1, 1}};

typedef struct {
  gint width, height;
  gboolean planar;
  guint n_threads;
} Canvas;

static gfloat *run(const Payload *payload, const NpuImage *image, const NpuRect *bounds,
                   const NpuCut *cut, Canvas canvas, NpuPreprocessMeta *meta) {
  const gint n_channels = payload->color == NPU_COLOR_GRAY ? 1 : 3;
  const gint64 sizes[] = {n_channels, canvas.height, canvas.width, n_channels};
  g_autoptr(GError) error = NULL;
  sima_ev_tensor_desc desc;
  ck_assert(npu_tensor_init(&desc, SIMA_EV_DTYPE_FP32, 3, sizes + !canvas.planar,
                            canvas.planar ? "CHW" : "HWC", NULL));
  g_autoptr(NpuPreprocess) preprocess =
      npu_preprocess_new(payload, &desc, MAX(canvas.n_threads, 1), &error);
  gfloat *out = memset(g_malloc(desc.storage.nbytes), 0xff, desc.storage.nbytes);
  assert_no_error(error);
  if (cut)
    npu_preprocess_run_cut(preprocess, image, bounds, cut, out, 0, NULL, meta, &error);
  else
    npu_preprocess_run(preprocess, image, bounds, out, 0, NULL, meta, &error);
  assert_no_error(error);
  return out;
}

static void assert_shows(const Payload *payload, const NpuImage *image, NpuRect bounds, NpuCut cut,
                         Canvas canvas) {
  const gint n_channels = payload->color == NPU_COLOR_GRAY ? 1 : 3;
  const gint count = canvas.width * canvas.height;
  const gdouble aspect = (gdouble)image->format.par_n / image->format.par_d;
  NpuPreprocessMeta meta;
  g_autofree gfloat *out = run(payload, image, &bounds, &cut, canvas, &meta);
  gdouble sum = 0, largest = 0, misplaced = 0;

  for (gint i = 0; i < count; i++) {
    const gint line = i / canvas.width;
    const gdouble column = i % canvas.width + 0.5, row = line + 0.5, *m = meta.affine;
    const gdouble u = (column / canvas.width - 0.5) * cut.width;
    const gdouble v = (row / canvas.height - 0.5) * cut.height;
    const gdouble x = (cut.x + u * cos(cut.angle) - v * sin(cut.angle)) / aspect;
    const gdouble y = cut.y + u * sin(cut.angle) + v * cos(cut.angle);
    const gdouble inside = MIN(MIN(x - bounds.x, bounds.x + bounds.width - x),
                               MIN(y - bounds.y, bounds.y + bounds.height - y));
    gdouble expected[4] = {payload->pad, payload->pad, payload->pad, payload->pad};

    misplaced = fmax(misplaced, hypot(m[0] * column + m[1] * row + m[2] - x,
                                      m[3] * column + m[4] * row + m[5] - y));
    /* In the outer half of an edge pixel, the two paths differ in where chroma stops. */
    if (inside > -1e-6 && inside < 0.5)
      continue;
    if (inside > 0)
      test_sample(image, bounds, x, y, expected);
    for (gint c = 0; c < n_channels; c++) {
      const gint from = n_channels == 1 ? 3 : payload->color == NPU_COLOR_BGR ? 2 - c : c;
      const gdouble miss =
          fabs(out[canvas.planar ? c * count + i : i * n_channels + c] - expected[from]);
      sum += miss;
      largest = miss <= largest ? largest : miss;
    }
  }
  ck_assert_double_lt(misplaced, 1e-6);
  ck_assert_msg(largest < 4 && sum < 0.45 * count * n_channels + 25,
                "format %d at %f: mean %f, largest %f", image->format.format, cut.angle,
                sum / count / n_channels, largest);
}

START_TEST(random_cuts_are_accurate) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(_i);
#define PICK(low, high) g_rand_int_range(rand, (low), (high) + 1)
#define REAL(low, high) g_rand_double_range(rand, low, high)
  for (gint round = 0; round < 60; round++) {
    NpuImageFormat format = test_format(_i, PICK(1, 150), PICK(1, 100));
    format.full_range = PICK(0, 1);
    format.h_cosited = PICK(0, 1);
    format.v_cosited = PICK(0, 1);
    format.par_n = PICK(2, 4);
    format.par_d = 3;
    NpuRect bounds = {PICK(0, format.width / 4), PICK(0, format.height / 4)};
    bounds.width = format.width - bounds.x - PICK(0, format.width / 4);
    bounds.height = format.height - bounds.y - PICK(0, format.height / 4);
    const gint quarters = PICK(-1, 2) / 2;
    const NpuCut cut = {REAL(-9, format.width), REAL(-9, format.height), REAL(0.5, 120),
                        REAL(0.5, 90), round % 4 ? REAL(-4, 4) : quarters * G_PI_2};
    Payload payload = levels;
    payload.color = PICK(NPU_COLOR_RGB, NPU_COLOR_GRAY);
    g_autoptr(NpuImage) image = test_image_new(&format, round % 3, PICK(0, 9), round);
    assert_shows(&payload, image, bounds, cut,
                 (Canvas){PICK(1, 150), PICK(1, 40), PICK(0, 1), PICK(1, 2)});
  }
#undef PICK
#undef REAL
}
END_TEST

/* Turned by a half, the cut of a whole frame is the plain picture backwards. */
START_TEST(a_turned_cut_has_the_stages_filter) {
  const NpuImageFormat format = test_format(NPU_PIXEL_RGB, 90, 60);
  g_autoptr(NpuImage) image = test_image_new(&format, TEST_NOISE, 0, 1);
  const Canvas canvas = {_i == NPU_SCALING_NEAREST ? 90 : 21, 60};
  Payload payload = levels;
  NpuPreprocessMeta meta;
  payload.scaling = _i;
  payload.color = NPU_COLOR_BGR;
  payload.resize = NPU_RESIZE_LETTERBOX;

  g_autofree gfloat *plain = run(&payload, image, NULL, NULL, canvas, &meta);
  g_autofree gfloat *same = run(&payload, image, NULL, &(NpuCut){45, 30, 90, 60}, canvas, &meta);
  g_autofree gfloat *turned =
      run(&payload, image, NULL, &(NpuCut){45, 30, 90, 60, G_PI}, canvas, &meta);
  const gint count = canvas.width * canvas.height;
  gdouble largest = 0;
  for (gint i = 0; i < 3 * count; i++)
    largest = fmax(largest, fabsf(turned[(count - 1 - i / 3) * 3 + i % 3] - plain[i]));
  ck_assert_double_le(largest, 1);
  ck_assert_mem_eq(same, plain, sizeof *same * 3 * count);
}
END_TEST

static GArray *plan(const Payload *payload, Canvas canvas, NpuBox box, const NpuKeypoint *points,
                    guint n_points, GError **error) {
  const NpuCutter cutter = {payload, canvas.width, canvas.height, {1, 0, 0, 0, 1, 0}, 1};
  g_autoptr(GArray) regions = g_array_new(FALSE, FALSE, sizeof(NpuRegion));
  g_autoptr(NpuResult) earlier = npu_result_new();
  NpuDetection *detection = npu_result_add_detection(earlier, &box, 1, 0, "palm");

  detection->keypoints = g_memdup2(points, n_points * sizeof *points);
  detection->n_keypoints = n_points;
  npu_regions_add_detections(regions, (NpuRect){0, 0, 4000, 4000}, earlier, NULL, 0);
  return npu_cuts_plan(&cutter, regions, earlier, error) ? g_steal_pointer(&regions) : NULL;
}

static void assert_cut(const GArray *regions, guint index, NpuCut expected) {
  const NpuCut *cut = &g_array_index(regions, NpuRegion, index).cut;
  ck_assert_double_eq_tol(cut->x, expected.x, 1e-3);
  ck_assert_double_eq_tol(cut->y, expected.y, 1e-3);
  ck_assert_double_eq_tol(cut->width, expected.width, 1e-3);
  ck_assert_double_eq_tol(cut->height, expected.height, 1e-3);
  ck_assert_double_eq_tol(cut->angle, expected.angle, 1e-6);
}

START_TEST(a_box_is_turned_shifted_squared_and_scaled) {
  const NpuKeypoint points[] = {{100, 50, 1}, {0, 0, 1}, {130, 50, 1}};
  const NpuBox box = {80, 40, 40, 20};
  const Canvas canvas = {32, 32};
  g_autoptr(GError) error = NULL;
  Payload payload = levels;

  /* The fingers point right, so that is where half of the height takes it. */
  payload.region = (NpuRegionShape){TRUE, {2.6f, 2.6f}, {0, -0.5f}, (const guint[]){0, 2}, 2};
  g_autoptr(GArray) hand = plan(&payload, canvas, box, points, 3, NULL);
  assert_cut(hand, 0, (NpuCut){110, 50, 104, 104, G_PI_2});

  ck_assert(!plan(&payload, canvas, box, points, 2, &error));
  ck_assert(strstr(error->message, "upright needs at least 3 keypoints"));

  payload.region =
      (NpuRegionShape){.scale = {1, 3}, .level = (const guint[]){2, 0}, .level_len = 2};
  g_autoptr(GArray) face = plan(&payload, canvas, box, points, 3, NULL);
  assert_cut(face, 0, (NpuCut){100, 50, 40, 60, G_PI});

  payload.region =
      (NpuRegionShape){.fit_keypoints = (const gfloat[]){8, 8, 24, 8}, .fit_keypoints_len = 4};
  g_autoptr(GArray) none = plan(&payload, canvas, box, (NpuKeypoint[]){{5, 5}, {5, 5}}, 2, NULL);
  ck_assert_uint_eq(none->len, 0);
}
END_TEST

START_TEST(a_long_line_is_cut_in_pieces) {
  const Canvas canvas = {320, 48};
  Payload payload = levels;
  payload.resize = NPU_RESIZE_FIT_HEIGHT;

  g_autoptr(GArray) whole = plan(&payload, canvas, (NpuBox){0, 0, 160, 24}, NULL, 0, NULL);
  ck_assert_uint_eq(whole->len, 1);

  /* 600 pixels of the canvas: from 0, 224 and 448. */
  g_autoptr(GArray) three = plan(&payload, canvas, (NpuBox){10, 20, 300, 24}, NULL, 0, NULL);
  ck_assert_uint_eq(three->len, 3);
  assert_cut(three, 0, (NpuCut){90, 32, 160, 24});
  assert_cut(three, 1, (NpuCut){202, 32, 160, 24});
  assert_cut(three, 2, (NpuCut){272, 32, 76, 24});

  const NpuImageFormat format = test_format(NPU_PIXEL_NV12, 320, 60);
  g_autoptr(NpuImage) image = test_image_new(&format, TEST_NOISE, 0, 1);
  NpuPreprocessMeta meta;
  g_free(run(&payload, image, NULL, &g_array_index(three, NpuRegion, 2).cut, canvas, &meta));
  ck_assert(meta.pad_left == 0 && meta.scaled_width == 152 && meta.scaled_height == 48);
  ck_assert(meta.piece.index == 2 && meta.piece.count == 3 && meta.piece.step == 224);

  g_autoptr(GArray) most = plan(&payload, canvas, (NpuBox){0, 0, 4000, 1}, NULL, 0, NULL);
  ck_assert_uint_eq(most->len, NPU_MAX_PIECES);
}
END_TEST

START_TEST(results_come_back_through_the_turn) {
  /* A quarter clockwise, at twice the size: (x, y) goes to (100 - 2 y, 10 + 2 x). */
  const NpuMapping to = {0, 0, 100, 10, 200, 200, .skew_x = -2, .skew_y = 2};
  const NpuBox box = {10, 20, 30, 20};
  g_autoptr(NpuResult) result = npu_result_new();
  NpuDetection *found = npu_result_add_detection(result, &box, 1, 0, "a");

  found->keypoints = g_memdup2(&(NpuKeypoint){1, 2, 1}, sizeof(NpuKeypoint));
  found->n_keypoints = 1;
  found->mask = npu_mask_new(&box, &box, 3, 2, g_memdup2("abcdef", 6));
  npu_result_map(result, &to);

  ck_assert(found->oriented);
  ck_assert_float_eq_tol(found->angle, G_PI_2, 1e-6);
  ck_assert_mem_eq(&found->box, (&(NpuBox){10, 40, 60, 40}), sizeof box);
  ck_assert(found->keypoints->x == 96 && found->keypoints->y == 12);
  ck_assert_mem_eq(&found->mask->box, (&(NpuBox){20, 30, 40, 60}), sizeof box);
  ck_assert(found->mask->columns == 2 && found->mask->rows == 3);
  ck_assert_mem_eq(npu_mask_get_cells(found->mask, NULL), "daebfc", 6);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("cuts");
  tcase_add_loop_test(tcase, random_cuts_are_accurate, 0, NPU_PIXEL_GRAY8 + 1);
  tcase_add_loop_test(tcase, a_turned_cut_has_the_stages_filter, 0,
                      NPU_SCALING_ANTIALIASED_BICUBIC + 1);
  tcase_add_test(tcase, a_box_is_turned_shifted_squared_and_scaled);
  tcase_add_test(tcase, a_long_line_is_cut_in_pieces);
  tcase_add_test(tcase, results_come_back_through_the_turn);
  return test_run("cuts", tcase);
}
