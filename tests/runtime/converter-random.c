/* Seeded conversions between random shapes, layouts, types and quantisations, against the oracle.
 * A failure names its seed. */
#include <math.h>

#include "runtime/tensor/converter.h"
#include "tests/runtime/oracle.h"
#include "tests/support/support.h"

#define SEEDS 2500
#define MAX_SIZE 300
#define MAX_ELEMENTS 20000
#define FILLER 0xa5
#define PICK(rand, ...) pick(rand, (const gint[]){__VA_ARGS__}, sizeof((gint[]){__VA_ARGS__}) / 4)

typedef struct {
  OracleTensor tensor;
  sima_ev_tensor_desc desc;
  gint quant_axis; /* in the oracle's order, or -1 */
  gfloat scales[MAX_SIZE];
  gint32 zero_points[MAX_SIZE];
  gsize *offsets;
  gsize nbytes;
  guint8 *segment;
} Side;

static gint pick(GRand *rand, const gint *choices, gint count) {
  return choices[g_rand_int_range(rand, 0, count)];
}

static gboolean one_in(GRand *rand, gint chances) {
  return g_rand_int_range(rand, 0, chances) == 0;
}

static gint64 choose_sizes(GRand *rand, gint64 *size) {
  gint64 count;

  do {
    size[0] = PICK(rand, 1, 1, 1, 2, 3);
    size[1] = PICK(rand, 1, 1, 1, 2, 5);
    size[2] = g_rand_int_range(rand, 1, PICK(rand, 2, 6, 40));
    size[3] = g_rand_int_range(rand, 1, PICK(rand, 4, 20, 70, MAX_SIZE));
    size[4] = one_in(rand, 2) ? PICK(rand, 1, 2, 3, 3, 4, 8, 16, 32, 64, 80)
                              : g_rand_int_range(rand, 1, PICK(rand, 20, 70, MAX_SIZE));
    count = size[0] * size[1] * size[2] * size[3] * size[4];
  } while (count > MAX_ELEMENTS);
  return count;
}

static NpuLayout choose_layout(GRand *rand, const gint64 *size) {
  NpuLayout layout = {one_in(rand, 3) ? NPU_LAYOUT_DENSE
                                      : g_rand_int_range(rand, 1, NPU_LAYOUT_NHCW + 1)};

  if (layout.kind >= NPU_LAYOUT_COMPACT && layout.kind <= NPU_LAYOUT_BLOCKED) {
    for (gint i = 0; i < 4; i++)
      layout.tile[i] = one_in(rand, 3) ? 0 : g_rand_int_range(rand, 1, (gint)size[i + 1] + 3);
  } else if (layout.kind == NPU_LAYOUT_NC1HWC2) {
    layout.block = PICK(rand, 0, 1, 4, 8, 12, 32);
    layout.align = PICK(rand, 0, 0, 24, 64);
  } else if (layout.kind == NPU_LAYOUT_PIXEL_PADDED) {
    layout.align = PICK(rand, 0, 0, 8, 24, 64);
  }
  return layout;
}

static guint64 random_bits(GRand *rand, guint32 dtype) {
  guint64 bits = (guint64)g_rand_int(rand) << 32;

  return (bits | g_rand_int(rand)) >> (64 - 8 * oracle_element(dtype));
}

static void choose_quant(GRand *rand, Side *side) {
  static const guint first_axes[] = {0, 2, 3, 4, 1};
  guint32 dtype = side->tensor.dtype;
  gboolean plain = npu_dtype_is_float(dtype) || dtype == SIMA_EV_DTYPE_BOOL || one_in(rand, 4);

  side->quant_axis = !plain && one_in(rand, 3) ? PICK(rand, 0, 1, 2, 3, 4, 4, 4) : -1;
  for (gint i = 0; i < MAX_SIZE; i++) {
    gint32 any = (gint32)fmodl(oracle_decode(dtype, plain ? 0 : random_bits(rand, dtype)), 0x1p31);

    side->scales[i] = plain             ? 1
                      : one_in(rand, 3) ? ldexpf(1, g_rand_int_range(rand, -6, 2))
                                        : (gfloat)g_rand_double_range(rand, 0.001, 2);
    side->zero_points[i] = one_in(rand, 2) ? any % 10 : any;
  }
  if (side->quant_axis >= 0)
    side->desc.quant = (sima_ev_quant_desc){
        .scheme = SIMA_EV_QUANT_PER_AXIS_AFFINE,
        .quant_axis =
            side->tensor.channels_first ? first_axes[side->quant_axis] : (guint)side->quant_axis,
        .scale_addr = (guintptr)side->scales,
        .zero_point_addr = (guintptr)side->zero_points,
        .param_count = side->tensor.size[side->quant_axis],
    };
  else if (!plain)
    side->desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, side->scales[0],
                                            side->zero_points[0]};
}

