/* The keys of a preprocess, and the tensor that it writes. */
#pragma once

#include <npu/engine.h>

#include "manifest/read/tensor.h"
#include "runtime/base/private.h"

/* Reads @node, which may be NULL, over the defaults. */
void npu_picture_read(const NpuNode *node, SimaPluginProcessCvuStagePayload *payload);

/* Names @shape's axes, unless they are named, from where it has 1 or 3 channels. Returns whether
 * it then has a picture's axes. */
NPU_PRIVATE gboolean npu_picture_name_axes(sima_ev_strided_desc *shape);

/* Fits what @node leaves open to the tensor @name, and checks what it states. Faults with no key
 * of their own go to @place. The range is checked against the tensor's integers if @check_range. */
gboolean npu_picture_fit(NpuReader *reader, const gchar *id, const NpuNode *node,
                         const NpuNode *place, const gchar *name, const sima_ev_tensor_desc *desc,
                         gboolean check_range, SimaPluginProcessCvuStagePayload *payload);

/* Fails if input @index of @model has its normalisation compiled in, and the keys of @node
 * (nullable), which were read into @payload, would normalise it too. */
gboolean npu_picture_check_raw(const NpuModel *model, guint index, const NpuNode *node,
                               const SimaPluginProcessCvuStagePayload *payload);
