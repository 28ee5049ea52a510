/* The map kernels, for any vector unit. The including file first defines:
 *   mask_of(bytes), with MASK_BITS bits for each byte that a comparison has set;
 *   narrow(four vectors of values up to 255), widen(address of LANES bytes), evens(a, b), odds(a,
 * b); greater(a, b) of floats that are not NaN, and greatest_lane(a), in every lane; least_key(low,
 * high): lane by lane, the lesser of two of the keys high * 256 + low; least(a, b) and
 * least_lane(a) of such keys; permute(values, places); fold(EIGHT vectors). */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "runtime/kernels/maps-types.h"

#define PLAIN npu_map_kernels_c

INLINE Bytes load(const void *at) {
  Bytes bytes;

  memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

INLINE void store(void *at, Bytes bytes) {
  memcpy(at, &bytes, sizeof bytes);
}

INLINE Floats all(float value) {
  return value - (Floats){0};
}

INLINE Bytes all_bytes(size_t value) {
  return (uint8_t)value + (Bytes){0};
}

INLINE Ints choose(Ints wanted, Ints a, Ints b) {
  return (wanted & a) | (~wanted & b);
}

/* The start of the group of @step cells after the one at @at. The last overlaps the one before. */
INLINE size_t advance(size_t at, size_t step, size_t count) {
  return at + step < count && at + 2 * step > count ? count - step : at + step;
}

/* NaN and infinity become the least of all values. */
INLINE Floats load_finite(const uint8_t *at) {
  Floats values = (Floats)load(at);

  return (Floats)choose(values < all(INFINITY), (Ints)values, (Ints)all(-INFINITY));
}

/* Of at least LANES floats. */
INLINE size_t best_of(const uint8_t *values, size_t count) {
  Floats top = load_finite(values + 4 * (count - LANES));

  for (size_t i = 0; i + LANES < count; i += LANES)
    top = greater(top, load_finite(values + 4 * i));
  top = greatest_lane(top);
  if (top[0] == -INFINITY)
    return 0;
  for (size_t i = 0;; i = advance(i, LANES, count)) {
    uint64_t found = mask_of((Bytes)((Floats)load(values + 4 * i) == top));

    if (found)
      return i + (size_t)__builtin_ctzll(found) / (sizeof(float) * MASK_BITS);
  }
}

static size_t find_best(const float *values, size_t count) {
  return count < LANES ? PLAIN.find_best(values, count) : best_of((const uint8_t *)values, count);
}

static void best_float_planes(const NpuMapBlock block, uint8_t *best) {
  for (size_t at = 0; at < block.cells; at = advance(at, WIDTH, block.cells)) {
    Floats top[4] = {all(-INFINITY), all(-INFINITY), all(-INFINITY), all(-INFINITY)};
    Ints places[4] = {{0}}, place = {0};

    for (size_t channel = 0; channel < block.channels; channel++, place += 1) {
      const uint8_t *plane = block.data + channel * block.channel_stride + 4 * at;

      /* These are more streams than the processor follows. */
      for (size_t i = 0; i < sizeof top; i += 64)
        __builtin_prefetch((const void *)((uintptr_t)plane + 512 + i), 0, 2);
      for (size_t i = 0; i < 4; i++) {
        Floats values = load_finite(plane + i * WIDTH);

        places[i] = choose(values > top[i], place, places[i]);
        top[i] = greater(top[i], values);
      }
    }
    store(best + at, narrow(places));
  }
}

static void best_floats(const NpuMapBlock *given, uint8_t *best) {
  const NpuMapBlock block = *given;

  if (block.cell_stride == sizeof(float) && block.cells >= WIDTH) {
    best_float_planes(block, best);
  } else if (block.channel_stride == sizeof(float) && block.channels >= LANES) {
    for (size_t i = 0; i < block.cells; i++)
      best[i] = (uint8_t)best_of(block.data + i * block.cell_stride, block.channels);
  } else {
    PLAIN.best_floats(given, best);
  }
}

static void best_byte_planes(const NpuMapBlock block, uint8_t flip, uint8_t *best) {
  for (size_t at = 0; at < block.cells; at = advance(at, WIDTH, block.cells)) {
    Bytes top = {0}, places = {0};

    for (size_t channel = 0; channel < block.channels; channel++) {
      Bytes values = load(block.data + channel * block.channel_stride + at) ^ flip;
      Ints higher = (Ints)(values > top);

      places = (Bytes)choose(higher, (Ints)all_bytes(channel), (Ints)places);
      top = (Bytes)choose(higher, (Ints)values, (Ints)top);
    }
    store(best + at, places);
  }
}

/* A value's complement and its channel make one key, so that the least key is the first best. The
 * last vector of a cell runs on into the next cell, whose bytes get the worst value. */
INLINE void best_byte_cells(const NpuMapBlock block, size_t whole, uint8_t flip, uint8_t *best) {
  const Bytes complement = all_bytes(flip ^ 0xff);
  Bytes lanes;

  for (size_t i = 0; i < WIDTH; i++)
    lanes[i] = (uint8_t)i;
  const Bytes last = lanes + all_bytes(whole), past = (Bytes)(last > all_bytes(block.channels - 1));
  for (size_t i = 0; i < block.cells; i++) {
    const uint8_t *cell = block.data + i * block.cell_stride;
    Shorts keys = least_key(last, (load(cell + whole) ^ complement) | past);

    for (size_t at = 0; at < whole; at += WIDTH)
      keys = least(keys, least_key(lanes + all_bytes(at), load(cell + at) ^ complement));
    best[i] = (uint8_t)least_lane(keys);
  }
}

static void best_bytes(const NpuMapBlock *block, uint8_t flip, uint8_t *best) {
  const size_t whole = (block->channels - 1) / WIDTH * WIDTH;
  NpuMapBlock most = *block, rest = *block;

  if (block->cell_stride == 1 && block->cells >= WIDTH) {
    best_byte_planes(*block, flip, best);
    return;
  }
  if (block->channel_stride == 1 && block->cell_stride > 0) {
    size_t unsafe = (whole + WIDTH - block->channels + block->cell_stride - 1) / block->cell_stride;

    rest.cells = unsafe < block->cells ? unsafe : block->cells;
  }
  most.cells -= rest.cells;
  rest.data += most.cells * block->cell_stride;
  if (whole == 0)
    best_byte_cells(most, 0, flip, best);
  else
    best_byte_cells(most, whole, flip, best);
  PLAIN.best_bytes(&rest, flip, best + most.cells);
}

INLINE Bytes take_group(const uint8_t *ids, size_t size, uint32_t last) {
  Ints taken[4];

  if (size == 1)
    return load(ids) & (Bytes)(load(ids) <= all_bytes(last));
  for (size_t i = 0; i < 4; i++, ids += LANES * size) {
    Ints low = (Ints)load(ids);

    if (size == 8)
      low = evens(low, (Ints)load(ids + WIDTH)) | (odds(low, (Ints)load(ids + WIDTH)) != 0);
    taken[i] = low & ((Words)low <= last);
  }
  return narrow(taken);
}

static void take_ids(const uint8_t *ids, size_t size, size_t count, uint32_t last, uint8_t *cells) {
  if (count < WIDTH) {
    PLAIN.take_ids(ids, size, count, last, cells);
    return;
  }
  for (size_t at = 0; at < count; at = advance(at, WIDTH, count))
    store(cells + at, size == 1   ? take_group(ids + at, 1, last)
                      : size == 4 ? take_group(ids + 4 * at, 4, last)
                                  : take_group(ids + 8 * at, 8, last));
}

/* Nearly every vector of a mask holds one class, or two. */
static void count_cells(const uint8_t *cells, size_t count, uint32_t counts[256]) {
  const uint64_t every = mask_of(all_bytes(0xff));
  size_t at = 0;

  while (at + WIDTH <= count) {
    const uint8_t first = cells[at], last = cells[at + WIDTH - 1];
    const uint64_t firsts = mask_of((Bytes)(load(cells + at) == first));
    const size_t start = at;

    at += WIDTH;
    if (firsts == every) {
      while (at + WIDTH <= count && mask_of((Bytes)(load(cells + at) == first)) == every)
        at += WIDTH;
      counts[first] += (uint32_t)(at - start);
    } else if ((firsts | mask_of((Bytes)(load(cells + start) == last))) == every) {
      uint32_t share = (uint32_t)__builtin_popcountll(firsts) / MASK_BITS;

      counts[first] += share;
      counts[last] += WIDTH - share;
    } else {
      PLAIN.count(cells + start, WIDTH, counts);
    }
  }
  PLAIN.count(cells + at, count - at, counts);
}

INLINE Floats load_reals(const uint8_t *at, const NpuByteCoding *coding) {
  if (!coding)
    return (Floats)load(at);
  return __builtin_convertvector((widen(at) ^ coding->flip) - coding->zero_point, Floats) *
         coding->scale;
}

enum {
  MIX_RUN = 64
};

/* Each of the eight sums is made for a run of cells before the next is. Planes often lie a multiple
 * of a page apart, and then the cache cannot hold a line of each. */
INLINE void mix_planes(const NpuMapBlock block, const NpuByteCoding *coding, const float *weights,
                       float *sums) {
  for (size_t start = 0, count; start < block.cells; start += count) {
    Floats parts[MIX_RUN / LANES][8];

    start = start + LANES > block.cells ? block.cells - LANES : start;
    count = block.cells - start < MIX_RUN ? block.cells - start : MIX_RUN;
    for (size_t i = 0; i < 8; i++) {
      for (size_t at = 0, k = 0; at < count; at = advance(at, LANES, count), k++) {
        const uint8_t *first = block.data + (start + at) * block.cell_stride;
        Floats sum = {0};

        for (size_t channel = i; channel < i + block.channels; channel += 8) {
          Floats product =
              load_reals(first + channel * block.channel_stride, coding) * weights[channel];

          sum += product;
        }
        parts[k][i] = sum;
      }
    }
    for (size_t at = 0, k = 0; at < count; at = advance(at, LANES, count), k++) {
      const Floats *s = parts[k];

      store(sums + start + at,
            (Bytes)(((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]))));
    }
  }
}

