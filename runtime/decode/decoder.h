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

/* The limits that suit @type when a manifest states none. */
NPU_PRIVATE NpuDecodeLimits npu_decoder_get_default_limits(const gchar *type);

/* The families that fit the heads, best first, then NULL. @payload's decode_type is ignored.
 * Returns: (transfer container) */
NPU_PRIVATE const gchar **npu_decoder_rank_types(const SimaPluginBoxDecodeStagePayload *payload,
                                                 const sima_ev_tensor_desc *heads,
                                                 const gchar *const *names, guint n_heads);

/* Matches the @n_heads named tensors to @payload's family and canvas. What @payload leaves open (a
 * zero num_classes, the AUTO values) is detected; what it states is checked. An error says what
 * the family expects, and hints at a family that fits. Keeps no pointer to its arguments. */
NPU_PRIVATE NpuDecoder *npu_decoder_new(const SimaPluginBoxDecodeStagePayload *payload,
                                        const sima_ev_tensor_desc *heads, const gchar *const *names,
                                        guint n_heads, GError **error);
NPU_PRIVATE void npu_decoder_free(NpuDecoder *self);

/* Writes what was detected into @payload. What only a frame's values can tell stays AUTO.
 * Returns the index of a head that holds the class scores. */
NPU_PRIVATE guint npu_decoder_resolve(const NpuDecoder *self,
                                      SimaPluginBoxDecodeStagePayload *payload);

/* One line on how the heads are read, with what was detected and not stated. */
NPU_PRIVATE gchar *npu_decoder_describe(const NpuDecoder *self);

/* What BBOX bytes of its results hold. */
NPU_PRIVATE NpuBboxParts npu_decoder_get_bbox_parts(const NpuDecoder *self);

/* Decodes batch item @item. @segments has, for each head, the start of its segment. Without @meta,
 * results are in the canvas's pixels.
 * Returns: (transfer full): never NULL */
NPU_PRIVATE NpuResult *npu_decoder_run(NpuDecoder *self, const gconstpointer *segments, guint item,
                                       const NpuPreprocessMeta *meta,
                                       const NpuDecodeLimits *limits);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuDecoder, npu_decoder_free)
