/* The memory of one frame's tensors: the inputs mapped for reading, and the outputs in a pooled
 * block of the runtime's, which a GstBuffer wraps as one read-only GstMemory for each segment. */
#pragma once

#include <npu/buffer.h>

#include "gst/stage/tensors-info.h"

typedef struct {
  GstBuffer *buffer;                      /* from the pad "sink": tensors, or a video frame */
  gconstpointer segments[SIMA_EV_MAX_IO]; /* by physical index */
  gboolean skipped;                       /* on some pad; the segments must not be read then */
  GstMapInfo maps[SIMA_EV_MAX_IO];        /* by physical index */
} NpuInputFrame;

typedef struct {
  GstBuffer *buffer;
  NpuBuffer *block;                  /* held by @buffer */
  gpointer segments[SIMA_EV_MAX_IO]; /* by physical index */
} NpuOutputFrame;

/* A pool of blocks that each hold all of @info. A @max_buffers of 0 asks for the default bound. */
NpuBufferPool *npu_tensors_pool_new(const NpuTensorsInfo *info, NpuMemoryKind kind,
                                    guint max_buffers, GError **error);

/* Grows @pool to @count blocks, or to its bound, so that no later frame meets a fresh page. */
void npu_tensors_pool_reserve(NpuBufferPool *pool, guint count);

/* Waits for a block. Fails with NPU_ERROR_CANCELLED when the pool is flushing. */
gboolean npu_tensors_pool_acquire(NpuBufferPool *pool, const NpuTensorsInfo *info,
                                  NpuOutputFrame *out, GError **error);

/* Takes @buffer. */
NpuInputFrame *npu_input_frame_new(GstBuffer *buffer);
void npu_input_frame_free(NpuInputFrame *self);

/* Maps and holds the segments that @row reads from @buffer, which came on @pad. */
gboolean npu_input_frame_map(NpuInputFrame *self, const SimaPluginStageSpec *row, guint pad,
                             const NpuTensorsInfo *info, GstBuffer *buffer, GError **error);

/* The start of the segment that holds a logical input. */
static inline gconstpointer npu_input_frame_get_segment(const NpuInputFrame *self,
                                                        const SimaPluginStageSpec *row,
                                                        guint input) {
  return self->segments[row->logical_inputs[input].physical_index];
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuInputFrame, npu_input_frame_free)
