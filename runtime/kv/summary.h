/* What a language model's cache would hold, read from its graph alone. */
#pragma once

#include <npu/model.h>

#include "runtime/base/private.h"

/* A size that the model leaves free is 0. The type and the heads are those of the first tensor. */
typedef struct {
  guint batch, length;
  sima_ev_dtype dtype;
  guint layers, heads, head_size;
  guint64 token_bytes; /* in all the cached tensors, for one token of one sequence */
} NpuKvSummary;

/* FALSE unless @model takes tokens or embeddings, and takes a past or gives a present. */
NPU_PRIVATE gboolean npu_kv_summarise(const NpuModel *model, NpuKvSummary *summary);
