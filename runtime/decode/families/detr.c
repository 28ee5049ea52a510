/* DETR and its kin: a few hundred queries, each a centre, a size and class scores. */
#include "runtime/decode/family.h"

enum {
  SIGMOID = 1 /* a score for each class alone, and none for "no object" */
};

enum {
  MAX_QUERIES = 1200
};

static NpuFit match(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_CLASSES}, {0}};
  gboolean sigmoid = self->family->variant == SIGMOID;
  NpuHeadPlan *plan = &self->plan;

  if (reading > 0)
    return npu_match_postprocessed(self, FALSE);
  if ((!sigmoid && self->n_heads != 2) || !npu_match_levels(self, parts, 1, 1) ||
      !npu_is_flat(self) || plan->n_candidates > MAX_QUERIES)
    return NPU_FIT_NONE;
  if (!sigmoid) {
    plan->logits = NPU_SCORES_SOFTMAX;
    if (--plan->n_classes == 0)
      return NPU_FIT_NONE;
  }
  if (self->heads[0].order != NPU_HEAD_ORDER_BOXES_FIRST || plan->n_candidates % 50)
    return NPU_FIT_LOOSE;
  /* The first DETR has 100 queries, and those that score by sigmoid have 300 or more. */
  gboolean usual =
      sigmoid == (plan->n_candidates > 100) && (self->n_heads == 2 || plan->n_classes > 3);
  return usual ? NPU_FIT_LIKELY : NPU_FIT_PLAUSIBLE;
}

#define SIGMOID_HEADS "boxes [queries,4] and scores [queries,classes], as two outputs or one"

const NpuFamily npu_detr_families[] = {
    {"detr", "boxes [queries,4] and logits [queries,classes + 1]", match, 1},
    {"rt-detr", SIGMOID_HEADS, match, 2, SIGMOID},
    {"rf-detr", SIGMOID_HEADS, match, 2, SIGMOID, .unlisted = TRUE},
    {"deformable-detr", SIGMOID_HEADS, match, 2, SIGMOID, .unlisted = TRUE},
    {NULL},
};
