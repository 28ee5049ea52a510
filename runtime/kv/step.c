/* One step: the engine reads the cache from one set of buffers, and writes it to the other. */
#include "runtime/kv/cache.h"
#include "runtime/model/model.h"
#include "runtime/tensor/tensor.h"

typedef struct {
  NpuKvCache *cache;
  const NpuKvGraph *graph;
  guint batch, n_past, n_new, n_all;
  const sima_ev_tensor_desc *tokens, *positions, *mask, *logits; /* the caller's */
} Step;

/* The size of the axis that is @back places from the end, where a missing one has size 1. */
static gint64 size_from_end(const sima_ev_tensor_desc *desc, guint back) {
  return back <= desc->logical.rank ? desc->logical.sizes[desc->logical.rank - back] : 1;
}

static gboolean check_given(const sima_ev_tensor_desc *desc, const gchar *name, GError **error) {
  if (!desc)
    return npu_fail(error, NPU_ERROR_INVALID, "a step needs %s", name);
  if (!npu_form_validate(desc, error)) {
    g_prefix_error(error, "%s: ", name);
    return FALSE;
  }
  if (npu_form_is_free(desc) || npu_form_is_empty(desc))
    return npu_fail(error, NPU_ERROR_INVALID, "%s: every size must be 1 or more", name);
  return TRUE;
}

static gboolean check_shape(const sima_ev_tensor_desc *desc, const gchar *name, guint rank,
                            const gint64 *sizes, GError **error) {
  gboolean fits = TRUE;
  for (guint back = 1; back <= MAX(rank, desc->logical.rank); back++)
    fits &= size_from_end(desc, back) == (back <= rank ? sizes[rank - back] : 1);
  if (fits)
    return TRUE;
  sima_ev_tensor_desc wanted = {.logical.rank = rank};
  memcpy(wanted.logical.sizes, sizes, rank * sizeof *sizes);
  g_autofree gchar *want = npu_tensor_shape_string(&wanted), *got = npu_tensor_shape_string(desc);
  return npu_fail(error, NPU_ERROR_INVALID, "%s: the shape must be %s, not %s", name, want, got);
}

static gint64 read_integer(const sima_ev_tensor_desc *desc, gsize index) {
  const guint8 *data = npu_tensor_data(desc);
  gint64 wide;
  gint32 narrow;
  switch (desc->dtype) {
  case SIMA_EV_DTYPE_INT64:
    memcpy(&wide, data + index * sizeof wide, sizeof wide);
    return wide;
  case SIMA_EV_DTYPE_INT32:
    memcpy(&narrow, data + index * sizeof narrow, sizeof narrow);
    return narrow;
  default:
    return data[index];
  }
}

static void write_integer(const sima_ev_tensor_desc *desc, gsize index, gint32 value) {
  gpointer data = npu_tensor_data(desc);
  if (desc->dtype == SIMA_EV_DTYPE_INT64)
    ((gint64 *)data)[index] = value;
  else if (desc->dtype == SIMA_EV_DTYPE_INT32)
    ((gint32 *)data)[index] = value;
  else if (desc->dtype == SIMA_EV_DTYPE_FP32)
    ((gfloat *)data)[index] = (gfloat)value;
  else
    ((guint8 *)data)[index] = value;
}

/* ONNX would count a negative token or position from the end of its table. */
static gboolean check_integers(const Step *step, const sima_ev_tensor_desc *desc, const gchar *name,
                               guint width, gint32 most, GError **error) {
  if (!check_given(desc, name, error) ||
      !check_shape(desc, name, 2, (gint64[]){step->batch, width}, error))
    return FALSE;
  if (!npu_kv_is_integer(desc->dtype) || !npu_tensor_is_dense(desc)) {
    g_autofree gchar *text = npu_tensor_to_string(desc);
    return npu_fail(error, NPU_ERROR_INVALID, "%s: %s is not dense int64, int32, uint8 or bool",
                    name, text);
  }
  for (gsize i = 0; i < (gsize)step->batch * width; i++) {
    gint64 value = read_integer(desc, i);
    if (value < 0 || value > most)
      return npu_fail(error, NPU_ERROR_INVALID,
                      "%s: element %zu is %" G_GINT64_FORMAT ", which is not from 0 to %d", name, i,
                      value, most);
  }
  return TRUE;
}

