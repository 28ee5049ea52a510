/* Runs a decode stage: heads to results in the frame's pixels. */
#pragma once

#include <npu/result.h>
#include <npu/stage-abi.h>

#include "runtime/base/private.h"
#include "runtime/preprocess/meta.h"
#include "runtime/result/bbox.h"

/* For one thread at a time. */
typedef struct NpuDecoder NpuDecoder;

/* What may change from frame to frame. */
typedef struct {
  gfloat threshold;
  gfloat nms_iou;
  guint top_k;
} NpuDecodeLimits;

/* The families' names, then NULL.
 * Returns: (transfer container) */
NPU_PRIVATE const gchar **npu_decoder_list_types(void);

/* Loads the module for @type, if that is no family yet and there is one. Fails only if it is
 * faulty. */
gboolean npu_decoder_load_module(const gchar *type, GError **error);

/* The limits that suit @type when a manifest states none. */
NPU_PRIVATE NpuDecodeLimits npu_decoder_get_default_limits(const gchar *type);

/* The words for NpuHeadPartKind, in its order. */
#define NPU_HEAD_PART_NAMES                                                                        \
  "unused", "corners", "center", "top-left", "size", "distances", "angle", "objectness",           \
      "classes", "score", "class-id", "score-sum", "batch-index", "keypoints",                     \
      "mask-coefficients", "prototypes", "row-count"

/* A family that fits a model's outputs. */
typedef struct {
  const gchar *type;
  /* The outputs have its own grid, priors or set of shapes, and are not merely wide enough. */
  gboolean distinctive;
  /* Its rows carry the numbers of their classes. */
  gboolean class_ids;
  guint fit; /* higher is better, in steps of 1 */
} NpuReading;

/* The families that fit the heads, best first. @payload's decode_type is ignored.
 * Returns: (transfer full) (element-type NpuReading) */
NPU_PRIVATE GArray *npu_decoder_list_readings(const SimaPluginBoxDecodeStagePayload *payload,
                                              const sima_ev_tensor_desc *heads,
                                              const gchar *const *names, guint n_heads);

/* Matches the @n_heads named tensors to @payload's family and canvas. What @payload leaves open (a
 * zero num_classes, the AUTO values) is detected; what it states is checked. An error says what
 * the family expects, and hints at a family that fits. Keeps no pointer to its arguments. */
NPU_PRIVATE NpuDecoder *npu_decoder_new(const SimaPluginBoxDecodeStagePayload *payload,
                                        const sima_ev_tensor_desc *heads, const gchar *const *names,
                                        guint n_heads, GError **error);
NPU_PRIVATE void npu_decoder_free(NpuDecoder *self);

/* Writes what was detected into @payload. What only values can tell stays AUTO until a frame
 * has proved it.
 * Returns the index of a head that holds the class scores. */
NPU_PRIVATE guint npu_decoder_resolve(const NpuDecoder *self,
                                      SimaPluginBoxDecodeStagePayload *payload);

/* Whether nothing is left that only values can tell. */
gboolean npu_decoder_is_settled(const NpuDecoder *self);

/* Where the scores are, if nothing but their head's name has told whether they are logits. */
typedef struct {
  guint head;
  gboolean fill_it, end_it; /* they are all of its channels; they are its last ones */
  gboolean is_vector;       /* they are a classifier's */
} NpuScorePlace;
gboolean npu_decoder_find_open_scores(const NpuDecoder *self, NpuScorePlace *place);

/* Rewrites @payload, from which @self was made, as the type "described" with the same results.
 * @self keeps what it then points to. FALSE if no description can express the family. */
NPU_PRIVATE gboolean npu_decoder_write_description(NpuDecoder *self,
                                                   SimaPluginBoxDecodeStagePayload *payload);

/* One line on how the heads are read, with what was detected and not stated. */
NPU_PRIVATE gchar *npu_decoder_describe(const NpuDecoder *self);

/* Whether it may give boxes or a mask. */
gboolean npu_decoder_locates(const NpuDecoder *self);

/* What BBOX bytes of its results hold. */
NPU_PRIVATE NpuBboxParts npu_decoder_get_bbox_parts(const NpuDecoder *self);

/* Decodes batch item @item. @segments has, for each head, the start of its segment. Without @meta,
 * results are in the canvas's pixels.
 *
 * What the payload left AUTO is settled for good by the first frame that shows it. A frame that
 * contradicts that fails.
 * Returns: (transfer full) (nullable) */
NPU_PRIVATE NpuResult *npu_decoder_run(NpuDecoder *self, const gconstpointer *segments, guint item,
                                       const NpuPreprocessMeta *meta, const NpuDecodeLimits *limits,
                                       GError **error);

/* A phrase on what speaks against this reading in the values of the last run, which succeeded and
 * whose segments are still there; or NULL. It reads more than a run does, so it is for trials. */
NPU_PRIVATE const gchar *npu_decoder_find_violation(NpuDecoder *self);

/* Gives the segment that holds the run's input number @input, from its start, for as long as a
 * result needs it. With NULL the decoder copies what it needs.
 * Returns: (transfer full) (nullable) */
typedef GBytes *(*NpuLendFunc)(guint input, gpointer data);

/* Lets results hold the model's outputs uncopied. */
NPU_PRIVATE void npu_decoder_set_lender(NpuDecoder *self, NpuLendFunc lend, gpointer data);

/* The size of the picture that the type "image" gives for a frame with @meta, which may be NULL.
 * FALSE for every other type. */
NPU_PRIVATE gboolean npu_decoder_get_picture_size(const NpuDecoder *self,
                                                  const NpuPreprocessMeta *meta, gint *width,
                                                  gint *height);
/* Writes the picture of the last run, which succeeded and whose segments are still there, as packed
 * RGB of that size. */
NPU_PRIVATE void npu_decoder_write_picture(NpuDecoder *self, const NpuPreprocessMeta *meta,
                                           guint8 *rgb, gsize stride);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuDecoder, npu_decoder_free)
