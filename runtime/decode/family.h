/* What a decoder family is given to work with.
 *
 * A family only describes its heads: it matches their shapes to levels, lays out priors, and says
 * how offsets become a box. Scanning, scoring, suppression and mapping back are shared. */
#pragma once

#include <math.h>
#include <string.h>

#include "runtime/decode/decoder.h"
#include "runtime/decode/nms.h"
#include "runtime/decode/queue.h"
#include "runtime/decode/scan.h"
#include "runtime/result/result.h"

#define NPU_MAX_BINS 64

/* How well shapes speak for a family. */
typedef enum {
  NPU_FIT_NONE,
  NPU_FIT_LOOSE, /* nothing rules it out */
  NPU_FIT_PLAUSIBLE,
  NPU_FIT_LIKELY,
  NPU_FIT_CERTAIN,
} NpuFit;

typedef struct {
  const gchar *name;
  const gchar *expects; /* completes "NAME reads ..." */
  /* Tries reading number @reading of @n_readings, on a fresh @plan. The best fit is kept. */
  NpuFit (*match)(NpuDecoder *self, guint reading);
  guint n_readings;
  guint variant;                   /* for the family's own use */
  gboolean unlisted;               /* never suggested: a second name, or an application's family */
  const NpuDecodeLimits *defaults; /* or NULL for the usual ones */
} NpuFamily;

typedef enum {
  NPU_ROLE_NONE,
  NPU_ROLE_BOX,
  NPU_ROLE_OBJECTNESS, /* or the only score, beside a class id */
  NPU_ROLE_CLASSES,
  NPU_ROLE_CLASS_ID,
  NPU_ROLE_EXTRA, /* keypoints, mask coefficients, an angle */
  NPU_N_ROLES,
} NpuRole;

/* One anchor of one feature map, or a whole flat list. Candidates are numbered through the levels,
 * finest first, then by cell, then by anchor. */
typedef struct {
  NpuField fields[NPU_N_ROLES];
  guint cells;
  guint stride; /* 0 if the cells are not those of one stride */
  guint anchor, n_anchors;
  guint first_index;
  NpuScan *scan;
} NpuLevel;

/* In the canvas's pixels: a grid cell from its top left corner, or a prior box from its centre. */
typedef struct {
  gfloat x, y, width, height;
} NpuPrior;

/* How the heads are read: what a family's match() fills in. */
typedef struct {
  GArray *levels; /* NpuLevel */
  GArray *priors; /* NpuPrior, by candidate; or empty */
  guint n_candidates;
  guint n_classes;   /* 0 if the heads do not tell */
  guint first_class; /* 1 if class 0 is the background */
  guint named_heads; /* how many names agree with the roles given to them */
  gboolean by_order; /* some heads could be told apart only by their order */
  gchar *problem;    /* with NPU_FIT_NONE: something more useful to say than what is expected */
  const gchar *only_label; /* what a model of one class finds, if it has no labels */
  const gchar *note;       /* for the description */

  NpuScores scores;        /* AUTO: each frame's values tell */
  NpuScores logits;        /* SIGMOID (the default) or SOFTMAX; AUTO if the values tell */
  gboolean geometric_mean; /* of objectness and class, in place of their product */
  gboolean every_class;    /* always multi-label */
  gboolean suppressed;     /* the model has no duplicates */
  NpuField count;          /* how many rows are filled */

  NpuBoxUnits units;      /* AUTO: each frame's values tell */
  gboolean corners;       /* decoded boxes are two corners, not a centre and a size */
  gboolean maybe_corners; /* each frame's values tell; needs a grid */
  gboolean y_first;
  gboolean oriented; /* the extra channel is an angle */
  gfloat centre;     /* where in its cell, 0 to 1, a box's sides are measured from */
  gfloat variances[2];
  NpuEdges (*from_offsets)(const NpuDecoder *self, const NpuCandidate *candidate,
                           const gfloat *values);
  /* For heads that come both ways: whether four values look like offsets. */
  gboolean (*are_offsets)(const NpuDecoder *self, const NpuCandidate *candidate,
                          const gfloat *values);
  gboolean vote_widely; /* ask that of boxes that did not pass, too */

  guint n_keypoints;
  gfloat keypoint_gain, keypoint_shift; /* as offsets: (gain * k + shift + cell) * stride */
  NpuHead *prototypes;

  /* Optional steps. */
  void (*begin)(NpuDecoder *self);
  void (*collect)(NpuDecoder *self); /* in place of the shared scoring */
  gboolean (*accept)(const NpuDecoder *self, const NpuCandidate *candidate);
  NpuEdges (*get_box)(const NpuDecoder *self, const NpuCandidate *candidate);
  void (*complete)(NpuDecoder *self, const NpuCandidate *candidate, NpuDetection *detection);
  NpuResult *(*run)(NpuDecoder *self); /* in place of all of detection; in the canvas's pixels */
} NpuHeadPlan;

