#include "runtime/kv/graph.h"

#include "runtime/model/model.h"
#include "runtime/tensor/tensor.h"

static const gchar *const role_names[NPU_KV_N_ROLES] = {
    [NPU_KV_TOKENS] = "input_ids",        [NPU_KV_EMBEDDINGS] = "inputs_embeds",
    [NPU_KV_POSITIONS] = "position_ids",  [NPU_KV_MASK] = "attention_mask",
    [NPU_KV_BRANCH] = "use_cache_branch",
};

static const gchar *const prefixes[][4] = {
    [NPU_INPUT] = {"past_key_values.", "past.", "past_", NULL},
    [NPU_OUTPUT] = {"present_key_values.", "present.", "present_", NULL},
};

const gchar *npu_kv_get_cached_name(const NpuModel *model, NpuDirection side, guint index) {
  const gchar *name = npu_model_get_tensor_name(model, side, index);
  for (const gchar *const *prefix = prefixes[side]; *prefix; prefix++)
    if (g_str_has_prefix(name, *prefix))
      return name + strlen(*prefix);
  return NULL;
}

static gint find_cached(const NpuModel *model, NpuDirection side, const gchar *name) {
  for (guint i = 0; i < npu_model_get_n_tensors(model, side); i++)
    if (g_strcmp0(npu_kv_get_cached_name(model, side, i), name) == 0)
      return (gint)i;
  return -1;
}

static gboolean refuse(const NpuModel *model, NpuDirection side, guint index, const gchar *why,
                       GError **error) {
  g_autofree gchar *form = npu_tensor_describe(npu_model_get_tensor(model, side, index));
  return npu_fail(error, NPU_ERROR_UNSUPPORTED, "%s \"%s\" is %s, but %s", npu_direction_name(side),
                  npu_model_get_tensor_name(model, side, index), form, why);
}

gint npu_kv_find_feed(const NpuModel *model) {
  gint index = npu_model_find_tensor(model, NPU_INPUT, role_names[NPU_KV_TOKENS]);
  return index >= 0 ? index
                    : npu_model_find_tensor(model, NPU_INPUT, role_names[NPU_KV_EMBEDDINGS]);
}

static gboolean has_free_batch(const NpuModel *model) {
  const sima_ev_tensor_desc *feed = npu_model_get_tensor(model, NPU_INPUT, npu_kv_find_feed(model));
  return !feed || feed->logical.sizes[0] == NPU_FREE_SIZE;
}

static gboolean is_batch(const NpuModel *model, guint index, guint axis) {
  const gchar *batch = npu_model_get_axis_name(model, NPU_INPUT, npu_kv_find_feed(model), 0);
  return batch && g_strcmp0(npu_model_get_axis_name(model, NPU_INPUT, index, axis), batch) == 0;
}

static gboolean add_tensor(GArray *tensors, const NpuModel *model, guint index, GError **error) {
  NpuKvTensor tensor = {.form = *npu_model_get_tensor(model, NPU_INPUT, index)};
  guint n_free = 0;
  for (guint axis = 0; axis < tensor.form.logical.rank; axis++) {
    if (tensor.form.logical.sizes[axis] == NPU_FREE_SIZE) {
      tensor.sequence_axis = axis;
      n_free++;
    }
  }
  if (n_free != (has_free_batch(model) ? 2 : 1) || npu_form_is_empty(&tensor.form))
    return refuse(model, NPU_INPUT, index,
                  "a cache must be free along its sequence, and otherwise only along the batch\n"
                  "hint: npu_model_set_input_shape() fixes other axes",
                  error);
  if (is_batch(model, index, tensor.sequence_axis))
    return refuse(model, NPU_INPUT, index, "its batch must come before its sequence", error);
  tensor.name = g_strdup(npu_kv_get_cached_name(model, NPU_INPUT, index));
  g_array_append_val(tensors, tensor);
  return TRUE;
}

static void clear_tensor(gpointer tensor) {
  g_free(((NpuKvTensor *)tensor)->name);
}

