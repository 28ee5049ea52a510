#include "runtime/model/stale.h"

#include "runtime/model/form.h"
#include "runtime/model/info.h"
#include "runtime/tensor/tensor.h"

/* In a tensor's flags, beyond those that an engine sets. */
#define FIRST_AXIS ((guint64)1 << 62)
#define OTHER_AXES ((guint64)1 << 63)

static guint64 find_free_axes(const sima_ev_strided_desc *shape) {
  guint64 axes = 0;
  for (guint i = 0; i < shape->rank; i++)
    if (shape->sizes[i] == NPU_FREE_SIZE)
      axes |= i == 0 ? FIRST_AXIS : OTHER_AXES;
  return axes;
}

void npu_stale_mark(NpuModelInfo *info) {
  guint64 inputs = 0;
  for (guint i = 0; i < info->tensors[NPU_INPUT]->len; i++)
    inputs |= find_free_axes(&npu_model_info_at(info, NPU_INPUT, i)->desc.logical);
  for (guint i = 0; inputs && i < info->tensors[NPU_OUTPUT]->len; i++) {
    NpuEngineTensor *output = npu_model_info_at(info, NPU_OUTPUT, i);
    const sima_ev_tensor_desc *desc = &output->desc;
    if (desc->logical.rank > 1 && desc->quant.scheme != SIMA_EV_QUANT_PER_AXIS_AFFINE &&
        (npu_form_is_free(desc) || npu_tensor_is_dense(desc)))
      output->flags |= inputs & ~find_free_axes(&desc->logical);
  }
}

gboolean npu_stale_matters(const NpuEngineTensor *output, gint64 batch) {
  return output->flags & OTHER_AXES ||
         (output->flags & FIRST_AXIS && batch != 1 && output->desc.logical.sizes[0] == 1);
}

/* An inner axis of size 1 is part of the output's form, not a measure of the input. */
void npu_stale_free_sizes(NpuEngineTensor *output) {
  sima_ev_strided_desc shape = output->desc.logical;
  if (!(output->flags & (FIRST_AXIS | OTHER_AXES)))
    return;
  if (output->flags & FIRST_AXIS && shape.sizes[0] == 1)
    shape.sizes[0] = NPU_FREE_SIZE;
  for (guint i = 1; output->flags & OTHER_AXES && i < shape.rank; i++)
    if (shape.sizes[i] != 1)
      shape.sizes[i] = NPU_FREE_SIZE;
  npu_tensor_set_shape(&output->desc, shape.rank, shape.sizes, NULL);
  output->flags &= ~(FIRST_AXIS | OTHER_AXES);
}
