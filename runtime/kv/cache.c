/* A cache's memory, and taking entries out of it. */
#include "runtime/kv/cache.h"

#include <unistd.h>

#include "runtime/model/model.h"

/* Entries that lie together. */
typedef struct {
  guint first, count;
} Run;

static gint64 get_fixed_batch(const NpuKvCache *cache) {
  return npu_kv_graph_get_input(cache->decode, npu_kv_graph_get_feed(cache->decode))
      ->logical.sizes[0];
}

static gboolean check_limits(const NpuKvCache *cache, GError **error) {
  if (cache->max_batch == 0 || cache->max_batch > NPU_KV_MAX_BATCH || cache->max_length == 0 ||
      cache->max_length > NPU_KV_MAX_LENGTH)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "a cache holds 1 to %d sequences of 1 to %d tokens, not %u of %u",
                    NPU_KV_MAX_BATCH, NPU_KV_MAX_LENGTH, cache->max_batch, cache->max_length);
  gint64 fixed = get_fixed_batch(cache);
  if (fixed != NPU_FREE_SIZE && fixed != cache->max_batch)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the model's batch is fixed at %" G_GINT64_FORMAT ", so a cache's cannot be %u",
                    fixed, cache->max_batch);
  return TRUE;
}

static gboolean plan_planes(NpuKvCache *cache, GError **error) {
  cache->n_planes = NPU_KV_PLANE_TENSORS + cache->tensors->len;
  cache->planes = g_new0(NpuKvPlane, cache->n_planes);
  cache->planes[NPU_KV_PLANE_POSITIONS] = (NpuKvPlane){.n_rows = 1, .entry_bytes = sizeof(gint32)};
  cache->planes[NPU_KV_PLANE_VISIBLE] = (NpuKvPlane){.n_rows = 1, .entry_bytes = 1};
  for (guint i = 0; i < cache->tensors->len; i++) {
    const NpuKvTensor *tensor = &g_array_index(cache->tensors, NpuKvTensor, i);
    NpuKvPlane *plane = &cache->planes[NPU_KV_PLANE_TENSORS + i];
    sima_ev_tensor_desc full;
    if (!npu_kv_tensor_shape(tensor, cache->max_batch, cache->max_length, &full, error)) {
      g_prefix_error(error, "the cache of \"%s\": ", tensor->name);
      return FALSE;
    }
    plane->entry_bytes = full.logical.strides_bytes[tensor->sequence_axis];
    gsize all_rows = full.storage.nbytes / plane->entry_bytes / cache->max_length;
    if (all_rows % cache->max_batch != 0)
      return npu_fail(error, NPU_ERROR_UNSUPPORTED, "\"%s\" has no batch before its sequence",
                      tensor->name);
    plane->n_rows = all_rows / cache->max_batch;
  }
  return TRUE;
}

/* Buffers have their pages present, so asking for too much would end the process, not the call. */
static gboolean check_memory(const NpuKvCache *cache, GError **error) {
  guint64 needed = 0, have = (guint64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (guint i = 0; i < cache->n_planes; i++)
    needed += 2 * npu_kv_plane_measure(&cache->planes[i], cache->max_batch, cache->max_length);
  return needed <= have ||
         npu_fail(error, NPU_ERROR_LIMIT,
                  "the cache would take %" G_GUINT64_FORMAT " MiB, and the machine has "
                  "%" G_GUINT64_FORMAT "\nhint: lower its batch or its length",
                  needed >> 20, have >> 20);
}

static gboolean allocate(NpuBuffer **buffer, gsize size, GError **error) {
  *buffer = npu_buffer_new(NPU_MEMORY_HOST, size, error);
  return *buffer != NULL;
}

static gboolean allocate_all(NpuKvCache *cache, GError **error) {
  for (guint i = 0; i < cache->n_planes; i++) {
    NpuKvPlane *plane = &cache->planes[i];
    gsize size = npu_kv_plane_measure(plane, cache->max_batch, cache->max_length);
    if (!allocate(&plane->now, size, error) || !allocate(&plane->next, size, error))
      return FALSE;
  }
  gsize size = sizeof(gint64) * cache->max_batch * cache->max_length;
  return allocate(&cache->inputs[NPU_KV_TOKENS], size, error) &&
         allocate(&cache->inputs[NPU_KV_POSITIONS], size, error) &&
         allocate(&cache->inputs[NPU_KV_MASK], size, error) &&
         allocate(&cache->inputs[NPU_KV_BRANCH], 1, error);
}

NpuKvCache *npu_kv_cache_new(NpuModel *model, guint max_batch, guint max_length, GError **error) {
  g_autoptr(NpuKvCache) cache = g_new(NpuKvCache, 1);
  *cache = (NpuKvCache){.max_batch = max_batch, .max_length = max_length};
  cache->tensors = npu_kv_find_tensors(model, error);
  cache->decode = cache->tensors ? npu_kv_graph_new(model, cache->tensors, error) : NULL;
  if (!cache->decode || !check_limits(cache, error) || !plan_planes(cache, error) ||
      !check_memory(cache, error) || !allocate_all(cache, error)) {
    npu_model_blame(model, error);
    return NULL;
  }
  cache->identity = npu_kv_identity_new(npu_model_get_path(model));
  return g_steal_pointer(&cache);
}

void npu_kv_cache_free(NpuKvCache *cache) {
  if (!cache)
    return;
  for (guint i = 0; i < cache->n_planes; i++) {
    g_clear_pointer(&cache->planes[i].now, npu_buffer_unref);
    g_clear_pointer(&cache->planes[i].next, npu_buffer_unref);
  }
  for (NpuKvRole role = 0; role < NPU_KV_N_ROLES; role++)
    g_clear_pointer(&cache->inputs[role], npu_buffer_unref);
  g_clear_pointer(&cache->tensors, g_array_unref);
  g_clear_pointer(&cache->decode, npu_kv_graph_free);
  g_clear_pointer(&cache->prefill, npu_kv_graph_free);
  g_clear_pointer(&cache->identity, npu_kv_identity_free);
  g_free(cache->planes);
  g_free(cache);
}

gboolean npu_kv_cache_set_prefill(NpuKvCache *cache, NpuModel *prefill, GError **error) {
  NpuKvGraph *graph = npu_kv_graph_new(prefill, cache->tensors, error);
  if (!graph)
    return npu_model_blame(prefill, error);
  g_clear_pointer(&cache->prefill, npu_kv_graph_free);
  cache->prefill = graph;
  return TRUE;
}

guint npu_kv_cache_get_length(const NpuKvCache *cache) {
  return cache->length;
}

guint npu_kv_cache_get_batch_size(const NpuKvCache *cache) {
  return cache->length > 0 ? cache->batch : 0;
}

guint npu_kv_cache_get_vocabulary_size(const NpuKvCache *cache) {
  const NpuKvGraph *graph = cache->decode;
  return MAX(npu_model_get_tensor(graph->model, NPU_OUTPUT, graph->logits)->logical.sizes[2], 0);
}

void npu_kv_cache_reset(NpuKvCache *cache) {
  cache->length = 0;
}

gboolean npu_kv_cache_check_size(const NpuKvCache *cache, guint cache_size, GError **error) {
  return cache_size <= cache->length ||
         npu_fail(error, NPU_ERROR_STATE, "cache_size is %u, but the cache holds %u entries",
                  cache_size, cache->length);
}

gboolean npu_kv_cache_check_room(const NpuKvCache *cache, guint64 batch, guint64 length,
                                 GError **error) {
  if (batch > cache->max_batch)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "a batch of %" G_GUINT64_FORMAT " is over the cache's limit of %u", batch,
                    cache->max_batch);
  if (length > cache->max_length)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "the cache is full: %" G_GUINT64_FORMAT " entries are over its limit of %u\n"
                    "hint: drop some with npu_kv_cache_move_tail(), or make a longer cache",
                    length, cache->max_length);
  return TRUE;
}

