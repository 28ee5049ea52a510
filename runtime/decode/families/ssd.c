/* SSD, UltraFace and RetinaFace: offsets from prior boxes, with class 0 the background. */
#include "runtime/decode/family.h"

enum {
  ULTRAFACE = 1,
  RETINAFACE,
};

enum {
  MAX_MAPS = 6,
  MAX_SIZES = 6,
  MAX_ANCHORS = 12,
  FACE_KEYPOINTS = 5,
};

/* A way of generating priors, known by how many it gives. */
typedef struct {
  const gchar *note;
  guint variant;
  guint strides[MAX_MAPS], counts[MAX_MAPS];
  /* A prior's width and height, as fractions of the canvas's. */
  void (*get_size)(const NpuDecoder *self, guint map, guint anchor, gfloat size[2]);
  gboolean y_first, exact_steps;
} Scheme;

static void shape(gfloat scale, gfloat aspect, gfloat size[2]) {
  size[0] = scale * sqrtf(aspect);
  size[1] = scale / sqrtf(aspect);
}

static gfloat mobilenet_scale(guint map) {
  return map < MAX_MAPS ? 0.2f + 0.15f * map : 1;
}

static void tensorflow_size(const NpuDecoder *self, guint map, guint anchor, gfloat size[2]) {
  static const gfloat aspects[MAX_SIZES] = {1, 2, 1.f / 2, 3, 1.f / 3, 1};
  gfloat scale = mobilenet_scale(map);

  if (map == 0 && anchor == 0)
    scale = 0.1f;
  else if (anchor == MAX_SIZES - 1)
    scale = sqrtf(scale * mobilenet_scale(map + 1));
  shape(scale, aspects[anchor], size);
}

static void torchvision_size(gfloat scale, gfloat next, guint anchor, gfloat size[2]) {
  static const gfloat aspects[MAX_SIZES] = {1, 1, 2, 1.f / 2, 3, 1.f / 3};

  shape(anchor == 1 ? sqrtf(scale * next) : scale, aspects[anchor], size);
  size[0] = MIN(size[0], 1);
  size[1] = MIN(size[1], 1);
}

static void ssdlite_size(const NpuDecoder *self, guint map, guint anchor, gfloat size[2]) {
  torchvision_size(mobilenet_scale(map), mobilenet_scale(map + 1), anchor, size);
}

static void vgg_size(const NpuDecoder *self, guint map, guint anchor, gfloat size[2]) {
  static const gfloat scales[] = {0.07f, 0.15f, 0.33f, 0.51f, 0.69f, 0.87f, 1.05f};
  torchvision_size(scales[map], scales[map + 1], anchor, size);
}

static void slim_size(const NpuDecoder *self, guint map, guint anchor, gfloat size[2]) {
  static const gfloat pixels[][3] = {{10, 16, 24}, {32, 48}, {64, 96}, {128, 192, 256}};

  size[0] = pixels[map][anchor] / self->width;
  size[1] = pixels[map][anchor] / self->height;
}

static void ultraface_size(const NpuDecoder *self, guint map, guint anchor, gfloat size[2]) {
  slim_size(self, map, anchor, size);
  size[0] = MIN(size[0], 1);
  size[1] = MIN(size[1], 1);
}

static void retinaface_size(const NpuDecoder *self, guint map, guint anchor, gfloat size[2]) {
  static const gfloat pixels[][2] = {{16, 32}, {64, 128}, {256, 512}};

  size[0] = pixels[map][anchor] / self->width;
  size[1] = pixels[map][anchor] / self->height;
}

static const Scheme schemes[] = {
    {"TensorFlow's priors",
     0,
     {16, 32, 64, 128, 256, 512},
     {3, 6, 6, 6, 6, 6},
     tensorflow_size,
     .y_first = TRUE},
    {"torchvision's SSDLite priors",
     0,
     {16, 32, 64, 128, 256, 512},
     {6, 6, 6, 6, 6, 6},
     ssdlite_size},
    {"torchvision's SSD300 priors",
     0,
     {8, 16, 32, 64, 100, 300},
     {4, 6, 6, 6, 4, 4},
     vgg_size,
     .exact_steps = TRUE},
    {"UltraFace's priors", ULTRAFACE, {8, 16, 32, 64}, {3, 2, 2, 3}, ultraface_size},
    {"RetinaFace's priors",
     RETINAFACE,
     {8, 16, 32},
     {2, 2, 2},
     retinaface_size,
     .exact_steps = TRUE},
    {"the priors of RetinaFace's slim and RFB forms",
     RETINAFACE,
     {8, 16, 32, 64},
     {3, 2, 2, 3},
     slim_size,
     .exact_steps = TRUE},
};

