/* KV caches for decoder language models.
 *
 * A cache holds an entry for each token that it has run: the token's keys and values, its position,
 * and whether later tokens see it. A cache is for one thread at a time, and a model may serve many
 * caches at once. A call that is refused changes nothing. */
#pragma once

#include <npu/buffer.h>
#include <npu/tensor-abi.h>

G_BEGIN_DECLS

#define NPU_KV_MAX_BATCH 4096
#define NPU_KV_MAX_LENGTH (1 << 24)

typedef struct NpuModel NpuModel;
typedef struct NpuKvCache NpuKvCache;

/* Allocates room for @max_batch sequences of @max_length tokens. The cache keeps a reference to
 * @model, which is launched.
 * Returns: (transfer full) (nullable) */
NPU_API NpuKvCache *npu_kv_cache_new(NpuModel *model, guint max_batch, guint max_length,
                                     GError **error);
NPU_API void npu_kv_cache_free(NpuKvCache *cache);

/* For an export in two files. @prefill runs the steps that start from nothing and, if it takes a
 * past, all steps of several tokens. */
NPU_API gboolean npu_kv_cache_set_prefill(NpuKvCache *cache, NpuModel *prefill, GError **error);

/* The entries that each sequence holds, and how many sequences there are; 0 when it is empty. */
NPU_API guint npu_kv_cache_get_length(const NpuKvCache *cache);
NPU_API guint npu_kv_cache_get_batch_size(const NpuKvCache *cache);
/* The logits for each token; 0 if the model does not say. */
NPU_API guint npu_kv_cache_get_vocabulary_size(const NpuKvCache *cache);

/* Runs n tokens after the first @cache_size entries, and leaves @cache_size + n. A @cache_size
 * below the length rolls back; one of 0 starts afresh, with any batch.
 *
 * @tokens     [batch, n]; or [batch, n, width] for a model that takes "inputs_embeds"
 * @positions  [batch, n], or NULL: each token is one past the last visible entry before it
 * @mask       [batch, @cache_size + n], 0 to hide an entry and 1 to show it, until another mask is
 *             given; or NULL: the new tokens are visible
 * @logits     [batch, n, vocabulary], in any type that npu_model_infer() can give
 *
 * Integers are dense int64, int32, uint8 or bool. Leading axes of size 1 may be left out. If the
 * engine fails, the cache is left with its first @cache_size entries. */
NPU_API gboolean npu_kv_cache_infer(NpuKvCache *cache, guint cache_size,
                                    const sima_ev_tensor_desc *tokens,
                                    const sima_ev_tensor_desc *positions,
                                    const sima_ev_tensor_desc *mask,
                                    const sima_ev_tensor_desc *logits, GError **error);

NPU_API void npu_kv_cache_reset(NpuKvCache *cache);

/* These two act on the first @cache_size entries of every sequence, drop any others, and return the
 * new length or -1. An entry that moves keeps its position, by which its keys are rotated. So
 * only a model that takes position_ids can have entries moved. */

/* Of the last @tail_size entries, keeps those whose flag in @keep is set: of ABCDEFGH, a tail of 4
 * and {1, 0, 1, 0} leave ABCDEG. */
NPU_API gint npu_kv_cache_filter_tail(NpuKvCache *cache, guint cache_size, guint tail_size,
                                      const gboolean *keep, GError **error);
/* Puts the last @n_tail entries after the first @n_head: of ABCDEFGH, 2 and 3 leave ABFGH. */
NPU_API gint npu_kv_cache_move_tail(NpuKvCache *cache, guint cache_size, guint n_head, guint n_tail,
                                    GError **error);

/* A dump holds the entries and their number. It loads into any cache that has room and whose
 * model's files have the same contents. A cache's first dump or load reads those files.
 * Returns: (transfer full) (nullable) */
NPU_API GBytes *npu_kv_cache_dump(NpuKvCache *cache, GError **error);
NPU_API gboolean npu_kv_cache_load(NpuKvCache *cache, GBytes *dump, GError **error);
/* The file is replaced atomically. */
NPU_API gboolean npu_kv_cache_dump_file(NpuKvCache *cache, const gchar *path, GError **error);
NPU_API gboolean npu_kv_cache_load_file(NpuKvCache *cache, const gchar *path, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuKvCache, npu_kv_cache_free)

G_END_DECLS
