/* Matches two descriptors' axes and chooses the arithmetic. The kernels do the rest. */
#include "runtime/tensor/converter.h"

#include <math.h>
#include <string.h>

#include "runtime/base/cpu.h"
#include "runtime/kernels/conversion.h"
#include "runtime/tensor/tensor.h"

typedef struct {
  gint64 offset;
  gsize count;
  gfloat *scales;
  gint32 *zero_points;
} Owned;

struct NpuConverter {
  NpuConversion conversion;
  Owned from, to;
};

/* A descriptor's axes that are longer than 1. */
typedef struct {
  const sima_ev_tensor_desc *desc;
  gint rank;
  gint64 size[SIMA_EV_MAX_RANK], stride[SIMA_EV_MAX_RANK];
  gint meaning[SIMA_EV_MAX_RANK]; /* NPU_N to NPU_C, or -1 */
  gint quant_axis;                /* or -1 */
  gboolean named;
} Shape;

static Shape shape_of(const sima_ev_tensor_desc *desc) {
  Shape shape = {.desc = desc, .quant_axis = -1, .named = TRUE};

  for (guint i = 0; i < desc->logical.rank; i++) {
    if (desc->logical.sizes[i] == 1)
      continue;
    if (desc->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE && desc->quant.quant_axis == i)
      shape.quant_axis = shape.rank;
    if (desc->physical_kind == SIMA_EV_LAYOUT_STRIDED)
      shape.stride[shape.rank] = desc->physical.strided.strides_bytes[i];
    shape.size[shape.rank] = desc->logical.sizes[i];
    shape.meaning[shape.rank] = npu_tiling_axis(desc->logical.axis_semantics[i]);
    shape.named &= shape.meaning[shape.rank++] >= 0;
  }
  return shape;
}

static gint find_meaning(const Shape *shape, gint meaning) {
  for (gint i = 0; i < shape->rank; i++) {
    if (shape->meaning[i] == meaning)
      return i;
  }
  return -1;
}

/* Puts @shape's axes in the order of @model's, if they have the same meanings and sizes. */
static gboolean reorder(Shape *shape, const Shape *model) {
  Shape result = *shape;

  if (shape->rank != model->rank)
    return FALSE;
  for (gint i = 0; i < model->rank; i++) {
    gint axis = find_meaning(shape, model->meaning[i]);

    if (axis < 0 || shape->size[axis] != model->size[i])
      return FALSE;
    result.size[i] = shape->size[axis];
    result.stride[i] = shape->stride[axis];
    result.meaning[i] = shape->meaning[axis];
    if (axis == shape->quant_axis)
      result.quant_axis = i;
  }
  *shape = result;
  return TRUE;
}

/* Whether the meanings that both have come in the same order. */
static gboolean in_same_order(const Shape *a, const Shape *b) {
  gint last = -1;

  for (gint i = 0; i < a->rank; i++) {
    gint axis = find_meaning(b, a->meaning[i]);

    if (axis >= 0 && axis < last)
      return FALSE;
    last = MAX(last, axis);
  }
  return TRUE;
}

/* Gives a dense @shape the sizes of @model, if its quantised axis survives that. */
static gboolean reshape(Shape *shape, const Shape *model) {
  gint64 stride = (gint64)npu_dtype_size(shape->desc->dtype);
  gint old = shape->quant_axis;
  Shape result = *model;

  if (!npu_tensor_is_dense(shape->desc))
    return FALSE;
  result.desc = shape->desc;
  result.quant_axis = -1;
  for (gint i = model->rank - 1; i >= 0; i--) {
    if (old >= 0 && shape->size[old] == model->size[i] && shape->stride[old] == stride)
      result.quant_axis = i;
    result.stride[i] = stride;
    stride *= model->size[i];
  }
  if (old >= 0 && result.quant_axis < 0)
    return FALSE;
  *shape = result;
  return TRUE;
}

/* Leaves both with the same axes in the same order, or says why not. */
static const gchar *match(Shape *from, Shape *to) {
  if (npu_tensor_count(from->desc) != npu_tensor_count(to->desc))
    return "they hold different numbers of elements";
  if (from->named && to->named) {
    if (reorder(to, from))
      return NULL;
    if (!in_same_order(from, to))
      return "axes of the same meaning differ in size";
  } else if (from->rank == to->rank && memcmp(from->size, to->size, sizeof from->size) == 0) {
    return NULL;
  }
  if (reshape(to, from) || reshape(from, to))
    return NULL;
  return "their shapes differ, and neither can be reshaped\n"
         "hint: only a dense tensor can, and only if an axis that it is quantised along is kept";
}

static gboolean is_tiled(const Shape *shape) {
  return shape->desc->physical_kind == SIMA_EV_LAYOUT_TILED;
}

