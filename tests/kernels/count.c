#include "tests/kernels/count.h"

#include <stdio.h>

/* The trace names the function of each instruction, so these two fence the work. Their bodies
 * differ, or the compiler would merge them. */
static volatile int fence;

__attribute__((noinline)) static void count_begin(void) {
  fence = 1;
}

__attribute__((noinline)) static void count_end(void) {
  fence = 0;
}

void count_kernel(const char *name, void (*work)(const NpuKernels *kernels, void *data),
                  void *data) {
  const NpuCpu cpus[] = {NPU_CPU_C, npu_cpu_detect()};

  for (int i = 0; i < 2; i++) {
    NpuKernels kernels;

    npu_kernels_init(&kernels, cpus[i]);
    count_begin();
    work(&kernels, data);
    count_end();
  }
  puts(name);
}
