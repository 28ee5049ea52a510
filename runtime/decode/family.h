/* What a decoder family is given to work with.
 *
 * A family only describes its heads: it matches their shapes to levels, and fills in a grid and a
 * geometry, in the terms that a manifest's own description has. Scanning, scoring, boxes,
 * suppression and mapping back are shared. */
#pragma once

#include <math.h>
#include <string.h>

#include "runtime/decode/decoder.h"
#include "runtime/decode/nms.h"
#include "runtime/decode/queue.h"
#include "runtime/decode/scan.h"
#include "runtime/result/result.h"

#define NPU_MAX_BINS 64
#define NPU_MAX_STRIDES 8
#define NPU_MAX_KEYPOINTS 4096
#define NPU_MAX_ANCHORS 16 /* in a cell */

/* Quantising lets a probability stray this far. */
#define NPU_LEAST_PROBABILITY (-0.1f)
#define NPU_GREATEST_PROBABILITY 1.25f

/* How well shapes speak for a family. */
typedef enum {
  NPU_FIT_NONE,
  NPU_FIT_LOOSE, /* nothing rules it out */
  NPU_FIT_PLAUSIBLE,
  NPU_FIT_LIKELY,
  NPU_FIT_CERTAIN,
} NpuRating;

/* The keys that only some families take. */
enum {
  NPU_KEY_RANGE = 1 << 0,
  NPU_KEY_COLOR = 1 << 1,
  NPU_KEY_BLANK = 1 << 2,
  NPU_KEY_TEXT_MAP = 1 << 3, /* map-threshold and grow */
};

typedef struct {
  const gchar *name;
  const gchar *expects; /* completes "NAME reads ..." */
  /* Tries reading number @reading of @n_readings, on a fresh @plan. The best fit is kept. */
  NpuRating (*match)(NpuDecoder *self, guint reading);
  guint n_readings;
  guint variant;                   /* for the family's own use */
  gboolean unlisted;               /* never suggested: a second name, or an application's family */
  const NpuDecodeLimits *defaults; /* or NULL for the usual ones */
  guint keys;
  gboolean boxless; /* it gives neither boxes nor a mask */
} NpuFamily;

typedef enum {
  NPU_ROLE_NONE,
  NPU_ROLE_BOX,
  NPU_ROLE_SIZE,       /* where the box's own channels hold only a point */
  NPU_ROLE_OBJECTNESS, /* or the only score, beside a class id */
  NPU_ROLE_CLASSES,
  NPU_ROLE_SCORE_SUM,
  NPU_ROLE_CLASS_ID,
  NPU_ROLE_BATCH_INDEX,
  NPU_ROLE_KEYPOINTS,
  NPU_ROLE_COEFFICIENTS,
  NPU_ROLE_ANGLE,
  NPU_ROLE_UNUSED,
  NPU_N_ROLES,
} NpuRole;

/* One anchor of one feature map, or a whole flat list. Candidates are numbered through the levels,
 * finest first, then by cell, then by anchor. */
typedef struct {
  NpuField fields[NPU_N_ROLES];
  guint cells;
  guint anchor, n_anchors;
  guint first_index;
  NpuScan *scan;
} NpuLevel;

/* Where the candidates are on the canvas. */
typedef struct {
  guint n_strides; /* 0 if there is no grid */
  guint strides[NPU_MAX_STRIDES], per_cell[NPU_MAX_STRIDES];
  gboolean sized; /* otherwise an anchor is as large as its cell */
  gfloat sizes[NPU_MAX_STRIDES][NPU_MAX_ANCHORS][2];
  gboolean even, by_anchor; /* see NpuGridStep and NpuAnchorOrder */
} NpuGrid;

/* A candidate's place, in the canvas's pixels. Each member is an x and a y. */
typedef struct {
  gfloat centre[2], anchor[2], cell[2];
} NpuPrior;

/* What a candidate's values mean. @size goes with a box that is a centre or a top left corner. */
typedef struct {
  NpuHeadPart box, size, keypoints, angle;
} NpuGeometry;

/* What shapes leave open, and values can tell. */
typedef enum {
  NPU_ASK_CLASS_IDS,      /* NpuClassIds */
  NPU_ASK_BLANK,          /* NpuBlank */
  NPU_ASK_SCORES,         /* NpuScores: PROBABILITIES, SIGMOID or SOFTMAX */
  NPU_ASK_BOX_UNITS,      /* NpuBoxUnits */
  NPU_ASK_BOX_FORMAT,     /* NpuBoxFormat */
  NPU_ASK_KEYPOINT_UNITS, /* NpuBoxUnits */
  NPU_N_QUESTIONS,
} NpuQuestion;

