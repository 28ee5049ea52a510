/* Models that end in their own NMS, and give one list whose columns are in their maker's order. */
#include "runtime/decode/family.h"

enum {
  MAX_BATCH = 256
};

gboolean npu_match_finished(NpuDecoder *self, const NpuPart *parts) {
  NpuHeadPlan *plan = &self->plan;
  NpuHead *list = NULL;

  if (self->n_heads > 2 || (self->n_heads == 2 && !npu_use_count(self, MAX_BATCH)))
    return FALSE;
  list = &self->heads[self->heads[0].claimed];
  /* The columns are last, however few rows there are. */
  if (list->desc.logical.rank < 2)
    return FALSE;
  npu_head_set_axes(list, list->desc.logical.rank > 2 ? list->batch_axis : -1,
                    (gint)list->desc.logical.rank - 1);
  list->order = NPU_HEAD_ORDER_BOXES_FIRST;
  plan->corners = plan->suppressed = TRUE;
  plan->scores = NPU_SCORES_PROBABILITIES;
  plan->note = "finished boxes";
  return npu_match_levels(self, parts, 1, 1);
}

static NpuRating match_detection_output(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {{NPU_ROLE_BATCH_INDEX, 1},
                                  {NPU_ROLE_CLASS_ID, 1},
                                  {NPU_ROLE_OBJECTNESS, 1},
                                  {NPU_ROLE_BOX, 4},
                                  {0}};
  const sima_ev_strided_desc *shape = &self->heads->desc.logical;

  if (self->n_heads != 1 || !npu_match_finished(self, parts))
    return NPU_FIT_NONE;
  if (shape->rank == 4 && shape->sizes[0] == 1 && shape->sizes[1] == 1)
    return NPU_FIT_CERTAIN;
  return shape->rank == 4 ? NPU_FIT_NONE : NPU_FIT_PLAUSIBLE;
}

static NpuRating match_paddle(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {
      {NPU_ROLE_CLASS_ID, 1}, {NPU_ROLE_OBJECTNESS, 1}, {NPU_ROLE_BOX, 4}, {0}};

  if (!npu_match_finished(self, parts))
    return NPU_FIT_NONE;

  const NpuHead *list = npu_level(self, 0)->fields[NPU_ROLE_BOX].head;
  if (list->desc.logical.rank > 2)
    return list->desc.logical.rank == 3 ? NPU_FIT_LOOSE : NPU_FIT_NONE;
  return self->plan.count.head || npu_head_is_named(list, "multiclass_nms|matrix_nms")
             ? NPU_FIT_CERTAIN
             : NPU_FIT_PLAUSIBLE;
}

const NpuFamily npu_finished_families[] = {
    {"detection-output", "one list [1,1,N,7] of batch index, class, score and corners",
     match_detection_output, 1},
    {"paddle", "one list [N,6] of class, score and corners, and perhaps a count", match_paddle, 1},
    {NULL},
};
