/* What a model says of itself. */
#pragma once

#include <npu/engine.h>

#include "runtime/base/private.h"

/* The most inputs, or outputs, of a model. */
#define NPU_MAX_MODEL_TENSORS 4096

struct NpuModelInfo {
  GArray *tensors[2]; /* of NpuEngineTensor, by NpuDirection */
  GHashTable *metadata;
  GPtrArray *owned;
};

NPU_PRIVATE NpuModelInfo *npu_model_info_new(void);
NPU_PRIVATE void npu_model_info_free(NpuModelInfo *info);
/* Adds all that @from has to @info. */
NPU_PRIVATE void npu_model_info_merge(NpuModelInfo *info, const NpuModelInfo *from);

static inline NpuEngineTensor *npu_model_info_at(const NpuModelInfo *info, NpuDirection direction,
                                                 guint index) {
  return &g_array_index(info->tensors[direction], NpuEngineTensor, index);
}

/* -1 if there is none. */
NPU_PRIVATE gint npu_model_info_find(const NpuModelInfo *info, NpuDirection direction,
                                     const gchar *name);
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

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuModelInfo, npu_model_info_free)
