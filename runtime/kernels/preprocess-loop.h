/* The loop of draw_row() for every vector instruction set. A step's choices are branches that go
 * the same way for a whole row, which costs less than a loop for each combination would.
 *
 * The file that includes this defines, for a step of NPU_PIXEL_STEP pixels:
 *   Samples, Levels   one component, and one channel
 *   Context           what it keeps for a row, and prepare() to fill that
 *   sample_step(), load_samples(), load_line(), store_line(), blend_samples(), zero_samples(),
 *   widen_bytes(), to_levels(), load_levels(), store_step() */
#pragma once

#include <string.h>

#include "runtime/kernels/preprocess.h"

/* A frame is read once, so it should not push the tensor out of the cache. */
INLINE void prefetch_step(const NpuPrefetch *ahead, size_t step) {
  const size_t from = step * ahead->step_bytes, end = from + ahead->step_bytes;
  for (size_t at = from; at < end; at += NPU_CACHE_LINE)
    __builtin_prefetch((const void *)(ahead->start + at + (at < ahead->row_bytes ? 0 : ahead->gap)),
                       0, 0);
}

INLINE void read_windows(const Context *context, const NpuRow *row, int index, size_t step,
                         Samples out[], int slots, int windows) {
  const NpuRowPart *part = &row->parts[index];
  const size_t vector = step * 2 * slots;
  const NpuGatherVector *vectors = part->gather->vectors + vector;
  const uint32_t *starts = part->gather->starts + vector * 2 * windows;
  prefetch_step(&part->ahead, step);
  if (part->weight)
    sample_step(context, index, part, vectors, starts, slots, windows, true, out);
  else
    sample_step(context, index, part, vectors, starts, slots, windows, false, out);
}

INLINE void read_part(const Context *context, const NpuRow *row, int index, size_t step,
                      Samples out[], int slots) {
  const int windows = row->parts[index].gather->windows;
  if (windows == 1)
    read_windows(context, row, index, step, out, slots, 1);
  else if (windows == 2 || slots == 4)
    read_windows(context, row, index, step, out, slots, 2);
  else if (windows == 4 || slots == 2)
    read_windows(context, row, index, step, out, slots, 4);
  else
    read_windows(context, row, index, step, out, slots, 8);
}

INLINE Samples read_lines(const Context *context, const NpuRow *row, int c, size_t step) {
  const Samples top = load_line(row->samples[c] + step * NPU_PIXEL_STEP);
  if (!row->parts[c > 0].weight)
    return top;
  return blend_samples(context, c > 0, top, load_line(row->below[c] + step * NPU_PIXEL_STEP));
}

INLINE bool is_plain(const NpuRowPart *part, size_t step) {
  return step < (size_t)part->gather->n_plain_steps && !part->weight;
}

INLINE void read_step(const Context *context, const NpuRow *row, NpuParts kind, size_t step,
                      Samples samples[3]) {
  if (kind == NPU_PARTS_NONE) {
    samples[0] = load_samples(row->samples[0] + step * NPU_PIXEL_STEP);
    samples[1] = load_samples(row->samples[1] + step * NPU_PIXEL_STEP);
    samples[2] = load_samples(row->samples[2] + step * NPU_PIXEL_STEP);
    return;
  }
  if (kind == NPU_PARTS_LINES)
    samples[0] = read_lines(context, row, 0, step);
  else if (kind == NPU_PARTS_1_LINES && is_plain(row->parts, step))
    samples[0] =
        widen_bytes(row->parts->top + row->parts->gather->plain_start + step * NPU_PIXEL_STEP);
  else
    read_part(context, row, 0, step, samples, kind == NPU_PARTS_3 ? 4 : 1);
  if (kind == NPU_PARTS_LINES || kind == NPU_PARTS_1_LINES) {
    samples[1] = read_lines(context, row, 1, step);
    samples[2] = read_lines(context, row, 2, step);
  } else if (kind == NPU_PARTS_1) {
    samples[1] = samples[2] = zero_samples();
  } else if (kind == NPU_PARTS_1_2) {
    read_part(context, row, 1, step, samples + 1, 2);
  } else if (kind == NPU_PARTS_1_1_1) {
    read_part(context, row, 1, step, samples + 1, 1);
    read_part(context, row, 2, step, samples + 2, 1);
  }
}

INLINE void make_levels(const Context *context, const NpuRow *row, NpuParts kind, size_t step,
                        Levels levels[3]) {
  const NpuRowPart *part = row->parts;
  Samples samples[3];
  if (kind == NPU_PARTS_3 && is_plain(part, step) && row->matrix->identity) {
    const NpuPacking *packing = &part->gather->packing;
    prefetch_step(&part->ahead, step);
    load_levels(context, packing,
                part->top + part->gather->plain_start + step * NPU_PIXEL_STEP * packing->step,
                levels);
    return;
  }
  read_step(context, row, kind, step, samples);
  to_levels(context, row->matrix, samples, levels);
}

/* From a small frame, writing floats is most of the memory traffic. From a large one, asking for
 * them early only delays the frame's rows. */
INLINE void prefetch_floats(uint8_t *const out[3], size_t at) {
  const size_t distance = (size_t)16 * NPU_CACHE_LINE;
  for (size_t i = 0; i < 6; i++)
    __builtin_prefetch(
        (const void *)((uintptr_t)out[i / 2] + at + distance + i % 2 * NPU_CACHE_LINE), 1);
}