/* Takes the batch and the number of tokens from the caller's tensor, and chooses the model. */
static gboolean measure(Step *step, GError **error) {
  const NpuKvCache *cache = step->cache;
  if (!check_given(step->tokens, "tokens", error) ||
      !npu_kv_cache_check_size(cache, step->n_past, error))
    return FALSE;
  guint back = npu_kv_graph_get_feed(cache->decode) == NPU_KV_TOKENS ? 1 : 2;
  gint64 n_new = size_from_end(step->tokens, back), batch = size_from_end(step->tokens, back + 1);
  if (!npu_kv_cache_check_room(cache, batch, (guint64)n_new + step->n_past, error))
    return FALSE;
  if (step->n_past > 0 && batch != cache->batch)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the tokens have a batch of %" G_GINT64_FORMAT ", but the cache holds one of %u"
                    "\nhint: a cache_size of 0 starts a new batch",
                    batch, cache->batch);
  step->batch = batch;
  step->n_new = n_new;
  step->n_all = step->n_past + step->n_new;
  gboolean prefills = cache->prefill && (step->n_past == 0 || (n_new > 1 && cache->prefill->past));
  step->graph = prefills ? cache->prefill : cache->decode;
  return TRUE;
}

/* The caller's tensor must have the shape of @form, whose free axes are the step's. */
static gboolean check_like(const Step *step, const sima_ev_tensor_desc *desc, const gchar *name,
                           const sima_ev_tensor_desc *form, GError **error) {
  gint64 sizes[] = {step->batch, step->n_new, size_from_end(desc, 1)};
  for (guint axis = 0; axis < MIN(form->logical.rank, G_N_ELEMENTS(sizes)); axis++)
    if (form->logical.sizes[axis] != NPU_FREE_SIZE)
      sizes[axis] = form->logical.sizes[axis];
  return check_shape(desc, name, form->logical.rank, sizes, error);
}

static gboolean check_tensors(const Step *step, GError **error) {
  const NpuKvGraph *graph = step->graph;
  NpuKvRole feed = npu_kv_graph_get_feed(graph);
  if (step->positions && graph->inputs[NPU_KV_POSITIONS] < 0)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the model has no input \"position_ids\", so it cannot be given positions");
  return check_like(step, step->tokens, "tokens", npu_kv_graph_get_input(graph, feed), error) &&
         (feed == NPU_KV_EMBEDDINGS ||
          check_integers(step, step->tokens, "tokens", step->n_new, G_MAXINT32, error)) &&
         (!step->positions || check_integers(step, step->positions, "positions", step->n_new,
                                             NPU_KV_MAX_POSITION, error)) &&
         (!step->mask || check_integers(step, step->mask, "mask", step->n_all, 1, error)) &&
         check_given(step->logits, "logits", error) &&
         check_like(step, step->logits, "logits",
                    npu_model_get_tensor(graph->model, NPU_OUTPUT, graph->logits), error);
}

/* Starts a sequence's next row of positions or flags with the entries that are kept. */
static gpointer carry_row(const Step *step, guint plane_index, gsize sequence) {
  const NpuKvPlane *plane = &step->cache->planes[plane_index];
  const guint8 *now = npu_buffer_get_data(plane->now);
  guint8 *next = npu_buffer_get_data(plane->next);
  return memcpy(next + npu_kv_plane_measure(plane, sequence, step->n_all),
                now + npu_kv_plane_measure(plane, sequence, step->cache->length),
                npu_kv_plane_measure(plane, 1, step->n_past));
}

static gboolean place_tokens(const Step *step, gsize sequence, GError **error) {
  gint32 *positions = carry_row(step, NPU_KV_PLANE_POSITIONS, sequence);
  guint8 *visible = carry_row(step, NPU_KV_PLANE_VISIBLE, sequence);
  memset(visible + step->n_past, 1, step->n_new);
  for (guint i = 0; step->mask && i < step->n_all; i++)
    visible[i] = read_integer(step->mask, sequence * step->n_all + i);
  if (step->graph->inputs[NPU_KV_MASK] < 0 && memchr(visible, 0, step->n_all))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the model has no input \"attention_mask\", so it cannot hide an entry");

  const guint8 *last = memrchr(visible, 1, step->n_past);
  gint64 next = last ? (gint64)positions[last - visible] + 1 : 0;
  for (guint i = 0; i < step->n_new; i++) {
    gint64 position =
        step->positions ? read_integer(step->positions, sequence * step->n_new + i) : next;
    if (position > NPU_KV_MAX_POSITION)
      return npu_fail(error, NPU_ERROR_LIMIT, "positions end at %d", NPU_KV_MAX_POSITION);
    positions[step->n_past + i] = (gint32)position;
    if (visible[step->n_past + i])
      next = position + 1;
  }
  return TRUE;
}

/* Describes one of the cache's own inputs in the model's type, so that nothing is converted. NULL
 * if the model does not take it. */
