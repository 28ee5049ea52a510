#include <stdatomic.h>

#include "runtime/base/private.h"
#include "runtime/model/memory.h"
#include "runtime/model/sync.h"

struct NpuBuffer {
  atomic_int refs;
  NpuMemory memory;
  NpuBufferPool *pool;
  NpuBuffer *next_idle;
  gpointer user_data;
  GDestroyNotify destroy;
};

struct NpuBufferPool {
  NpuMemoryKind kind;
  gsize size;
  guint max_buffers;

  pthread_mutex_t lock;
  pthread_cond_t changed;
  NpuBuffer *idle; /* a stack */
  guint allocated;
  guint flushes; /* lets a waiter see a flush that has already ended */
  gboolean flushing, closed;
};

static NpuBuffer *buffer_wrap(const NpuMemory *memory) {
  NpuBuffer *buffer = g_new0(NpuBuffer, 1);
  atomic_init(&buffer->refs, 1);
  buffer->memory = *memory;
  return buffer;
}

static void buffer_free(NpuBuffer *buffer) {
  npu_buffer_set_user_data(buffer, NULL, NULL);
  npu_memory_release(&buffer->memory);
  g_free(buffer);
}

NpuBuffer *npu_buffer_new(NpuMemoryKind kind, gsize size, GError **error) {
  NpuMemory memory;
  return npu_memory_allocate(&memory, kind, size, error) ? buffer_wrap(&memory) : NULL;
}

NpuBuffer *npu_buffer_import(gint fd, gsize size, GError **error) {
  NpuMemory memory;
  return npu_memory_import(&memory, fd, size, error) ? buffer_wrap(&memory) : NULL;
}

NpuBuffer *npu_buffer_ref(NpuBuffer *buffer) {
  atomic_fetch_add(&buffer->refs, 1);
  return buffer;
}

/* Unlocks the pool, and frees it if neither its owner nor a buffer needs it. */
static void pool_unlock(NpuBufferPool *pool) {
  gboolean unused = pool->closed && pool->allocated == 0;
  pthread_mutex_unlock(&pool->lock);
  if (!unused)
    return;
  pthread_cond_destroy(&pool->changed);
  pthread_mutex_destroy(&pool->lock);
  g_free(pool);
}

/* FALSE if the pool wants it no more. */
static gboolean pool_take_back(NpuBufferPool *pool, NpuBuffer *buffer) {
  pthread_mutex_lock(&pool->lock);
  gboolean kept = !pool->closed;
  if (kept) {
    buffer->next_idle = pool->idle;
    pool->idle = buffer;
    pthread_cond_signal(&pool->changed);
  } else {
    pool->allocated--;
  }
  pool_unlock(pool);
  return kept;
}

void npu_buffer_unref(NpuBuffer *buffer) {
  if (atomic_fetch_sub(&buffer->refs, 1) != 1)
    return;
  if (!buffer->pool || !pool_take_back(buffer->pool, buffer))
    buffer_free(buffer);
}

gpointer npu_buffer_get_data(const NpuBuffer *buffer) {
  return buffer->memory.data;
}

gsize npu_buffer_get_size(const NpuBuffer *buffer) {
  return buffer->memory.size;
}

NpuMemoryKind npu_buffer_get_kind(const NpuBuffer *buffer) {
  return buffer->memory.kind;
}

gint npu_buffer_get_fd(const NpuBuffer *buffer) {
  return buffer->memory.fd;
}

gboolean npu_buffer_begin_access(NpuBuffer *buffer, GError **error) {
  return npu_memory_sync(&buffer->memory, TRUE, error);
}

gboolean npu_buffer_end_access(NpuBuffer *buffer, GError **error) {
  return npu_memory_sync(&buffer->memory, FALSE, error);
}

void npu_buffer_set_user_data(NpuBuffer *buffer, gpointer data, GDestroyNotify destroy) {
  if (buffer->destroy && buffer->user_data != data)
    buffer->destroy(buffer->user_data);
  buffer->user_data = data;
  buffer->destroy = data ? destroy : NULL;
}

