/* The plain C twins, which define what the other instruction sets must give. */
#include "runtime/kernels/preprocess.h"

#include <string.h>

static inline int16_t scale(int16_t sample, int16_t gain) {
  return (int16_t)(((sample * gain >> 14) + 1) >> 1);
}

static inline int clamp(int value, int low, int high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

static inline int add(int a, int b) {
  return clamp(a + b, INT16_MIN, INT16_MAX);
}

static inline uint8_t to_level(int value) {
  return (uint8_t)(clamp(value, 0, 255 * NPU_OFFSET_ONE) / NPU_OFFSET_ONE);
}

static inline int16_t pick(const uint8_t *row, const uint8_t *weights, size_t left, size_t right) {
  return (int16_t)(row[left] * weights[0] + row[right] * weights[1] - 128 * NPU_TAP_ONE);
}

static void sample_lane(const NpuGather *gather, size_t lane, const uint8_t *top,
                        const uint8_t *bottom, int weight, int16_t out[8]) {
  const uint8_t *select = gather->vectors[lane / 2].select[lane % 2];
  const uint8_t *weights = gather->vectors[lane / 2].weights[lane % 2];
  const uint32_t *starts = gather->starts + lane * gather->windows;
  for (int i = 0; i < 8; i++, select += 2, weights += 2) {
    const size_t left = starts[select[0] / NPU_GATHER_WINDOW] + select[0] % NPU_GATHER_WINDOW;
    const size_t right = left + select[1] - select[0];
    const int16_t a = pick(top, weights, left, right);
    /* In this form two equal rows give that row exactly. */
    out[i] = weight ? a - scale(a, weight) + scale(pick(bottom, weights, left, right), weight) : a;
  }
}

static void sample(const NpuGather *gather, int first, int n, const uint8_t *top,
                   const uint8_t *bottom, int weight, int16_t *const samples[]) {
  const int slots = gather->slots, pixels = 8 / slots, n_components = slots < 3 ? slots : 3;
  size_t lane = (size_t)first / 8 * slots;
  for (int x = 0; x < n; x += NPU_GATHER_BLOCK) {
    for (int i = 0; i < 2 * slots; i++, lane++) {
      int16_t values[8];
      sample_lane(gather, lane, top, bottom, weight, values);
      for (int c = 0; c < n_components; c++) {
        for (int j = 0; j < pixels; j++)
          samples[c][x + i % 2 * 8 + i / 2 * pixels + j] = values[c * pixels + j];
      }
    }
  }
}

static void accumulate(const uint8_t *row, float weight, int restart, float *sums, int n) {
  for (int i = 0; i < n; i++)
    sums[i] = (restart ? 0.0f : sums[i]) + row[i] * weight;
}

static void yuv_to_rgb(const NpuYuvMatrix *matrix, int16_t *const yuv[3], uint8_t *const rgb[3],
                       int n) {
  const NpuYuvMatrix m = *matrix;
  const int16_t *y = yuv[0], *u = yuv[1], *v = yuv[2];
  uint8_t *restrict r = rgb[0], *restrict g = rgb[1], *restrict b = rgb[2];
  for (int i = 0; i < n; i++) {
    const int luma = add(scale(y[i], m.y), m.offset);
    r[i] = to_level(luma + scale(v[i], m.rv));
    g[i] = to_level(add(luma, scale(u[i], m.gu)) + scale(v[i], m.gv));
    b[i] = to_level(luma + scale(u[i], m.bu));
  }
}

static void mix(const NpuMix *mix, int16_t *const samples[], uint8_t *restrict levels, int n) {
  const NpuMix m = *mix;
  for (int i = 0; i < n; i++) {
    int sum = add(m.offset, scale(samples[0][i], m.gains[0]));
    if (m.n_rows == 3)
      sum = add(sum, scale(samples[1][i], m.gains[1])) + scale(samples[2][i], m.gains[2]);
    levels[i] = to_level(sum);
  }
}

static void look_up(const uint8_t *table, uint8_t *levels, int n) {
  for (int i = 0; i < n; i++)
    levels[i] = table[levels[i]];
}

static void store_plane(const uint8_t *levels, uint8_t flip, uint8_t *out, int n) {
  for (int i = 0; i < n; i++)
    out[i] = levels[i] ^ flip;
}

static void store_pixels(uint8_t *const levels[3], uint8_t flip, uint8_t *restrict out, int n) {
  for (int i = 0; i < n; i++) {
    for (int c = 0; c < 3; c++)
      *out++ = levels[c][i] ^ flip;
  }
}

static void store_floats(const NpuNormalize *normalize, const uint8_t *levels, void *out, int n) {
  uint8_t *restrict bytes = out;
  for (int i = 0; i < n; i += NPU_NORMALIZE_PERIOD) {
    const int count = n - i < NPU_NORMALIZE_PERIOD ? n - i : NPU_NORMALIZE_PERIOD;
    for (int j = 0; j < count; j++, bytes += sizeof(float)) {
      const float value = levels[i + j] * normalize->scale[j] + normalize->bias[j];
      memcpy(bytes, &value, sizeof value);
    }
  }
}

void npu_preprocess_kernels_init_c(NpuPreprocessKernels *kernels) {
  *kernels = (NpuPreprocessKernels){
      .sample = sample,
      .accumulate = accumulate,
      .yuv_to_rgb = yuv_to_rgb,
      .mix = mix,
      .look_up = look_up,
      .store_plane = store_plane,
      .store_pixels = store_pixels,
      .store_floats = store_floats,
  };
}
