/* A tensor's type, shape and axes, and comparisons of two tensors. */
#include "runtime/tensor/tensor.h"

#include <string.h>

#include "runtime/kernels/tiling.h"

static const gchar axis_letters[] = NPU_AXIS_LETTERS;

sima_ev_dtype npu_dtype_from_name(const gchar *name) {
  static const struct {
    sima_ev_dtype dtype;
    const gchar *alias;
  } dtypes[] = {
      {SIMA_EV_DTYPE_INT8},         {SIMA_EV_DTYPE_UINT8},        {SIMA_EV_DTYPE_INT16},
      {SIMA_EV_DTYPE_UINT16},       {SIMA_EV_DTYPE_INT32},        {SIMA_EV_DTYPE_UINT32},
      {SIMA_EV_DTYPE_INT64},        {SIMA_EV_DTYPE_BOOL},         {SIMA_EV_DTYPE_BF16, "bf16"},
      {SIMA_EV_DTYPE_FP16, "fp16"}, {SIMA_EV_DTYPE_FP32, "fp32"},
  };

  for (guint i = 0; name && i < G_N_ELEMENTS(dtypes); i++) {
    if (g_ascii_strcasecmp(name, npu_dtype_name(dtypes[i].dtype)) == 0 ||
        (dtypes[i].alias && g_ascii_strcasecmp(name, dtypes[i].alias) == 0))
      return dtypes[i].dtype;
  }
  return SIMA_EV_DTYPE_INVALID;
}

guint64 npu_tensor_count(const sima_ev_tensor_desc *desc) {
  guint64 count = 1;

  for (guint i = 0; i < desc->logical.rank; i++)
    count *= desc->logical.sizes[i];
  return count;
}

/* The stride of an axis of size 1 places no element. */
static gboolean same_strides(const sima_ev_strided_desc *a, const sima_ev_strided_desc *b,
                             gint element) {
  for (guint i = 0; i < a->rank; i++) {
    if (a->sizes[i] > 1 && a->strides_bytes[i] != b->strides_bytes[i])
      return FALSE;
  }
  return npu_strided_nbytes(a, element) == npu_strided_nbytes(b, element);
}

gboolean npu_tensor_is_dense(const sima_ev_tensor_desc *desc) {
  return desc->physical_kind == SIMA_EV_LAYOUT_STRIDED &&
         same_strides(&desc->logical, &desc->physical.strided, npu_element_size(desc->dtype));
}

gint npu_tensor_find_axis(const sima_ev_tensor_desc *desc, sima_ev_axis_semantic axis) {
  for (guint i = 0; i < desc->logical.rank; i++) {
    if (desc->logical.axis_semantics[i] == axis)
      return (gint)i;
  }
  return -1;
}

static gboolean same_tiles(const sima_ev_tiled_desc *a, const sima_ev_tiled_desc *b,
                           const gint64 *sizes) {
  for (guint i = 0; i < a->rank; i++) {
    if (a->axis_semantics[i] != b->axis_semantics[i] ||
        a->tile_axis_order[i] != b->tile_axis_order[i] ||
        MAX(a->inner_block[i], 1) != MAX(b->inner_block[i], 1) ||
        MIN(a->tile_sizes[i], sizes[i]) != MIN(b->tile_sizes[i], sizes[i]))
      return FALSE;
  }
  return MAX(a->tile_align_bytes, 1) == MAX(b->tile_align_bytes, 1) && a->flags == b->flags;
}

gboolean npu_tensor_same_layout(const sima_ev_tensor_desc *a, const sima_ev_tensor_desc *b) {
  if (npu_dtype_size(a->dtype) != npu_dtype_size(b->dtype) ||
      a->physical_kind != b->physical_kind || a->logical.rank != b->logical.rank ||
      memcmp(a->logical.sizes, b->logical.sizes, a->logical.rank * sizeof(gint64)) != 0)
    return FALSE;
  if (a->physical_kind == SIMA_EV_LAYOUT_STRIDED)
    return same_strides(&a->physical.strided, &b->physical.strided, npu_element_size(a->dtype));
  if (a->physical_kind == SIMA_EV_LAYOUT_TILED)
    return same_tiles(&a->physical.tiled, &b->physical.tiled, a->logical.sizes);
  return a->storage.nbytes == b->storage.nbytes;
}

/* An array with no address, as in a stage table, cannot differ. */
static gboolean same_parameters(guint64 a, guint64 b, gsize count) {
  return !a || !b || memcmp((gconstpointer)(guintptr)a, (gconstpointer)(guintptr)b, count * 4) == 0;
}

static gboolean same_quant(const sima_ev_quant_desc *a, const sima_ev_quant_desc *b) {
  if (a->scheme != b->scheme)
    return FALSE;
  if (a->scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return a->quant_axis == b->quant_axis && a->param_count == b->param_count &&
           same_parameters(a->scale_addr, b->scale_addr, a->param_count) &&
           same_parameters(a->zero_point_addr, b->zero_point_addr, a->param_count);
  return a->scheme == SIMA_EV_QUANT_NONE ||
         (a->scale == b->scale && a->zero_point == b->zero_point);
}

gboolean npu_tensor_same_format(const sima_ev_tensor_desc *a, const sima_ev_tensor_desc *b) {
  return a->dtype == b->dtype && npu_tensor_same_layout(a, b) && same_quant(&a->quant, &b->quant);
}

gchar *npu_tensor_shape_string(const sima_ev_tensor_desc *desc) {
  GString *text = g_string_new("[");

  for (guint i = 0; i < MIN(desc->logical.rank, SIMA_EV_MAX_RANK); i++)
    g_string_append_printf(text, "%s%" G_GINT64_FORMAT, i ? "," : "", desc->logical.sizes[i]);
  return g_string_free(g_string_append_c(text, ']'), FALSE);
}

gchar *npu_tensor_axes_string(const sima_ev_tensor_desc *desc) {
  gchar text[SIMA_EV_MAX_RANK + 1] = "";

  for (guint i = 0; i < MIN(desc->logical.rank, SIMA_EV_MAX_RANK); i++) {
    guint axis = desc->logical.axis_semantics[i];

    text[i] = axis_letters[axis <= SIMA_EV_AXIS_W ? axis : 0];
  }
  return g_strdup(text);
}
