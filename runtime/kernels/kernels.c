#include "runtime/kernels/kernels.h"

#include <string.h>

static const char *const cpu_names[] = {"c", "avx2", "neon"};

NpuCpu npu_cpu_detect(void) {
#if defined(NPU_HAVE_AVX2)
  /* Every processor with both of these has F16C too. */
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return NPU_CPU_AVX2;
  return NPU_CPU_C;
#elif defined(NPU_HAVE_NEON)
  return NPU_CPU_NEON;
#else
  return NPU_CPU_C;
#endif
}

const char *npu_cpu_name(NpuCpu cpu) {
  return cpu_names[cpu];
}

bool npu_cpu_choose(const char *cap, NpuCpu *cpu) {
  *cpu = npu_cpu_detect();
  if (!cap || !*cap)
    return true;
  for (NpuCpu named = NPU_CPU_C; named <= NPU_CPU_NEON; named++) {
    if (strcmp(cap, cpu_names[named]) == 0) {
      if (named != *cpu)
        *cpu = NPU_CPU_C;
      return true;
    }
  }
  return false;
}

void npu_kernels_init(NpuKernels *kernels, NpuCpu cpu) {
  *kernels = (NpuKernels){.cpu = cpu, .maps = npu_map_kernels_c};
  npu_convert_kernels_init_c(&kernels->convert);
  npu_paint_init_c(&kernels->paint);
  npu_preprocess_init_c(&kernels->preprocess);
  npu_scan_init_c(&kernels->scan);
#if defined(NPU_HAVE_AVX2)
  if (cpu == NPU_CPU_AVX2) {
    npu_convert_kernels_init_avx2(&kernels->convert);
    npu_paint_init_avx2(&kernels->paint);
    npu_preprocess_init_avx2(&kernels->preprocess);
    npu_scan_init_avx2(&kernels->scan);
    kernels->maps = npu_map_kernels_avx2;
  }
#elif defined(NPU_HAVE_NEON)
  if (cpu == NPU_CPU_NEON) {
    npu_convert_kernels_init_neon(&kernels->convert);
    npu_paint_init_neon(&kernels->paint);
    npu_preprocess_init_neon(&kernels->preprocess);
    npu_scan_init_neon(&kernels->scan);
    kernels->maps = npu_map_kernels_neon;
  }
#endif
}
