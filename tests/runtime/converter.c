/* Conversions with known answers. Each runs with the C kernels, then with the best. */
#include <math.h>

#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/support.h"

#define I8 SIMA_EV_DTYPE_INT8
#define I32 SIMA_EV_DTYPE_INT32
#define F32 SIMA_EV_DTYPE_FP32
#define TENSOR(dtype, axes, ...)                                                                   \
  dense(dtype, axes, (gint64[]){__VA_ARGS__}, sizeof((gint64[]){__VA_ARGS__}) / sizeof(gint64))

typedef sima_ev_tensor_desc Desc;

static Desc dense(guint32 dtype, const gchar *axes, const gint64 *sizes, guint rank) {
  Desc desc;

  ck_assert(npu_tensor_init(&desc, dtype, rank, sizes, axes, NULL));
  return desc;
}

static Desc laid_out(Desc desc, NpuLayout layout) {
  ck_assert(npu_tensor_set_layout(&desc, &layout, NULL));
  return desc;
}

static Desc quantised(Desc desc, gfloat scale, gint32 zero_point) {
  desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, scale, zero_point};
  return desc;
}

static void check_with(Desc from, gconstpointer input, Desc to, gconstpointer wanted, gsize size,
                       sima_ev_round_mode rounding, gfloat multiplier) {
  ck_assert_uint_eq(to.storage.nbytes, size);
  for (gint i = 0; i < 2; i++) {
    g_autofree guint8 *output = memset(g_malloc(size), 0x5a, size);
    g_autoptr(GError) error = NULL;

    g_setenv("NPU_CPU", i ? "" : "c", TRUE);
    g_autoptr(NpuConverter) converter = npu_converter_new(&from, &to, rounding, multiplier, &error);
    assert_no_error(error);
    npu_converter_run(converter, input, output);
    ck_assert_mem_eq(output, wanted, size);
  }
}

#define CHECK(from, input, to, wanted) check_with(from, input, to, wanted, sizeof(wanted), 0, 0)

START_TEST(compact_example) {
  static const guint8 tiles[4][16] = {
      {1, 2, 3, 4, 7, 8, 9, 10}, {5, 6, 11, 12}, {13, 14, 15, 16}, {17, 18}};
  Desc plain = TENSOR(I8, "HWC", 3, 3, 2);
  Desc tiled = laid_out(plain, (NpuLayout){NPU_LAYOUT_COMPACT, {0, 2, 2, 2}});
  guint8 values[18];

  for (guint i = 0; i < sizeof values; i++)
    values[i] = i + 1;
  CHECK(plain, values, tiled, tiles);
  CHECK(tiled, tiles, plain, values);
}
END_TEST

START_TEST(blocked_example) {
  guint8 tile[8][16] = {{0x00},       {0xa0},       {0x20},       {0xc0},
                        {0x10, 0x11}, {0xb0, 0xb1}, {0x30, 0x31}, {0xd0, 0xd1}};
  Desc plain = TENSOR(_i ? SIMA_EV_DTYPE_BF16 : SIMA_EV_DTYPE_INT16, "HWC", 1, 2, 18);
  Desc tiled = laid_out(plain, (NpuLayout){NPU_LAYOUT_BLOCKED});
  guint16 values[2][18];

  for (guint i = 0; i < 64; i++)
    tile[i / 16][i % 16] = tile[i / 16][0] + i % 16;
  for (guint i = 0; i < 36; i++)
    values[i / 18][i % 18] = 0xa000 + 0x0101 * (32 * (i / 18) + i % 18);
  CHECK(plain, values, tiled, tile);
  CHECK(tiled, tile, plain, values);
}
END_TEST

START_TEST(vendor_int8_vector) {
  Desc tiled = laid_out(TENSOR(I8, "HWC", 2, 3, 33), (NpuLayout){NPU_LAYOUT_BLOCKED});
  gint8 tile[3][6][16];
  gfloat values[198];

  memset(tile, 0xa5, sizeof tile);
  for (gint i = 0; i < 198; i++) {
    tile[i % 33 / 16][i / 33][i % 33 % 16] = (gint8)(73 * i);
    values[i] = (gfloat)(((gint8)(73 * i) + 7) * 4);
  }
  ck_assert_uint_eq(tiled.storage.nbytes, 288);
  CHECK(quantised(tiled, 1.0f / 0.25f, -7), tile, TENSOR(F32, "HWC", 2, 3, 33), values);
}
END_TEST

