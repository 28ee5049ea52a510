/* Validation. Each check bounds the numbers that the next one multiplies. */
#include <math.h>
#include <string.h>

#include "runtime/kernels/tiling.h"
#include "runtime/tensor/tensor.h"

#define MAX_BYTES ((gint64)NPU_MAX_TENSOR_BYTES)
#define I64 "%" G_GINT64_FORMAT
#define U64 "%" G_GUINT64_FORMAT
#define REFUSE(error, ...) npu_fail(error, NPU_ERROR_INVALID, __VA_ARGS__)

static gboolean too_large(const sima_ev_tensor_desc *desc, GError **error) {
  g_autofree gchar *shape = npu_tensor_shape_string(desc);

  g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT,
              "a tensor of %s %s in this layout takes more than the limit of 4 GiB",
              npu_dtype_name(desc->dtype), shape);
  return FALSE;
}

static gboolean is_zero(const guint8 reserved[4]) {
  return !(reserved[0] | reserved[1] | reserved[2] | reserved[3]);
}

gboolean npu_tensor_check_shape(const sima_ev_tensor_desc *desc, GError **error) {
  const sima_ev_strided_desc *logical = &desc->logical;
  gint64 nbytes = npu_element_size(desc->dtype);
  guint seen = 0;

  if (!nbytes)
    return REFUSE(error, "dtype %u is not a known type", desc->dtype);
  if (logical->rank > SIMA_EV_MAX_RANK)
    return REFUSE(error, "a tensor has at most %d axes, not %u", SIMA_EV_MAX_RANK, logical->rank);
  for (guint i = 0; i < logical->rank; i++) {
    guint meaning = logical->axis_semantics[i];

    if (logical->sizes[i] < 1)
      return REFUSE(error, "axis %u has size " I64 ", but a size is at least 1", i,
                    logical->sizes[i]);
    if (meaning > SIMA_EV_AXIS_W)
      return REFUSE(error, "axis %u has meaning %u, which is none of N, C, D, H and W", i, meaning);
    if (meaning != SIMA_EV_AXIS_UNKNOWN && (seen & 1u << meaning))
      return REFUSE(error, "axis %u has the same meaning as an earlier axis", i);
    seen |= 1u << meaning;
    if (logical->sizes[i] > MAX_BYTES / nbytes)
      return too_large(desc, error);
    nbytes *= logical->sizes[i];
  }
  return TRUE;
}

/* Each axis must step over everything that the axes of smaller stride reach. */
static gboolean check_overlap(const sima_ev_strided_desc *strided, gint element, GError **error) {
  for (guint i = 0; i < strided->rank; i++) {
    gint64 stride = strided->strides_bytes[i], reach = element;

    for (guint j = 0; j < strided->rank; j++) {
      if (j != i && strided->strides_bytes[j] <= stride)
        reach += (strided->sizes[j] - 1) * strided->strides_bytes[j];
    }
    if (strided->sizes[i] > 1 && stride < reach)
      return REFUSE(error,
                    "elements overlap: axis %u has a stride of " I64
                    " bytes, but what lies within it takes " I64,
                    i, stride, reach);
  }
  return TRUE;
}

static gboolean check_strided(const sima_ev_tensor_desc *desc, GError **error) {
  const sima_ev_strided_desc *strided = &desc->physical.strided;
  gint element = npu_element_size(desc->dtype);

  for (guint i = 0; i < strided->rank; i++) {
    gint64 stride = strided->strides_bytes[i];

    if (strided->sizes[i] != desc->logical.sizes[i])
      return REFUSE(error, "axis %u has physical size " I64 ", but logical size " I64, i,
                    strided->sizes[i], desc->logical.sizes[i]);
    if (stride < 0 || stride % element)
      return REFUSE(error,
                    "axis %u has a stride of " I64 " bytes, which is not a whole number of %s "
                    "elements forwards",
                    i, stride, npu_dtype_name(desc->dtype));
    if (stride > MAX_BYTES / strided->sizes[i])
      return too_large(desc, error);
  }
  return check_overlap(strided, element, error);
}