static NpuGrid make_grid(const NpuDecoder *self, const Scheme *scheme) {
  NpuGrid grid = {.sized = TRUE, .even = !scheme->exact_steps};

  for (guint map = 0; map < MAX_MAPS && scheme->strides[map]; map++) {
    grid.n_strides++;
    grid.strides[map] = scheme->strides[map];
    grid.per_cell[map] = scheme->counts[map];
    for (guint i = 0; i < scheme->counts[map]; i++) {
      scheme->get_size(self, map, i, grid.sizes[map][i]);
      grid.sizes[map][i][0] *= self->width;
      grid.sizes[map][i][1] *= self->height;
    }
  }
  return grid;
}

static gboolean find_priors(NpuDecoder *self) {
  NpuHeadPlan *plan = &self->plan;

  if (self->stated.priors_len / 4 == plan->n_candidates) {
    plan->given_priors = TRUE;
    plan->y_first = !self->family->variant;
    plan->note = "the given priors";
    return TRUE;
  }
  for (guint i = 0; !self->stated.priors_len && i < G_N_ELEMENTS(schemes); i++) {
    NpuGrid grid = make_grid(self, &schemes[i]);

    if (schemes[i].variant == self->family->variant &&
        npu_grid_count(self, &grid) == plan->n_candidates) {
      plan->grid = grid;
      plan->y_first = schemes[i].y_first;
      plan->note = schemes[i].note;
      return TRUE;
    }
  }
  return FALSE;
}

/* Decoded corners make a box that lies near its own prior; offsets seldom do. */
static gboolean are_offsets(const NpuDecoder *self, const NpuCandidate *candidate,
                            const gfloat *values) {
  const NpuPrior *prior = npu_candidate_prior(self, candidate);
  gboolean pixels = MAX(values[2], values[3]) > 16;
  gfloat x = (values[0] + values[2]) / 2 * (pixels ? 1 : self->width);
  gfloat y = (values[1] + values[3]) / 2 * (pixels ? 1 : self->height);

  return values[2] <= values[0] || values[3] <= values[1] ||
         fabsf(x - prior->centre[0]) > prior->anchor[0] ||
         fabsf(y - prior->centre[1]) > prior->anchor[1];
}

/* Each part has its own output. RetinaFace's keypoints may be cut off, or ignored. */
static gboolean match_heads(NpuDecoder *self, gboolean keypoints) {
  guint points = self->stated.num_keypoints ? self->stated.num_keypoints : FACE_KEYPOINTS;
  NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_CLASSES}, {0}, {0}};
  guint roles = keypoints ? 3 : 2;

  if (self->family->variant == RETINAFACE)
    parts[1].channels = 2;
  if (keypoints)
    parts[2] = (NpuPart){NPU_ROLE_KEYPOINTS, 2 * points};
  return self->n_heads % roles == 0 &&
         npu_match_levels(self, parts, 1, self->n_heads > roles ? MAX_ANCHORS : 1) &&
         self->plan.n_classes >= 2 && (!keypoints || npu_use_keypoints(self, points));
}

static NpuRating match(NpuDecoder *self, guint reading) {
  guint variant = self->family->variant;
  NpuHeadPlan *plan = &self->plan;

  if (reading > 0 && variant != RETINAFACE)
    return npu_match_postprocessed(self, TRUE);
  if (!match_heads(self, reading > 0))
    return NPU_FIT_NONE;
  plan->first_class = 1;
  plan->only_label = variant ? "face" : NULL;
  plan->logits = variant ? NPU_SCORES_SOFTMAX : NPU_SCORES_AUTO;
  plan->corners = TRUE;
  plan->geometry = npu_geometry_of_deltas(NPU_UNITS_ANCHORS, 0.1f, 0.2f);
  if (find_priors(self)) {
    plan->are_offsets = are_offsets;
    plan->vote_widely = TRUE;
    if (!npu_is_flat(self) || (variant == RETINAFACE && !plan->units))
      plan->units = NPU_BOX_UNITS_OFFSETS;
    return variant == RETINAFACE && reading == 0 ? NPU_FIT_PLAUSIBLE : NPU_FIT_CERTAIN;
  }
  if (plan->units == NPU_BOX_UNITS_PIXELS || plan->units == NPU_BOX_UNITS_NORMALIZED)
    return NPU_FIT_PLAUSIBLE;
  if (self->stated.priors_len)
    plan->problem =
        g_strdup_printf("there are %u boxes, but %u priors\nhint: give this model's own priors",
                        plan->n_candidates, self->stated.priors_len / 4);
  else if (plan->n_candidates > plan->n_classes)
    plan->problem =
        g_strdup_printf("no known set of priors has %u boxes at this size; give the model's "
                        "priors, or state the box units if they are decoded corners",
                        plan->n_candidates);
  return NPU_FIT_NONE;
}

#define HEADS                                                                                      \
  "boxes of 4 channels and scores for each prior, as two lists or as two outputs for each "        \
  "feature map"

const NpuFamily npu_ssd_families[] = {
    {"ssd", HEADS, match, 2},
    {"ultraface", HEADS, match, 1, ULTRAFACE},
    {"retinaface",
     "for each prior a box of 4 channels, 2 scores and 10 channels of keypoints, as three lists or "
     "as three outputs for each stride",
     match, 2, RETINAFACE},
    {NULL},
};
