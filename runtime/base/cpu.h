/* The kernels that this process uses. */
#pragma once

#include "runtime/base/private.h"
#include "runtime/kernels/kernels.h"

/* The table for the best instruction set that NPU_CPU allows, which is read at each call.
 * Fails if NPU_CPU names no instruction set. The table lives as long as the process. */
NPU_PRIVATE const NpuKernels *npu_get_kernels(GError **error);

/* The name of @kernels' instruction set, as NPU_CPU spells it. */
NPU_PRIVATE const gchar *npu_kernels_get_name(const NpuKernels *kernels);