/* The runs ascend, so nothing is overwritten before it has moved. */
static void keep_in_plane(const NpuKvCache *cache, const NpuKvPlane *plane, const Run *runs,
                          guint n_runs) {
  guint8 *from = npu_buffer_get_data(plane->now), *to = from;
  for (gsize row = 0; row < cache->batch * plane->n_rows; row++) {
    for (const Run *run = runs; run < runs + n_runs; run++) {
      memmove(to, from + run->first * plane->entry_bytes, run->count * plane->entry_bytes);
      to += run->count * plane->entry_bytes;
    }
    from += cache->length * plane->entry_bytes;
  }
}

static gint keep_runs(NpuKvCache *cache, const Run *runs, guint n_runs) {
  guint length = 0;
  for (guint i = 0; i < n_runs; i++)
    length += runs[i].count;
  for (guint i = 0; length < cache->length && i < cache->n_planes; i++)
    keep_in_plane(cache, &cache->planes[i], runs, n_runs);
  cache->length = length;
  return (gint)length;
}

void npu_kv_cache_truncate(NpuKvCache *cache, guint length) {
  keep_runs(cache, &(Run){0, length}, 1);
}

/* A model that counts positions from the cache's length would give a new token the position that a
 * moved entry has already. */
static gint move_runs(NpuKvCache *cache, const Run *runs, guint n_runs, GError **error) {
  for (guint i = 0, end = 0; i < n_runs; end += runs[i++].count) {
    if (runs[i].count == 0 || runs[i].first == end || cache->decode->inputs[NPU_KV_POSITIONS] >= 0)
      continue;
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "the model has no input \"position_ids\", so entries cannot be moved\n"
                "hint: export it with that input, or roll back and run the kept tokens again");
    return -1;
  }
  return keep_runs(cache, runs, n_runs);
}

static gboolean check_parts(const NpuKvCache *cache, guint cache_size, guint64 n_entries,
                            const gchar *parts, GError **error) {
  return npu_kv_cache_check_size(cache, cache_size, error) &&
         (n_entries <= cache_size ||
          npu_fail(error, NPU_ERROR_INVALID,
                   "%s %" G_GUINT64_FORMAT " entries, but cache_size is %u", parts, n_entries,
                   cache_size));
}

gint npu_kv_cache_filter_tail(NpuKvCache *cache, guint cache_size, guint tail_size,
                              const gboolean *keep, GError **error) {
  if (!check_parts(cache, cache_size, tail_size, "the tail has", error))
    return -1;
  if (tail_size > 0 && !keep) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "each entry of the tail needs a flag");
    return -1;
  }
  guint head = cache_size - tail_size, n_runs = 0;
  g_autofree Run *runs = g_new(Run, tail_size + 1);
  runs[n_runs++] = (Run){0, head};
  for (guint i = 0; i < tail_size; i++)
    if (keep[i])
      runs[n_runs++] = (Run){head + i, 1};
  return move_runs(cache, runs, n_runs, error);
}

gint npu_kv_cache_move_tail(NpuKvCache *cache, guint cache_size, guint n_head, guint n_tail,
                            GError **error) {
  if (!check_parts(cache, cache_size, (guint64)n_head + n_tail, "the head and tail have", error))
    return -1;
  return move_runs(cache, (Run[]){{0, n_head}, {cache_size - n_tail, n_tail}}, 2, error);
}
