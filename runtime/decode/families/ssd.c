/* SSD and UltraFace: offsets from prior boxes, with class 0 the background. */
#include "runtime/decode/family.h"

enum {
  ULTRAFACE = 1
};

enum {
  MAX_MAPS = 6,
  MAX_SIZES = 6,
  MAX_ANCHORS = 12,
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

static void ultraface_size(const NpuDecoder *self, guint map, guint anchor, gfloat size[2]) {
  static const gfloat pixels[][3] = {{10, 16, 24}, {32, 48}, {64, 96}, {128, 192, 256}};

  size[0] = MIN(pixels[map][anchor] / self->width, 1);
  size[1] = MIN(pixels[map][anchor] / self->height, 1);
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
};

static guint64 count_priors(const NpuDecoder *self, const Scheme *scheme) {
  guint64 count = 0;

  for (guint map = 0; map < MAX_MAPS && scheme->strides[map]; map++)
    count += (guint64)npu_cells_along(self->width, scheme->strides[map]) *
             npu_cells_along(self->height, scheme->strides[map]) * scheme->counts[map];
  return count;
}

static void generate_priors(NpuDecoder *self, const Scheme *scheme) {
  for (guint map = 0; map < MAX_MAPS && scheme->strides[map]; map++) {
    guint stride = scheme->strides[map];
    guint columns = npu_cells_along(self->width, stride),
          rows = npu_cells_along(self->height, stride);
    gfloat sizes[MAX_SIZES][2];
    for (guint i = 0; i < scheme->counts[map]; i++) {
      scheme->get_size(self, map, i, sizes[i]);
      sizes[i][0] *= self->width;
      sizes[i][1] *= self->height;
    }
    npu_add_priors(self, columns, rows,
                   scheme->exact_steps ? stride : (gdouble)self->width / columns,
                   scheme->exact_steps ? stride : (gdouble)self->height / rows,
                   (const gfloat(*)[2])sizes, scheme->counts[map]);
  }
  self->plan.y_first = scheme->y_first;
  self->plan.note = scheme->note;
}

static void take_priors(NpuDecoder *self) {
  for (guint i = 0; i < self->stated.priors_len; i += 4) {
    const gfloat *row = self->stated.priors + i;
    NpuPrior prior = {row[1] * self->width, row[0] * self->height, row[3] * self->width,
                      row[2] * self->height};
    g_array_append_val(self->plan.priors, prior);
  }
  self->plan.y_first = self->family->variant != ULTRAFACE;
  self->plan.note = "the given priors";
}

static gboolean find_priors(NpuDecoder *self) {
  NpuHeadPlan *plan = &self->plan;

  if (self->stated.priors_len / 4 == plan->n_candidates) {
    take_priors(self);
    return TRUE;
  }
  for (guint i = 0; !self->stated.priors_len && i < G_N_ELEMENTS(schemes); i++) {
    if (schemes[i].variant == self->family->variant &&
        count_priors(self, &schemes[i]) == plan->n_candidates) {
      generate_priors(self, &schemes[i]);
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

  return values[2] <= values[0] || values[3] <= values[1] || fabsf(x - prior->x) > prior->width ||
         fabsf(y - prior->y) > prior->height;
}

static NpuFit match(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_CLASSES}, {0}};
  NpuHeadPlan *plan = &self->plan;

  if (reading > 0)
    return npu_match_postprocessed(self, TRUE);
  if (self->n_heads % 2 || !npu_match_levels(self, parts, 1, self->n_heads > 2 ? MAX_ANCHORS : 1) ||
      plan->n_classes < 2)
    return NPU_FIT_NONE;
  plan->first_class = 1;
  plan->only_label = self->family->variant == ULTRAFACE ? "face" : NULL;
  plan->logits = self->family->variant == ULTRAFACE ? NPU_SCORES_SOFTMAX : NPU_SCORES_AUTO;
  plan->corners = TRUE;
  plan->variances[0] = 0.1f;
  plan->variances[1] = 0.2f;
  plan->from_offsets = npu_from_deltas;
  if (find_priors(self)) {
    plan->are_offsets = are_offsets;
    plan->vote_widely = TRUE;
    plan->units = npu_is_flat(self) ? plan->units : NPU_BOX_UNITS_OFFSETS;
    return NPU_FIT_CERTAIN;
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
    {NULL},
};
