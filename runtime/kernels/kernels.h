/* The dispatch table: filled with plain C, then overwritten for an instruction set. */
#pragma once

#include <stdbool.h>

#include "runtime/kernels/convert.h"
#include "runtime/kernels/maps.h"
#include "runtime/kernels/paint.h"
#include "runtime/kernels/preprocess.h"
#include "runtime/kernels/scan.h"

typedef enum {
  NPU_CPU_C,
  NPU_CPU_AVX2, /* with FMA and F16C */
  NPU_CPU_NEON,
} NpuCpu;

typedef struct {
  NpuCpu cpu;
  NpuPreprocessKernels preprocess;
  NpuConvertKernels convert;
  NpuScanKernels scan;
  NpuMapKernels maps;
  NpuPaintKernels paint;
} NpuKernels;

/* The best instruction set that this build has and this processor runs. */
NpuCpu npu_cpu_detect(void);

const char *npu_cpu_name(NpuCpu cpu);

/* The detected set, capped by the name @cap (NULL or empty: no cap). False if @cap is no name. */
bool npu_cpu_choose(const char *cap, NpuCpu *cpu);

/* @cpu is NPU_CPU_C or the detected set. */
void npu_kernels_init(NpuKernels *kernels, NpuCpu cpu);
