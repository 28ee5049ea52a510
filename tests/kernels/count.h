/* Marks work for scripts/count-instructions.sh, which traces a program under qemu-user. */
#pragma once

#include "runtime/kernels/kernels.h"

/* Runs @work once with the C kernels and once with the best, and has each run's instructions
 * counted. Everything else in the program is traced too, so keep it to some millions of them. */
void count_kernel(const char *name, void (*work)(const NpuKernels *kernels, void *data),
                  void *data);
