#include "tests/runtime/oracle.h"

#include <math.h>

enum {
  N,
  D,
  H,
  W,
  C
};

typedef struct {
  guint32 dtype;
  gint bits;
  gboolean is_signed;
  gint fraction; /* bits; 0 for an integer */
} Type;

static const Type *find_type(guint32 dtype) {
  static const Type types[] = {
      {SIMA_EV_DTYPE_INT8, 8, TRUE},      {SIMA_EV_DTYPE_UINT8, 8},
      {SIMA_EV_DTYPE_INT16, 16, TRUE},    {SIMA_EV_DTYPE_UINT16, 16},
      {SIMA_EV_DTYPE_INT32, 32, TRUE},    {SIMA_EV_DTYPE_UINT32, 32},
      {SIMA_EV_DTYPE_INT64, 64, TRUE},    {SIMA_EV_DTYPE_BOOL, 8},
      {SIMA_EV_DTYPE_BF16, 16, TRUE, 7},  {SIMA_EV_DTYPE_FP16, 16, TRUE, 10},
      {SIMA_EV_DTYPE_FP32, 32, TRUE, 23},
  };
  const Type *type = types;

  while (type->dtype != dtype)
    type++;
  return type;
}

gint oracle_element(guint32 dtype) {
  return find_type(dtype)->bits / 8;
}

static gint64 up(gint64 value, gint64 multiple) {
  while (value % multiple)
    value++;
  return value;
}

static gint64 flat_index(const gint64 *size, const gint64 *at) {
  return (((at[N] * size[D] + at[D]) * size[H] + at[H]) * size[W] + at[W]) * size[C] + at[C];
}

/* Steps @at through a box of @size, the last axis fastest. FALSE at its end. */
static gboolean advance(gint64 *at, const gint64 *size) {
  for (gint axis = C; axis >= N; axis--) {
    if (++at[axis] < size[axis])
      return TRUE;
    at[axis] = 0;
  }
  return FALSE;
}

static gsize place_tile(const OracleTensor *tensor, const gint64 *corner, const gint64 *tile,
                        gsize base, gsize *offsets) {
  gint64 e = oracle_element(tensor->dtype), size[5], local[5] = {0};

  for (gint axis = N; axis <= C; axis++)
    size[axis] = MIN(tile[axis], tensor->size[axis] - corner[axis]);
  gint64 pixels = size[D] * size[H] * size[W];
  gint64 stored = tensor->layout.kind == NPU_LAYOUT_COMPACT ? size[C] : up(size[C], 16);
  do {
    gint64 p = (local[D] * size[H] + local[H]) * size[W] + local[W], c = local[C], at[5];

    for (gint axis = N; axis <= C; axis++)
      at[axis] = corner[axis] + local[axis];
    for (gint64 b = 0; b < e; b++)
      offsets[flat_index(tensor->size, at) * e + b] =
          base + (tensor->layout.kind == NPU_LAYOUT_BLOCKED
                      ? ((c / 16 * pixels + p) * e + b) * 16 + c % 16
                      : (p * e + b) * stored + c);
  } while (advance(local, size));
  return up(pixels * stored * e, 16);
}

static gsize place_tiles(const OracleTensor *tensor, gsize *offsets) {
  const gint64 *size = tensor->size;
  gint64 tile[5] = {1}, at[5];
  gsize nbytes = 0;

  for (gint axis = D; axis <= C; axis++)
    tile[axis] = tensor->layout.tile[axis - D] ? tensor->layout.tile[axis - D] : size[axis];
  for (at[N] = 0; at[N] < size[N]; at[N]++)
    for (at[C] = 0; at[C] < size[C]; at[C] += tile[C])
      for (at[D] = 0; at[D] < size[D]; at[D] += tile[D])
        for (at[H] = 0; at[H] < size[H]; at[H] += tile[H])
          for (at[W] = 0; at[W] < size[W]; at[W] += tile[W])
            nbytes += place_tile(tensor, at, tile, nbytes, offsets);
  return nbytes;
}

