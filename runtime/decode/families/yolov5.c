/* YOLOv5 and v7: three anchors in each cell. */
#include "runtime/decode/family.h"

enum {
  SEGMENT = 1 << 0,
  V7 = 1 << 1,
};

enum {
  ANCHORS = 3
};

static const gfloat v5_anchors[] = {10, 13, 16,  30,  33, 23,  30,  61,  62,
                                    45, 59, 119, 116, 90, 156, 198, 373, 326};
static const gfloat v7_anchors[] = {12, 16, 19,  36,  40,  28,  36,  75,  76,
                                    55, 72, 146, 142, 110, 192, 243, 459, 401};
static const gfloat p6_anchors[] = {19,  27,  44,  40,  38,  94,  96,  68,  86,  152, 180, 137,
                                    140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792};

static const NpuGeometry geometry = {
    .box = {NPU_HEAD_PART_CENTER, .activation = NPU_ACTIVATION_SIGMOID, .scale = 2, .shift = -0.5f,
            .units = NPU_UNITS_CELLS},
    .size = {NPU_HEAD_PART_SIZE, .activation = NPU_ACTIVATION_SIGMOID, .scale = 2, .power = 2,
             .units = NPU_UNITS_ANCHORS},
};

static const gfloat *choose_anchors(NpuDecoder *self, guint n_strides) {
  if (self->stated.anchors_len == 2 * ANCHORS * n_strides)
    return self->stated.anchors;
  if (self->stated.anchors_len == 0 && (n_strides == 3 || n_strides == 4)) {
    self->plan.note = "COCO's anchors";
    return n_strides == 4 ? p6_anchors : self->family->variant & V7 ? v7_anchors : v5_anchors;
  }
  self->plan.problem = g_strdup_printf(
      "%u strides need %u anchors, but %u are stated\nhint: list each one's width and height in "
      "pixels, finest stride first",
      n_strides, ANCHORS * n_strides, self->stated.anchors_len / 2);
  return NULL;
}

/* YOLOv7 does not train the class score of a model of one class. */
static void score_by_objectness(NpuDecoder *self) {
  for (guint i = 0; i < self->plan.levels->len; i++) {
    NpuField *fields = npu_level(self, i)->fields;

    fields[NPU_ROLE_UNUSED] = fields[NPU_ROLE_CLASSES];
    fields[NPU_ROLE_CLASSES] = fields[NPU_ROLE_OBJECTNESS];
    fields[NPU_ROLE_OBJECTNESS] = (NpuField){0};
  }
}

/* YOLOv7's --end2end list, which has no batch axis. */
static NpuRating match_end_to_end(NpuDecoder *self) {
  static const NpuPart parts[] = {{NPU_ROLE_BATCH_INDEX, 1},
                                  {NPU_ROLE_BOX, 4},
                                  {NPU_ROLE_CLASS_ID, 1},
                                  {NPU_ROLE_OBJECTNESS, 1},
                                  {0}};

  return self->n_heads == 1 && self->heads->desc.logical.rank == 2 &&
                 npu_match_finished(self, parts)
             ? NPU_FIT_PLAUSIBLE
             : NPU_FIT_NONE;
}

/* In reading 0 each anchor has a whole map, and in reading 1 they share a cell's channels. */
static NpuRating match(NpuDecoder *self, guint reading) {
  NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_OBJECTNESS, 1}, {NPU_ROLE_CLASSES}, {0}, {0}};
  NpuHeadPlan *plan = &self->plan;
  guint in_cell = reading ? ANCHORS : 1, strides[NPU_MAX_STRIDES];

  if (reading > 1)
    return match_end_to_end(self);
  if (self->family->variant & SEGMENT) {
    parts[3] = (NpuPart){NPU_ROLE_COEFFICIENTS, npu_use_masks(self)};
    if (!parts[3].channels)
      return NPU_FIT_NONE;
  }
  if (!npu_match_levels(self, parts, in_cell, in_cell))
    return NPU_FIT_NONE;
  if (self->family->variant & V7 && plan->n_classes == 1)
    score_by_objectness(self);
  if (npu_is_flat(self) && npu_find_strides(self, ANCHORS, strides))
    return NPU_FIT_LIKELY;
  if (npu_is_flat(self))
    return plan->problem ? NPU_FIT_NONE : NPU_FIT_LOOSE;

  guint n_strides = npu_find_grid(self, ANCHORS);
  if (n_strides < 2 || n_strides * in_cell != plan->levels->len)
    return NPU_FIT_NONE;
  const gfloat *anchors = choose_anchors(self, n_strides);
  if (!anchors)
    return NPU_FIT_NONE;
  for (gsize i = 0; i < n_strides; i++)
    memcpy(plan->grid.sizes[i], anchors + i * 2 * ANCHORS, sizeof(gfloat[ANCHORS][2]));
  plan->grid.sized = TRUE;
  plan->grid.by_anchor = in_cell == 1;
  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->geometry = geometry;
  plan->sigmoid_is_cut = TRUE;
  return NPU_FIT_LIKELY;
}

#define BOXES                                                                                      \
  "one output of 5 + classes channels for 3 anchors in each cell of strides 8, 16 and 32, or for " \
  "each stride 3 x (5 + classes) channels"

const NpuFamily npu_yolov5_families[] = {
    {"yolov5", BOXES, match, 2},
    {"yolov7", BOXES "; or one list [N,7] of batch index, corners, class and score", match, 3, V7},
    {"yolov5-seg", BOXES "; each with mask coefficients, and one more output of prototypes", match,
     2, SEGMENT},
    {NULL},
};
