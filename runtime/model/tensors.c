/* A model's inputs and outputs, before it runs. */
#include "runtime/model/model.h"
#include "runtime/model/stale.h"
#include "runtime/model/stated.h"
#include "runtime/tensor/tensor.h"

static gboolean check_described(NpuModelInfo *info, GError **error) {
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    guint count = info->tensors[side]->len;
    if (count > NPU_MAX_MODEL_TENSORS)
      return npu_fail(error, NPU_ERROR_LIMIT, "the model has %u %ss, over the limit of %d", count,
                      npu_direction_name(side), NPU_MAX_MODEL_TENSORS);
    for (guint i = 0; i < count; i++) {
      NpuEngineTensor *tensor = npu_model_info_at(info, side, i);
      tensor->desc.storage.storage_offset_bytes = 0;
      if (!npu_model_info_read_quant(info, tensor, error))
        return FALSE;
    }
  }
  return info->tensors[NPU_OUTPUT]->len > 0 ||
         npu_fail(error, NPU_ERROR_INVALID, "the model has no outputs");
}

static NpuModelInfo *ask_engine(const NpuModel *model, const gchar *const *outputs,
                                GError **error) {
  g_autoptr(NpuModelInfo) info = npu_model_info_new();
  NpuEngineConfig config = model->config;
  config.outputs = outputs;
  if (!model->engine->describe(&config, info, error) || !check_described(info, error))
    return NULL;
  npu_model_info_read_stated(info, model->engine, config.path);
  return g_steal_pointer(&info);
}

static const gchar *const *keep_names(NpuModel *model, const gchar *const *names) {
  gchar **copy = g_strdupv((gchar **)names);
  for (gchar **name = copy; *name; name++)
    g_ptr_array_add(model->owned, *name);
  g_ptr_array_add(model->owned, copy);
  return (const gchar *const *)copy;
}

gboolean npu_model_describe(NpuModel *model, const gchar *const *outputs, GError **error) {
  g_autoptr(NpuModelInfo) info = ask_engine(model, NULL, error);
  if (!info)
    return FALSE;
  /* Only an inner tensor makes it a model of its own, with a loaded copy of its own. */
  gboolean inner = FALSE;
  for (const gchar *const *name = outputs; name && *name; name++)
    inner |= npu_model_info_find(info, NPU_OUTPUT, *name) < 0;
  if (inner) {
    npu_model_info_free(info);
    info = ask_engine(model, outputs, error);
  }
  if (!info || (outputs && !npu_model_info_select(info, NPU_OUTPUT, outputs, error)))
    return FALSE;

  model->config.outputs = inner ? keep_names(model, outputs) : NULL;
  g_clear_pointer(&model->own, npu_model_info_free);
  g_clear_pointer(&model->shown, npu_model_info_free);
  model->own = g_steal_pointer(&info);
  model->batch_limit = npu_model_info_get_batch_limit(model->own);
  model->shown = npu_model_info_new();
  npu_model_info_merge(model->shown, model->own);
  npu_stale_mark(model->own);
  return TRUE;
}

static gboolean check_reshapable(const NpuModel *model, GError **error) {
  if (model->contract)
    return npu_fail(error, NPU_ERROR_STATE, "the model's tensors are fixed by its stage");
  return npu_model_check_adjustable(model, error);
}

gboolean npu_model_select_outputs(NpuModel *model, const gchar *const *names, GError **error) {
  if (!names || !*names)
    return npu_fail(error, NPU_ERROR_INVALID, "a model needs at least one output");
  return check_reshapable(model, error) &&
         (npu_model_describe(model, names, error) || npu_model_blame(model, error));
}

const NpuModelInfo *npu_model_get_info(const NpuModel *model) {
  return model->shown;
}

const gchar *npu_model_get_metadata(const NpuModel *model, const gchar *key) {
  return g_hash_table_lookup(model->shown->metadata, key);
}

guint npu_model_get_n_tensors(const NpuModel *model, NpuDirection direction) {
  return (guint)direction <= NPU_OUTPUT ? model->shown->tensors[direction]->len : 0;
}

gint npu_model_find_tensor(const NpuModel *model, NpuDirection direction, const gchar *name) {
  return (guint)direction <= NPU_OUTPUT ? npu_model_info_find(model->shown, direction, name) : -1;
}

static NpuEngineTensor *shown_at(const NpuModel *model, NpuDirection direction, guint index) {
  return index < npu_model_get_n_tensors(model, direction)
             ? npu_model_info_at(model->shown, direction, index)
             : NULL;
}

const gchar *npu_model_get_tensor_name(const NpuModel *model, NpuDirection direction, guint index) {
  const NpuEngineTensor *tensor = shown_at(model, direction, index);
  return tensor ? tensor->name : NULL;
}

const sima_ev_tensor_desc *npu_model_get_tensor(const NpuModel *model, NpuDirection direction,
                                                guint index) {
  const NpuEngineTensor *tensor = shown_at(model, direction, index);
  return tensor ? &tensor->desc : NULL;
}

const gchar *npu_model_get_axis_name(const NpuModel *model, NpuDirection direction, guint index,
                                     guint axis) {
  const NpuEngineTensor *tensor = shown_at(model, direction, index);
  return tensor && axis < tensor->desc.logical.rank ? tensor->axis_names[axis] : NULL;
}

void npu_model_narrow(NpuEngineTensor *own, const sima_ev_tensor_desc *fixed) {
  sima_ev_strided_desc shape = fixed->logical;
  if (!npu_form_is_free(&own->desc))
    return;
  if (own->desc.logical.sizes[0] == NPU_FREE_SIZE)
    shape.sizes[0] = NPU_FREE_SIZE;
  npu_tensor_set_shape(&own->desc, shape.rank, shape.sizes, NULL);
}

