#include "runtime/model/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <linux/magic.h>
#include <linux/udmabuf.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/tensor/tensor.h"

#define DMA_HEAP "/dev/dma_heap/system"
#define UDMABUF "/dev/udmabuf"

/* Closes @fd, if it is one, keeping errno. Returns -1. */
static gint close_quietly(gint fd) {
  gint saved = errno;
  if (fd >= 0)
    close(fd);
  errno = saved;
  return -1;
}

static gint open_memfd(gsize size) {
  gint fd = memfd_create("npu-buffer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0 || ftruncate(fd, (off_t)size) < 0 ||
      fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
    return close_quietly(fd);
  return fd;
}

static gint open_from_heap(gsize size) {
  struct dma_heap_allocation_data request = {.len = size, .fd_flags = O_RDWR | O_CLOEXEC};
  gint heap = open(DMA_HEAP, O_RDONLY | O_CLOEXEC);
  gboolean ok = heap >= 0 && ioctl(heap, DMA_HEAP_IOCTL_ALLOC, &request) == 0;
  close_quietly(heap);
  return ok ? (gint)request.fd : -1;
}

static gint open_from_udmabuf(gsize size) {
  gsize page = (gsize)sysconf(_SC_PAGESIZE);
  gsize whole_pages = (size + page - 1) / page * page;
  gint device = open(UDMABUF, O_RDWR | O_CLOEXEC);
  gint memfd = device < 0 ? -1 : open_memfd(whole_pages);
  struct udmabuf_create request = {
      .memfd = (guint32)memfd, .flags = UDMABUF_FLAGS_CLOEXEC, .size = whole_pages};
  gint fd = memfd < 0 ? -1 : ioctl(device, UDMABUF_CREATE, &request);
  close_quietly(memfd);
  close_quietly(device);
  return fd;
}

static gint open_dmabuf(gsize size, GError **error) {
  gint fd = open_from_heap(size);
  gint heap_errno = errno;
  if (fd < 0)
    fd = open_from_udmabuf(size);
  if (fd < 0)
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "this machine gives no dma-buf memory (" DMA_HEAP ": %s; " UDMABUF ": %s)\n"
                "hint: use memfd or host memory, or get access to one of those devices",
                g_strerror(heap_errno), g_strerror(errno));
  return fd;
}

/* Takes @fd. */
static gboolean map(NpuMemory *memory, NpuMemoryKind kind, gint fd, gsize size, GError **error) {
  /* A private mapping reads the same pages. Populating it would copy them all. */
  gint seals = fcntl(fd, F_GET_SEALS);
  gboolean read_only = seals >= 0 && (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE));
  gpointer data = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       read_only ? MAP_PRIVATE : MAP_SHARED | MAP_POPULATE, fd, 0);
  if (data == MAP_FAILED) {
    close_quietly(fd);
    return npu_fail(error, errno == ENOMEM ? NPU_ERROR_LIMIT : NPU_ERROR_IO,
                    "cannot map %zu bytes for reading and writing: %s", size, g_strerror(errno));
  }
  *memory = (NpuMemory){kind, data, size, fd};
  return TRUE;
}

static gboolean allocate_host(NpuMemory *memory, gsize size, GError **error) {
  gpointer data = NULL;
  if (posix_memalign(&data, NPU_BUFFER_ALIGNMENT, size) != 0)
    return npu_fail(error, NPU_ERROR_LIMIT, "out of memory for a buffer of %zu bytes", size);
  memset(data, 0, size);
  *memory = (NpuMemory){NPU_MEMORY_HOST, data, size, -1};
  return TRUE;
}

gboolean npu_memory_allocate(NpuMemory *memory, NpuMemoryKind kind, gsize size, GError **error) {
  if (size == 0)
    return npu_fail(error, NPU_ERROR_INVALID, "a buffer needs at least one byte");
  if (size > NPU_MAX_TENSOR_BYTES)
    return npu_fail(error, NPU_ERROR_LIMIT, "a buffer of %zu bytes is over the limit of 4 GiB",
                    size);
  gint fd;
  switch (kind) {
  case NPU_MEMORY_HOST:
    return allocate_host(memory, size, error);
  case NPU_MEMORY_MEMFD:
    fd = open_memfd(size);
    if (fd < 0)
      return npu_fail(error, errno == ENOSYS ? NPU_ERROR_UNSUPPORTED : NPU_ERROR_LIMIT,
                      "cannot make a memfd of %zu bytes: %s", size, g_strerror(errno));
    return map(memory, kind, fd, size, error);
  case NPU_MEMORY_DMABUF:
    fd = open_dmabuf(size, error);
    return fd >= 0 && map(memory, kind, fd, size, error);
  default:
    return npu_fail(error, NPU_ERROR_INVALID, "%d is not a kind of memory", kind);
  }
}

gboolean npu_memory_import(NpuMemory *memory, gint fd, gsize size, GError **error) {
  struct statfs system;
  struct stat status;
  if (fstatfs(fd, &system) < 0 || fstat(fd, &status) < 0)
    return npu_fail(error, NPU_ERROR_INVALID, "cannot import descriptor %d: %s", fd,
                    g_strerror(errno));

  /* Memory that can shrink under the mapping would kill this process with SIGBUS. */
  gboolean is_dmabuf = system.f_type == DMA_BUF_MAGIC;
  gint seals = fcntl(fd, F_GET_SEALS);
  if (!is_dmabuf && (seals < 0 || !(seals & F_SEAL_SHRINK)))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "descriptor %d is neither a dma-buf nor a memfd sealed with F_SEAL_SHRINK", fd);

  gsize available = (gsize)status.st_size;
  if (available == 0 || size > available)
    return npu_fail(error, NPU_ERROR_INVALID, "descriptor %d holds %zu bytes, but %zu are needed",
                    fd, available, MAX(size, 1));
  gint own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (own < 0)
    return npu_fail(error, NPU_ERROR_LIMIT, "cannot import descriptor %d: %s", fd,
                    g_strerror(errno));
  return map(memory, is_dmabuf ? NPU_MEMORY_DMABUF : NPU_MEMORY_MEMFD, own, size ? size : available,
             error);
}

void npu_memory_release(NpuMemory *memory) {
  if (memory->kind == NPU_MEMORY_HOST) {
    free(memory->data);
    return;
  }
  munmap(memory->data, memory->size);
  close(memory->fd);
}

gboolean npu_memory_sync(const NpuMemory *memory, gboolean start, GError **error) {
  if (memory->kind != NPU_MEMORY_DMABUF)
    return TRUE;
  struct dma_buf_sync sync = {DMA_BUF_SYNC_RW | (start ? DMA_BUF_SYNC_START : DMA_BUF_SYNC_END)};
  while (ioctl(memory->fd, DMA_BUF_IOCTL_SYNC, &sync) < 0)
    if (errno != EINTR && errno != EAGAIN)
      return npu_fail(error, NPU_ERROR_IO, "cannot synchronise a dma-buf: %s", g_strerror(errno));
  return TRUE;
}
