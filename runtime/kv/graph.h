/* What each of a language model's tensors is for, found by the names that exporters use. */
#pragma once

#include <npu/model.h>

typedef enum {
  NPU_KV_TOKENS,
  NPU_KV_EMBEDDINGS,
  NPU_KV_POSITIONS,
  NPU_KV_MASK,
  NPU_KV_BRANCH,
  NPU_KV_N_ROLES,
} NpuKvRole;

/* One cached tensor, such as a layer's keys. It is dense, so it is a series of rows (one for each
 * head of each sequence), each of which has an entry for each token. */
typedef struct {
  gchar *name;              /* what follows "past_key_values." */
  sima_ev_tensor_desc form; /* free along the sequence, and perhaps the batch */
  guint sequence_axis;
} NpuKvTensor;

typedef struct {
  NpuModel *model;
  gint inputs[NPU_KV_N_ROLES]; /* indices, or -1 */
  gint logits;
  gint *past, *present;       /* for each cached tensor; a prefill model may have no @past */
  sima_ev_tensor_desc *descs; /* a step's inputs, then its outputs */
} NpuKvGraph;

/* The tensor's name less its prefix; NULL unless it is a past or a present. */
const gchar *npu_kv_get_cached_name(const NpuModel *model, NpuDirection side, guint index);
/* The input that takes tokens or embeddings, or -1. */
gint npu_kv_find_feed(const NpuModel *model);

/* Returns: (transfer full) (nullable) (element-type NpuKvTensor) */
GArray *npu_kv_find_tensors(const NpuModel *model, GError **error);

/* @tensor's dense form for @batch sequences of @length tokens, with no address. */
gboolean npu_kv_tensor_shape(const NpuKvTensor *tensor, guint batch, guint length,
                             sima_ev_tensor_desc *desc, GError **error);

/* Checks that @model fills @tensors, and takes nothing that a cache cannot give. */
NpuKvGraph *npu_kv_graph_new(NpuModel *model, const GArray *tensors, GError **error);
void npu_kv_graph_free(NpuKvGraph *graph);

/* NULL if the model has no such input. */
const sima_ev_tensor_desc *npu_kv_graph_get_input(const NpuKvGraph *graph, NpuKvRole role);
/* Which of tokens and embeddings the model takes. */
NpuKvRole npu_kv_graph_get_feed(const NpuKvGraph *graph);

/* The types that tokens, positions and masks may have. */
gboolean npu_kv_is_integer(guint32 dtype);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuKvGraph, npu_kv_graph_free)