static gboolean check_tiled(const sima_ev_tensor_desc *desc, GError **error) {
  const sima_ev_tiled_desc *tiled = &desc->physical.tiled;
  guint ordered = 0;

  for (guint i = 0; i < tiled->rank; i++) {
    guint meaning = tiled->axis_semantics[i], next = tiled->tile_axis_order[i];

    if (meaning == SIMA_EV_AXIS_UNKNOWN)
      return REFUSE(error, "axis %u of a tiled tensor has no meaning", i);
    if (tiled->tile_sizes[i] < 1)
      return REFUSE(error, "the tile size on axis %u is " I64 ", but a size is at least 1", i,
                    tiled->tile_sizes[i]);
    if (meaning == SIMA_EV_AXIS_N && tiled->tile_sizes[i] != 1)
      return REFUSE(error, "a tile holds one batch item, not " I64, tiled->tile_sizes[i]);
    if (meaning != SIMA_EV_AXIS_C && tiled->inner_block[i] > 1)
      return REFUSE(error, "axis %u has an inner block, which only channels may have", i);
    if (next >= tiled->rank || (ordered & 1u << next))
      return REFUSE(error, "tile_axis_order must name each of the %u axes once", tiled->rank);
    ordered |= 1u << next;
  }
  if (tiled->tile_align_bytes > NPU_MAX_TILE_ALIGN)
    return REFUSE(error, "tiles are aligned to %u bytes, but the limit is %u",
                  tiled->tile_align_bytes, NPU_MAX_TILE_ALIGN);
  if (tiled->flags & ~(guint32)(SIMA_EV_TILED_BYTE_PLANES | SIMA_EV_TILED_CHANNEL_BLOCKS))
    return REFUSE(error, "the tile flags 0x%x have unknown bits", tiled->flags);
  if (tiled->flags & SIMA_EV_TILED_CHANNEL_BLOCKS) {
    gint channels = npu_tensor_find_axis(desc, SIMA_EV_AXIS_C);

    if (channels < 0 || tiled->inner_block[channels] < 2)
      return REFUSE(error, "tiles in channel blocks need a channel axis with an inner block");
  }
  return TRUE;
}

static gboolean check_physical(const sima_ev_tensor_desc *desc, GError **error) {
  /* The union's members start alike. */
  const sima_ev_strided_desc *physical = &desc->physical.strided;

  if (desc->physical_kind == SIMA_EV_LAYOUT_OPAQUE)
    return TRUE;
  if (desc->physical_kind > SIMA_EV_LAYOUT_OPAQUE)
    return REFUSE(error, "physical_kind %u is not strided, tiled or opaque", desc->physical_kind);
  if (physical->rank != desc->logical.rank)
    return REFUSE(error, "the physical rank is %u, but the logical rank is %u", physical->rank,
                  desc->logical.rank);
  if (memcmp(physical->axis_semantics, desc->logical.axis_semantics, physical->rank) != 0)
    return REFUSE(error, "the physical and the logical axes have different meanings");
  return desc->physical_kind == SIMA_EV_LAYOUT_TILED ? check_tiled(desc, error)
                                                     : check_strided(desc, error);
}

gboolean npu_tensor_measure(const sima_ev_tensor_desc *desc, guint64 *nbytes, GError **error) {
  guint64 measured = desc->storage.nbytes;
  NpuTiling tiling;

  if (!npu_tensor_check_shape(desc, error) || !check_physical(desc, error))
    return FALSE;
  if (desc->physical_kind == SIMA_EV_LAYOUT_STRIDED)
    measured = npu_strided_nbytes(&desc->physical.strided, npu_element_size(desc->dtype));
  else if (npu_tiling_init(&tiling, desc))
    measured = tiling.nbytes;
  if (measured > NPU_MAX_TENSOR_BYTES)
    return too_large(desc, error);
  *nbytes = measured;
  return TRUE;
}

static gboolean check_logical(const sima_ev_tensor_desc *desc, GError **error) {
  gint64 stride = npu_element_size(desc->dtype);

  if (desc->logical_kind != SIMA_EV_LAYOUT_STRIDED)
    return REFUSE(error, "logical_kind is %u, but must be strided", desc->logical_kind);
  for (guint i = desc->logical.rank; i-- > 0;) {
    if (desc->logical.sizes[i] > 1 && desc->logical.strides_bytes[i] != stride)
      return REFUSE(error,
                    "the logical stride of axis %u is " I64 " bytes, but a dense array's is " I64,
                    i, desc->logical.strides_bytes[i], stride);
    stride *= desc->logical.sizes[i];
  }
  return TRUE;
}

static gboolean check_reserved(const sima_ev_tensor_desc *desc, GError **error) {
  if (desc->flags)
    return REFUSE(error, "flags is 0x%x, but no bit is defined", desc->flags);
  if (desc->storage.reserved0 || desc->quant.reserved0 || !is_zero(desc->logical.reserved0) ||
      (desc->physical_kind == SIMA_EV_LAYOUT_STRIDED &&
       !is_zero(desc->physical.strided.reserved0)) ||
      (desc->physical_kind == SIMA_EV_LAYOUT_TILED && !is_zero(desc->physical.tiled.reserved0)))
    return REFUSE(error, "a reserved field of the descriptor is not zero");
  return TRUE;
}