GArray *npu_kv_find_tensors(const NpuModel *model, GError **error) {
  g_autoptr(GArray) tensors = g_array_new(FALSE, FALSE, sizeof(NpuKvTensor));
  g_array_set_clear_func(tensors, clear_tensor);
  for (guint i = 0; i < npu_model_get_n_tensors(model, NPU_INPUT); i++)
    if (npu_kv_get_cached_name(model, NPU_INPUT, i) && !add_tensor(tensors, model, i, error))
      return NULL;
  if (tensors->len > 0)
    return g_steal_pointer(&tensors);
  g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
              "the model has no input such as \"past_key_values.0.key\", so it takes no cache\n"
              "hint: export it with its past");
  return NULL;
}

gboolean npu_kv_tensor_shape(const NpuKvTensor *tensor, guint batch, guint length,
                             sima_ev_tensor_desc *desc, GError **error) {
  sima_ev_strided_desc shape = tensor->form.logical;
  for (guint axis = 0; axis < shape.rank; axis++)
    if (shape.sizes[axis] == NPU_FREE_SIZE)
      shape.sizes[axis] = axis == tensor->sequence_axis ? length : batch;
  *desc = (sima_ev_tensor_desc){.dtype = tensor->form.dtype};
  return npu_tensor_set_shape(desc, shape.rank, shape.sizes, error);
}

gboolean npu_kv_is_integer(guint32 dtype) {
  return dtype == SIMA_EV_DTYPE_INT64 || dtype == SIMA_EV_DTYPE_INT32 ||
         dtype == SIMA_EV_DTYPE_UINT8 || dtype == SIMA_EV_DTYPE_BOOL;
}

/* What the input should be, or NULL if it is. */
static const gchar *find_fault(NpuKvRole role, const sima_ev_tensor_desc *form) {
  gboolean wide = form->dtype == SIMA_EV_DTYPE_INT64 || form->dtype == SIMA_EV_DTYPE_INT32;
  guint rank = form->logical.rank;
  switch (role) {
  case NPU_KV_EMBEDDINGS:
    return rank == 3 ? NULL : "it must be [batch, tokens, width]";
  case NPU_KV_MASK:
    return rank == 2 && (npu_kv_is_integer(form->dtype) || form->dtype == SIMA_EV_DTYPE_FP32)
               ? NULL
               : "it must be integers or float32 of [batch, length]";
  case NPU_KV_BRANCH:
    return rank <= 1 && form->dtype == SIMA_EV_DTYPE_BOOL ? NULL : "it must be one bool";
  default:
    return rank == 2 && wide ? NULL : "it must be int64 or int32 of [batch, tokens]";
  }
}

static gboolean find_roles(NpuKvGraph *graph, GError **error) {
  const NpuModel *model = graph->model;
  for (NpuKvRole role = 0; role < NPU_KV_N_ROLES; role++) {
    graph->inputs[role] = npu_model_find_tensor(model, NPU_INPUT, role_names[role]);
    const sima_ev_tensor_desc *form = npu_kv_graph_get_input(graph, role);
    const gchar *fault = form ? find_fault(role, form) : NULL;
    if (fault)
      return refuse(model, NPU_INPUT, graph->inputs[role], fault, error);
  }
  if ((graph->inputs[NPU_KV_TOKENS] < 0) == (graph->inputs[NPU_KV_EMBEDDINGS] < 0))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the model must take either \"input_ids\" or \"inputs_embeds\"");
  graph->logits = npu_model_find_tensor(model, NPU_OUTPUT, "logits");
  if (graph->logits < 0)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "the model has no output \"logits\"");
  return npu_model_get_tensor(model, NPU_OUTPUT, graph->logits)->logical.rank == 3 ||
         refuse(model, NPU_OUTPUT, graph->logits, "it must be [batch, tokens, vocabulary]", error);
}

