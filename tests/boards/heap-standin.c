/* Preloaded, it stands in for /dev/dma_heap/system. Its buffers are memfds, whose permissions
 * say whether the CPU's access is open. The NPU's stand-in looks at those. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/boards/standin.h"

#define EXPORTED __attribute__((visibility("default")))

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int open64(const char *path, int flags, ...) {
  va_list arguments;

  va_start(arguments, flags);
  mode_t mode = va_arg(arguments, mode_t);
  va_end(arguments);
  return openat(AT_FDCWD, strcmp(path, "/dev/dma_heap/system") == 0 ? "/dev/null" : path, flags,
                mode);
}

EXPORTED int ioctl(int fd, unsigned long request, ...) {
  int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
  va_list arguments;

  va_start(arguments, request);
  void *data = va_arg(arguments, void *);
  va_end(arguments);

  if (request == DMA_BUF_IOCTL_SYNC)
    return fchmod(fd, ((struct dma_buf_sync *)data)->flags & DMA_BUF_SYNC_END ? STANDIN_CPU_IS_OUT
                                                                              : STANDIN_CPU_IS_IN);
  if (request != DMA_HEAP_IOCTL_ALLOC)
    return real(fd, request, data);

  struct dma_heap_allocation_data *wanted = data;
  int made = memfd_create("heap-standin", MFD_CLOEXEC);
  wanted->fd = (guint32)made;
  return fchmod(made, STANDIN_CPU_IS_OUT) || ftruncate(made, (off_t)wanted->len) ? -1 : 0;
}