static gboolean check_storage(const sima_ev_tensor_desc *desc, guint64 needed, GError **error) {
  const sima_ev_storage_desc *storage = &desc->storage;
  guint32 align = storage->alignment_bytes;

  /* A view into a padded tensor may stop at its last element. */
  if (desc->physical_kind == SIMA_EV_LAYOUT_STRIDED)
    needed = npu_strided_reach(&desc->physical.strided, npu_element_size(desc->dtype));
  if (storage->nbytes < MAX(needed, 1))
    return REFUSE(error, "the tensor needs " U64 " bytes, but its storage has " U64, MAX(needed, 1),
                  storage->nbytes);
  if (storage->storage_offset_bytes < 0)
    return REFUSE(error, "the storage offset is " I64 ", but may not be negative",
                  storage->storage_offset_bytes);
  if (storage->nbytes > NPU_MAX_TENSOR_BYTES ||
      (guint64)storage->storage_offset_bytes > NPU_MAX_TENSOR_BYTES - storage->nbytes) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT,
                U64 " bytes at offset " I64 " end past the limit of 4 GiB", storage->nbytes,
                storage->storage_offset_bytes);
    return FALSE;
  }
  if (storage->addr > G_MAXUINT64 - storage->nbytes - storage->storage_offset_bytes)
    return REFUSE(error, "the storage runs past the end of the address space");
  if (storage->addr_space > SIMA_EV_ADDR_PHYS && storage->addr_space != SIMA_EV_ADDR_HOST)
    return REFUSE(error, "addr_space %u is not bus, physical or host", storage->addr_space);
  if (align & (align - 1))
    return REFUSE(error, "the alignment is %u bytes, which is not a power of two", align);
  if (align && storage->addr % align)
    return REFUSE(error, "the address is not aligned to the %u bytes that it promises", align);
  return TRUE;
}

static gboolean check_scale(gfloat scale, GError **error) {
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];

  if (isfinite(scale) && scale > 0)
    return TRUE;
  return REFUSE(error, "the scale is %s, but must be finite and above zero",
                g_ascii_formatd(text, sizeof text, "%g", scale));
}

static gboolean check_zero_point(guint32 dtype, gint32 zero_point, GError **error) {
  gint bits = 8 * MIN(npu_element_size(dtype), 4);
  gboolean is_unsigned = dtype == SIMA_EV_DTYPE_UINT8 || dtype == SIMA_EV_DTYPE_UINT16 ||
                         dtype == SIMA_EV_DTYPE_UINT32;
  gint64 span = G_GINT64_CONSTANT(1) << bits, low = is_unsigned ? 0 : -span / 2;

  if (zero_point >= low && zero_point < low + span)
    return TRUE;
  return REFUSE(error, "the zero point is %d, but %s holds " I64 " to " I64, zero_point,
                npu_dtype_name(dtype), low, low + span - 1);
}

static gboolean check_per_axis(const sima_ev_tensor_desc *desc, GError **error) {
  const sima_ev_quant_desc *quant = &desc->quant;
  const gfloat *scales = (const gfloat *)(guintptr)quant->scale_addr;
  const gint32 *zero_points = (const gint32 *)(guintptr)quant->zero_point_addr;

  if (quant->quant_axis >= desc->logical.rank)
    return REFUSE(error, "quantisation is along axis %u, but the tensor has %u axes",
                  quant->quant_axis, desc->logical.rank);
  if (quant->param_count != desc->logical.sizes[quant->quant_axis])
    return REFUSE(error, "there are %u scales, but axis %u has size " I64, quant->param_count,
                  quant->quant_axis, desc->logical.sizes[quant->quant_axis]);
  for (guint i = 0; (scales || zero_points) && i < quant->param_count; i++) {
    if ((scales && !check_scale(scales[i], error)) ||
        (zero_points && !check_zero_point(desc->dtype, zero_points[i], error))) {
      g_prefix_error(error, "at index %u of axis %u, ", i, quant->quant_axis);
      return FALSE;
    }
  }
  return TRUE;
}

static gboolean check_quant(const sima_ev_tensor_desc *desc, GError **error) {
  const sima_ev_quant_desc *quant = &desc->quant;

  if (quant->scheme == SIMA_EV_QUANT_NONE)
    return TRUE;
  if (quant->scheme > SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return REFUSE(error, "quantisation scheme %u is not none, per tensor or per axis",
                  quant->scheme);
  if (npu_dtype_is_float(desc->dtype) || desc->dtype == SIMA_EV_DTYPE_BOOL)
    return REFUSE(error,
                  "a %s tensor cannot be quantised\n"
                  "hint: use an integer type, or remove the scale and the zero point",
                  npu_dtype_name(desc->dtype));
  if (quant->scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return check_per_axis(desc, error);
  return check_scale(quant->scale, error) &&
         check_zero_point(desc->dtype, quant->zero_point, error);
}

gboolean npu_tensor_validate(const sima_ev_tensor_desc *desc, GError **error) {
  guint64 nbytes;

  return npu_tensor_measure(desc, &nbytes, error) && check_logical(desc, error) &&
         check_reserved(desc, error) && check_storage(desc, nbytes, error) &&
         check_quant(desc, error);
}