static guint32 choose_dtype(GRand *rand) {
  return one_in(rand, 2)   ? PICK(rand, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_INT8)
         : one_in(rand, 6) ? PICK(rand, SIMA_EV_DTYPE_INT64, SIMA_EV_DTYPE_BOOL)
                           : g_rand_int_range(rand, SIMA_EV_DTYPE_INT8, SIMA_EV_DTYPE_UINT32 + 1);
}

static void choose_side(GRand *rand, Side *side, const gint64 *size, guint32 dtype) {
  const gint64 first[] = {size[0], size[4], size[1], size[2], size[3]};
  OracleTensor *tensor = &side->tensor;
  g_autoptr(GError) error = NULL;

  *tensor = (OracleTensor){dtype, {0}, one_in(rand, 3), choose_layout(rand, size)};
  memcpy(tensor->size, size, sizeof tensor->size);
  if (npu_tensor_init(&side->desc, dtype, 5, tensor->channels_first ? first : size,
                      tensor->channels_first ? "NCDHW" : "NDHWC", &error))
    npu_tensor_set_layout(&side->desc, &tensor->layout, &error);
  assert_no_error(error);
  side->offsets = oracle_offsets(tensor, &side->nbytes);
  ck_assert_uint_eq(side->desc.storage.nbytes, side->nbytes);
  choose_quant(rand, side);

  gint offset = PICK(rand, 0, 0, 1, 7, 64);
  side->desc.storage.storage_offset_bytes = offset;
  side->segment = memset(g_malloc(offset + side->nbytes), FILLER, offset + side->nbytes);
}

/* Gives the element's bits and leaves @bits in their place. */
static guint64 exchange_bits(Side *side, gint64 index, guint64 bits) {
  gint element = oracle_element(side->tensor.dtype);
  guint8 *data = side->segment + side->desc.storage.storage_offset_bytes;
  guint64 old = 0;

  for (gint b = 0; b < element; b++) {
    old |= (guint64)data[side->offsets[index * element + b]] << (8 * b);
    data[side->offsets[index * element + b]] = (guint8)(bits >> (8 * b));
  }
  return old;
}

static gint64 parameter(const Side *side, gint64 index) {
  if (side->quant_axis < 0)
    return 0;
  for (gint axis = 4; axis > side->quant_axis; axis--)
    index /= side->tensor.size[axis];
  return index % side->tensor.size[side->quant_axis];
}

/* Any bits at all, or a number on or near a tie of the output's rounding. */
static guint64 choose_value(GRand *rand, guint32 dtype, gfloat to_scale) {
  static const gdouble extremes[] = {NAN,    INFINITY, -INFINITY, -0.0,    0x1p31, -0x1p31,
                                     0x1p63, -0x1p63,  65520,     0x1p-25, 0x1p32};

  if (!npu_dtype_is_float(dtype))
    return one_in(rand, 2) ? random_bits(rand, dtype)
                           : oracle_encode(dtype, g_rand_int_range(rand, -300, 300));
  if (one_in(rand, 4))
    return random_bits(rand, dtype);
  if (one_in(rand, 20))
    return oracle_encode(dtype, extremes[g_rand_int_range(rand, 0, G_N_ELEMENTS(extremes))]);
  return oracle_encode(dtype, g_rand_int_range(rand, -600, 600) * 0.5L * to_scale);
}

static gboolean same_parameters(const Side *from, const Side *to) {
  gint64 from_count = from->quant_axis < 0 ? 1 : from->tensor.size[from->quant_axis];
  gint64 to_count = to->quant_axis < 0 ? 1 : to->tensor.size[to->quant_axis];
  gboolean same = from_count == to_count && (to_count == 1 || from->quant_axis == to->quant_axis);

  for (gint64 i = 0; same && i < to_count; i++)
    same = from->scales[i] == to->scales[i] && from->zero_points[i] == to->zero_points[i];
  return same;
}

