#include "runtime/kernels/gather.h"

#define MAX_SLOTS 4
#define LANE 8

static int count_steps(int n) {
  return (n + NPU_PIXEL_STEP - 1) / NPU_PIXEL_STEP;
}

size_t npu_gather_size(int n) {
  return count_steps(n) *
         (sizeof(NpuGatherVector) * 2 * MAX_SLOTS + NPU_PIXEL_STEP * sizeof(uint32_t));
}

/* The last pixel is repeated to fill the last step. */
static NpuTap tap_at(const NpuTap *taps, int n, int i) {
  return taps[i < n ? i : n - 1];
}

static bool windows_fit(const NpuTap *taps, int n, int share, int step, int pixel_span) {
  for (int i = 0; i < n; i += share) {
    const NpuTap last = tap_at(taps, n, i + share - 1);
    if ((last.index + (last.weight != 0) - taps[i].index) * step + pixel_span > NPU_GATHER_WINDOW)
      return false;
  }
  return true;
}

/* A weight of one does not fit a byte, so a whole pixel is taken as two halves. */
static void plan_sample(uint8_t *select, uint8_t *weights, int byte, int step, int weight) {
  select[0] = byte;
  select[1] = weight ? byte + step : byte;
  weights[1] = weight ? weight : NPU_TAP_ONE / 2;
  weights[0] = NPU_TAP_ONE - weights[1];
}

static int count_plain_steps(const NpuPacking *packing, const NpuTap *taps, int n, int row_bytes) {
  const bool rgb = packing->n_components == 3;
  const int spare = rgb ? NPU_GATHER_WINDOW - 4 * packing->step : 0; /* past a window's 4 pixels */
  int run = 0;
  while ((rgb || packing->step == 1) && run < n && taps[run].index == taps[0].index + run &&
         !taps[run].weight && (taps[run].index + 1) * packing->step + spare <= row_bytes)
    run++;
  return run / NPU_PIXEL_STEP;
}

/* Whether the taps are those of the @length pixels from @start, at @ratio. */
static bool is_regular(const NpuTap *taps, int n, int start, int length, int ratio, bool halved) {
  const int last = (length - 1) * NPU_TAP_ONE;
  for (int i = 0; i < n; i++) {
    const int centre = (2 * ratio * i + ratio - 1) * (NPU_TAP_ONE / 2) >> halved;
    if ((taps[i].index - start) * NPU_TAP_ONE + taps[i].weight != (centre < last ? centre : last))
      return false;
  }
  return true;
}

static void find_ratio(NpuGather *gather, const NpuTap *taps, int n, int row_bytes) {
  const int step = gather->packing.step;
  gather->ratio = 0;
  if (n % NPU_PIXEL_STEP || step != gather->packing.n_components || step > 2)
    return;
  for (int ratio = 1; ratio <= 3; ratio++) {
    for (int halved = 0; halved < 2; halved++) {
      const int start = taps[0].index - (ratio == 3 && !halved), length = ratio * n >> halved;
      if (start >= 0 && (start + length) * step <= row_bytes &&
          is_regular(taps, n, start, length, ratio, halved)) {
        gather->ratio = ratio;
        gather->regular_start = start * step;
        gather->halved = halved;
      }
    }
  }
}

void npu_gather_plan(NpuGather *gather, void *memory, const NpuPacking *packing, const NpuTap *taps,
                     int n, int row_bytes) {
  const int slots = packing->n_components == 3 ? MAX_SLOTS : packing->n_components;
  const int pixels = LANE / slots, step = packing->step, n_vectors = count_steps(n) * 2 * slots;
  const int last_start = row_bytes > NPU_GATHER_WINDOW ? row_bytes - NPU_GATHER_WINDOW : 0;
  int offsets[MAX_SLOTS], low = packing->offsets[0], high = low;
  for (int slot = 0; slot < slots; slot++) {
    offsets[slot] = packing->offsets[slot < packing->n_components ? slot : 0];
    low = offsets[slot] < low ? offsets[slot] : low;
    high = offsets[slot] > high ? offsets[slot] : high;
  }
  int share = pixels;
  while (share > 1 && !windows_fit(taps, n, share, step, high - low + 1))
    share /= 2;

  gather->slots = slots;
  gather->packing = *packing;
  gather->plain_start = taps[0].index * step;
  gather->n_plain_steps = count_plain_steps(packing, taps, n, row_bytes);
  find_ratio(gather, taps, n, row_bytes);
  gather->windows = pixels / share;
  gather->vectors = memory;
  gather->starts = (uint32_t *)(gather->vectors + n_vectors);

  uint32_t *starts = gather->starts;
  for (int lane = 0; lane < 2 * n_vectors; lane++) {
    const int first = npu_gather_lane_pixel(slots, lane), side = lane % 2;
    NpuGatherVector *vector = &gather->vectors[lane / 2];
    for (int window = 0; window < gather->windows; window++) {
      int start = tap_at(taps, n, first + window * share).index * step + low;
      start = start < last_start ? start : last_start;
      *starts++ = start;
      for (int i = window * share; i < (window + 1) * share; i++) {
        const NpuTap tap = tap_at(taps, n, first + i);
        const int byte = window * NPU_GATHER_WINDOW + tap.index * step - start;
        for (int slot = 0, at = 2 * i; slot < slots; slot++, at += 2 * pixels)
          plan_sample(&vector->select[side][at], &vector->weights[side][at], byte + offsets[slot],
                      step, tap.weight);
      }
    }
  }
}
