/* Preloaded before Mesa's etnaviv shim, which stands in for the kernel's driver and knows only
 * GPUs. This makes it the NPU of an i.MX 8M Plus. The requests are those of etnaviv_drm.h. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/ioctl.h>

#define GET_VERSION 0xC0406400
#define GET_PARAMETER 0xC0106440
#define QUERY_COUNTERS 0xC048644A

typedef struct {
  uint32_t pipe, name;
  uint64_t value;
} Parameter;

typedef struct {
  uint32_t pipe;
  uint8_t next_domain, domain;
  uint16_t n_signals;
} Counters;

static const Parameter identity[] = {
    {0, 0x01, 0x8000},    /* model */
    {0, 0x02, 0x8002},    /* revision */
    {0, 0x1b, 0x400000},  /* where the driver's own addresses start */
    {0, 0x1c, 0x5080009}, /* product */
    {0, 0x1d, 0x9f},      /* customer */
    {0, 0x1e, 0x6000000}, /* change order */
};

int ioctl(int fd, unsigned long request, ...) {
  int (*shim)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
  va_list arguments;

  va_start(arguments, request);
  void *data = va_arg(arguments, void *);
  va_end(arguments);

  if (request == QUERY_COUNTERS) {
    *(Counters *)data = (Counters){.next_domain = UINT8_MAX};
    return 0;
  }
  if (request == GET_PARAMETER) {
    Parameter *asked = data;

    if (asked->pipe != 0) {
      errno = ENXIO;
      return -1;
    }
    for (unsigned i = 0; i < sizeof identity / sizeof *identity; i++) {
      if (identity[i].name == asked->name) {
        asked->value = identity[i].value;
        return 0;
      }
    }
  }
  int result = shim(fd, request, data);
  if (request == GET_VERSION) {
    ((int *)data)[0] = 1;
    ((int *)data)[1] = 4;
  }
  return result;
}
