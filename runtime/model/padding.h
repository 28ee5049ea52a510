/* Filling a list of rows with zeros, up to the capacity that its stage gives it. */
#pragma once

#include <npu/engine.h>

/* Describes @list, which is dense, as it would be with the sizes of @room. Fails unless it is at
 * most that size, and differs along one axis at most. */
gboolean npu_list_plan_padding(const sima_ev_tensor_desc *list, const sima_ev_strided_desc *room,
                               sima_ev_tensor_desc *padded, GError **error);

/* Copies @list into @padded, which now has an address, and makes the other values zero. */
void npu_list_pad(const sima_ev_tensor_desc *list, const sima_ev_tensor_desc *padded);
