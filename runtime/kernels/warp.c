/* The plain C twin, which defines what the other instruction sets must give. */
#include "runtime/kernels/warp.h"

static int32_t locate(const NpuWarpLine *line, int axis, int i, int32_t limit) {
  const int32_t at = (int32_t)(line->start[axis] + (uint32_t)i * line->step[axis]) & line->mask;
  return at < 0 ? 0 : at > limit ? limit : at;
}

void npu_warp_c(const NpuWarpLine *line, int n, int16_t *const samples[]) {
  const NpuPacking packing = line->packing;
  const ptrdiff_t right = line->width > 1 ? packing.step : 0;
  const ptrdiff_t down = line->height > 1 ? line->stride : 0;
  for (int i = 0; i < n; i++) {
    const int32_t x = locate(line, 0, i, npu_warp_limit(line->width));
    const int32_t y = locate(line, 1, i, npu_warp_limit(line->height));
    const int across = (x % NPU_WARP_ONE + 128) >> 8; /* out of 128 */
    const uint8_t *pixel =
        line->pixels + (y >> NPU_WARP_BITS) * down + (x >> NPU_WARP_BITS) * right;
    for (int c = 0; c < packing.n_components; c++) {
      const uint8_t *at = pixel + packing.offsets[c];
      const int top = at[0] * (128 - across) + at[right] * across;
      const int bottom = at[down] * (128 - across) + at[down + right] * across;
      const int change = ((bottom - top) * (y % NPU_WARP_ONE) + NPU_WARP_ONE / 2) >> NPU_WARP_BITS;
      samples[c][i] = (int16_t)(2 * (top + change - 128 * 128));
    }
  }
}
