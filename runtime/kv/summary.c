#include "runtime/kv/summary.h"

#include "runtime/kv/graph.h"
#include "runtime/tensor/tensor.h"

static guint get_fixed(const sima_ev_strided_desc *shape, guint axis) {
  return CLAMP(shape->sizes[axis], 0, G_MAXINT);
}

/* Returns how many keys and values @form holds: a fifth axis, before the batch, stacks them. */
static guint add_tensor(NpuKvSummary *summary, const sima_ev_tensor_desc *form) {
  const sima_ev_strided_desc *shape = &form->logical;
  guint batch_axis = shape->rank == 5 ? 1 : 0, sequence_axis = shape->rank - 2;
  for (guint axis = shape->rank - 1; axis > batch_axis; axis--)
    if (shape->sizes[sequence_axis] != NPU_FREE_SIZE && shape->sizes[axis] == NPU_FREE_SIZE)
      sequence_axis = axis;

  guint n_parts = batch_axis > 0 ? get_fixed(shape, 0) : 1, heads = 1, head_size = 1;
  for (guint axis = batch_axis + 1; axis < shape->rank; axis++) {
    if (axis != sequence_axis) {
      heads = head_size;
      head_size = get_fixed(shape, axis);
    }
  }
  summary->token_bytes += (guint64)n_parts * heads * head_size * npu_dtype_size(form->dtype);
  if (summary->dtype == SIMA_EV_DTYPE_INVALID) {
    summary->batch = get_fixed(shape, batch_axis);
    summary->length = get_fixed(shape, sequence_axis);
    summary->dtype = form->dtype;
    summary->heads = heads;
    summary->head_size = head_size;
  }
  return n_parts;
}

static gboolean add_side(NpuKvSummary *summary, const NpuModel *model, NpuDirection side) {
  guint n_parts = 0;
  for (guint i = 0; i < npu_model_get_n_tensors(model, side); i++) {
    const sima_ev_tensor_desc *form = npu_model_get_tensor(model, side, i);
    if (npu_kv_get_cached_name(model, side, i) && form->logical.rank >= 3 &&
        form->logical.rank <= 5)
      n_parts += add_tensor(summary, form);
  }
  summary->layers = (n_parts + 1) / 2;
  return summary->dtype != SIMA_EV_DTYPE_INVALID;
}

gboolean npu_kv_summarise(const NpuModel *model, NpuKvSummary *summary) {
  *summary = (NpuKvSummary){.dtype = SIMA_EV_DTYPE_INVALID};
  return npu_kv_find_feed(model) >= 0 &&
         (add_side(summary, model, NPU_INPUT) || add_side(summary, model, NPU_OUTPUT));
}
