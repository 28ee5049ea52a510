#pragma once

#include "runtime/kernels/kernels.h"

/* Times @work with the C kernels and with the best, and prints a line. */
void time_kernel(const char *name, void (*work)(const NpuKernels *kernels, void *data), void *data);
