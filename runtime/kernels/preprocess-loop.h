/* The loop of draw_row() for every vector instruction set. A step's choices are branches that go
 * the same way for a whole row, which costs less than a loop for each combination would.
 *
 * The file that includes this defines, for a step of NPU_PIXEL_STEP pixels:
 *   Samples, Levels   one component, and one channel
 *   Context           what it keeps for a row, and prepare() to fill that
 *   sample_step(), load_samples(), zero_samples(), to_levels(), store_step() */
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

INLINE void read_step(const Context *context, const NpuRow *row, NpuParts kind, size_t step,
                      Samples samples[3]) {
  if (kind == NPU_PARTS_NONE) {
    samples[0] = load_samples(row->samples[0] + step * NPU_PIXEL_STEP);
    samples[1] = load_samples(row->samples[1] + step * NPU_PIXEL_STEP);
    samples[2] = load_samples(row->samples[2] + step * NPU_PIXEL_STEP);
    return;
  }
  read_part(context, row, 0, step, samples, kind == NPU_PARTS_3 ? 4 : 1);
  if (kind == NPU_PARTS_1) {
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
  Samples samples[3];
  read_step(context, row, kind, step, samples);
  to_levels(context, row->matrix, samples, levels);
}

/* A step is stored only after the next one is read, which hides the length of its arithmetic. A
 * last step that is not whole goes through a buffer. */
INLINE void draw_steps(const NpuRow *row, NpuParts kind) {
  const NpuStore *store = row->store;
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
    store_step(&context, store, levels, out, at);
  }
  for (int i = 0; rest > 0 && i < (store->packed ? 1 : store->n_channels); i++)
    memcpy(row->out[i] + (n_steps - 1) * advance, tail + i * third, rest * pixel);
}

static void draw_row(const NpuRow *row) {
  switch (row->kind) {
  case NPU_PARTS_1:
    draw_steps(row, NPU_PARTS_1);
    break;
  case NPU_PARTS_1_2:
    draw_steps(row, NPU_PARTS_1_2);
    break;
  case NPU_PARTS_1_1_1:
    draw_steps(row, NPU_PARTS_1_1_1);
    break;
  case NPU_PARTS_3:
    draw_steps(row, NPU_PARTS_3);
    break;
  case NPU_PARTS_NONE:
    draw_steps(row, NPU_PARTS_NONE);
    break;
  }
}
