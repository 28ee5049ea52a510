#include <math.h>

#include "runtime/kernels/scan-row.h"

NPU_SCAN_INLINE size_t find(const NpuScanBlock *block, size_t size, uint32_t *hits) {
  uint32_t *end = hits;

  for (uint32_t row = 0; row < block->rows; row++)
    end = npu_scan_row(block, row, size, end);
  return end - hits;
}

static size_t find8(const NpuScanBlock *block, uint32_t *hits) {
  return find(block, 1, hits);
}

static size_t find16(const NpuScanBlock *block, uint32_t *hits) {
  return find(block, 2, hits);
}

static size_t find32(const NpuScanBlock *block, uint32_t *hits) {
  return find(block, 4, hits);
}

void npu_mean_bins_c(const float *logits, size_t bins, float means[4]) {
  for (int side = 0; side < 4; side++, logits += bins) {
    float top = logits[0], total = 0, moment = 0;
    for (size_t i = 1; i < bins; i++)
      top = logits[i] > top ? logits[i] : top;
    for (size_t i = 0; i < bins; i++) {
      float weight = expf(logits[i] - top);
      total += weight;
      moment += weight * (float)i;
    }
    means[side] = moment / total;
  }
}

void npu_scan_init_c(NpuScanKernels *kernels) {
  *kernels = (NpuScanKernels){find8, find16, find32, npu_mean_bins_c};
}