INLINE void mix_cells(const NpuMapBlock block, const NpuByteCoding *coding,
                      const float *restrict weights, float *restrict sums) {
  const size_t size = coding ? 1 : sizeof(float);

  for (size_t at = 0; at < block.cells; at++) {
    const uint8_t *cell = block.data + at * block.cell_stride;
    Floats s[EIGHT] = {{0}};

    for (size_t channel = 0; channel < block.channels; channel += 8) {
      for (size_t i = 0, next = channel; i < EIGHT; i++, next += LANES) {
        Floats product = load_reals(cell + next * size, coding) * (Floats)load(weights + next);

        s[i] += product;
      }
    }
    FourFloats pairs = fold(s);
    sums[at] = (pairs[0] + pairs[1]) + (pairs[2] + pairs[3]);
  }
}

/* False for a block that vectors do not suit. */
INLINE bool mix(const NpuMapBlock *block, const NpuByteCoding *coding, const float *weights,
                float *sums) {
  const size_t size = coding ? 1 : sizeof(float);
  const bool planes = block->cell_stride == size && block->cells >= LANES;

  if (block->channels % 8 || (!planes && block->channel_stride != size))
    return false;
  /* The usual count of prototypes, as a constant, unrolls the loops. */
  const NpuMapBlock usual = {block->data, block->cell_stride, block->channel_stride, block->cells,
                             32};
  if (planes && block->channels == usual.channels)
    mix_planes(usual, coding, weights, sums);
  else if (planes)
    mix_planes(*block, coding, weights, sums);
  else if (block->channels == usual.channels)
    mix_cells(usual, coding, weights, sums);
  else
    mix_cells(*block, coding, weights, sums);
  return true;
}

