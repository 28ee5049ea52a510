/* What a model says of itself. */
#pragma once

#include <npu/engine.h>

#include "runtime/base/private.h"

struct NpuModelInfo {
  GArray *tensors[2]; /* of NpuEngineTensor, by NpuDirection */
  GHashTable *metadata;
  GPtrArray *owned;
};

static inline NpuEngineTensor *npu_model_info_at(const NpuModelInfo *info, NpuDirection direction,
                                                 guint index) {
  return &g_array_index(info->tensors[direction], NpuEngineTensor, index);
}

/* Keeps the named tensors alone, in that order. */
gboolean npu_model_info_select(NpuModelInfo *info, NpuDirection direction,
                               const gchar *const *names, GError **error);
/* The tensors' names, quoted, for a message. */
gchar *npu_model_info_list(const NpuModelInfo *info, NpuDirection direction);

/* Gives an integer tensor the quantisation in the metadata's NAME.scale and NAME.zero_point. */
gboolean npu_model_info_read_quant(const NpuModelInfo *info, NpuEngineTensor *tensor,
                                   GError **error);

static inline const gchar *npu_direction_name(NpuDirection direction) {
  return direction == NPU_INPUT ? "input" : "output";
}
