#include "runtime/model/info.h"

#include <math.h>

#include "runtime/model/form.h"
#include "runtime/tensor/tensor.h"

NpuModelInfo *npu_model_info_new(void) {
  NpuModelInfo *info = g_new(NpuModelInfo, 1);
  info->tensors[NPU_INPUT] = g_array_new(FALSE, FALSE, sizeof(NpuEngineTensor));
  info->tensors[NPU_OUTPUT] = g_array_new(FALSE, FALSE, sizeof(NpuEngineTensor));
  info->metadata = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  info->owned = g_ptr_array_new_with_free_func(g_free);
  return info;
}

void npu_model_info_free(NpuModelInfo *info) {
  g_array_unref(info->tensors[NPU_INPUT]);
  g_array_unref(info->tensors[NPU_OUTPUT]);
  g_hash_table_unref(info->metadata);
  g_ptr_array_unref(info->owned);
  g_free(info);
}

static const gchar *keep_string(NpuModelInfo *info, const gchar *text) {
  gchar *copy = g_strdup(text);
  if (copy)
    g_ptr_array_add(info->owned, copy);
  return copy;
}

void npu_model_info_add_tensor(NpuModelInfo *info, NpuDirection direction,
                               const NpuEngineTensor *tensor) {
  NpuEngineTensor copy = *tensor;
  copy.name = keep_string(info, tensor->name);
  for (guint i = 0; i < SIMA_EV_MAX_RANK; i++)
    copy.axis_names[i] = keep_string(info, tensor->axis_names[i]);
  npu_form_keep_parameters(&copy.desc, info->owned);
  g_array_append_val(info->tensors[direction], copy);
}

void npu_model_info_add_metadata(NpuModelInfo *info, const gchar *key, const gchar *value) {
  g_hash_table_insert(info->metadata, g_strdup(key), g_strdup(value));
}

void npu_model_info_merge(NpuModelInfo *info, const NpuModelInfo *from) {
  for (NpuDirection direction = NPU_INPUT; direction <= NPU_OUTPUT; direction++)
    for (guint i = 0; i < from->tensors[direction]->len; i++)
      npu_model_info_add_tensor(info, direction, npu_model_info_at(from, direction, i));
  GHashTableIter iter;
  gpointer key, value;
  g_hash_table_iter_init(&iter, from->metadata);
  while (g_hash_table_iter_next(&iter, &key, &value))
    npu_model_info_add_metadata(info, key, value);
}

guint npu_model_info_get_n_tensors(const NpuModelInfo *info, NpuDirection direction) {
  return info->tensors[direction]->len;
}

const NpuEngineTensor *npu_model_info_get_tensor(const NpuModelInfo *info, NpuDirection direction,
                                                 guint index) {
  return index < info->tensors[direction]->len ? npu_model_info_at(info, direction, index) : NULL;
}

GHashTable *npu_model_info_get_metadata(const NpuModelInfo *info) {
  return info->metadata;
}

gint npu_model_info_find(const NpuModelInfo *info, NpuDirection direction, const gchar *name) {
  for (guint i = 0; i < info->tensors[direction]->len; i++)
    if (g_strcmp0(npu_model_info_at(info, direction, i)->name, name) == 0)
      return (gint)i;
  return -1;
}

gchar *npu_model_info_list(const NpuModelInfo *info, NpuDirection direction) {
  const guint most = 16;
  guint count = info->tensors[direction]->len;
  GString *list = g_string_new(count ? "" : "none");
  for (guint i = 0; i < MIN(count, most); i++)
    g_string_append_printf(list, "%s\"%s\"", i ? ", " : "",
                           npu_model_info_at(info, direction, i)->name);
  if (count > most)
    g_string_append_printf(list, " and %u more", count - most);
  return g_string_free(list, FALSE);
}

static const gchar *lookup(const NpuModelInfo *info, const gchar *name, const gchar *suffix) {
  g_autofree gchar *key = g_strconcat(name, suffix, NULL);
  return g_hash_table_lookup(info->metadata, key);
}

gboolean npu_model_info_read_quant(const NpuModelInfo *info, NpuEngineTensor *tensor,
                                   GError **error) {
  const gchar *scale_text = lookup(info, tensor->name, ".scale");
  const gchar *zero_text = lookup(info, tensor->name, ".zero_point");
  guint32 dtype = tensor->desc.dtype;
  if (!scale_text || dtype == SIMA_EV_DTYPE_INVALID || dtype >= SIMA_EV_DTYPE_INT64 ||
      npu_dtype_is_float(dtype))
    return TRUE;

  gchar *end;
  gfloat scale = (gfloat)g_ascii_strtod(scale_text, &end);
  gint64 zero_point = 0;
  if (*end || !isnormal(scale) || scale < 0)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "metadata \"%s.scale\" is \"%s\", not a positive number", tensor->name,
                    scale_text);
  if (zero_text &&
      !g_ascii_string_to_signed(zero_text, 10, G_MININT32, G_MAXINT32, &zero_point, NULL))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "metadata \"%s.zero_point\" is \"%s\", not a whole number", tensor->name,
                    zero_text);
  tensor->desc.quant = (sima_ev_quant_desc){
      .scheme = SIMA_EV_QUANT_PER_TENSOR_AFFINE, .scale = scale, .zero_point = (gint32)zero_point};
  return TRUE;
}

gboolean npu_model_info_select(NpuModelInfo *info, NpuDirection direction,
                               const gchar *const *names, GError **error) {
  g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(NpuEngineTensor));
  for (const gchar *const *name = names; *name; name++) {
    gint index = npu_model_info_find(info, direction, *name);
    if (index < 0) {
      g_autofree gchar *list = npu_model_info_list(info, direction);
      return npu_fail(error, NPU_ERROR_INVALID, "the model has no %s \"%s\"; it has %s",
                      npu_direction_name(direction), *name, list);
    }
    if (g_strv_contains(name + 1, *name))
      return npu_fail(error, NPU_ERROR_INVALID, "%s \"%s\" is named twice",
                      npu_direction_name(direction), *name);
    g_array_append_vals(chosen, npu_model_info_at(info, direction, index), 1);
  }
  g_array_unref(info->tensors[direction]);
  info->tensors[direction] = g_steal_pointer(&chosen);
  return TRUE;
}