static void mix_floats(const NpuMapBlock *block, const float *weights, float *sums) {
  if (!mix(block, NULL, weights, sums))
    PLAIN.mix_floats(block, weights, sums);
}

static void mix_bytes(const NpuMapBlock *block, const NpuByteCoding *given, const float *weights,
                      float *sums) {
  const NpuByteCoding coding = *given;

  if (!mix(block, &coding, weights, sums))
    PLAIN.mix_bytes(block, given, weights, sums);
}

static void stretch(const float *line, const int32_t *befores, const float *weights, size_t count,
                    float *out) {
  for (size_t at = 0; at < count; at += LANES) {
    const float *first = line + befores[at];

    if (befores[at + LANES - 1] - befores[at] >= LANES) {
      PLAIN.stretch(line, befores + at, weights + at, LANES, out + at);
      continue;
    }
    Ints places = (Ints)load(befores + at) - befores[at];
    Floats before = permute((Floats)load(first), places);
    Floats rise = (permute((Floats)load(first + 1), places) - before) * (Floats)load(weights + at);
    store(out + at, (Bytes)(before + rise));
  }
}

static void cut(const float *above, const float *below, float weight, size_t count,
                uint8_t *cells) {
  for (size_t at = 0; at < count; at += WIDTH) {
    Ints inside[4];

    for (size_t i = 0; i < 4; i++) {
      Floats top = (Floats)load(above + at + i * LANES);

      inside[i] = ((top - (Floats)load(below + at + i * LANES)) * weight < top) & 1;
    }
    store(cells + at, narrow(inside));
  }
}

#define NPU_MAP_KERNELS                                                                            \
  { find_best, best_floats, best_bytes, take_ids, count_cells, mix_floats, mix_bytes, stretch, cut }
