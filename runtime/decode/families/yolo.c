/* The YOLOs that measure a box's sides from a cell's centre, with their pose, segmentation and
 * oriented forms. */
#include "runtime/decode/family.h"

enum {
  POSE = 1 << 0,
  SEGMENT = 1 << 1,
  ORIENTED = 1 << 2,
  TASKS = POSE | SEGMENT | ORIENTED,
  PLAIN_SIDES = 1 << 3, /* its own raw boxes are four numbers, not distributions */
  END_TO_END = 1 << 4,  /* usually lists finished boxes */
  V6 = PLAIN_SIDES | 1 << 5,
  V26 = PLAIN_SIDES | END_TO_END,
};

/* A reading is one of these, times a guess at where the classes end. */
typedef enum {
  FOUR_SIDES,
  SIXTEEN_BINS,
  OTHER_FORM,
  ROCKCHIP_SIDES,
  ROCKCHIP_BINS,
  BEST_CLASS,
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

static NpuGeometry make_geometry(const NpuDecoder *self) {
  NpuGeometry geometry = {
      .box = {NPU_HEAD_PART_DISTANCES, .units = NPU_UNITS_CELLS},
      .keypoints = {.units = NPU_UNITS_CELLS, .visibility = NPU_VISIBILITY_LOGIT},
  };

  if (is(self, V26)) {
    geometry.keypoints.origin = NPU_ORIGIN_CELL_CENTER;
  } else {
    geometry.keypoints.scale = 2;
    geometry.angle =
        (NpuHeadPart){.activation = NPU_ACTIVATION_SIGMOID, .scale = G_PI, .shift = -G_PI_4};
  }
  return geometry;
}

/* YOLOv6's distributions have a seventeenth bin. */
static guint count_box_channels(const NpuDecoder *self, gboolean bins) {
  return !bins ? 4 : is(self, V6) ? 68 : 64;
}

/* Fills in the extra part, and the classes if the split fixes them. */
static gboolean plan_extra(NpuDecoder *self, Split split, NpuPart *classes, NpuPart *extra) {
  guint keypoints = self->stated.num_keypoints;

  if (is(self, SEGMENT)) {
    *extra = (NpuPart){NPU_ROLE_COEFFICIENTS, npu_use_masks(self)};
    return extra->channels > 0;
  }
  self->plan.oriented = is(self, ORIENTED);
  *extra = (NpuPart){NPU_ROLE_KEYPOINTS};
  if (!is(self, POSE))
    *extra = (NpuPart){self->plan.oriented ? NPU_ROLE_ANGLE : NPU_ROLE_NONE, 1};
  else if (split == USUAL_EXTRA)
    extra->channels = 3 * (keypoints ? keypoints : COCO_KEYPOINTS);
  else if (split == OWN_HEADS)
    extra->channels = 2 * keypoints;
  else
    return (classes->channels = split == ONE_CLASS ? 1 : npu_decoder_wanted_classes(self)) > 0;
  return TRUE;
}

static gboolean finish_extra(NpuDecoder *self) {
  guint channels = npu_level(self, 0)->fields[NPU_ROLE_KEYPOINTS].count;
  guint keypoints = self->stated.num_keypoints ? self->stated.num_keypoints : channels / 3;

  return !is(self, POSE) ||
         (npu_use_keypoints(self, keypoints) && (self->stated.num_keypoints || channels % 3 == 0));
}

/* A round number of rows is a limit on detections, even if two strides have that many cells. */
static gboolean lists_cells(NpuDecoder *self) {
  guint strides[NPU_MAX_STRIDES], count = npu_find_strides(self, 1, strides);

  return self->plan.problem || count > 2 ||
         (count > 0 && (self->plan.n_candidates % 50 || self->stated.strides_len));
}

static NpuRating match_finished(NpuDecoder *self, Split split) {
  NpuPart unused,
      parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_OBJECTNESS, 1}, {NPU_ROLE_CLASS_ID, 1}, {0}, {0}};
  NpuHeadPlan *plan = &self->plan;

  if (!plan_extra(self, split, &unused, &parts[3]) || !npu_match_levels(self, parts, 1, 1) ||
      !npu_is_flat(self) || plan->n_candidates > MAX_FINISHED_BOXES || lists_cells(self) ||
      !finish_extra(self))
    return NPU_FIT_NONE;

  const NpuField *fields = npu_level(self, 0)->fields;
  if (fields[NPU_ROLE_BOX].head != fields[NPU_ROLE_CLASS_ID].head)
    return NPU_FIT_NONE;
  plan->corners = !plan->oriented;
  plan->suppressed = TRUE;
  plan->scores = NPU_SCORES_PROBABILITIES;
  plan->note = "end to end";
  plan->by_width = self->n_heads == 1;
  if (is(self, POSE) && parts[3].channels == 0)
    return NPU_FIT_LOOSE;
  if (is(self, END_TO_END))
    return NPU_FIT_LIKELY;
  /* The others have this form only when exported with nms=True. */
  return plan->n_candidates % 50 || fields[NPU_ROLE_BOX].head->order != NPU_HEAD_ORDER_BOXES_FIRST
             ? NPU_FIT_NONE
             : NPU_FIT_PLAUSIBLE;
}