/* @places gives the conversion's axis for each of @shape's. */
static void describe_side(NpuConversionSide *side, Owned *owned, const Shape *shape,
                          const gint *places) {
  const sima_ev_quant_desc *quant = &shape->desc->quant;
  gboolean per_axis = quant->scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE;
  gboolean per_tensor = quant->scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE;

  owned->offset = shape->desc->storage.storage_offset_bytes;
  owned->count = per_axis ? quant->param_count : 1;
  owned->scales = g_new(gfloat, owned->count);
  owned->zero_points = g_new0(gint32, owned->count);
  owned->scales[0] = per_tensor ? quant->scale : 1;
  owned->zero_points[0] = per_tensor ? quant->zero_point : 0;
  if (per_axis)
    memcpy(owned->scales, (gconstpointer)(guintptr)quant->scale_addr, owned->count * 4);
  if (per_axis && quant->zero_point_addr)
    memcpy(owned->zero_points, (gconstpointer)(guintptr)quant->zero_point_addr, owned->count * 4);

  side->dtype = shape->desc->dtype;
  side->scale = owned->scales;
  side->zero_point = owned->zero_points;
  side->quant_axis = shape->quant_axis < 0 ? -1 : places[shape->quant_axis];
  for (gint i = 0; i < shape->rank; i++)
    side->stride[places[i]] = shape->stride[i];
  if (is_tiled(shape))
    npu_tiling_init(&side->tiling, shape->desc);
}

static void describe(NpuConverter *self, const Shape *from, const Shape *to) {
  static const gint in_order[SIMA_EV_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
  NpuConversion *conversion = &self->conversion;
  const gint *places = is_tiled(from) ? from->meaning : is_tiled(to) ? to->meaning : in_order;

  conversion->rank = places == in_order ? from->rank : NPU_AXES;
  for (gint i = 0; i < conversion->rank; i++)
    conversion->size[i] = 1;
  for (gint i = 0; i < from->rank; i++)
    conversion->size[places[i]] = from->size[i];
  describe_side(&conversion->from, &self->from, from, places);
  describe_side(&conversion->to, &self->to, to, places);
  conversion->to_nbytes = (gint64)to->desc->storage.nbytes;
}

static gboolean is_wide_integer(guint32 dtype) {
  return npu_dtype_size(dtype) >= 4 && !npu_dtype_is_float(dtype);
}

static NpuConvertMethod choose_method(const NpuConverter *self) {
  const NpuConversionSide *from = &self->conversion.from, *to = &self->conversion.to;

  if (from->quant_axis != to->quant_axis ||
      memcmp(from->scale, to->scale, self->from.count * sizeof(gfloat)) != 0 ||
      memcmp(from->zero_point, to->zero_point, self->from.count * sizeof(gint32)) != 0)
    return NPU_CONVERT_REAL;
  if (from->dtype == to->dtype)
    return NPU_CONVERT_COPY;
  return is_wide_integer(from->dtype) && is_wide_integer(to->dtype) ? NPU_CONVERT_CAST_WIDE
                                                                    : NPU_CONVERT_REAL;
}

static gboolean check_side(const sima_ev_tensor_desc *desc, const gchar *name, GError **error) {
  if (!npu_tensor_validate(desc, error)) {
    g_prefix_error(error, "the conversion's %s: ", name);
    return FALSE;
  }
  if (desc->physical_kind == SIMA_EV_LAYOUT_OPAQUE)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the conversion's %s has an opaque layout, which only an engine can read",
                    name);
  if (desc->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE && !desc->quant.scale_addr)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the conversion's %s is quantised per axis, but has no scales", name);
  return TRUE;
}

static gboolean check_settings(const sima_ev_tensor_desc *to, sima_ev_round_mode rounding,
                               gfloat multiplier, GError **error) {
  if ((guint)rounding > SIMA_EV_ROUND_TO_NEG_INF)
    return npu_fail(error, NPU_ERROR_INVALID, "rounding mode %u is not known", (guint)rounding);
  if (!isfinite(multiplier) || multiplier < 0)
    return npu_fail(error, NPU_ERROR_INVALID, "a multiplier must be finite and above zero");
  if (multiplier != 0 && to->quant.scheme != SIMA_EV_QUANT_PER_TENSOR_AFFINE)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "a multiplier stands for the output's one scale, but the output is not "
                    "quantised per tensor");
  return TRUE;
}

NpuConverter *npu_converter_new(const sima_ev_tensor_desc *from, const sima_ev_tensor_desc *to,
                                sima_ev_round_mode rounding, gfloat multiplier, GError **error) {
  const NpuKernels *kernels = npu_get_kernels(error);

  if (!kernels || !check_side(from, "input", error) || !check_side(to, "output", error) ||
      !check_settings(to, rounding, multiplier, error))
    return NULL;

  Shape from_shape = shape_of(from), to_shape = shape_of(to);
  const gchar *mismatch = match(&from_shape, &to_shape);
  if (mismatch) {
    g_autofree gchar *from_text = npu_tensor_to_string(from), *to_text = npu_tensor_to_string(to);

    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "cannot convert %s to %s: %s", from_text,
                to_text, mismatch);
    return NULL;
  }

  NpuConverter *self = g_new0(NpuConverter, 1);
  describe(self, &from_shape, &to_shape);
  self->conversion.kernels = &kernels->convert;
  self->conversion.method = choose_method(self);
  self->conversion.rounding = rounding;
  self->conversion.multiply = multiplier != 0;
  if (self->conversion.multiply)
    self->to.scales[0] = multiplier;
  if (self->conversion.method != NPU_CONVERT_REAL)
    self->conversion.from.quant_axis = self->conversion.to.quant_axis = -1;
  return self;
}

void npu_converter_free(NpuConverter *self) {
  if (!self)
    return;
  g_free(self->from.scales);
  g_free(self->from.zero_points);
  g_free(self->to.scales);
  g_free(self->to.zero_points);
  g_free(self);
}

void npu_converter_run(const NpuConverter *self, gconstpointer from, gpointer to) {
  npu_conversion_run(&self->conversion, (const guint8 *)from + self->from.offset,
                     (guint8 *)to + self->to.offset);
}