static gboolean check_cached(const NpuModel *model, NpuDirection side, gint index,
                             const NpuKvTensor *tensor, GError **error) {
  if (index < 0)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "the model has no %s%s\"",
                    side == NPU_INPUT ? "input \"past_key_values." : "output \"present.",
                    tensor->name);
  const sima_ev_tensor_desc *form = npu_model_get_tensor(model, side, index);
  const sima_ev_strided_desc *shape = &form->logical, *wanted = &tensor->form.logical;
  gboolean fits = form->dtype == tensor->form.dtype && shape->rank == wanted->rank &&
                  shape->sizes[tensor->sequence_axis] == NPU_FREE_SIZE;
  for (guint axis = 0; fits && axis < shape->rank; axis++)
    fits = shape->sizes[axis] == NPU_FREE_SIZE || wanted->sizes[axis] == NPU_FREE_SIZE ||
           shape->sizes[axis] == wanted->sizes[axis];
  if (fits)
    return TRUE;
  g_autofree gchar *text = npu_tensor_describe(&tensor->form);
  g_autofree gchar *why = g_strconcat("the cache holds ", text, NULL);
  return refuse(model, side, index, why, error);
}

static gboolean find_side(const NpuModel *model, NpuDirection side, const GArray *tensors,
                          gint **indices, GError **error) {
  *indices = g_new(gint, tensors->len);
  for (guint i = 0; i < tensors->len; i++) {
    const NpuKvTensor *tensor = &g_array_index(tensors, NpuKvTensor, i);
    (*indices)[i] = find_cached(model, side, tensor->name);
    if (!check_cached(model, side, (*indices)[i], tensor, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean holds(const gint *indices, guint count, guint index) {
  for (guint i = 0; indices && i < count; i++)
    if (indices[i] == (gint)index)
      return TRUE;
  return FALSE;
}

static gboolean check_all_fed(const NpuKvGraph *graph, guint n_tensors, GError **error) {
  for (guint i = 0; i < npu_model_get_n_tensors(graph->model, NPU_INPUT); i++)
    if (!holds(graph->inputs, NPU_KV_N_ROLES, i) && !holds(graph->past, n_tensors, i))
      return refuse(graph->model, NPU_INPUT, i, "a cache does not know what to put in it", error);
  return TRUE;
}

NpuKvGraph *npu_kv_graph_new(NpuModel *model, const GArray *tensors, GError **error) {
  /* Once it is launched, its tensors cannot change. */
  g_autoptr(NpuClient) client = npu_model_get_client(model, error);
  if (!client)
    return NULL;
  g_autoptr(NpuKvGraph) graph = g_new0(NpuKvGraph, 1);
  graph->model = npu_model_ref(model);
  graph->descs = g_new0(sima_ev_tensor_desc, npu_model_get_n_tensors(model, NPU_INPUT) +
                                                 npu_model_get_n_tensors(model, NPU_OUTPUT));
  gboolean takes_past =
      find_cached(model, NPU_INPUT, g_array_index(tensors, NpuKvTensor, 0).name) >= 0;
  if (!find_roles(graph, error) ||
      (takes_past && !find_side(model, NPU_INPUT, tensors, &graph->past, error)) ||
      !check_all_fed(graph, tensors->len, error) ||
      !find_side(model, NPU_OUTPUT, tensors, &graph->present, error))
    return NULL;
  return g_steal_pointer(&graph);
}

void npu_kv_graph_free(NpuKvGraph *graph) {
  npu_model_unref(graph->model);
  g_free(graph->past);
  g_free(graph->present);
  g_free(graph->descs);
  g_free(graph);
}

const sima_ev_tensor_desc *npu_kv_graph_get_input(const NpuKvGraph *graph, NpuKvRole role) {
  gint index = graph->inputs[role];
  return index < 0 ? NULL : npu_model_get_tensor(graph->model, NPU_INPUT, index);
}

NpuKvRole npu_kv_graph_get_feed(const NpuKvGraph *graph) {
  return graph->inputs[NPU_KV_TOKENS] >= 0 ? NPU_KV_TOKENS : NPU_KV_EMBEDDINGS;
}
