/* DETR and its kin: a few hundred queries, each a centre, a size and class scores. */
#include "runtime/decode/family.h"

enum {
  SIGMOID = 1 /* a score for each class alone, and none for "no object" */
};

enum {
  MAX_QUERIES = 1200
};

/* Six columns are a box and two classes' scores, or a box, a score and a class id. A last column
 * of zeros reads the same either way. */
static NpuAnswer weigh_ids(const NpuDecoder *self) {
  const NpuHead *head = self->heads;
  gfloat slack = head->desc.quant.scheme == SIMA_EV_QUANT_NONE ? 0 : head->index.scales[0] / 2;
  NpuGrade grade = NPU_GRADE_NONE;

  for (guint row = 0; row < head->cells; row++) {
    gfloat value;

    npu_head_read(head, row, 5, 1, &value);
    if (value < -slack || fabsf(value - roundf(value)) > slack)
      return (NpuAnswer){NPU_CLASS_IDS_NONE, NPU_GRADE_PROOF};
    if (value > 0.5f)
      grade = MAX(grade, value > 1.5f ? NPU_GRADE_PROOF : NPU_GRADE_HINT);
  }
  return (NpuAnswer){NPU_CLASS_IDS_LAST, grade};
}

static void place_ids(NpuDecoder *self, NpuClassIds place) {
  NpuField *fields = npu_level(self, 0)->fields;
  gboolean ids = place != NPU_CLASS_IDS_NONE;

  fields[NPU_ROLE_CLASSES] = ids ? (NpuField){0} : (NpuField){self->heads, 4, 2};
  fields[NPU_ROLE_OBJECTNESS] = ids ? (NpuField){self->heads, 4, 1} : (NpuField){0};
  fields[NPU_ROLE_CLASS_ID] = ids ? (NpuField){self->heads, 5, 1} : (NpuField){0};
}

/* Ultralytics' later exports give each query's best class. */
static void consider_ids(NpuDecoder *self) {
  guint wanted = npu_decoder_wanted_classes(self);
  NpuHeadPlan *plan = &self->plan;

  if (self->stated.class_ids == NPU_CLASS_IDS_NONE)
    return;
  plan->n_classes = 0;
  if (self->stated.class_ids || (wanted && wanted != 2)) {
    place_ids(self, NPU_CLASS_IDS_LAST);
    plan->scores = NPU_SCORES_PROBABILITIES;
    plan->units = plan->units ? plan->units : NPU_BOX_UNITS_NORMALIZED;
    plan->note = "each query's best class";
    return;
  }
  plan->questions[NPU_ASK_CLASS_IDS] = (NpuOwnQuestion){weigh_ids, .usual = NPU_CLASS_IDS_NONE};
  plan->place_ids = place_ids;
}

static NpuRating match(NpuDecoder *self, guint reading) {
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
    plan->last_is_none = TRUE;
    if (--plan->n_classes == 0)
      return NPU_FIT_NONE;
  }
  plan->by_width = self->n_heads == 1;
  if (self->heads[0].order != NPU_HEAD_ORDER_BOXES_FIRST)
    return NPU_FIT_LOOSE;
  if (self->n_heads == 1 && plan->n_classes == 2)
    consider_ids(self);
  if (plan->n_candidates % 50)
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
