/* Outputs whose number of rows depends on the picture, as it does after suppression in the graph.
 * A stage gives such a list a fixed capacity, and the rows that a frame does not fill are zeros. */
#pragma once

#include <npu/engine.h>

/* As npu_model_resolve_outputs(), but lists keep their axis of rows free, and only they have
 * NPU_TENSOR_VARIES in npu_model_get_info(). @stated: the user says that the model has one. Sets
 * @capacity to a number of rows that suits them. */
gboolean npu_model_resolve_lists(NpuModel *model, gboolean stated, gint64 *capacity,
                                 GError **error);
