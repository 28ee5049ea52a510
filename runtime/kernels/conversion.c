/* Cuts a conversion into boxes, and writes its padding. */
#include "runtime/kernels/conversion.h"

#include <string.h>

/* Part of one axis: @length indices from @start, repeated back to back @runs times, and all that
 * @repeats times, @period apart. */
typedef struct {
  int64_t start, length, runs, repeats, period;
} Stretch;

typedef struct {
  const NpuConversion *conversion;
  const uint8_t *from;
  uint8_t *to;
  Stretch stretches[SIMA_EV_MAX_RANK];
} Walk;

static int64_t min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static int64_t locate(const NpuConversionSide *side, int rank, const int64_t *at,
                      int64_t *byte_stride) {
  int64_t offset = 0;
  NpuTile tile;

  if (!side->tiling.tiled) {
    for (int axis = 0; axis < rank; axis++)
      offset += at[axis] * side->stride[axis];
    *byte_stride = 1;
    return offset;
  }
  npu_tiling_find(&side->tiling, at, &tile);
  *byte_stride = tile.byte_stride;
  return npu_tile_pixel(&tile, at[NPU_N], at[NPU_D], at[NPU_H], at[NPU_W]) +
         npu_tile_channel(&tile, at[NPU_C]);
}

static void locate_all(const NpuConversion *self, const int64_t *at, int64_t *offsets,
                       int64_t *byte_strides) {
  offsets[NPU_FROM] = locate(&self->from, self->rank, at, &byte_strides[NPU_FROM]);
  offsets[NPU_TO] = locate(&self->to, self->rank, at, &byte_strides[NPU_TO]);
  offsets[NPU_FROM_QUANT] = self->from.quant_axis < 0 ? 0 : at[self->from.quant_axis];
  offsets[NPU_TO_QUANT] = self->to.quant_axis < 0 ? 0 : at[self->to.quant_axis];
}

/* Offsets are linear within a box, so one step from its corner gives a loop's strides. */
static void add_loop(const NpuConversion *self, NpuBox *box, int64_t *corner, int axis,
                     int64_t count, int64_t step) {
  int64_t byte_strides[2];

  if (count == 1)
    return;
  NpuLoop *loop = &box->loops[box->depth++];
  loop->count = count;
  corner[axis] += step;
  locate_all(self, corner, loop->stride, byte_strides);
  corner[axis] -= step;
  for (int i = 0; i < NPU_OPERANDS; i++)
    loop->stride[i] -= box->start[i];
}

static void run_stretches(const Walk *walk) {
  const NpuConversion *self = walk->conversion;
  int64_t corner[SIMA_EV_MAX_RANK];
  NpuBox box;

  for (int axis = 0; axis < SIMA_EV_MAX_RANK; axis++)
    corner[axis] = walk->stretches[axis].start;
  box.depth = 0;
  locate_all(self, corner, box.start, box.byte_stride);
  for (int axis = 0; axis < self->rank; axis++) {
    const Stretch *stretch = &walk->stretches[axis];

    add_loop(self, &box, corner, axis, stretch->length, 1);
    add_loop(self, &box, corner, axis, stretch->runs, stretch->length);
    add_loop(self, &box, corner, axis, stretch->repeats, stretch->period);
  }
  npu_conversion_run_box(self, &box, walk->from, walk->to);
}

/* The tile size along @axis, or 0 if no tile ends inside it. */
static int64_t cut_size(const NpuConversionSide *side, int axis) {
  return side->tiling.tiled && side->tiling.tiles[axis] > 1 ? side->tiling.tile[axis] : 0;
}

/* How far one stride holds from @at: to the end of a channel block, of a tile, or of the axis.
 * Gives in @even how far equal runs of that length go on from there. */
