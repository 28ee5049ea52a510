/* The runtime's memfd and dma-buf buffers as GstFdMemory and GstDmaBufMemory. Mapping one costs
 * nothing, since the runtime keeps its buffers mapped. */
#pragma once

#include <gst/gst.h>
#include <npu/buffer.h>

/* The enum of NpuMemoryKind. */
GType npu_memory_kind_get_type(void);

/* The allocator of a kind that has descriptors. It lasts as long as the process. */
GstAllocator *npu_allocator_get(NpuMemoryKind kind);

/* Read-only memory for @size bytes at @data, in a @block of any kind, which it holds. */
GstMemory *npu_allocator_wrap(NpuBuffer *block, gpointer data, gsize size);

/* The block under memory of these allocators, or NULL. */
NpuBuffer *npu_allocator_get_block(GstMemory *memory);

/* Ends the CPU's access to a stage's output, so that a device sees what was written. */
void npu_allocator_end_access(GstBuffer *buffer);

/* For an allocation query: puts @kind in place of downstream's first choice. FALSE for host memory.
 */
gboolean npu_allocator_propose(GstQuery *query, NpuMemoryKind kind);

/* Raises the pools' minimum by @count, but not past their maximum, which may be the hardware's. */
void npu_allocator_ask_for_frames(GstQuery *query, guint count);
