#include <math.h>

#include "runtime/model/form.h"
#include "runtime/tensor/tensor.h"

#define NO_AXIS (-1)

/* For each of the engine's axes, the caller's axis that it is. */
typedef struct {
  gint of[SIMA_EV_MAX_RANK];
} AxisMap;

static gboolean is_named(const sima_ev_strided_desc *shape) {
  return shape->rank > 0 && !memchr(shape->axis_semantics, SIMA_EV_AXIS_UNKNOWN, shape->rank);
}

static gint64 mapped_size(const sima_ev_strided_desc *given, const AxisMap *map, guint axis) {
  return map->of[axis] == NO_AXIS ? 1 : given->sizes[map->of[axis]];
}

static gboolean is_repeated(const sima_ev_strided_desc *own, const sima_ev_strided_desc *given,
                            const AxisMap *map) {
  return own->rank > 1 && own->sizes[0] == 1 && map->of[0] == 0 && given->sizes[0] > 1 &&
         own->axis_semantics[0] <= SIMA_EV_AXIS_N && given->axis_semantics[0] <= SIMA_EV_AXIS_N;
}

static gboolean sizes_fit(const sima_ev_strided_desc *own, const sima_ev_strided_desc *given,
                          const AxisMap *map) {
  guint used = 0;
  for (guint i = 0; i < own->rank; i++) {
    if (own->sizes[i] != NPU_FREE_SIZE && own->sizes[i] != mapped_size(given, map, i) &&
        !(i == 0 && is_repeated(own, given, map)))
      return FALSE;
    used |= map->of[i] == NO_AXIS ? 0 : 1u << map->of[i];
  }
  for (guint i = 0; i < given->rank; i++)
    if (!(used & 1u << i) && given->sizes[i] != 1)
      return FALSE;
  return TRUE;
}

static gboolean map_by_meaning(const sima_ev_strided_desc *own, const sima_ev_strided_desc *given,
                               AxisMap *map) {
  for (guint i = 0; i < own->rank; i++) {
    const guint8 *found = memchr(given->axis_semantics, own->axis_semantics[i], given->rank);
    map->of[i] = found ? (gint)(found - given->axis_semantics) : NO_AXIS;
  }
  return sizes_fit(own, given, map);
}

/* Lines the last axes up, so that leading axes of size 1 may be left out or added. */
static gboolean map_in_order(const sima_ev_strided_desc *own, const sima_ev_strided_desc *given,
                             AxisMap *map) {
  for (guint i = 0; i < own->rank; i++)
    map->of[i] = MAX((gint)(i + given->rank) - (gint)own->rank, NO_AXIS);
  return sizes_fit(own, given, map);
}

static gboolean map_squeezed(const sima_ev_strided_desc *own, const sima_ev_strided_desc *given,
                             AxisMap *map) {
  guint next = 0;
  for (guint i = 0; i < own->rank; i++) {
    while (next < given->rank && given->sizes[next] == 1)
      next++;
    map->of[i] = own->sizes[i] == 1 || next == given->rank ? NO_AXIS : (gint)next++;
  }
  return sizes_fit(own, given, map);
}

/* For an image whose axes the model does not name: only the sizes can tell. Names @own's axes. */
static gboolean map_as_image(sima_ev_strided_desc *own, const sima_ev_strided_desc *given,
                             AxisMap *map) {
  static const guint8 orders[][4] = {
      {SIMA_EV_AXIS_N, SIMA_EV_AXIS_C, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W},
      {SIMA_EV_AXIS_N, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W, SIMA_EV_AXIS_C},
  };
  for (guint i = 0; i < G_N_ELEMENTS(orders) && (own->rank == 3 || own->rank == 4); i++) {
    sima_ev_strided_desc guess = *own;
    memcpy(guess.axis_semantics, orders[i] + 4 - own->rank, own->rank);
    if (map_by_meaning(&guess, given, map)) {
      *own = guess;
      return TRUE;
    }
  }
  return FALSE;
}

static gboolean map_axes(sima_ev_strided_desc *own, const sima_ev_strided_desc *given,
                         AxisMap *map) {
  if (is_named(own) && is_named(given))
    return map_by_meaning(own, given, map);
  return map_in_order(own, given, map) || (is_named(given) && map_as_image(own, given, map)) ||
         map_squeezed(own, given, map);
}

static gboolean keeps_order(const sima_ev_strided_desc *own, const sima_ev_strided_desc *given,
                            const AxisMap *map) {
  gint last = NO_AXIS;
  for (guint i = 0; i < own->rank; i++) {
    if (mapped_size(given, map, i) == 1)
      continue;
    if (map->of[i] < last)
      return FALSE;
    last = map->of[i];
  }
  return TRUE;
}

static gboolean is_quantised(const sima_ev_tensor_desc *desc) {
  return desc->quant.scheme != SIMA_EV_QUANT_NONE;
}

static gboolean same_array(guint64 a, guint64 b, guint count) {
  return a == b ||
         (a && b && !memcmp((gpointer)(guintptr)a, (gpointer)(guintptr)b, count * sizeof(gint32)));
}

/* Integers that are quantised on one side only are the same integers on both. */
static gboolean same_values(const sima_ev_tensor_desc *native, const sima_ev_tensor_desc *given,
                            const AxisMap *map) {
  const sima_ev_quant_desc *a = &native->quant, *b = &given->quant;
  if (native->dtype != given->dtype)
    return FALSE;
  if (!is_quantised(native) || !is_quantised(given))
    return TRUE;
  if (a->scheme != b->scheme)
    return FALSE;
  if (a->scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE)
    return a->scale == b->scale && a->zero_point == b->zero_point;
  return map->of[a->quant_axis] == (gint)b->quant_axis && a->param_count == b->param_count &&
         same_array(a->scale_addr, b->scale_addr, a->param_count) &&
         same_array(a->zero_point_addr, b->zero_point_addr, a->param_count);
}

