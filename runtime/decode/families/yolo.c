/* The YOLOs that measure a box's sides from a cell's centre, with their pose, segmentation and
 * oriented forms. */
#include "runtime/decode/family.h"

enum {
  POSE = 1 << 0,
  SEGMENT = 1 << 1,
  ORIENTED = 1 << 2,
  TASKS = POSE | SEGMENT | ORIENTED,
  PLAIN_SIDES = 1 << 3, /* its own raw boxes are four numbers, not distributions */
  END_TO_END = 1 << 4,  /* may list finished boxes */
  V6 = PLAIN_SIDES | 1 << 5,
  V26 = PLAIN_SIDES | END_TO_END,
};

/* A reading is one of these, times a guess at where the classes end. */
typedef enum {
  FOUR_SIDES,
  SIXTEEN_BINS,
  OTHER_FORM,
  N_FORMS
} Form;

typedef enum {
  USUAL_EXTRA,
  STATED_CLASSES,
  OWN_HEADS,
  ONE_CLASS,
  N_SPLITS
} Split;

enum {
  COCO_KEYPOINTS = 17,
  MAX_FINISHED_BOXES = 3000,
};

static gboolean is(const NpuDecoder *self, guint variant) {
  return (self->family->variant & variant) == variant;
}

static NpuEdges from_oriented_distances(const NpuDecoder *self, const NpuCandidate *candidate,
                                        const gfloat *values) {
  const NpuPrior *cell = npu_candidate_prior(self, candidate);
  NpuEdges box = npu_from_distances(self, candidate, values);
  gfloat raw =
      npu_field_get(npu_candidate_field(self, candidate, NPU_ROLE_EXTRA), candidate->cell, 0);
  gfloat angle = is(self, V26) ? raw : (npu_sigmoid(raw) - 0.25f) * (gfloat)G_PI;
  gfloat x = cell->x + cell->width / 2, y = cell->y + cell->height / 2;
  gfloat along = (box.left + box.right) / 2 - x, across = (box.top + box.bottom) / 2 - y;

  box = npu_edges_around(x + along * cosf(angle) - across * sinf(angle),
                         y + along * sinf(angle) + across * cosf(angle), box.right - box.left,
                         box.bottom - box.top);
  box.angle = angle;
  return box;
}

/* Fills in the extra part, and the classes if the split fixes them. */
static gboolean plan_extra(NpuDecoder *self, Split split, NpuPart *classes, NpuPart *extra) {
  guint keypoints = self->stated.num_keypoints;

  *extra = (NpuPart){self->family->variant & TASKS ? NPU_ROLE_EXTRA : NPU_ROLE_NONE};
  if (is(self, SEGMENT))
    return (extra->channels = npu_use_masks(self)) > 0;
  self->plan.oriented = is(self, ORIENTED);
  if (!is(self, POSE))
    extra->channels = 1;
  else if (split == USUAL_EXTRA)
    extra->channels = 3 * (keypoints ? keypoints : COCO_KEYPOINTS);
  else if (split == OWN_HEADS)
    extra->channels = 2 * keypoints;
  else
    return (classes->channels = split == ONE_CLASS ? 1 : npu_decoder_wanted_classes(self)) > 0;
  return TRUE;
}

static gboolean finish_extra(NpuDecoder *self) {
  guint channels = npu_level(self, 0)->fields[NPU_ROLE_EXTRA].count;
  guint keypoints = self->stated.num_keypoints ? self->stated.num_keypoints : channels / 3;
  gboolean v26 = is(self, V26);

  return !is(self, POSE) || (npu_use_keypoints(self, keypoints, v26 ? 1 : 2, v26 ? 0.5f : 0) &&
                             (self->stated.num_keypoints || channels % 3 == 0));
}

static NpuFit match_finished(NpuDecoder *self, Split split) {
  NpuPart unused,
      parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_OBJECTNESS, 1}, {NPU_ROLE_CLASS_ID, 1}, {0}, {0}};
  NpuHeadPlan *plan = &self->plan;
  guint strides[NPU_MAX_STRIDES];

  if (!plan_extra(self, split, &unused, &parts[3]) || !npu_match_levels(self, parts, 1, 1) ||
      !npu_is_flat(self) || plan->n_candidates > MAX_FINISHED_BOXES ||
      npu_find_strides(self, 1, strides) || plan->problem || !finish_extra(self))
    return NPU_FIT_NONE;

  const NpuField *fields = npu_level(self, 0)->fields;
  if (fields[NPU_ROLE_BOX].head != fields[NPU_ROLE_CLASS_ID].head)
    return NPU_FIT_NONE;
  plan->corners = !plan->oriented;
  plan->suppressed = TRUE;
  plan->scores = NPU_SCORES_PROBABILITIES;
  plan->note = "end to end";
  if (is(self, POSE) && parts[3].channels == 0)
    return NPU_FIT_LOOSE;
  return NPU_FIT_LIKELY;
}

/* YOLOv6's own export puts a constant objectness between the box and the classes. */
static NpuFit match_v6_export(NpuDecoder *self) {
  static const NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_EXTRA, 1}, {NPU_ROLE_CLASSES}, {0}};

  if (!npu_match_levels(self, parts, 1, 1) || !npu_is_flat(self) || !npu_lay_out_grid(self))
    return NPU_FIT_NONE;
  return NPU_FIT_PLAUSIBLE;
}