START_TEST(vendor_bf16_vector) {
  Desc tiled =
      laid_out(TENSOR(SIMA_EV_DTYPE_BF16, "HWC", 2, 3, 33), (NpuLayout){NPU_LAYOUT_BLOCKED});
  guint8 tile[3][6][2][16];
  guint32 values[198];

  memset(tile, 0xa5, sizeof tile);
  for (guint i = 0; i < 198; i++) {
    guint32 bits = 0x3e00 + 13 * i;

    tile[i % 33 / 16][i / 33][0][i % 33 % 16] = bits & 0xff;
    tile[i % 33 / 16][i / 33][1][i % 33 % 16] = bits >> 8;
    values[i] = bits << 16;
  }
  ck_assert_uint_eq(tiled.storage.nbytes, 576);
  CHECK(tiled, tile, TENSOR(F32, "HWC", 2, 3, 33), values);
}
END_TEST

START_TEST(rounding_and_saturation) {
  static const gfloat values[] = {1,     3,     5,    -1,       -3,        2.4f,
                                  -3.6f, 1e30f, -300, INFINITY, -INFINITY, NAN};
  static const gint8 wanted[][12] = {
      [SIMA_EV_ROUND_DEFAULT] = {1, 3, 3, 1, -1, 2, -1, 127, -128, 127, -128, 1},
      [SIMA_EV_ROUND_TO_ZERO] = {1, 2, 3, 1, 0, 2, 0, 127, -128, 127, -128, 1},
      [SIMA_EV_ROUND_TO_EVEN] = {1, 3, 3, 1, -1, 2, -1, 127, -128, 127, -128, 1},
      [SIMA_EV_ROUND_TO_POS_INF] = {2, 3, 4, 1, 0, 3, 0, 127, -128, 127, -128, 1},
      [SIMA_EV_ROUND_TO_NEG_INF] = {1, 2, 3, 0, -1, 2, -1, 127, -128, 127, -128, 1},
  };

  check_with(TENSOR(F32, NULL, 12), values, quantised(TENSOR(I8, NULL, 12), 2, 1), wanted[_i], 12,
             _i, 0);
}
END_TEST

/* 0.1f is above a tenth, so 1.55f / 0.1f is the float below 15.5, where 1.55f * 10 is the tie. */
START_TEST(multiplying_is_not_dividing) {
  static const gfloat values[8] = {1.55f};
  static const gint8 divided[8] = {15}, multiplied[8] = {16};
  Desc from = TENSOR(F32, NULL, 8), to = quantised(TENSOR(I8, NULL, 8), 0.1f, 0);

  CHECK(from, values, to, divided);
  check_with(from, values, to, multiplied, 8, 0, 10);
}
END_TEST

START_TEST(int32_keeps_every_bit_of_its_zero_point) {
  static const gfloat values[8] = {0, 1, -1, 0x1p31f, 0x1p32f, -0x1p31f, NAN, 3e9f};
  static const gint32 stored[8] = {-2000000001, -2000000000, -2000000002, 147483647,
                                   G_MAXINT32,  G_MININT32,  -2000000001, 999999999};
  static const gfloat back[8] = {0, 1, -1, 0x1p31f, 4147483648.0f, -147483647.0f, 0, 3e9f};
  Desc real = TENSOR(F32, NULL, 8), wide = quantised(TENSOR(I32, NULL, 8), 1, -2000000001);

  CHECK(real, values, wide, stored);
  CHECK(wide, stored, real, back);
}
END_TEST

START_TEST(narrow_floats_round_to_even) {
  static const gfloat values[8] = {0x1.01p0f,  0x1.03p0f, 0x1.002p0f, 65520,
                                   0x1.8p-24f, -0.0f,     NAN,        G_MAXFLOAT};
  static const guint16 bf16[8] = {0x3f80, 0x3f82, 0x3f80, 0x4780, 0x33c0, 0x8000, 0x7fc0, 0x7f80};
  static const guint16 fp16[8] = {0x3c04, 0x3c0c, 0x3c00, 0x7c00, 0x0002, 0x8000, 0x7e00, 0x7c00};

  CHECK(TENSOR(F32, NULL, 8), values, TENSOR(SIMA_EV_DTYPE_BF16, NULL, 8), bf16);
  CHECK(TENSOR(F32, NULL, 8), values, TENSOR(SIMA_EV_DTYPE_FP16, NULL, 8), fp16);
}
END_TEST

START_TEST(wide_casts_are_exact) {
  static const gint64 values[] = {16777217, -2147483647, G_MAXINT64, G_MININT64};
  static const gint32 wanted[] = {16777217, -2147483647, G_MAXINT32, G_MININT32};

  CHECK(TENSOR(SIMA_EV_DTYPE_INT64, NULL, 4), values, TENSOR(I32, NULL, 4), wanted);
}
END_TEST

