#include "runtime/model/form.h"

#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"

static const gchar axis_letters[] = NPU_AXIS_LETTERS;

static gboolean has_size(const sima_ev_tensor_desc *desc, gint64 size) {
  for (guint i = 0; i < MIN(desc->logical.rank, SIMA_EV_MAX_RANK); i++)
    if (desc->logical.sizes[i] == size)
      return TRUE;
  return FALSE;
}

gboolean npu_form_is_free(const sima_ev_tensor_desc *desc) {
  return has_size(desc, NPU_FREE_SIZE);
}

gboolean npu_form_is_empty(const sima_ev_tensor_desc *desc) {
  return has_size(desc, 0);
}

gboolean npu_tensor_set_shape(sima_ev_tensor_desc *desc, guint rank, const gint64 *sizes,
                              GError **error) {
  if (rank > SIMA_EV_MAX_RANK)
    return npu_fail(error, NPU_ERROR_LIMIT, "a tensor has at most %d axes, not %u",
                    SIMA_EV_MAX_RANK, rank);
  sima_ev_strided_desc shape = {.rank = rank};
  guint64 bytes = npu_dtype_size(desc->dtype);
  gboolean is_free = FALSE;
  for (guint i = rank; i-- > 0;) {
    if (sizes[i] < NPU_FREE_SIZE)
      return npu_fail(error, NPU_ERROR_INVALID, "axis %u has size %" G_GINT64_FORMAT, i, sizes[i]);
    shape.axis_semantics[i] = desc->logical.axis_semantics[i];
    shape.sizes[i] = sizes[i];
    shape.strides_bytes[i] = (gint64)bytes;
    is_free |= sizes[i] == NPU_FREE_SIZE;
    if (!g_uint64_checked_mul(&bytes, bytes, ABS(sizes[i])) || bytes > NPU_MAX_TENSOR_BYTES)
      return npu_fail(error, NPU_ERROR_LIMIT, "the tensor is over the limit of 4 GiB");
  }
  if (is_free)
    memset(shape.strides_bytes, 0, sizeof shape.strides_bytes);
  desc->logical_kind = desc->physical_kind = SIMA_EV_LAYOUT_STRIDED;
  desc->logical = desc->physical.strided = shape;
  desc->storage.addr_space = SIMA_EV_ADDR_HOST;
  desc->storage.nbytes = is_free ? 0 : bytes;
  return TRUE;
}

/* Checks all but the sizes that are free or zero, by standing 1 in for them. */
static gboolean validate_open(const sima_ev_tensor_desc *desc, GError **error) {
  if (desc->physical_kind != SIMA_EV_LAYOUT_STRIDED)
    return npu_fail(error, NPU_ERROR_INVALID, "a tensor with a free or empty axis must be dense");
  sima_ev_tensor_desc stand_in = *desc;
  gint64 sizes[SIMA_EV_MAX_RANK];
  for (guint i = 0; i < SIMA_EV_MAX_RANK; i++) {
    gint64 size = desc->logical.sizes[i];
    sizes[i] = size == 0 || size == NPU_FREE_SIZE ? 1 : size;
  }
  return npu_tensor_set_shape(&stand_in, desc->logical.rank, sizes, error) &&
         npu_tensor_validate(&stand_in, error);
}

gboolean npu_form_validate(const sima_ev_tensor_desc *desc, GError **error) {
  gboolean empty = npu_form_is_empty(desc);
  if (empty || npu_form_is_free(desc) ? !validate_open(desc, error)
                                      : !npu_tensor_validate(desc, error))
    return FALSE;
  if (!empty && (desc->storage.addr == 0 || desc->storage.addr_space != SIMA_EV_ADDR_HOST))
    return npu_fail(error, NPU_ERROR_INVALID, "the tensor has no host address");
  return TRUE;
}

gchar *npu_tensor_describe(const sima_ev_tensor_desc *desc) {
  GString *text = g_string_new(npu_dtype_name(desc->dtype));
  gchar axes[SIMA_EV_MAX_RANK + 1] = "";
  g_string_append(text, " [");
  for (guint i = 0; i < desc->logical.rank; i++) {
    g_string_append(text, i ? "," : "");
    if (desc->logical.sizes[i] == NPU_FREE_SIZE)
      g_string_append_c(text, '?');
    else
      g_string_append_printf(text, "%" G_GINT64_FORMAT, desc->logical.sizes[i]);
    axes[i] = axis_letters[desc->logical.axis_semantics[i] % strlen(axis_letters)];
  }
  g_string_append_c(text, ']');
  if (axes[strspn(axes, "?")])
    g_string_append_printf(text, " %s", axes);
  return g_string_free(text, FALSE);
}

