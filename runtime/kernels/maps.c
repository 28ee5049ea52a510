#include "runtime/kernels/maps.h"

#include <math.h>
#include <string.h>

static inline float load_float(const uint8_t *at) {
  float value;

  memcpy(&value, at, sizeof value);
  return value;
}

static inline size_t best_of(const uint8_t *values, size_t stride, size_t count) {
  float top = -INFINITY;
  size_t best = 0;

  for (size_t i = 0; i < count; i++) {
    float value = load_float(values + i * stride);

    if (value > top && value < INFINITY) {
      top = value;
      best = i;
    }
  }
  return best;
}

static size_t find_best(const float *values, size_t count) {
  return best_of((const uint8_t *)values, sizeof *values, count);
}

static void best_floats(const NpuMapBlock *block, uint8_t *best) {
  for (size_t i = 0; i < block->cells; i++)
    best[i] = (uint8_t)best_of(block->data + i * block->cell_stride, block->channel_stride,
                               block->channels);
}

static void best_bytes(const NpuMapBlock *block, uint8_t flip, uint8_t *best) {
  for (size_t i = 0; i < block->cells; i++) {
    const uint8_t *cell = block->data + i * block->cell_stride;
    int top = -1;
    size_t place = 0;

    for (size_t channel = 0; channel < block->channels; channel++) {
      int value = cell[channel * block->channel_stride] ^ flip;

      if (value > top) {
        top = value;
        place = channel;
      }
    }
    best[i] = (uint8_t)place;
  }
}

static void take_ids(const uint8_t *ids, size_t size, size_t count, uint32_t last, uint8_t *cells) {
  for (size_t i = 0; i < count; i++) {
    uint64_t id = 0;

    memcpy(&id, ids + i * size, size);
    cells[i] = id <= last ? (uint8_t)id : 0;
  }
}

static void count_cells(const uint8_t *cells, size_t count, uint32_t counts[256]) {
  for (size_t i = 0; i < count; i++)
    counts[cells[i]]++;
}

/* Of floats if there is no @coding. */
static void mix_bytes(const NpuMapBlock *block, const NpuByteCoding *coding, const float *weights,
                      float *sums) {
  for (size_t i = 0; i < block->cells; i++) {
    float s[8] = {0};

    for (size_t channel = 0; channel < block->channels; channel++) {
      const uint8_t *at = block->data + i * block->cell_stride + channel * block->channel_stride;
      float value = coding ? (float)((*at ^ coding->flip) - coding->zero_point) * coding->scale
                           : load_float(at);
      float product = weights[channel] * value;

      s[channel % 8] += product;
    }
    sums[i] = ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]));
  }
}

static void mix_floats(const NpuMapBlock *block, const float *weights, float *sums) {
  mix_bytes(block, NULL, weights, sums);
}

static void stretch(const float *line, const int32_t *befores, const float *weights, size_t count,
                    float *out) {
  for (size_t i = 0; i < count; i++) {
    float rise = (line[befores[i] + 1] - line[befores[i]]) * weights[i];

    out[i] = line[befores[i]] + rise;
  }
}

static void cut(const float *above, const float *below, float weight, size_t count,
                uint8_t *cells) {
  for (size_t i = 0; i < count; i++)
    cells[i] = (above[i] - below[i]) * weight < above[i];
}

const NpuMapKernels npu_map_kernels_c = {
    find_best, best_floats, best_bytes, take_ids, count_cells, mix_floats, mix_bytes, stretch, cut,
};
