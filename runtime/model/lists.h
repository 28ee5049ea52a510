/* Outputs whose number of rows depends on the picture, as it does after suppression in the graph.
 * A stage gives such a list a fixed capacity, and the rows that a frame does not fill are zeros. */
#pragma once

#include <npu/engine.h>

/* As npu_model_resolve_outputs(), but lists keep their axis of rows free, and only they have
 * NPU_TENSOR_VARIES in npu_model_get_info(). @stated: the user says that the model has one. Sets
 * @capacity to a number of rows that suits them. */
gboolean npu_model_resolve_lists(NpuModel *model, gboolean stated, gint64 *capacity,
                                 GError **error);

/* Whether the tensor is a list of @model's stage. */
gboolean npu_model_pads(const NpuModel *model, NpuDirection direction, guint index);

/* Describes @list, which is dense, as it would be with the sizes of @room. Fails unless it is at
 * most that size, and differs along one axis at most. */
gboolean npu_list_plan_padding(const sima_ev_tensor_desc *list, const sima_ev_strided_desc *room,
                               sima_ev_tensor_desc *padded, GError **error);

/* Copies @list into @padded, which now has an address, and makes the other values zero. */
void npu_list_pad(const sima_ev_tensor_desc *list, const sima_ev_tensor_desc *padded);