/* Every other layout is rows of padded length, each holding W pixels of a block of channels. */
static gsize place_element(const OracleTensor *tensor, const gint64 *at, gsize *nbytes) {
  const gint64 *size = tensor->size;
  const NpuLayout *layout = &tensor->layout;
  gint64 e = oracle_element(tensor->dtype), block = 1, align = 1;
  gboolean blocks_in_rows = layout->kind == NPU_LAYOUT_F8CR || layout->kind == NPU_LAYOUT_NHCW;

  if (layout->kind == NPU_LAYOUT_PIXEL_PADDED)
    align = layout->align ? layout->align : 16;
  if (layout->kind <= NPU_LAYOUT_PIXEL_PADDED && !tensor->channels_first) {
    gint64 pixel = up(size[C] * e, align);

    *nbytes = size[N] * size[D] * size[H] * size[W] * pixel;
    return flat_index(size, at) / size[C] * pixel + at[C] * e;
  }
  if (layout->kind == NPU_LAYOUT_NC1HWC2) {
    block = layout->block ? layout->block : 16;
    align = MAX(layout->align, 1);
  }
  block = layout->kind == NPU_LAYOUT_CHW16   ? 16
          : layout->kind == NPU_LAYOUT_CHW32 ? 32
          : layout->kind == NPU_LAYOUT_F8CR  ? 8
                                             : block;
  align = layout->kind == NPU_LAYOUT_NHCW ? 8 : align;

  gint64 row = up(size[W] * block * e, align), blocks = up(size[C], block) / block;
  gint64 rows = size[D] * size[H], y = at[D] * size[H] + at[H];
  gint64 index = blocks_in_rows ? y * blocks + at[C] / block : at[C] / block * rows + y;
  *nbytes = size[N] * blocks * rows * row;
  return (at[N] * blocks * rows + index) * row + (at[W] * block + at[C] % block) * e;
}

gsize *oracle_offsets(const OracleTensor *tensor, gsize *nbytes) {
  const gint64 *size = tensor->size;
  gint64 e = oracle_element(tensor->dtype), at[5] = {0};
  gsize *offsets = g_new0(gsize, size[N] * size[D] * size[H] * size[W] * size[C] * e);

  if (tensor->layout.kind >= NPU_LAYOUT_COMPACT && tensor->layout.kind <= NPU_LAYOUT_BLOCKED) {
    *nbytes = place_tiles(tensor, offsets);
    return offsets;
  }
  do {
    for (gint64 b = 0; b < e; b++)
      offsets[flat_index(size, at) * e + b] = place_element(tensor, at, nbytes) + b;
  } while (advance(at, size));
  return offsets;
}

static gint exponent_bias(const Type *type) {
  return (1 << (type->bits - type->fraction - 2)) - 1;
}

long double oracle_decode(guint32 dtype, guint64 bits) {
  const Type *type = find_type(dtype);
  guint64 sign = G_GUINT64_CONSTANT(1) << (type->bits - 1);

  if (dtype == SIMA_EV_DTYPE_BOOL)
    return bits != 0;
  if (!type->fraction)
    return type->is_signed && (bits & sign) ? (long double)bits - ldexpl(1, type->bits) : bits;

  gint bias = exponent_bias(type), exponent = (gint)((bits & (sign - 1)) >> type->fraction);
  long double fraction = ldexpl(bits & ((1u << type->fraction) - 1), -type->fraction), value;
  if (exponent == 2 * bias + 1)
    value = fraction == 0 ? INFINITY : NAN;
  else
    value = exponent ? ldexpl(1 + fraction, exponent - bias) : ldexpl(fraction, 1 - bias);
  return bits & sign ? -value : value;
}

static guint64 encode_float(const Type *type, long double value) {
  gint bias = exponent_bias(type);
  guint64 sign = signbit(value) ? G_GUINT64_CONSTANT(1) << (type->bits - 1) : 0;
  guint64 infinity = (guint64)(2 * bias + 1) << type->fraction;

  if (!isfinite(value))
    return sign | infinity | (isnan(value) ? 1 : 0);

  gint exponent = value == 0 ? 1 - bias : MAX(ilogbl(value), 1 - bias);
  guint64 steps = (guint64)nearbyintl(ldexpl(fabsl(value), type->fraction - exponent));
  return sign | MIN(((guint64)(exponent + bias - 1) << type->fraction) + steps, infinity);
}

guint64 oracle_encode(guint32 dtype, long double value) {
  const Type *type = find_type(dtype);
  long double span = ldexpl(1, type->bits), low = type->is_signed ? -span / 2 : 0;

  if (dtype == SIMA_EV_DTYPE_BOOL)
    return value != 0;
  if (type->fraction)
    return encode_float(type, value);
  value = CLAMP(value, low, low + span - 1);
  return (guint64)(value < 0 ? value + span : value);
}

long double oracle_round(long double value, sima_ev_round_mode rounding) {
  long double below = floorl(value), rest = value - below;

  if (isinf(value) || rest == 0 || rounding == SIMA_EV_ROUND_TO_NEG_INF)
    return below;
  if (rounding == SIMA_EV_ROUND_TO_POS_INF)
    return below + 1;
  if (rounding == SIMA_EV_ROUND_TO_ZERO)
    return value < 0 ? below + 1 : below;
  return rest > 0.5 || (rest == 0.5 && fmodl(below, 2) != 0) ? below + 1 : below;
}