static void get_range(guint32 dtype, gdouble *least, gdouble *most) {
  gboolean is_signed =
      dtype == SIMA_EV_DTYPE_INT8 || dtype == SIMA_EV_DTYPE_INT16 || dtype == SIMA_EV_DTYPE_INT32;
  gdouble count = ldexp(1, 8 * (gint)npu_dtype_size(dtype));
  *least = is_signed ? -count / 2 : 0;
  *most = *least + count - 1;
}

/* Whether a quantised tensor can stand for each number that @dtype holds, to within a step. */
static gboolean covers(const sima_ev_tensor_desc *own, guint32 dtype) {
  gdouble own_least, own_most, least, most;
  get_range(own->dtype, &own_least, &own_most);
  get_range(dtype, &least, &most);
  return own->quant.scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE &&
         (own_least - 1 - own->quant.zero_point) * own->quant.scale < least &&
         (own_most + 1 - own->quant.zero_point) * own->quant.scale > most;
}

static gboolean check_types(const sima_ev_tensor_desc *own, const sima_ev_tensor_desc *given,
                            NpuDirection direction, GError **error) {
  if (own->dtype == given->dtype)
    return TRUE;
  gboolean own_real = npu_dtype_is_float(own->dtype) || is_quantised(own);
  gboolean given_real = npu_dtype_is_float(given->dtype) || is_quantised(given);
  gboolean own_exact = own->dtype >= SIMA_EV_DTYPE_INT64;
  gboolean given_exact = given->dtype >= SIMA_EV_DTYPE_INT64;
  if ((own_real && given_exact) || (direction == NPU_INPUT && given_real && own_exact))
    return npu_fail(error, NPU_ERROR_INVALID, "the model has %s, for which %s cannot stand",
                    npu_dtype_name(own->dtype), npu_dtype_name(given->dtype));
  if (direction == NPU_INPUT && is_quantised(own) && !given_real && !covers(own, given->dtype))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the model has quantised %s, which cannot hold all of %s without a scale\n"
                    "hint: say what the integers stand for with a scale and a zero point, such as "
                    "1/255 and 0 for pixels that the model takes from 0 to 1",
                    npu_dtype_name(own->dtype), npu_dtype_name(given->dtype));
  gboolean bytes = npu_dtype_size(own->dtype) == 1 && npu_dtype_size(given->dtype) == 1;
  if (direction == NPU_INPUT && bytes && !given_real && !own_exact && !given_exact &&
      (!own_real || given->dtype == SIMA_EV_DTYPE_INT8))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the model has %s, which cannot hold all of %s\n"
                    "hint: give the tensor a scale and a zero point, or the model's type",
                    npu_dtype_name(own->dtype), npu_dtype_name(given->dtype));
  if (direction == NPU_OUTPUT && own_real && !given_real)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the model gives real numbers in %s, which %s cannot hold without a scale",
                    npu_dtype_name(own->dtype), npu_dtype_name(given->dtype));
  return TRUE;
}

static gboolean shape_native(NpuFit *fit, const AxisMap *map, GError **error) {
  const sima_ev_strided_desc *shape = &fit->native.logical;
  gint64 sizes[SIMA_EV_MAX_RANK];
  for (guint i = 0; i < shape->rank; i++)
    sizes[i] = shape->sizes[i] == NPU_FREE_SIZE ? mapped_size(&fit->given.logical, map, i)
                                                : shape->sizes[i];
  if (npu_form_is_free(&fit->native))
    return npu_tensor_set_shape(&fit->native, shape->rank, sizes, error);
  memcpy(fit->native.physical.strided.axis_semantics, shape->axis_semantics, SIMA_EV_MAX_RANK);
  return TRUE;
}

gboolean npu_form_fit(const sima_ev_tensor_desc *own, const sima_ev_tensor_desc *given,
                      NpuDirection direction, NpuFit *fit, GError **error) {
  AxisMap map = {0};
  *fit = (NpuFit){*given, *own};
  fit->given.storage.addr = (guintptr)npu_tensor_data(given);
  fit->given.storage.storage_offset_bytes = fit->native.storage.storage_offset_bytes = 0;
  fit->given.storage.alignment_bytes = fit->native.storage.alignment_bytes = 0;
  fit->native.storage.addr = 0;

  if (!map_axes(&fit->native.logical, &given->logical, &map)) {
    g_autofree gchar *wanted = npu_tensor_describe(own), *got = npu_tensor_describe(given);
    return npu_fail(error, NPU_ERROR_INVALID, "the model has %s, which %s does not fit", wanted,
                    got);
  }
  fit->repeated = is_repeated(&own->logical, &given->logical, &map);
  fit->batched = own->logical.rank > 0 && map.of[0] == 0;
  sima_ev_tensor_desc item = fit->given;
  if (!check_types(own, given, direction, error) || !shape_native(fit, &map, error))
    return FALSE;
  if (npu_form_is_empty(given)) {
    fit->same = TRUE;
    return TRUE;
  }
  if (fit->repeated && !npu_form_slice(&item, 0, 1, error))
    return FALSE;

  if (!same_values(&fit->native, given, &map))
    return TRUE;
  item.quant = fit->given.quant = fit->native.quant = (sima_ev_quant_desc){0};
  fit->same = npu_tensor_is_dense(&item) && npu_tensor_is_dense(&fit->native)
                  ? keeps_order(&own->logical, &given->logical, &map)
                  : npu_tensor_same_format(&item, &fit->native);
  if (fit->same)
    fit->native.quant = own->quant;
  return TRUE;
}
