/* Runs a preprocess stage: a frame to the model's input, in one pass. */
#pragma once

#include <npu/stage-abi.h>

#include "runtime/preprocess/meta.h"

/* For a frame and for the canvas. */
#define NPU_MAX_IMAGE_SIDE 65536
#define NPU_MAX_PREPROCESS_THREADS 256
#define NPU_LEAST_CROP_FRACTION 0.125

/* For one thread at a time. */
typedef struct NpuPreprocess NpuPreprocess;

/* @output has H and W axes, and usually N and C; its address is not read. @n_threads, at least 1,
 * counts the caller's. Fails for an output that cannot be written. */
NPU_PRIVATE NpuPreprocess *npu_preprocess_new(const SimaPluginProcessCvuStagePayload *payload,
                                              const sima_ev_tensor_desc *output, guint n_threads,
                                              GError **error);
NPU_PRIVATE void npu_preprocess_free(NpuPreprocess *self);

/* Writes batch item @item of the output, whose segment starts at @segment, from @region of @image
 * (NULL: all of it), and describes that in @meta. Plans again when the format or region changes.
 *
 * @previous is NULL, or the meta of what this object last wrote to this same item of this same
 * memory, untouched since: a border that is already right is then not written again. */
NPU_PRIVATE gboolean npu_preprocess_run(NpuPreprocess *self, const NpuImage *image,
                                        const NpuRect *region, gpointer segment, guint item,
                                        const NpuPreprocessMeta *previous, NpuPreprocessMeta *meta,
                                        GError **error);

/* The same, from @cut. What lies outside @bounds (NULL: the frame) is border. */
NPU_PRIVATE gboolean npu_preprocess_run_cut(NpuPreprocess *self, const NpuImage *image,
                                            const NpuRect *bounds, const NpuCut *cut,
                                            gpointer segment, guint item,
                                            const NpuPreprocessMeta *previous,
                                            NpuPreprocessMeta *meta, GError **error);

/* The meta that a whole RGB frame of square pixels would get, for a tensor made elsewhere. */
NPU_PRIVATE gboolean npu_preprocess_describe(const SimaPluginProcessCvuStagePayload *payload,
                                             const sima_ev_tensor_desc *output, gint width,
                                             gint height, NpuPreprocessMeta *meta, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuPreprocess, npu_preprocess_free)