struct NpuDecoder {
  const NpuFamily *family;
  SimaPluginBoxDecodeStagePayload stated; /* its arrays are there only while matching */
  guint width, height;                    /* the canvas */
  NpuHead *heads;
  guint n_heads;
  NpuHeadPlan plan;
  const NpuScanKernels *kernels;
  GPtrArray *labels;
  GArray *thresholds;     /* gfloat by class: negative for the frame's, infinite to drop it */
  gfloat other_threshold; /* the same, for classes past those */

  /* The frame being decoded. */
  NpuDecodeLimits limits;
  NpuEdges frame;   /* in the canvas's pixels */
  NpuScores scores; /* PROBABILITIES, SIGMOID or SOFTMAX */
  NpuBoxUnits units;
  gboolean corners;

  /* Scratch. */
  gfloat *row; /* as long as any head's cell */
  guint *slots;
  GArray *hits, *candidates, *boxes, *floats;
  NpuQueue queue;
  NpuNms *nms;
};

static inline NpuLevel *npu_level(const NpuDecoder *self, guint level) {
  return &g_array_index(self->plan.levels, NpuLevel, level);
}

static inline const NpuField *npu_candidate_field(const NpuDecoder *self,
                                                  const NpuCandidate *candidate, NpuRole role) {
  return &npu_level(self, candidate->level)->fields[role];
}

static inline const NpuPrior *npu_candidate_prior(const NpuDecoder *self,
                                                  const NpuCandidate *candidate) {
  return &g_array_index(self->plan.priors, NpuPrior, candidate->index);
}

static inline NpuCandidate npu_candidate_at(const NpuDecoder *self, guint level, guint cell) {
  const NpuLevel *in = npu_level(self, level);
  return (NpuCandidate){
      .index = in->first_index + cell * in->n_anchors + in->anchor, .level = level, .cell = cell};
}

static inline const gchar *npu_decoder_label(const NpuDecoder *self, guint class_id) {
  return class_id < self->labels->len ? self->labels->pdata[class_id]
                                      : npu_intern_label(NULL, (gint)class_id);
}