static NpuFit rate_list(const NpuDecoder *self, Form form) {
  const NpuField *fields = npu_level(self, 0)->fields;

  if (form != FOUR_SIDES) {
    gboolean own_head = fields[NPU_ROLE_BOX].head != fields[NPU_ROLE_CLASSES].head;
    return own_head || (form == SIXTEEN_BINS && self->plan.n_classes == 80) ? NPU_FIT_LIKELY
                                                                            : NPU_FIT_LOOSE;
  }
  if (is(self, V6))
    return self->n_heads > 1 ? NPU_FIT_PLAUSIBLE : NPU_FIT_LOOSE;
  return fields[NPU_ROLE_CLASSES].head->order == NPU_HEAD_ORDER_CHANNELS_FIRST &&
                 !is(self, ORIENTED) &&
                 fields[NPU_ROLE_BOX].head->order == NPU_HEAD_ORDER_CHANNELS_FIRST
             ? NPU_FIT_LIKELY
             : NPU_FIT_PLAUSIBLE;
}

/* Any wide enough list could be split into classes and keypoints, so that alone says little. */
static NpuFit rate_pose(const NpuDecoder *self, NpuFit fit) {
  const NpuField *fields = npu_level(self, 0)->fields;

  if (self->plan.n_classes == 1 && self->plan.n_keypoints == COCO_KEYPOINTS)
    return fit + 1;
  if (self->stated.num_keypoints || fields[NPU_ROLE_EXTRA].head != fields[NPU_ROLE_CLASSES].head)
    return fit;
  guint usual_classes = self->plan.n_keypoints == COCO_KEYPOINTS ? 8 : 1;
  return MIN(fit, self->plan.n_classes <= usual_classes ? NPU_FIT_PLAUSIBLE : NPU_FIT_LOOSE);
}

static NpuFit match(NpuDecoder *self, guint reading) {
  /* A family's own form is tried first, and so wins a tie. */
  Form form = reading % N_FORMS;
  if (form != OTHER_FORM && !is(self, PLAIN_SIDES))
    form = form == FOUR_SIDES ? SIXTEEN_BINS : FOUR_SIDES;
  Split split = reading / N_FORMS;
  NpuHeadPlan *plan = &self->plan;

  if (form == OTHER_FORM && is(self, END_TO_END))
    return match_finished(self, split);
  if (form == OTHER_FORM)
    return is(self, V6) ? match_v6_export(self) : NPU_FIT_NONE;

  /* YOLOv6's distributions have a seventeenth bin. */
  guint box = form == FOUR_SIDES ? 4 : is(self, V6) ? 68 : 64;
  NpuPart parts[] = {{NPU_ROLE_BOX, box}, {NPU_ROLE_CLASSES}, {0}, {0}};
  if (!plan_extra(self, split, &parts[1], &parts[2]) || !npu_match_levels(self, parts, 1, 1) ||
      !finish_extra(self))
    return NPU_FIT_NONE;

  gboolean decoded = npu_is_flat(self) && form == FOUR_SIDES;
  plan->centre = 0.5f;
  plan->from_offsets = plan->oriented ? from_oriented_distances : npu_from_distances;
  if (!npu_lay_out_grid(self))
    return decoded && !plan->problem ? NPU_FIT_LOOSE : NPU_FIT_NONE;
  if (!decoded)
    plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->maybe_corners = decoded && !plan->oriented;

  NpuFit fit = reading % N_FORMS == 0 && !plan->oriented ? NPU_FIT_LIKELY : NPU_FIT_PLAUSIBLE;
  if (npu_is_flat(self))
    fit = rate_list(self, form);
  else if (plan->levels->len == 1)
    fit = NPU_FIT_LOOSE;
  return is(self, POSE) ? rate_pose(self, fit) : fit;
}

#define RAW ", or for each stride a box of 64 or 4 channels and the classes"
#define BOXES "one output of 4 + classes channels for each cell of strides 8, 16 and 32" RAW
#define FINISHED "one output [N,6] of corners, score and class, or "
#define WITH_POSE "; each with 3 more channels for each keypoint"
#define WITH_MASKS "; each with mask coefficients, and one more output of prototypes"
#define WITH_ANGLE "; each with one more channel for the angle"

const NpuFamily npu_yolo_families[] = {
    {"yolov8", BOXES, match, N_FORMS},
    {"yolov9", BOXES, match, N_FORMS, .unlisted = TRUE},
    {"yolo11", BOXES, match, N_FORMS, .unlisted = TRUE},
    {"yolo26", FINISHED BOXES, match, N_FORMS, V26},
    {"yolov10", FINISHED BOXES, match, N_FORMS, END_TO_END},
    {"yolov6",
     "one output of 5 + classes channels for each cell of strides 8, 16 and 32, or for "
     "each stride a box of 4 or 68 channels and the classes",
     match, N_FORMS, V6},
    {"yolov8-pose", BOXES WITH_POSE, match, (N_FORMS * N_SPLITS), POSE},
    {"yolo11-pose", BOXES WITH_POSE, match, (N_FORMS * N_SPLITS), POSE, .unlisted = TRUE},
    {"yolo26-pose", FINISHED BOXES WITH_POSE, match, (N_FORMS * N_SPLITS), V26 | POSE},
    {"yolov8-seg", BOXES WITH_MASKS, match, N_FORMS, SEGMENT},
    {"yolov9-seg", BOXES WITH_MASKS, match, N_FORMS, SEGMENT, .unlisted = TRUE},
    {"yolo11-seg", BOXES WITH_MASKS, match, N_FORMS, SEGMENT, .unlisted = TRUE},
    {"yolo26-seg", FINISHED BOXES WITH_MASKS, match, N_FORMS, V26 | SEGMENT},
    {"yolov8-obb", BOXES WITH_ANGLE, match, N_FORMS, ORIENTED},
    {"yolo11-obb", BOXES WITH_ANGLE, match, N_FORMS, ORIENTED, .unlisted = TRUE},
    {"yolo26-obb", FINISHED BOXES WITH_ANGLE, match, N_FORMS, V26 | ORIENTED},
    {NULL},
};