static int64_t run_length(const NpuConversionSide *side, int axis, int64_t at, int64_t size,
                          int64_t *even) {
  const NpuTiling *tiling = &side->tiling;
  int64_t tile = cut_size(side, axis), local = tile ? at % tile : at;
  int64_t length = tile ? min(tile - local, size - at) : size - at;

  *even = length;
  if (tiling->tiled && axis == NPU_C && (tiling->flags & SIMA_EV_TILED_CHANNEL_BLOCKS)) {
    length = min(length, tiling->block - local % tiling->block);
    if (length < tiling->block)
      *even = length;
  } else if (tile && length == tile) {
    *even = (size - at) / tile * tile;
  }
  return length;
}

static void walk_axis(Walk *walk, int axis);

static void walk_span(Walk *walk, int axis, int64_t start, int64_t period, int64_t repeats) {
  const NpuConversion *self = walk->conversion;

  for (int64_t at = start, end = start + period; at < end;) {
    int64_t from_even, to_even;
    int64_t from = run_length(&self->from, axis, at, self->size[axis], &from_even);
    int64_t to = run_length(&self->to, axis, at, self->size[axis], &to_even);
    int64_t length = min(min(from, to), end - at);
    int64_t reach = min(from == length ? from_even : from, to == length ? to_even : to);
    int64_t runs = min(reach, end - at) / length;

    walk->stretches[axis] = (Stretch){at, length, runs, repeats, period};
    walk_axis(walk, axis + 1);
    at += runs * length;
  }
}

/* After how many indices the two sides' tiles line up again, or 0 if they never do. */
static int64_t common_period(const NpuConversion *self, int axis) {
  const NpuConversionSide *sides[] = {&self->from, &self->to};
  int64_t period = 1;

  for (int i = 0; i < 2; i++) {
    const NpuTiling *tiling = &sides[i]->tiling;
    int64_t cut = cut_size(sides[i], axis), divisor = period;

    if (!cut && tiling->tiled && axis == NPU_C)
      cut = tiling->block;
    if (!cut)
      continue;
    for (int64_t rest = cut; rest;) {
      int64_t next = divisor % rest;

      divisor = rest;
      rest = next;
    }
    if (period / divisor > self->size[axis] / cut)
      return 0;
    period = period / divisor * cut;
  }
  return period;
}

static void walk_axis(Walk *walk, int axis) {
  if (axis == walk->conversion->rank) {
    run_stretches(walk);
    return;
  }
  int64_t size = walk->conversion->size[axis], period = common_period(walk->conversion, axis);
  int64_t repeats = period ? size / period : 0;

  if (repeats)
    walk_span(walk, axis, 0, period, repeats);
  walk_span(walk, axis, repeats * period, size - repeats * period, 1);
}

static void zero_tile_padding(const NpuTiling *tiling, uint8_t *to) {
  for (int64_t i = 0; i < tiling->count; i++) {
    NpuTile tile;

    npu_tiling_get(tiling, i, &tile);
    /* Unless channels are padded, the elements fill the start of the tile. */
    int64_t filled =
        tile.size[NPU_C] % tile.block ? 0 : tile.size[NPU_C] / tile.block * tile.block_stride;
    memset(to + tile.offset + filled, 0, tile.nbytes - filled);
  }
}

static void zero_padding(const NpuConversion *self, uint8_t *to) {
  const NpuTiling *tiling = &self->to.tiling;
  int64_t used = npu_element_size(self->to.dtype);

  for (int axis = 0; axis < self->rank; axis++)
    used *= self->size[axis];
  if (used == self->to_nbytes)
    return;
  if (tiling->tiled) {
    zero_tile_padding(tiling, to);
    memset(to + tiling->nbytes, 0, self->to_nbytes - tiling->nbytes);
  } else {
    memset(to, 0, self->to_nbytes);
  }
}

void npu_conversion_run(const NpuConversion *self, const uint8_t *from, uint8_t *to) {
  Walk walk = {self, from, to};

  zero_padding(self, to);
  walk_axis(&walk, 0);
}