/* YOLOv6's own export puts a constant objectness between the box and the classes. */
static NpuRating match_v6_export(NpuDecoder *self) {
  static const NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_UNUSED, 1}, {NPU_ROLE_CLASSES}, {0}};

  if (!npu_match_levels(self, parts, 1, 1) || !npu_is_flat(self) || !npu_find_grid(self, 1))
    return NPU_FIT_NONE;
  return NPU_FIT_PLAUSIBLE;
}

/* Rockchip's pose: raw boxes and classes, and one list of decoded keypoints. */
static NpuRating match_rockchip_pose(NpuDecoder *self, guint box) {
  const NpuPart parts[] = {{NPU_ROLE_BOX, box}, {NPU_ROLE_CLASSES}, {0}};
  NpuHeadPlan *plan = &self->plan;

  for (guint i = 0; i < self->n_heads && !plan->keypoint_list; i++)
    npu_use_keypoint_list(self, &self->heads[i]);
  if (!plan->keypoint_list || !npu_match_levels(self, parts, 1, 1) || npu_is_flat(self) ||
      npu_find_grid(self, 1) < 2 ||
      plan->keypoint_list->desc.logical.sizes[3] != plan->n_candidates ||
      (self->stated.num_keypoints && self->stated.num_keypoints != plan->n_keypoints))
    return NPU_FIT_NONE;
  plan->geometry.keypoints =
      (NpuHeadPart){.units = NPU_UNITS_PIXELS, .visibility = NPU_VISIBILITY_PROBABILITY};
  return box > 4 ? NPU_FIT_CERTAIN : NPU_FIT_PLAUSIBLE;
}

/* Rockchip's other forms: for each stride a box, the classes, their sum and perhaps coefficients,
 * as separate outputs in that order. YOLOX has the same shapes in another. */
static NpuRating match_rockchip(NpuDecoder *self, gboolean bins) {
  NpuPart parts[] = {{NPU_ROLE_BOX, count_box_channels(self, bins)},
                     {NPU_ROLE_CLASSES},
                     {NPU_ROLE_SCORE_SUM, 1},
                     {0},
                     {0}};
  NpuHeadPlan *plan = &self->plan;
  guint masks = is(self, SEGMENT);

  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->geometry = make_geometry(self);
  plan->note = "Rockchip's form";
  if (is(self, POSE))
    return match_rockchip_pose(self, parts[0].channels);
  if (is(self, ORIENTED) || !plan_extra(self, USUAL_EXTRA, &parts[1], &parts[3]) ||
      !npu_match_levels(self, parts, 1, 1) ||
      self->n_heads != (3 + masks) * plan->levels->len + masks || npu_find_grid(self, 1) < 2)
    return NPU_FIT_NONE;

  const NpuField *fields = npu_level(self, 0)->fields;
  const NpuHead *sum = fields[NPU_ROLE_SCORE_SUM].head;
  if (npu_head_is_named(sum, "angle|obj"))
    return NPU_FIT_NONE;
  if (sum != fields[NPU_ROLE_CLASSES].head + 1)
    return bins ? NPU_FIT_PLAUSIBLE : NPU_FIT_LOOSE;
  return bins != is(self, PLAIN_SIDES) ? NPU_FIT_LIKELY : NPU_FIT_PLAUSIBLE;
}