START_TEST(axes_are_matched) {
  static const gint8 values[] = {1, 2, 3, 4, 5, 6}, planar[] = {1, 4, 2, 5, 3, 6}, one[] = {1};
  static const gint8 padded[2][16] = {{1, 2, 3}, {4, 5, 6}};
  Desc pixels = TENSOR(I8, "WC", 2, 3), tiled = laid_out(pixels, (NpuLayout){NPU_LAYOUT_BLOCKED});

  CHECK(pixels, values, TENSOR(I8, "NCHW", 1, 3, 1, 2), planar);
  CHECK(pixels, values, TENSOR(I8, NULL, 3, 2), values);
  CHECK(tiled, padded, TENSOR(I8, NULL, 1, 1, 6), values);
  CHECK(TENSOR(I8, NULL, 6), values, tiled, padded);
  CHECK(laid_out(TENSOR(I8, NULL, 1, 2, 3), (NpuLayout){NPU_LAYOUT_PIXEL_PADDED}), padded, tiled,
        padded);
  CHECK(dense(I8, NULL, NULL, 0), values, TENSOR(I8, NULL, 1, 1), one);
}
END_TEST

START_TEST(views_and_eight_axes) {
  Desc plain = TENSOR(I8, NULL, 2, 2, 2, 2, 2, 2, 2, 2), reversed = plain;
  guint8 values[256], wanted[256] = {0};

  for (guint i = 0; i < 256; i++) {
    values[i] = i;
    for (guint bit = 0; bit < 8; bit++) {
      wanted[i] |= (i >> bit & 1) << (7 - bit);
      reversed.physical.strided.strides_bytes[bit] = 1 << bit;
    }
  }
  CHECK(plain, values, reversed, wanted);

  /* Channels 13 to 15 of two padded pixels: the window ends with its segment. */
  static const guint8 sliced[] = {13, 14, 15, 29, 30, 31};
  Desc window = laid_out(TENSOR(I8, "WC", 2, 3), (NpuLayout){NPU_LAYOUT_PIXEL_PADDED});
  window.storage.storage_offset_bytes = 13;
  window.storage.nbytes = 19;
  CHECK(window, values, TENSOR(I8, "WC", 2, 3), sliced);
}
END_TEST

static void assert_refused(Desc from, Desc to, guint rounding, gfloat multiplier,
                           const gchar *cause) {
  g_autoptr(GError) error = NULL;

  ck_assert_ptr_null(npu_converter_new(&from, &to, rounding, multiplier, &error));
  assert_contains(error->message, cause);
}

START_TEST(a_reshape_keeps_the_quantised_axis) {
  static const gfloat scales[] = {1, 10}, wanted[] = {1, 20, 3, 40, 5, 60};
  static const gint8 values[] = {1, 2, 3, 4, 5, 6};
  Desc from = TENSOR(I8, NULL, 3, 2);

  from.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_AXIS_AFFINE, 1, .param_count = 2};
  assert_refused(from, TENSOR(F32, NULL, 6), 0, 0, "has no scales");
  from.quant.scale_addr = (guintptr)scales;
  CHECK(from, values, TENSOR(F32, NULL, 6), wanted);
  assert_refused(from, laid_out(TENSOR(F32, NULL, 2, 3), (NpuLayout){NPU_LAYOUT_PIXEL_PADDED}), 0,
                 0, "neither can be reshaped");
}
END_TEST

START_TEST(mismatches_are_named) {
  Desc real = TENSOR(F32, "HWC", 2, 3, 4), stored = quantised(TENSOR(I8, "HWC", 2, 3, 4), 1, 0);

  assert_refused(real, TENSOR(I8, NULL, 25), 0, 0,
                 "float32 [2,3,4] HWC dense to int8 [25] dense: they hold different numbers");
  assert_refused(real, TENSOR(I8, "CHW", 2, 3, 4), 0, 0, "same meaning differ in size");
  assert_refused(real, stored, 5, 0, "rounding mode 5");
  assert_refused(real, stored, 0, NAN, "finite");
  assert_refused(stored, real, 0, 2, "not quantised per tensor");
  stored.storage.nbytes = 23;
  assert_refused(real, stored, 0, 0, "output: the tensor needs 24 bytes, but its storage has 23");
  stored.physical_kind = SIMA_EV_LAYOUT_OPAQUE;
  assert_refused(stored, real, 0, 0, "input has an opaque layout");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("examples");

  tcase_add_test(tcase, compact_example);
  tcase_add_loop_test(tcase, blocked_example, 0, 2);
  tcase_add_test(tcase, vendor_int8_vector);
  tcase_add_test(tcase, vendor_bf16_vector);
  tcase_add_loop_test(tcase, rounding_and_saturation, 0, SIMA_EV_ROUND_TO_NEG_INF + 1);
  tcase_add_test(tcase, multiplying_is_not_dividing);
  tcase_add_test(tcase, int32_keeps_every_bit_of_its_zero_point);
  tcase_add_test(tcase, narrow_floats_round_to_even);
  tcase_add_test(tcase, wide_casts_are_exact);
  tcase_add_test(tcase, axes_are_matched);
  tcase_add_test(tcase, views_and_eight_axes);
  tcase_add_test(tcase, a_reshape_keeps_the_quantised_axis);
  tcase_add_test(tcase, mismatches_are_named);
  return test_run("converter", tcase);
}