static const sima_ev_tensor_desc *offer(const Step *step, NpuKvRole role, guint height,
                                        guint width) {
  const sima_ev_tensor_desc *form = npu_kv_graph_get_input(step->graph, role);
  if (!form)
    return NULL;
  sima_ev_tensor_desc *desc = &step->graph->descs[step->graph->inputs[role]];
  *desc = (sima_ev_tensor_desc){
      form->dtype, .storage.addr = (guintptr)npu_buffer_get_data(step->cache->inputs[role])};
  npu_tensor_set_shape(desc, form->logical.rank, (gint64[]){height, width}, NULL);
  return desc;
}

static void bind_inputs(const Step *step) {
  const NpuKvPlane *planes = step->cache->planes;
  const gint32 *placed = npu_buffer_get_data(planes[NPU_KV_PLANE_POSITIONS].next);
  const guint8 *visible = npu_buffer_get_data(planes[NPU_KV_PLANE_VISIBLE].next);
  const sima_ev_tensor_desc *tokens = offer(step, NPU_KV_TOKENS, step->batch, step->n_new);
  const sima_ev_tensor_desc *positions = offer(step, NPU_KV_POSITIONS, step->batch, step->n_new);
  const sima_ev_tensor_desc *mask = offer(step, NPU_KV_MASK, step->batch, step->n_all);
  const sima_ev_tensor_desc *branch = offer(step, NPU_KV_BRANCH, 1, 1);

  gsize n_tokens = (gsize)step->batch * step->n_new;
  for (gsize i = 0; tokens && i < n_tokens; i++)
    write_integer(tokens, i, (gint32)read_integer(step->tokens, i));
  for (gsize i = 0; positions && i < n_tokens; i++)
    write_integer(positions, i, placed[i + (i / step->n_new + 1) * step->n_past]);
  for (gsize i = 0; mask && i < (gsize)step->batch * step->n_all; i++)
    write_integer(mask, i, visible[i]);
  if (branch)
    write_integer(branch, 0, step->n_past > 0);
  if (!tokens)
    step->graph->descs[step->graph->inputs[NPU_KV_EMBEDDINGS]] = *step->tokens;
}

static void bind_cached(const Step *step, guint index, guint length, const NpuBuffer *buffer,
                        sima_ev_tensor_desc *desc) {
  npu_kv_tensor_shape(&g_array_index(step->cache->tensors, NpuKvTensor, index), step->batch, length,
                      desc, NULL);
  desc->storage.addr = (guintptr)npu_buffer_get_data(buffer);
}

/* Any other output has no type, so the job drops it. */
static NpuJob *make_job(const Step *step, GError **error) {
  const NpuKvGraph *graph = step->graph;
  guint n_inputs = npu_model_get_n_tensors(graph->model, NPU_INPUT);
  sima_ev_tensor_desc *inputs = graph->descs, *outputs = inputs + n_inputs;
  bind_inputs(step);
  outputs[graph->logits] = *step->logits;
  for (guint i = 0; i < step->cache->tensors->len; i++) {
    const NpuKvPlane *plane = &step->cache->planes[NPU_KV_PLANE_TENSORS + i];
    if (graph->past)
      bind_cached(step, i, step->n_past, plane->now, &inputs[graph->past[i]]);
    bind_cached(step, i, step->n_all, plane->next, &outputs[graph->present[i]]);
  }
  g_autoptr(NpuClient) client = npu_model_get_client(graph->model, error);
  return client ? npu_model_make_job(graph->model, client, inputs, n_inputs, outputs,
                                     npu_model_get_n_tensors(graph->model, NPU_OUTPUT), TRUE, error)
                : NULL;
}

static void commit(const Step *step) {
  NpuKvCache *cache = step->cache;
  for (NpuKvPlane *plane = cache->planes; plane < cache->planes + cache->n_planes; plane++) {
    NpuBuffer *old = plane->now;
    plane->now = plane->next;
    plane->next = old;
  }
  cache->batch = step->batch;
  cache->length = step->n_all;
}

gboolean npu_kv_cache_infer(NpuKvCache *cache, guint cache_size, const sima_ev_tensor_desc *tokens,
                            const sima_ev_tensor_desc *positions, const sima_ev_tensor_desc *mask,
                            const sima_ev_tensor_desc *logits, GError **error) {
  Step step = {cache,        .n_past = cache_size, .tokens = tokens, .positions = positions,
               .mask = mask, .logits = logits};
  if (!measure(&step, error) || !check_tensors(&step, error))
    return FALSE;
  for (guint sequence = 0; sequence < step.batch; sequence++)
    if (!place_tokens(&step, sequence, error))
      return FALSE;
  g_autoptr(NpuJob) job = make_job(&step, error);
  if (!job)
    return FALSE;

  /* Nothing is dropped until every check has passed. */
  npu_kv_cache_truncate(cache, cache_size);
  if (!npu_job_run(job, error))
    return FALSE;
  commit(&step);
  return TRUE;
}
