/* Device buffers and their pools. Every function is thread-safe unless it says otherwise. */
#pragma once

#include <npu/api.h>

G_BEGIN_DECLS

#define NPU_BUFFER_ALIGNMENT 64

/* Time-outs are in microseconds; this one never expires. */
#define NPU_FOREVER G_GINT64_CONSTANT(-1)

typedef enum {
  NPU_MEMORY_HOST,
  NPU_MEMORY_MEMFD,  /* sealed against resizing, so another process can map it safely */
  NPU_MEMORY_DMABUF, /* from a dma-heap, or else from udmabuf */
} NpuMemoryKind;

/* Reference-counted memory, aligned to NPU_BUFFER_ALIGNMENT and mapped for as long as it lives. */
typedef struct NpuBuffer NpuBuffer;

/* The buffer is zeroed and its pages are present. A kind that this machine lacks is
 * NPU_ERROR_UNSUPPORTED.
 * Returns: (transfer full) (nullable) */
NPU_API NpuBuffer *npu_buffer_new(NpuMemoryKind kind, gsize size, GError **error);

/* Maps the first @size bytes (0: all) of a dma-buf, or of a memfd that is sealed against shrinking.
 * The caller keeps @fd. If a memfd is sealed against writing too, what this process writes to the
 * buffer stays in this process.
 * Returns: (transfer full) (nullable) */
NPU_API NpuBuffer *npu_buffer_import(gint fd, gsize size, GError **error);

NPU_API NpuBuffer *npu_buffer_ref(NpuBuffer *buffer);
/* The last reference returns a pool's buffer to its pool, with its bytes as they are. */
NPU_API void npu_buffer_unref(NpuBuffer *buffer);

NPU_API gpointer npu_buffer_get_data(const NpuBuffer *buffer);
NPU_API gsize npu_buffer_get_size(const NpuBuffer *buffer);
NPU_API NpuMemoryKind npu_buffer_get_kind(const NpuBuffer *buffer);
/* The buffer's own descriptor; -1 for host memory. */
NPU_API gint npu_buffer_get_fd(const NpuBuffer *buffer);

/* These bracket the CPU's access to a dma-buf, and do nothing for other kinds. */
NPU_API gboolean npu_buffer_begin_access(NpuBuffer *buffer, GError **error);
NPU_API gboolean npu_buffer_end_access(NpuBuffer *buffer, GError **error);

/* The pointer stays with the buffer when a pool reuses it. @destroy (nullable) is called when the
 * pointer is replaced or the memory is freed. For one thread at a time. */
NPU_API void npu_buffer_set_user_data(NpuBuffer *buffer, gpointer data, GDestroyNotify destroy);
NPU_API gpointer npu_buffer_get_user_data(const NpuBuffer *buffer);

/* Buffers of one size, made on demand up to a bound. */
typedef struct NpuBufferPool NpuBufferPool;

/* Makes the first buffer at once, so that a kind or size that cannot be had fails here.
 * Returns: (transfer full) (nullable) */
NPU_API NpuBufferPool *npu_buffer_pool_new(NpuMemoryKind kind, gsize size, guint max_buffers,
                                           GError **error);

/* Buffers that are still out stay valid, and are freed when they come back. No thread may still be
 * in npu_buffer_pool_acquire(). */
NPU_API void npu_buffer_pool_free(NpuBufferPool *pool);

/* Gives the most recently returned buffer, else a new one, else waits for one. Fails with
 * NPU_ERROR_TIMED_OUT, or with NPU_ERROR_CANCELLED while the pool is flushing.
 * Returns: (transfer full) (nullable) */
NPU_API NpuBuffer *npu_buffer_pool_acquire(NpuBufferPool *pool, gint64 timeout_us, GError **error);

/* Starting to flush releases every thread that waits. */
NPU_API void npu_buffer_pool_set_flushing(NpuBufferPool *pool, gboolean flushing);

/* How many buffers the pool has made. */
NPU_API guint npu_buffer_pool_get_n_buffers(NpuBufferPool *pool);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuBuffer, npu_buffer_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuBufferPool, npu_buffer_pool_free)

G_END_DECLS