/* Qualcomm's masks: each cell's corners, score, coefficients and best class, as separate lists. */
static NpuRating match_best_class(NpuDecoder *self) {
  if (!is(self, SEGMENT) || self->n_heads != 5 || !npu_use_masks(self))
    return NPU_FIT_NONE;
  return npu_match_postprocessed(self, FALSE);
}

static NpuRating rate_list(const NpuDecoder *self, Form form) {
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
static NpuRating rate_pose(const NpuDecoder *self, NpuRating fit) {
  const NpuField *fields = npu_level(self, 0)->fields;

  if (self->plan.n_classes == 1 && self->plan.n_keypoints == COCO_KEYPOINTS)
    return fit + 1;
  if (self->stated.num_keypoints ||
      fields[NPU_ROLE_KEYPOINTS].head != fields[NPU_ROLE_CLASSES].head)
    return fit;
  guint usual_classes = self->plan.n_keypoints == COCO_KEYPOINTS ? 8 : 1;
  return MIN(fit, self->plan.n_classes <= usual_classes ? NPU_FIT_PLAUSIBLE : NPU_FIT_LOOSE);
}

static NpuRating match(NpuDecoder *self, guint reading) {
  /* A family's own form is tried first, and so wins a tie. */
  Form form = reading % N_FORMS;
  if (form < OTHER_FORM && !is(self, PLAIN_SIDES))
    form = form == FOUR_SIDES ? SIXTEEN_BINS : FOUR_SIDES;
  Split split = reading / N_FORMS;
  NpuHeadPlan *plan = &self->plan;

  if (form > OTHER_FORM && split != USUAL_EXTRA)
    return NPU_FIT_NONE;
  if (form == BEST_CLASS)
    return match_best_class(self);
  if (form > OTHER_FORM)
    return match_rockchip(self, form == ROCKCHIP_BINS);
  if (form == OTHER_FORM)
    return is(self, V6) ? match_v6_export(self) : match_finished(self, split);

  NpuPart parts[] = {
      {NPU_ROLE_BOX, count_box_channels(self, form == SIXTEEN_BINS)}, {NPU_ROLE_CLASSES}, {0}, {0}};
  if (!plan_extra(self, split, &parts[1], &parts[2]) || !npu_match_levels(self, parts, 1, 1) ||
      !finish_extra(self))
    return NPU_FIT_NONE;

  gboolean decoded = npu_is_flat(self) && form == FOUR_SIDES;
  plan->geometry = make_geometry(self);
  if (!npu_find_grid(self, 1))
    return decoded && !plan->problem ? NPU_FIT_LOOSE : NPU_FIT_NONE;
  if (!decoded)
    plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->either_format = decoded && !plan->oriented;
  /* YOLO-NAS lists its corners apart from its scores, with the channels last. */
  const NpuField *box = &npu_level(self, 0)->fields[NPU_ROLE_BOX];
  plan->corners = plan->either_format && box->head->channels == 4 &&
                  box->head->order == NPU_HEAD_ORDER_BOXES_FIRST;

  NpuRating fit = reading % N_FORMS == 0 && !plan->oriented ? NPU_FIT_LIKELY : NPU_FIT_PLAUSIBLE;
  if (npu_is_flat(self))
    fit = rate_list(self, form);
  else if (plan->levels->len == 1)
    fit = NPU_FIT_LOOSE;
  return is(self, POSE) ? rate_pose(self, fit) : fit;
}

#define RAW ", or for each stride a box of 64 or 4 channels, the classes and perhaps their sum"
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
