#include "runtime/base/cpu.h"

#include <pthread.h>

static NpuKernels plain, best;

static void fill_tables(void) {
  npu_kernels_init(&plain, NPU_CPU_C);
  npu_kernels_init(&best, npu_cpu_detect());
}

const NpuKernels *npu_get_kernels(GError **error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const gchar *cap = g_getenv("NPU_CPU");
  NpuCpu cpu;

  if (!npu_cpu_choose(cap, &cpu)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "NPU_CPU is \"%s\", which is no instruction set\n"
                "hint: set it to c, avx2 or neon, or unset it",
                cap);
    return NULL;
  }
  pthread_once(&once, fill_tables);
  return cpu == NPU_CPU_C ? &plain : &best;
}

const gchar *npu_kernels_get_name(const NpuKernels *kernels) {
  return npu_cpu_name(kernels->cpu);
}
