/* Finds where an accelerator's compiler would cut a detector. */
#pragma once

#include <npu/model.h>

#include "common/onnx/onnx.h"

/* The feature maps that the graph flattens and joins on the way to @model's outputs, each taken
 * ahead of any join along its channels; and the outputs that are maps already. Empty if some output
 * does not come from such maps. @onnx and @model keep the names.
 * Returns: (transfer container) (element-type utf8) */
GPtrArray *npu_find_heads(const NpuOnnx *onnx, const NpuModel *model);

/* Whether a sigmoid writes @edge. */
gboolean npu_is_probability(const NpuOnnx *onnx, const gchar *edge);