typedef enum {
  NPU_GRADE_NONE,  /* nothing speaks for it */
  NPU_GRADE_HINT,  /* the values suit it */
  NPU_GRADE_PROOF, /* they suit nothing else */
  NPU_GRADE_KNOWN, /* no values could contradict it */
} NpuGrade;

typedef struct {
  guint value;
  NpuGrade grade;
} NpuAnswer;

/* A question that a family weighs for itself. */
typedef struct {
  NpuAnswer (*weigh)(const NpuDecoder *self);
  guint stated; /* the manifest's answer, or 0 */
  guint usual;  /* for want of evidence */
} NpuOwnQuestion;

/* Some of a map's cells. */
typedef struct {
  guint x, y, columns, rows;
} NpuWindow;

/* How the heads are read: what a family's match() fills in. */
typedef struct {
  GArray *levels; /* NpuLevel */
  NpuGrid grid;
  gboolean given_priors; /* the payload's, in place of a grid */
  guint n_candidates;
  guint n_classes;       /* 0 if the heads do not tell */
  guint first_class;     /* 1 if class 0 is the background */
  gboolean last_is_none; /* a channel for no object follows the classes */
  guint named_heads;     /* how many names agree with the roles given to them */
  gboolean by_order;     /* some heads could be told apart only by their order */
  gboolean by_width;     /* any list of this width would fit as well */
  gchar *problem;        /* with NPU_FIT_NONE: something more useful to say than what is expected */
  const gchar *only_label; /* what a model of one class finds, if it has no labels */
  const gchar *note;       /* for the description */

  NpuScores scores;     /* AUTO: values tell */
  NpuScores logits;     /* SIGMOID (the default) or SOFTMAX; AUTO if values tell */
  NpuScores objectness; /* PROBABILITIES or SIGMOID; AUTO if it is as the classes are */
  gfloat powers[2];     /* of the objectness and the class, in their product */
  gboolean peaks;       /* as in NpuHeadPart; it makes the head multi-label */
  gboolean suppressed;  /* the model has no duplicates */
  gboolean averages;    /* overlapping boxes, unless the manifest says otherwise */
  NpuField count;       /* how many rows are filled */
  /* For heads whose shapes do not show where the class ids are. */
  void (*place_ids)(NpuDecoder *self, NpuClassIds place);
  NpuOwnQuestion questions[NPU_N_QUESTIONS];

  NpuBoxUnits units;       /* AUTO: values tell */
  NpuGeometry geometry;    /* of boxes that are offsets */
  gboolean described;      /* the geometry is that of decoded boxes too */
  gboolean lists_anchors;  /* a described row does not simply repeat its parts for each anchor */
  gboolean sigmoid_is_cut; /* boxes need their activation only where scores do */
  gboolean corners;        /* decoded boxes are two corners, not a centre and a size */
  gboolean either_format;  /* that is only usual, and values tell; needs a grid */
  gboolean y_first;
  gboolean oriented;
  /* For heads that come both ways: whether four values look like offsets. */
  gboolean (*are_offsets)(const NpuDecoder *self, const NpuCandidate *candidate,
                          const gfloat *values);
  gboolean vote_widely; /* always ask that of boxes that did not pass, too */

  guint n_keypoints;
  guint keypoint_values;  /* 2, or 3 with a visibility */
  NpuHead *keypoint_list; /* [keypoints, values, candidates], in place of the levels' channels */
  NpuHead *prototypes;
  gfloat range[2]; /* the values of black and white, or of a point at the canvas's edges */
  gboolean unread; /* the heads are only passed on, so they need no view */

  /* Optional steps, for what no description can express. */
  gboolean (*collect)(NpuDecoder *self, GError **error); /* in place of the shared scoring */
  NpuEdges (*get_box)(const NpuDecoder *self, const NpuCandidate *candidate);
  void (*complete)(NpuDecoder *self, const NpuCandidate *candidate, NpuDetection *detection);
  NpuResult *(*run)(NpuDecoder *self, GError **error); /* in place of all of detection */
} NpuHeadPlan;

/* A part of the geometry in force, with every default filled in. */
typedef struct {
  NpuHeadPart part;
  gboolean plain; /* its values are used as they are stored */
  gboolean y_first;
} NpuCoding;

struct NpuDecoder {
  const NpuFamily *family;
  SimaPluginBoxDecodeStagePayload stated; /* its arrays are there only while matching */
  guint width, height;                    /* the canvas */
  NpuHead *heads;
  guint n_heads;
  NpuHeadPlan plan;
  const NpuScanKernels *kernels;
  const NpuMapKernels *map_kernels;
  NpuLendFunc lend; /* or NULL */
  gpointer lender;
  GPtrArray *labels;
  GArray *thresholds;     /* gfloat by class: negative for the frame's, infinite to drop it */
  gfloat other_threshold; /* the same, for classes past those */