/* A step is stored only after the next one is read, which hides the length of its arithmetic. A
 * last step that is not whole goes through a buffer. */
INLINE void draw_steps(const NpuRow *row, NpuParts kind, const NpuStore *store) {
  const size_t element = npu_store_element(store->kind), third = NPU_PIXEL_STEP * element;
  const size_t pixel = store->packed ? 3 * element : element, advance = NPU_PIXEL_STEP * pixel;
  const size_t rest = row->n % NPU_PIXEL_STEP, n_steps = row->n / NPU_PIXEL_STEP + (rest > 0);
  uint8_t tail[sizeof(float) * 3 * NPU_PIXEL_STEP], *out[3];
  Context context;
  Levels next[3];

  prepare(&context, row);
  for (int i = 0; i < 3; i++)
    out[i] = store->packed || i >= store->n_channels ? row->out[0] + i * third : row->out[i];
  make_levels(&context, row, kind, 0, next);
  for (size_t step = 1, at = 0; step <= n_steps; step++, at += advance) {
    Levels levels[3] = {next[0], next[1], next[2]};
    if (step < n_steps) {
      make_levels(&context, row, kind, step, next);
    } else if (rest > 0) {
      for (int i = 0; i < 3; i++)
        out[i] = tail + i * third;
      at = 0;
    }
    if ((kind == NPU_PARTS_LINES || kind == NPU_PARTS_1_LINES) && element == sizeof(float))
      prefetch_floats(out, at);
    store_step(&context, store, levels, out, at);
  }
  for (int i = 0; rest > 0 && i < (store->packed ? 1 : store->n_channels); i++)
    memcpy(row->out[i] + (n_steps - 1) * advance, tail + i * third, rest * pixel);
}

/* A step from lines is so short that the two usual stores are worth loops of their own. */
INLINE void draw_short_steps(const NpuRow *row, NpuParts kind) {
  const NpuStore *store = row->store;
  if (store->kind == NPU_STORE_FLIPPED && store->packed)
    draw_steps(row, kind, &(NpuStore){NPU_STORE_FLIPPED, 3, true, store->flip});
  else if (store->kind == NPU_STORE_FP32 && store->n_channels == 3 && !store->packed)
    draw_steps(row, kind,
               &(NpuStore){NPU_STORE_FP32, 3,
                           .scales = {store->scales[0], store->scales[1], store->scales[2]},
                           .biases = {store->biases[0], store->biases[1], store->biases[2]}});
  else
    draw_steps(row, kind, store);
}

/* A function for each kind, so that the registers of one loop do not depend on the others. */

static void draw_1(const NpuRow *row) {
  draw_steps(row, NPU_PARTS_1, row->store);
}

static void draw_1_2(const NpuRow *row) {
  draw_steps(row, NPU_PARTS_1_2, row->store);
}

static void draw_1_1_1(const NpuRow *row) {
  draw_steps(row, NPU_PARTS_1_1_1, row->store);
}

static void draw_3(const NpuRow *row) {
  draw_steps(row, NPU_PARTS_3, row->store);
}

static void draw_samples(const NpuRow *row) {
  draw_steps(row, NPU_PARTS_NONE, row->store);
}

static void draw_lines(const NpuRow *row) {
  draw_short_steps(row, NPU_PARTS_LINES);
}

static void draw_1_lines(const NpuRow *row) {
  draw_short_steps(row, NPU_PARTS_1_LINES);
}

static void draw_row(const NpuRow *row) {
  static void (*const kinds[])(const NpuRow *) = {
      [NPU_PARTS_1] = draw_1,
      [NPU_PARTS_1_2] = draw_1_2,
      [NPU_PARTS_1_1_1] = draw_1_1_1,
      [NPU_PARTS_3] = draw_3,
      [NPU_PARTS_NONE] = draw_samples,
      [NPU_PARTS_LINES] = draw_lines,
      [NPU_PARTS_1_LINES] = draw_1_lines,
  };
  kinds[row->kind](row);
}

INLINE void write_lines(const NpuRowPart *part, int n, int16_t *const lines[], int slots,
                        int windows) {
  const NpuGatherVector *vectors = part->gather->vectors;
  const uint32_t *starts = part->gather->starts;
  int16_t *const to[3] = {lines[0], lines[slots > 1], lines[slots > 2 ? 2 : 0]};
  for (int x = 0; x < n; x += NPU_PIXEL_STEP) {
    Samples samples[3];
    sample_step(NULL, 0, part, vectors, starts, slots, windows, false, samples);
    for (int c = 0; c < slots && c < 3; c++)
      store_line(to[c] + x, samples[c]);
    vectors += (size_t)2 * slots;
    starts += (size_t)4 * slots * windows;
  }
}

INLINE void write_slots(const NpuRowPart *part, int n, int16_t *const lines[], int slots) {
  const int windows = part->gather->windows;
  if (windows == 1)
    write_lines(part, n, lines, slots, 1);
  else if (windows == 2 || slots == 4)
    write_lines(part, n, lines, slots, 2);
  else if (windows == 4 || slots == 2)
    write_lines(part, n, lines, slots, 4);
  else
    write_lines(part, n, lines, slots, 8);
}

static void make_lines(const NpuGather *gather, const uint8_t *row, int n, int16_t *const lines[]) {
  const NpuRowPart part = {gather, row};
  if (gather->slots == 1)
    write_slots(&part, n, lines, 1);
  else if (gather->slots == 2)
    write_slots(&part, n, lines, 2);
  else
    write_slots(&part, n, lines, 4);
}
