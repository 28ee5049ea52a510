/* The inside of a KV cache. */
#pragma once

#include "runtime/kv/graph.h"
#include "runtime/kv/identity.h"

#define NPU_KV_MAX_POSITION G_MAXINT32

/* One thing that is known of every entry, dense for the cache's batch and length. A step reads
 * @now and writes @next, and then the two change places. */
typedef struct {
  NpuBuffer *now, *next;
  gsize n_rows; /* for each sequence */
  gsize entry_bytes;
} NpuKvPlane;

/* The planes: an int32 position, a byte that says if the entry is visible, and then the tensors. */
enum {
  NPU_KV_PLANE_POSITIONS,
  NPU_KV_PLANE_VISIBLE,
  NPU_KV_PLANE_TENSORS
};

struct NpuKvCache {
  GArray *tensors;
  NpuKvGraph *decode, *prefill; /* the second may be NULL */
  NpuKvIdentity *identity;
  guint max_batch, max_length;
  guint batch, length;
  NpuKvPlane *planes;
  guint n_planes;
  NpuBuffer *inputs[NPU_KV_N_ROLES]; /* a step's, in the model's types; none for embeddings */
};

static inline gsize npu_kv_plane_measure(const NpuKvPlane *plane, gsize batch, gsize length) {
  return batch * plane->n_rows * length * plane->entry_bytes;
}

gboolean npu_kv_cache_check_size(const NpuKvCache *cache, guint cache_size, GError **error);
/* Whether there is room for @batch sequences of @length tokens. */
gboolean npu_kv_cache_check_room(const NpuKvCache *cache, guint64 batch, guint64 length,
                                 GError **error);
/* Drops all but the first @length entries. */
void npu_kv_cache_truncate(NpuKvCache *cache, guint length);