/* @tensor with the shape @sizes, which must agree with its fixed axes but for a @batch. */
static gboolean reshape(const NpuEngineTensor *tensor, guint rank, const gint64 *sizes,
                        gboolean batch, sima_ev_tensor_desc *desc, GError **error) {
  *desc = tensor->desc;
  const sima_ev_strided_desc *shape = &tensor->desc.logical;
  g_autofree gchar *text = npu_tensor_describe(desc);
  if (rank != shape->rank)
    return npu_fail(error, NPU_ERROR_INVALID, "\"%s\" is %s, which has %u axes, not %u",
                    tensor->name, text, shape->rank, rank);
  for (guint i = batch ? 1 : 0; i < rank; i++)
    if (shape->sizes[i] != NPU_FREE_SIZE && shape->sizes[i] != sizes[i])
      return npu_fail(error, NPU_ERROR_INVALID,
                      "\"%s\" is %s, so its axis %u cannot be %" G_GINT64_FORMAT, tensor->name,
                      text, i, sizes[i]);
  if (rank == 0 || memcmp(shape->sizes, sizes, rank * sizeof *sizes) == 0)
    return TRUE;
  if (npu_form_is_free(desc) || npu_form_is_empty(desc) || npu_tensor_is_dense(desc))
    return npu_tensor_set_shape(desc, rank, sizes, error);

  NpuLayout layout;
  if (!npu_tensor_get_layout(desc, &layout))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "the layout of \"%s\" cannot hold a batch",
                    tensor->name);
  desc->logical.sizes[0] = sizes[0];
  return npu_tensor_set_layout(desc, &layout, error);
}

/* Exporters often misname an output's axes, so of those only the first is trusted. */
static void spread_size(NpuModel *model, const gchar *name, gint64 size) {
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < model->shown->tensors[side]->len; i++) {
      NpuEngineTensor *tensor = npu_model_info_at(model->shown, side, i);
      sima_ev_strided_desc shape = tensor->desc.logical;
      if (!npu_form_is_free(&tensor->desc) || tensor->any_shape)
        continue;
      for (guint axis = 0; axis < (side == NPU_INPUT ? shape.rank : 1); axis++)
        if (shape.sizes[axis] == NPU_FREE_SIZE && g_strcmp0(tensor->axis_names[axis], name) == 0)
          shape.sizes[axis] = size;
      if (npu_tensor_set_shape(&tensor->desc, shape.rank, shape.sizes, NULL))
        npu_model_narrow(npu_model_info_at(model->own, side, i), &tensor->desc);
    }
  }
}

static gboolean refuse_index(NpuDirection direction, guint index, GError **error) {
  return npu_fail(error, NPU_ERROR_INVALID, "the model has no %s %u", npu_direction_name(direction),
                  index);
}

gboolean npu_model_set_input_shape(NpuModel *model, guint index, guint rank, const gint64 *sizes,
                                   GError **error) {
  NpuEngineTensor *tensor = shown_at(model, NPU_INPUT, index);
  sima_ev_tensor_desc desc;
  if (!tensor)
    return refuse_index(NPU_INPUT, index, error);
  if (!check_reshapable(model, error) || !reshape(tensor, rank, sizes, FALSE, &desc, error))
    return FALSE;
  tensor->desc = desc;
  npu_model_narrow(npu_model_info_at(model->own, NPU_INPUT, index), &desc);
  for (guint axis = 0; axis < rank; axis++)
    if (tensor->axis_names[axis] && desc.logical.sizes[axis] != NPU_FREE_SIZE)
      spread_size(model, tensor->axis_names[axis], desc.logical.sizes[axis]);
  return TRUE;
}

static gboolean shape_buffer(const NpuModel *model, NpuDirection direction, guint index,
                             const gint64 *sizes, sima_ev_tensor_desc *desc, GError **error) {
  const NpuEngineTensor *tensor = shown_at(model, direction, index);
  if (!tensor)
    return refuse_index(direction, index, error);
  const sima_ev_strided_desc *shape = &tensor->desc.logical;
  gint64 own_first = npu_model_info_at(model->own, direction, index)->desc.logical.sizes[0];
  gboolean batch = shape->rank > 1 && (own_first == 1 || own_first == NPU_FREE_SIZE);
  if (!reshape(tensor, shape->rank, sizes ? sizes : shape->sizes, batch, desc, error))
    return FALSE;
  if (npu_form_is_free(desc) || tensor->any_shape)
    return npu_fail(error, NPU_ERROR_INVALID, "\"%s\" has free axes: give its sizes", tensor->name);
  return TRUE;
}

NpuBuffer *npu_model_new_buffer(const NpuModel *model, NpuDirection direction, guint index,
                                const gint64 *sizes, NpuMemoryKind kind, sima_ev_tensor_desc *desc,
                                GError **error) {
  sima_ev_tensor_desc made;
  if (!shape_buffer(model, direction, index, sizes, &made, error))
    return NULL;
  NpuBuffer *buffer = npu_buffer_new(kind, MAX(made.storage.nbytes, 1), error);
  if (!buffer)
    return NULL;
  made.storage.addr = (guintptr)npu_buffer_get_data(buffer);
  made.storage.addr_space = SIMA_EV_ADDR_HOST;
  made.storage.alignment_bytes = NPU_BUFFER_ALIGNMENT;
  *desc = made;
  return buffer;
}