  NpuPrior *priors;       /* by candidate, or NULL */
  GPtrArray *description; /* what npu_decoder_write_description() has given out */

  /* What is settled so far, and what follows from it. */
  NpuAnswer answers[NPU_N_QUESTIONS];
  gboolean scores_by_name;
  NpuScores scores, objectness; /* PROBABILITIES, SIGMOID or SOFTMAX */
  NpuBoxUnits units;
  NpuCoding box, size, keypoints, angle;
  gboolean uses_priors;

  /* The frame being decoded. */
  NpuDecodeLimits limits;
  NpuEdges frame; /* in the canvas's pixels */
  guint item;
  const NpuPreprocessMeta *meta; /* or NULL */

  /* The family's own, from frame to frame. */
  gpointer state;
  GDestroyNotify free_state;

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
  return &self->priors[candidate->index];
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

/* How many class ids a model may give, or 0 for any. Labels may run out before its classes do. */
static inline guint npu_decoder_limit_ids(const NpuDecoder *self) {
  return self->stated.labels_len && !self->plan.n_classes ? 0 : self->stated.num_classes;
}

static inline gboolean npu_averages_overlaps(const NpuDecoder *self) {
  return self->stated.overlaps ? self->stated.overlaps == NPU_OVERLAPS_AVERAGE
                               : self->plan.averages;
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

extern const NpuFamily npu_blazeface_families[], npu_centernet_families[], npu_described_families[],
    npu_finished_families[], npu_scrfd_families[], npu_detr_families[], npu_efficientdet_families[],
    npu_movenet_families[], npu_nanodet_families[], npu_postprocessed_families[],
    npu_semantic_families[], npu_ssd_families[], npu_vector_families[], npu_yolo_families[],
    npu_yolov5_families[], npu_yolox_families[], npu_ctc_families[], npu_hailo_families[],
    npu_db_text_families[], npu_landmarks_families[], npu_picture_families[],
    npu_tensors_families[];

/* match.c */

/* Gives @self the best reading that its family has of its heads. */
gboolean npu_decoder_match(NpuDecoder *self, GError **error);
/* An NpuReading for each family that fits, best first. */
GArray *npu_decoder_rank(NpuDecoder *self);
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

/* Adds a level for each of @n_anchors, given the first one's @fields. */
void npu_add_levels(NpuDecoder *self, const NpuField fields[NPU_N_ROLES], guint n_anchors);

/* Claims an output of one value, or of at most @most, as the count of rows. */
gboolean npu_use_count(NpuDecoder *self, guint most);

/* AUTO if the heads differ. Prototypes do not count. */
NpuHeadOrder npu_decoder_find_order(const NpuDecoder *self);

/* The class scores, or the only score; NULL if the family reads them itself. */
const NpuField *npu_decoder_find_scores(const NpuDecoder *self);

/* grid.c */

/* Fills @strides and returns how many, if the candidates are @per_cell for each cell of some usual
 * or stated strides. Otherwise 0, with the plan's problem set if they suit another input size. */
guint npu_find_strides(NpuDecoder *self, guint per_cell, guint strides[NPU_MAX_STRIDES]);
/* The same, but they become the plan's grid. */
guint npu_find_grid(NpuDecoder *self, guint per_cell);
/* How many candidates @grid has on the canvas. */
guint64 npu_grid_count(const NpuDecoder *self, const NpuGrid *grid);
/* Sets self->priors, once the plan is final. */
void npu_lay_out_priors(NpuDecoder *self);

/* settle.c */

/* Answers what the manifest, the family and the heads' quantisation can. */
gboolean npu_settle_from_plan(NpuDecoder *self, GError **error);
/* Weighs this frame's values on the questions from @first to @last that are still open. */
gboolean npu_settle_from_frame(NpuDecoder *self, NpuQuestion first, NpuQuestion last,
                               GError **error);
/* The answer if it is proved, or else 0, which is AUTO. */
guint npu_settled(const NpuDecoder *self, NpuQuestion question);

/* evidence.c */

/* What this frame's values say. Questions on boxes and keypoints need its candidates. */
NpuAnswer npu_weigh(const NpuDecoder *self, NpuQuestion question);

/* scores.c */

/* Turns a cell's values into probabilities. One that is not finite becomes NaN. */
void npu_activate(const NpuDecoder *self, gfloat *values, guint count);
/* The same for one value, which is read as @scores says. */
gfloat npu_activate_one(NpuScores scores, gfloat value);
/* What a stored value must exceed for its probability to exceed @threshold. */
gfloat npu_stored_bound(NpuScores scores, gfloat threshold);
/* What a score of that class must exceed. */
gfloat npu_threshold_for(const NpuDecoder *self, guint class_id);

/* candidates.c */

/* The field that is scanned, with no head if every row is read. */
NpuField npu_level_scanned(const NpuDecoder *self, const NpuLevel *level);
/* Whether the rows say which of them count, or for which class. Such a list is read row by row. */
gboolean npu_level_is_listed(const NpuDecoder *self, const NpuLevel *level);
/* The rows from @first up to @end are filled for this frame. */
void npu_find_filled_rows(const NpuDecoder *self, const NpuLevel *level, guint *first, guint *end);
/* Adds @candidate if its score passes. */
void npu_offer(NpuDecoder *self, const NpuCandidate *candidate);
void npu_collect_candidates(NpuDecoder *self);
/* For a collect() that has whole boxes, and its get_box(). Candidates are numbered by offer. */
void npu_offer_box(NpuDecoder *self, const NpuEdges *box, gfloat score, guint class_id);
NpuEdges npu_get_offered_box(const NpuDecoder *self, const NpuCandidate *candidate);

/* detect.c */

NpuResult *npu_detect(NpuDecoder *self, GError **error);
/* Gives @result the best @limit candidates as its classes. */
void npu_add_classes(NpuDecoder *self, NpuResult *result, guint limit);

/* geometry.c */

/* Sets the codings from the plan and the answers. */
void npu_choose_geometry(NpuDecoder *self);
/* Whether @part leaves its values as they are stored. */
gboolean npu_part_is_plain(const NpuHeadPart *part);
/* A box's four stored values, x first; of distributions, their means. */
void npu_read_box(const NpuDecoder *self, const NpuCandidate *candidate, gfloat values[4]);
NpuEdges npu_get_box(const NpuDecoder *self, const NpuCandidate *candidate);
/* Turns two stored values into a point on the canvas. */
void npu_place_point(const NpuDecoder *self, const NpuCoding *coding, const NpuCandidate *candidate,
                     gfloat point[2]);
/* A shift in @units and a logarithm of the size, each times its variance. */
NpuGeometry npu_geometry_of_deltas(NpuUnits units, gfloat centre_variance, gfloat size_variance);

/* keypoints.c */

/* Reads the keypoints' channels as @n_keypoints of two or three values. */
gboolean npu_use_keypoints(NpuDecoder *self, guint n_keypoints);
/* Claims @head if it is [keypoints, 2 or 3, candidates]. The caller checks the last of those. */
gboolean npu_use_keypoint_list(NpuDecoder *self, NpuHead *head);
/* Whether they are decoded, in units that the boxes' do not tell. */
gboolean npu_keypoints_need_units(const NpuDecoder *self);
/* Their stored values, into self->row. */
void npu_read_keypoints(const NpuDecoder *self, const NpuCandidate *candidate);
void npu_add_keypoints(NpuDecoder *self, const NpuCandidate *candidate, NpuDetection *detection);

/* masks.c */

void npu_add_mask(NpuDecoder *self, const NpuCandidate *candidate, NpuDetection *detection);
/* Claims the largest feature map as prototypes. Returns how many there are, or 0. */
guint npu_use_masks(NpuDecoder *self);

/* maps.c */

/* Whether there is one head, which is now viewed as a map of the canvas. */
gboolean npu_match_map(NpuDecoder *self);
/* Makes all of @head the scores, so that it is settled whether they are logits. */
void npu_use_as_scores(NpuDecoder *self, NpuHead *head);
/* The cells of a @columns by @rows map of the canvas that touch both @box and the frame. */
NpuWindow npu_find_window(const NpuDecoder *self, const NpuEdges *box, guint columns, guint rows);
/* A mask over @window of such a map, for the caller to fill through @cells. Those have room for
 * NPU_MAP_GROUP more. */
NpuMask *npu_mask_over(const NpuDecoder *self, const NpuWindow *window, guint columns, guint rows,
                       guint8 **cells);

/* share.c */

/* This picture's part of @head, placed on the canvas. */
NpuArray *npu_share_head(const NpuDecoder *self, const NpuHead *head, GError **error);
/* Puts that on @result, under the head's name. */
gboolean npu_attach_head(const NpuDecoder *self, const NpuHead *head, NpuResult *result,
                         GError **error);

/* families/postprocessed.c */

/* With prototypes claimed, there is a list of mask coefficients too. */
NpuRating npu_match_postprocessed(NpuDecoder *self, gboolean y_first);

/* families/finished.c */

/* One list of finished boxes, whose columns are @parts, perhaps with a count beside it. */
gboolean npu_match_finished(NpuDecoder *self, const NpuPart *parts);
