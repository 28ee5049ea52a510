/* What trial runs say of one way to read a model's outputs. */
#pragma once

#include <npu/result.h>
#include <npu/stage-payload.h>

/* Boxes are gathered from this score up, since the pictures may not suit the model. */
#define NPU_TRIAL_THRESHOLD 0.02f
#define NPU_TRIAL_MAX_BOXES 100

typedef enum {
  NPU_PROOF_NONE,   /* nothing was found, which proves nothing */
  NPU_PROOF_WEAK,   /* boxes with low scores move with the picture */
  NPU_PROOF_STRONG, /* boxes with high scores do, or a classifier's scores add up to 1 */
} NpuProof;

typedef struct {
  const gchar *fault; /* what rules the reading out, such as "its boxes have no size"; or NULL */
  NpuProof proof;
  /* What the model calls our stop sign, our clock and our person, or -1. */
  gint sign_class, clock_class, person_class;
  gboolean responds; /* its outputs were seen to depend on the picture */
} NpuVerdict;

#define NPU_VERDICT_INIT                                                                           \
  { .sign_class = -1, .clock_class = -1, .person_class = -1 }

/* boxes.c */

typedef struct {
  guint confident, tiny;
  guint oriented, upright;
  guint followed, followed_confidently, stayed, lost;
  guint mirrored, displaced;
} NpuBoxTally;

/* How far a picture was moved, and the size of the model's pixels, all in the picture's pixels. */
typedef struct {
  gint width, height;
  gint right, up;
  gfloat pixel;
} NpuShift;

guint npu_boxes_count_confident(const NpuResult *result);
/* Counts what became of the boxes of @before when the picture was moved. */
void npu_boxes_tally(NpuBoxTally *tally, const NpuResult *before, const NpuResult *after,
                     const NpuShift *shift);
/* The same for a picture whose left and right were swapped. */
void npu_boxes_tally_mirrored(NpuBoxTally *tally, const NpuResult *before, const NpuResult *after,
                              const NpuShift *shift);
/* Sets the fault and the proof. */
void npu_boxes_judge(const NpuBoxTally *tally, NpuVerdict *verdict);
/* The class of the best box that is centred within @reach of a point, or -1. */
gint npu_boxes_find_class(const NpuResult *result, gfloat x, gfloat y, gfloat reach);
/* Whether the model is sure that it sees @class_id, but gives no box that is close to the square
 * which reaches @radius from a point. */
gboolean npu_boxes_misplace(const NpuResult *result, gint class_id, gfloat x, gfloat y,
                            gfloat radius);
/* The height of the best confident box that is centred within @reach of a point, or 0. */
gfloat npu_boxes_find_height(const NpuResult *result, gfloat x, gfloat y, gfloat reach);
/* Whether the best boxes of each are among the other's. */
gboolean npu_boxes_agree(const NpuResult *a, const NpuResult *b, gfloat pixel);

/* values.c: a classifier's vector or a segmenter's map, as cells of class scores. */

typedef struct {
  guint pictures; /* but for those whose values are all equal */
  guint classes;
  gfloat least, greatest;
  gboolean fractional;
  guint distributions; /* pictures whose cells each add up to 1 */
  guint unit_vectors;
  guint filled;       /* pictures whose one score says "foreground" nearly everywhere */
  gboolean coloured;  /* its three scores rise and fall together, as colours do */
  gdouble mean;       /* of all values, summed over the pictures */
  gdouble confidence; /* the highest mean of a cell's best softmax share in any picture */
} NpuValueTally;

/* Adds one picture's output, which has @classes scores in each cell. A @lifelike picture has a
 * photograph's muted colours. */
void npu_values_tally(NpuValueTally *tally, const sima_ev_tensor_desc *output, guint classes,
                      gboolean lifelike);
/* Each sets the fault and the proof. */
void npu_values_judge_vector(const NpuValueTally *tally, NpuVerdict *verdict);
void npu_values_judge_map(const NpuValueTally *tally, NpuVerdict *verdict);
