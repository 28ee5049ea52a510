/* Times kernels by the clock, for "gst-npu selftest". */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "tests/kernels/timing.h"

enum {
  ROUNDS = 10,
  CALLS = 20,
};

static double now_us(void) {
  struct timespec time;

  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* The best round is the one that was disturbed least. */
void time_kernel(const char *name, void (*work)(const NpuKernels *kernels, void *data),
                 void *data) {
  NpuKernels kernels[2];
  double best[2] = {INFINITY, INFINITY};

  npu_kernels_init(&kernels[0], NPU_CPU_C);
  npu_kernels_init(&kernels[1], npu_cpu_detect());
  for (int round = 0; round < 2 * ROUNDS; round++) {
    double start = now_us();

    for (int call = 0; call < CALLS; call++)
      work(&kernels[round % 2], data);
    best[round % 2] = fmin(best[round % 2], (now_us() - start) / CALLS);
  }
  printf("%7.2f us %5.1f x C  %s\n", best[1], best[0] / best[1], name);
}