static guint64 expect(const Side *from, const Side *to, gint64 index, guint64 bits,
                      sima_ev_round_mode rounding, gfloat multiplier) {
  guint32 source = from->tensor.dtype, target = to->tensor.dtype;
  gint64 i = parameter(from, index), j = parameter(to, index);
  long double stored = oracle_decode(source, bits);

  if (same_parameters(from, to) && source == target)
    return bits;
  if (same_parameters(from, to) && !npu_dtype_is_float(source) && !npu_dtype_is_float(target) &&
      MIN(oracle_element(source), oracle_element(target)) >= 4)
    return oracle_encode(target, stored);

  gfloat real = (gfloat)(stored - from->zero_points[i]) * from->scales[i];
  if (npu_dtype_is_float(target) || target == SIMA_EV_DTYPE_BOOL)
    return oracle_encode(target, real);

  gfloat steps = multiplier != 0 ? real * multiplier : real / to->scales[j];
  return oracle_encode(target,
                       (isnan(steps) ? 0 : oracle_round(steps, rounding)) + to->zero_points[j]);
}

static void fail_at(guint seed, const Side *from, const Side *to, const gchar *what, gint64 index,
                    guint64 got, guint64 wanted) {
  ck_abort_msg("seed %u, %s to %s: %s %" G_GINT64_FORMAT " is 0x%" G_GINT64_MODIFIER
               "x, not 0x%" G_GINT64_MODIFIER "x",
               seed, npu_tensor_to_string(&from->desc), npu_tensor_to_string(&to->desc), what,
               index, got, wanted);
}

static void check_seed(guint seed) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
  g_autoptr(GError) error = NULL;
  gint64 size[5], count = choose_sizes(rand, size);
  static guint64 values[MAX_ELEMENTS];
  sima_ev_round_mode rounding = one_in(rand, 2) ? 0 : g_rand_int_range(rand, 1, 5);
  Side from, to;

  choose_side(rand, &from, size, choose_dtype(rand));
  choose_side(rand, &to, size, one_in(rand, 6) ? from.tensor.dtype : choose_dtype(rand));
  guint32 target = to.tensor.dtype;
  gboolean multiply = to.desc.quant.scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE && one_in(rand, 3);
  gfloat multiplier = multiply ? 1 / to.scales[0] : 0;
  for (gint64 i = 0; i < count; i++) {
    values[i] = choose_value(rand, from.tensor.dtype, to.scales[parameter(&to, i)]);
    exchange_bits(&from, i, values[i]);
  }

  g_autoptr(NpuConverter) converter =
      npu_converter_new(&from.desc, &to.desc, rounding, multiplier, &error);
  assert_no_error(error);
  npu_converter_run(converter, from.segment, to.segment);

  for (gint64 i = 0; i < count; i++) {
    guint64 got = exchange_bits(&to, i, 0);
    guint64 wanted = expect(&from, &to, i, values[i], rounding, multiplier);

    if (got != wanted &&
        !(isnan(oracle_decode(target, got)) && isnan(oracle_decode(target, wanted))))
      fail_at(seed, &from, &to, "element", i, got, wanted);
  }
  for (gint64 i = 0, offset = to.desc.storage.storage_offset_bytes; i < offset + (gint64)to.nbytes;
       i++) {
    if (to.segment[i] != (i < offset ? FILLER : 0))
      fail_at(seed, &from, &to, "unused byte", i, to.segment[i], i < offset ? FILLER : 0);
  }
  g_free(from.offsets);
  g_free(from.segment);
  g_free(to.offsets);
  g_free(to.segment);
}

START_TEST(agrees_with_the_oracle) {
  g_setenv("NPU_CPU", _i ? "" : "c", TRUE);
  for (guint seed = 0; seed < SEEDS; seed++)
    check_seed(_i * SEEDS + seed);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("random");

  tcase_add_loop_test(tcase, agrees_with_the_oracle, 0, 2);
  return test_run("converter", tcase);
}