static guint64 keep(guint64 address, guint count, GPtrArray *owner) {
  gpointer copy = address ? g_memdup2((gpointer)(guintptr)address, count * sizeof(gint32)) : NULL;
  g_ptr_array_add(owner, copy);
  return (guintptr)copy;
}

void npu_form_keep_parameters(sima_ev_tensor_desc *desc, GPtrArray *owner) {
  sima_ev_quant_desc *quant = &desc->quant;
  if (quant->scheme != SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return;
  quant->scale_addr = keep(quant->scale_addr, quant->param_count, owner);
  quant->zero_point_addr = keep(quant->zero_point_addr, quant->param_count, owner);
}

void npu_form_append_key(GString *key, const sima_ev_tensor_desc *desc) {
  sima_ev_tensor_desc format = *desc;
  format.storage.addr = format.quant.scale_addr = format.quant.zero_point_addr = 0;
  g_string_append_len(key, (const gchar *)&format, sizeof format);
  if (desc->quant.scheme != SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return;
  const guint64 arrays[] = {desc->quant.scale_addr, desc->quant.zero_point_addr};
  for (guint i = 0; i < G_N_ELEMENTS(arrays); i++)
    if (arrays[i])
      g_string_append_len(key, (const gchar *)(guintptr)arrays[i],
                          (gssize)(desc->quant.param_count * sizeof(gint32)));
}

gboolean npu_form_slice(sima_ev_tensor_desc *desc, gint64 first, gint64 count, GError **error) {
  gboolean strided = desc->physical_kind == SIMA_EV_LAYOUT_STRIDED;
  gboolean tiled_by_item = desc->physical_kind == SIMA_EV_LAYOUT_TILED &&
                           desc->physical.tiled.tile_axis_order[0] == 0 &&
                           desc->physical.tiled.tile_sizes[0] == 1;
  if ((!strided && !tiled_by_item) ||
      (desc->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE && desc->quant.quant_axis == 0))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "this batch cannot be taken apart into items");

  guint64 all, part;
  gint64 n_items = desc->logical.sizes[0];
  if (!npu_tensor_measure(desc, &all, error))
    return FALSE;
  gint64 step = strided ? desc->physical.strided.strides_bytes[0] : (gint64)all / n_items;
  desc->logical.sizes[0] = count;
  if (strided)
    desc->physical.strided.sizes[0] = count;
  if (!npu_tensor_measure(desc, &part, error))
    return FALSE;
  desc->storage.addr += first * step;
  desc->storage.nbytes = part;
  return TRUE;
}

gboolean npu_tensor_wrap(sima_ev_tensor_desc *desc, gpointer data, gsize nbytes,
                         sima_ev_dtype dtype, guint rank, const gint64 *sizes, const gchar *axes,
                         GError **error) {
  sima_ev_tensor_desc made = {.dtype = dtype, .storage.addr = (guintptr)data};
  if (!npu_tensor_set_shape(&made, rank, sizes, error))
    return FALSE;
  if (axes && (strlen(axes) != rank || strspn(axes, axis_letters) != rank))
    return npu_fail(error, NPU_ERROR_INVALID, "axes \"%s\" must be %u of the letters \"NCDHW?\"",
                    axes, rank);
  for (guint i = 0; axes && i < rank; i++)
    made.logical.axis_semantics[i] = made.physical.strided.axis_semantics[i] =
        strchr(axis_letters, axes[i]) - axis_letters;

  if (nbytes < made.storage.nbytes) {
    g_autofree gchar *text = npu_tensor_describe(&made);
    return npu_fail(error, NPU_ERROR_INVALID,
                    "%s takes %" G_GUINT64_FORMAT " bytes, but %zu were given", text,
                    made.storage.nbytes, nbytes);
  }
  if (npu_form_is_free(&made))
    made.storage.nbytes = nbytes;
  if (!npu_form_validate(&made, error))
    return FALSE;
  *desc = made;
  return TRUE;
}

gboolean npu_tensor_convert(const sima_ev_tensor_desc *from, const sima_ev_tensor_desc *to,
                            GError **error) {
  if (!npu_form_validate(from, error) || !npu_form_validate(to, error))
    return FALSE;
  if (npu_form_is_free(from) || npu_form_is_free(to))
    return npu_fail(error, NPU_ERROR_INVALID, "a tensor with a free size cannot be converted");
  if (npu_form_is_empty(from) && npu_form_is_empty(to))
    return TRUE;
  if (npu_form_is_empty(from) || npu_form_is_empty(to))
    return npu_fail(error, NPU_ERROR_INVALID, "only one of the two tensors is empty");
  g_autoptr(NpuConverter) converter = npu_converter_new(from, to, SIMA_EV_ROUND_DEFAULT, 0, error);
  if (!converter)
    return FALSE;
  npu_converter_run(converter, (gpointer)(guintptr)from->storage.addr,
                    (gpointer)(guintptr)to->storage.addr);
  return TRUE;
}
