/* The runtime's pooled buffers, as GstBuffers with one read-only GstMemory for each segment. */
#pragma once

#include <npu/buffer.h>

#include "gst/stage/wire.h"

/* A buffer that is being filled. */
typedef struct {
  GstBuffer *buffer;
  NpuBuffer *block;                  /* held by @buffer */
  gpointer segments[SIMA_EV_MAX_IO]; /* by physical index */
} NpuWireBuffer;

/* A pool of blocks that each hold all of @wire. A @max_buffers of 0 asks for the default bound. */
NpuBufferPool *npu_wire_pool_new(const NpuWire *wire, NpuMemoryKind kind, guint max_buffers,
                                 GError **error);

/* Grows @pool to @count blocks, or to its bound, so that no later frame meets a fresh page. */
void npu_wire_pool_reserve(NpuBufferPool *pool, guint count);

/* Waits for a block. Fails with NPU_ERROR_CANCELLED when the pool is flushing. */
gboolean npu_wire_pool_acquire(NpuBufferPool *pool, const NpuWire *wire, NpuWireBuffer *out,
                               GError **error);