static inline NpuEdges npu_edges_around(gfloat x, gfloat y, gfloat width, gfloat height) {
  return (NpuEdges){x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

static inline gfloat npu_sigmoid(gfloat logit) {
  return 1 / (1 + expf(-logit));
}

/* families.c: the table. Each file of families/ has a list that ends with a NULL name. */

/* Every family, then NULL. Returns: (transfer container) */
const NpuFamily **npu_families_list(void);
const NpuFamily *npu_family_find(const gchar *name);
/* Keeps @family for good. FALSE if its name is taken. */
gboolean npu_family_add(const NpuFamily *family);

extern const NpuFamily npu_centernet_families[], npu_detr_families[], npu_efficientdet_families[],
    npu_movenet_families[], npu_nanodet_families[], npu_postprocessed_families[],
    npu_semantic_families[], npu_ssd_families[], npu_vector_families[], npu_yolo_families[],
    npu_yolov5_families[], npu_yolox_families[];

/* decoder.c */

/* AUTO if the heads differ. Prototypes do not count. */
NpuHeadOrder npu_decoder_find_order(const NpuDecoder *self);

/* match.c */

/* Gives @self the best reading that its family has of its heads. */
gboolean npu_decoder_match(NpuDecoder *self, GError **error);
/* The names of the families that fit, best first. Returns: (transfer container) */
const gchar **npu_decoder_rank(NpuDecoder *self);
void npu_head_plan_clear(NpuHeadPlan *plan);

/* The number of classes that the user stated or labelled, or 0. */
static inline guint npu_decoder_wanted_classes(const NpuDecoder *self) {
  return self->stated.num_classes ? self->stated.num_classes : self->stated.labels_len;
}

/* levels.c */

typedef struct {
  NpuRole role;
  guint channels;     /* 0 for any number */
  const gchar *words; /* that its head's name may hold; NULL for the role's usual ones */
} NpuPart;

/* Groups the unclaimed heads by their cells, and shares out @parts (ended by NPU_ROLE_NONE) in each
 * group: a head holds one part or a run of them, once for each anchor. Sets the levels, the number
 * of candidates and the number of classes. */
gboolean npu_match_levels(NpuDecoder *self, const NpuPart *parts, guint min_anchors,
                          guint max_anchors);

/* Whether the candidates are one list, and not a map or a stride's worth for each level. */
gboolean npu_is_flat(const NpuDecoder *self);

/* Fills @strides and returns how many, if the candidates are @per_cell for each cell of some usual
 * or stated strides. Otherwise 0, with the plan's problem set if they suit another input size. */
#define NPU_MAX_STRIDES 8
guint npu_find_strides(NpuDecoder *self, guint per_cell, guint strides[NPU_MAX_STRIDES]);

/* Finds the strides and makes each cell a prior. Returns the number of strides. */
guint npu_lay_out_grid(NpuDecoder *self);

/* Adds priors of @n_sizes widths and heights at the centre of each cell of a map. */
void npu_add_priors(NpuDecoder *self, guint columns, guint rows, gdouble step_x, gdouble step_y,
                    const gfloat (*sizes)[2], guint n_sizes);

/* scores.c */

/* Sets the plan's scores from the manifest, @head's name or its range, if the family has not. */
void npu_settle_scores(NpuDecoder *self, const NpuHead *head);
/* Sets self->scores for this frame. */
void npu_detect_scores(NpuDecoder *self);
/* Turns a cell's values into probabilities. One that is not finite becomes NaN. */
void npu_activate(const NpuDecoder *self, gfloat *values, guint count);
/* What a score of that class must exceed. */
gfloat npu_threshold_for(const NpuDecoder *self, guint class_id);

/* candidates.c */

/* The field that is scanned, with no head if every row is read. */
NpuField npu_level_scanned(const NpuDecoder *self, const NpuLevel *level);
/* Adds @candidate if its score passes. */
void npu_offer(NpuDecoder *self, const NpuCandidate *candidate);
void npu_collect_candidates(NpuDecoder *self);

/* detect.c */

NpuResult *npu_detect(NpuDecoder *self);
/* Gives @result the best @limit candidates as its classes. */
void npu_add_classes(NpuDecoder *self, NpuResult *result, guint limit);

/* offsets.c: each is a from_offsets. */

/* Distances to the left, top, right and bottom, in cells: four numbers or four distributions. */
NpuEdges npu_from_distances(const NpuDecoder *self, const NpuCandidate *candidate,
                            const gfloat *values);
/* A shift in prior sizes and a logarithm of scale, each times its variance. */
NpuEdges npu_from_deltas(const NpuDecoder *self, const NpuCandidate *candidate,
                         const gfloat *values);

/* keypoints.c, masks.c: the extra channels. */

/* Reads them as @n_keypoints of two or three values. */
gboolean npu_use_keypoints(NpuDecoder *self, guint n_keypoints, gfloat gain, gfloat shift);
/* Claims the largest feature map as prototypes. Returns how many there are, or 0. */
guint npu_use_masks(NpuDecoder *self);
/* The cells of a @columns by @rows map of the canvas that touch both @box and the frame, as a mask
 * of zeros for the caller to fill through @cells. @first gets its first column and row. */
NpuMask *npu_mask_over(const NpuDecoder *self, const NpuEdges *box, guint columns, guint rows,
                       guint first[2], guint8 **cells);

/* families/postprocessed.c */

NpuFit npu_match_postprocessed(NpuDecoder *self, gboolean y_first);
