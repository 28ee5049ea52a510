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

void npu_scan_init_c(NpuScanKernels *kernels) {
  *kernels = (NpuScanKernels){find8, find16, find32};
}
