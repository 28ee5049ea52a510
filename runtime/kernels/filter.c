/* The plain C twins, which define what the other instruction sets must give. */
#include "runtime/kernels/filter-loops.h"

static void across(const NpuFilter *filter, const int16_t *const lines[], int n_lines, int n,
                   int16_t *const samples[]) {
  for (int c = 0; c < n_lines; c++) {
    for (int i = 0; i < n; i++) {
      const int16_t *sums = lines[c] + filter->firsts[i];
      const int16_t *weights = filter->weights + (size_t)i * filter->pitch;
      int32_t total = 1 << 12;
      for (int tap = 0; tap < filter->counts[i]; tap++)
        total += sums[tap] * weights[tap];
      total >>= 13;
      total = total < INT16_MIN ? INT16_MIN : total;
      samples[c][i] = (int16_t)(total > HIGHEST_SAMPLE ? HIGHEST_SAMPLE : total);
    }
  }
}

void npu_filter_init_c(NpuFilterKernels *kernels) {
  *kernels = (NpuFilterKernels){.down = down_plainly, .split = split, .across = across};
}