gpointer npu_buffer_get_user_data(const NpuBuffer *buffer) {
  return buffer->user_data;
}

NpuBufferPool *npu_buffer_pool_new(NpuMemoryKind kind, gsize size, guint max_buffers,
                                   GError **error) {
  if (max_buffers == 0) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "a pool needs at least one buffer");
    return NULL;
  }
  NpuBuffer *first = npu_buffer_new(kind, size, error);
  if (!first)
    return NULL;

  NpuBufferPool *pool = g_new(NpuBufferPool, 1);
  *pool = (NpuBufferPool){kind, size, max_buffers, .idle = first, .allocated = 1};
  pthread_mutex_init(&pool->lock, NULL);
  npu_cond_init(&pool->changed);
  first->pool = pool;
  return pool;
}

void npu_buffer_pool_free(NpuBufferPool *pool) {
  pthread_mutex_lock(&pool->lock);
  NpuBuffer *idle = g_steal_pointer(&pool->idle);
  for (const NpuBuffer *buffer = idle; buffer; buffer = buffer->next_idle)
    pool->allocated--;
  pool->closed = TRUE;
  pool_unlock(pool);

  while (idle) {
    NpuBuffer *next = idle->next_idle;
    buffer_free(idle);
    idle = next;
  }
}

static gboolean pool_is_exhausted(const NpuBufferPool *pool) {
  return !pool->idle && pool->allocated == pool->max_buffers;
}

static gboolean pool_wait(NpuBufferPool *pool, gint64 timeout_us, GError **error) {
  guint flushes = pool->flushes;
  gint64 end = npu_time_after(timeout_us);
  gboolean in_time = timeout_us != 0;
  while (!pool->flushing && pool->flushes == flushes) {
    if (!pool_is_exhausted(pool))
      return TRUE;
    if (!in_time)
      return npu_fail(error, NPU_ERROR_TIMED_OUT, "all %u buffers of the pool are in use",
                      pool->max_buffers);
    in_time = npu_cond_wait_until(&pool->changed, &pool->lock, end);
  }
  return npu_fail(error, NPU_ERROR_CANCELLED, "the pool is flushing");
}

/* Faulting pages in is slow, so it is done with the lock released. */
static NpuBuffer *pool_grow(NpuBufferPool *pool, GError **error) {
  pool->allocated++;
  pthread_mutex_unlock(&pool->lock);
  NpuBuffer *buffer = npu_buffer_new(pool->kind, pool->size, error);
  pthread_mutex_lock(&pool->lock);
  if (buffer) {
    buffer->pool = pool;
  } else {
    pool->allocated--;
    pthread_cond_signal(&pool->changed);
  }
  return buffer;
}

static NpuBuffer *pool_pop(NpuBufferPool *pool) {
  NpuBuffer *buffer = pool->idle;
  pool->idle = buffer->next_idle;
  atomic_store(&buffer->refs, 1);
  return buffer;
}

NpuBuffer *npu_buffer_pool_acquire(NpuBufferPool *pool, gint64 timeout_us, GError **error) {
  NpuBuffer *buffer = NULL;
  pthread_mutex_lock(&pool->lock);
  if (pool_wait(pool, timeout_us, error))
    buffer = pool->idle ? pool_pop(pool) : pool_grow(pool, error);
  pthread_mutex_unlock(&pool->lock);
  return buffer;
}

void npu_buffer_pool_set_flushing(NpuBufferPool *pool, gboolean flushing) {
  pthread_mutex_lock(&pool->lock);
  pool->flushing = flushing;
  pool->flushes += flushing != FALSE;
  pthread_cond_broadcast(&pool->changed);
  pthread_mutex_unlock(&pool->lock);
}

guint npu_buffer_pool_get_n_buffers(NpuBufferPool *pool) {
  pthread_mutex_lock(&pool->lock);
  guint allocated = pool->allocated;
  pthread_mutex_unlock(&pool->lock);
  return allocated;
}
