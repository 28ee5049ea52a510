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

static void sample_lane(const NpuRowPart *part, size_t lane, int16_t out[8]) {
  const NpuGather *gather = part->gather;
  const uint8_t *select = gather->vectors[lane / 2].select[lane % 2];
  const uint8_t *weights = gather->vectors[lane / 2].weights[lane % 2];
  const uint32_t *starts = gather->starts + lane * gather->windows;
  const int weight = part->weight;
  for (int i = 0; i < 8; i++, select += 2, weights += 2) {
    const size_t left = starts[select[0] / NPU_GATHER_WINDOW] + select[0] % NPU_GATHER_WINDOW;
    const size_t right = left + select[1] - select[0];
    const int16_t top = pick(part->top, weights, left, right);
    out[i] = weight ? scale(top, NPU_ROW_WEIGHT_ONE - weight) +
                          scale(pick(part->bottom, weights, left, right), weight)
                    : top;
  }
}

typedef int16_t Samples[NPU_PIXEL_STEP];
typedef uint8_t Levels[NPU_PIXEL_STEP];

static inline void sample_step(const NpuRowPart *part, int x, int slots, Samples out[]) {
  const size_t pixels = 8 / slots;
  for (int lane = 0; lane < 4 * slots; lane++) {
    int16_t values[8];
    sample_lane(part, (size_t)x / 8 * slots + lane, values);
    for (int c = 0; c < slots && c < 3; c++)
      memcpy(&out[c][npu_gather_lane_pixel(slots, lane)], &values[c * pixels],
             pixels * sizeof *values);
  }
}

static void make_lines(const NpuGather *gather, const uint8_t *row, int n, int16_t *const lines[]) {
  const NpuRowPart top = {gather, row};
  const int slots = gather->slots;
  Samples samples[3];
  for (int x = 0; x < n; x += NPU_PIXEL_STEP) {
    sample_step(&top, x, slots, samples);
    for (int c = 0; c < slots && c < 3; c++)
      memcpy(lines[c] + x, samples[c], sizeof(Samples));
  }
}

static void read_lines(const NpuRow *row, int c, int x, Samples out) {
  const int weight = row->parts[c > 0].weight;
  memcpy(out, row->samples[c] + x, sizeof(Samples));
  for (int i = 0; weight && i < NPU_PIXEL_STEP; i++)
    out[i] = scale(out[i], NPU_ROW_WEIGHT_ONE - weight) + scale(row->below[c][x + i], weight);
}

static void read_step(const NpuRow *row, int x, Samples samples[3]) {
  if (row->kind == NPU_PARTS_NONE) {
    for (int c = 0; c < 3; c++)
      memcpy(samples[c], row->samples[c] + x, sizeof(Samples));
  } else if (row->kind == NPU_PARTS_LINES || row->kind == NPU_PARTS_1_LINES) {
    if (row->kind == NPU_PARTS_1_LINES)
      sample_step(row->parts, x, 1, samples);
    for (int c = row->kind == NPU_PARTS_1_LINES; c < 3; c++)
      read_lines(row, c, x, samples[c]);
  } else if (row->kind == NPU_PARTS_3) {
    sample_step(row->parts, x, 4, samples);
  } else {
    for (int i = 0; i < (row->kind == NPU_PARTS_1_1_1 ? 3 : 1); i++)
      sample_step(row->parts + i, x, 1, samples + i);
    if (row->kind == NPU_PARTS_1_2)
      sample_step(row->parts + 1, x, 2, samples + 1);
  }
}

static void to_levels(NpuMatrix m, Samples s[3], Levels levels[3]) {
  for (int i = 0; i < NPU_PIXEL_STEP && m.identity; i++) {
    for (int c = 0; c < 3; c++)
      levels[c][i] = (uint8_t)clamp(scale(s[c][i], 128) + 128, 0, 255);
  }
  for (int i = 0; i < NPU_PIXEL_STEP && !m.identity; i++) {
    const int base = add(m.offset, scale(s[0][i], m.gain));
    levels[0][i] = to_level(base + scale(s[2][i], m.first));
    levels[1][i] = to_level(add(base, scale(s[1][i], m.middle[0])) + scale(s[2][i], m.middle[1]));
    levels[2][i] = to_level(base + scale(s[1][i], m.last));
  }
}

static inline void store_entries(const uint8_t *table, size_t element, const Levels levels, int n,
                                 uint8_t *out, size_t stride) {
  for (int i = 0; i < n; i++)
    memcpy(out + i * stride, table + levels[i] * element, element);
}

static void store_channel(const NpuStore *store, int c, const Levels levels, int n, uint8_t *out,
                          size_t stride) {
  const uint8_t flip = store->flip;
  if (store->kind == NPU_STORE_FLIPPED) {
    for (int i = 0; i < n; i++)
      out[i * stride] = levels[i] ^ flip;
  } else if (store->kind == NPU_STORE_BYTES) {
    store_entries(store->tables[c], 1, levels, n, out, stride);
  } else if (store->kind == NPU_STORE_FP32) {
    store_entries(store->tables[c], 4, levels, n, out, stride);
  } else {
    store_entries(store->tables[c], 2, levels, n, out, stride);
  }
}

static void draw_row(const NpuRow *row) {
  const NpuStore *store = row->store;
  const size_t element = npu_store_element(store->kind);
  const size_t stride = store->packed ? 3 * element : element;
  Samples samples[3] = {0};
  Levels levels[3];
  for (int x = 0; x < row->n; x += NPU_PIXEL_STEP) {
    const int n = row->n - x < NPU_PIXEL_STEP ? row->n - x : NPU_PIXEL_STEP;
    read_step(row, x, samples);
    to_levels(*row->matrix, samples, levels);
    for (int c = 0; c < store->n_channels; c++) {
      uint8_t *out = store->packed ? row->out[0] + c * element : row->out[c];
      store_channel(store, c, levels[store->n_channels == 1 ? 1 : c], n, out + x * stride, stride);
    }
  }
}

void npu_preprocess_init_c(NpuPreprocessKernels *kernels) {
  *kernels =
      (NpuPreprocessKernels){.draw_row = draw_row, .make_lines = make_lines, .warp = npu_warp_c};
  npu_filter_init_c(&kernels->filter);
}
