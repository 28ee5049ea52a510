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

/* A prior is its cell's corner with its anchor's size. An export that applies the sigmoid to scores
 * applies it to boxes too. */
static NpuEdges from_offsets(const NpuDecoder *self, const NpuCandidate *candidate,
                             const gfloat *values) {
  const NpuPrior *prior = npu_candidate_prior(self, candidate);
  gfloat stride = npu_level(self, candidate->level)->stride, t[4];

  for (guint i = 0; i < 4; i++)
    t[i] = 2 * (self->scores == NPU_SCORES_PROBABILITIES ? values[i] : npu_sigmoid(values[i]));
  return npu_edges_around(prior->x + (t[0] - 0.5f) * stride, prior->y + (t[1] - 0.5f) * stride,
                          t[2] * t[2] * prior->width, t[3] * t[3] * prior->height);
}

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

/* Anchors are side by side in a cell's channels, or each has a whole map. */
static void add_priors(NpuDecoder *self, NpuLevel *level, guint stride, const gfloat *anchors) {
  guint columns = npu_cells_along(self->width, stride);
  guint cells = columns * npu_cells_along(self->height, stride);

  for (guint i = 0; i < level->n_anchors; i++)
    level[i].stride = stride;
  for (guint i = 0; i < cells * ANCHORS; i++) {
    guint cell = level->n_anchors > 1 ? i / ANCHORS : i % cells, row = cell / columns;
    gsize anchor = level->n_anchors > 1 ? i % ANCHORS : i / cells;
    NpuPrior prior = {cell % columns * stride, row * stride, anchors[2 * anchor],
                      anchors[2 * anchor + 1]};
    g_array_append_val(self->plan.priors, prior);
  }
}

static NpuFit match(NpuDecoder *self, guint reading) {
  NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_OBJECTNESS, 1}, {NPU_ROLE_CLASSES}, {0}, {0}};
  NpuHeadPlan *plan = &self->plan;
  guint in_cell = reading ? ANCHORS : 1, strides[NPU_MAX_STRIDES];

  if (self->family->variant & SEGMENT) {
    parts[3] = (NpuPart){NPU_ROLE_EXTRA, npu_use_masks(self)};
    if (!parts[3].channels)
      return NPU_FIT_NONE;
  }
  if (!npu_match_levels(self, parts, in_cell, in_cell))
    return NPU_FIT_NONE;
  for (guint i = 0; in_cell == 1 && i < plan->levels->len; i++) {
    NpuLevel *level = npu_level(self, i);
    if (!level->fields[NPU_ROLE_BOX].head->columns)
      level->stride = npu_stride_for_cells(self->width, self->height, level->cells / ANCHORS);
  }

  guint n_strides = npu_find_strides(self, ANCHORS, strides);
  if (npu_is_flat(self))
    return n_strides ? NPU_FIT_LIKELY : plan->problem ? NPU_FIT_NONE : NPU_FIT_LOOSE;
  if (n_strides < 2 || n_strides * in_cell != plan->levels->len)
    return NPU_FIT_NONE;
  const gfloat *anchors = choose_anchors(self, n_strides);
  if (!anchors)
    return NPU_FIT_NONE;
  for (guint i = 0; i < n_strides; i++)
    add_priors(self, npu_level(self, i * in_cell), strides[i], anchors + (gsize)2 * ANCHORS * i);
  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->from_offsets = from_offsets;
  return NPU_FIT_LIKELY;
}

#define BOXES                                                                                      \
  "one output of 5 + classes channels for 3 anchors in each cell of strides 8, 16 and 32, or for " \
  "each stride 3 x (5 + classes) channels"

const NpuFamily npu_yolov5_families[] = {
    {"yolov5", BOXES, match, 2},
    {"yolov7", BOXES, match, 2, V7},
    {"yolov5-seg", BOXES "; each with mask coefficients, and one more output of prototypes", match,
     2, SEGMENT},
    {NULL},
};
