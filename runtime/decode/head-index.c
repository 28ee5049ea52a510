/* Tile arithmetic is done once, into a table, so that a read costs a look-up. */
#include "runtime/decode/head.h"
#include "runtime/kernels/tiling.h"
#include "runtime/tensor/tensor.h"

typedef struct {
  const NpuHead *head;
  gboolean tiled;
  NpuTiling tiling;
  NpuTile tile; /* of the value last located */
} Locator;

static gboolean tile_holds(const NpuTile *tile, const gint64 at[NPU_AXES]) {
  for (guint axis = 0; axis < NPU_AXES; axis++) {
    if (at[axis] < tile->start[axis] || at[axis] >= tile->start[axis] + tile->size[axis])
      return FALSE;
  }
  return TRUE;
}

static gint64 locate(Locator *self, guint item, guint cell, guint channel) {
  const NpuHead *head = self->head;
  const sima_ev_strided_desc *shape = &head->desc.logical;
  gint64 at[NPU_AXES] = {0}, offset = 0;

  for (gint axis = (gint)shape->rank - 1; axis >= 0; axis--) {
    guint position = axis == head->batch_axis ? item : channel;
    if (axis != head->batch_axis && axis != head->channel_axis) {
      position = cell % (guint)shape->sizes[axis];
      cell /= (guint)shape->sizes[axis];
    }
    if (self->tiled)
      at[npu_tiling_axis(head->desc.physical.tiled.axis_semantics[axis])] = position;
    else
      offset += position * head->desc.physical.strided.strides_bytes[axis];
  }
  if (!self->tiled)
    return offset;
  if (!tile_holds(&self->tile, at))
    npu_tiling_find(&self->tiling, at, &self->tile);
  return npu_tile_pixel(&self->tile, at[NPU_N], at[NPU_D], at[NPU_H], at[NPU_W]) +
         npu_tile_channel(&self->tile, at[NPU_C]);
}

/* The length of the run that starts at @channel. */
static guint measure_run(Locator *self, guint channel, gsize *stride) {
  const NpuHead *head = self->head;
  const NpuTile *tile = &self->tile;

  *stride = 0;
  if (head->channel_axis < 0)
    return 1;
  if (!self->tiled) {
    *stride = head->desc.physical.strided.strides_bytes[head->channel_axis];
    return head->channels;
  }
  if (head->desc.physical.tiled.axis_semantics[head->channel_axis] != SIMA_EV_AXIS_C)
    return 1;
  locate(self, 0, 0, channel);
  *stride = tile->stride[NPU_C];
  return (guint)MIN(tile->block, tile->start[NPU_C] + tile->size[NPU_C] - channel);
}

static void index_runs(NpuHead *self, Locator *locator) {
  NpuHeadIndex *index = &self->index;

  index->run_of = g_new(guint, self->channels);
  index->run_starts = g_new(guint, self->channels + 1);
  for (guint channel = 0; channel < self->channels; index->n_runs++) {
    index->run_starts[index->n_runs] = channel;
    for (guint left = measure_run(locator, channel, &index->channel_stride); left > 0; left--)
      index->run_of[channel++] = index->n_runs;
  }
  index->run_starts[index->n_runs] = self->channels;
}

static void index_offsets(NpuHead *self, Locator *locator) {
  NpuHeadIndex *index = &self->index;
  gsize entries = (gsize)self->batch * self->cells * index->n_runs;

  index->offsets = g_new0(guint32, entries);
  if (locator->tiled && index->element > 1 &&
      self->desc.physical.tiled.flags & SIMA_EV_TILED_BYTE_PLANES)
    index->planes = g_new(guint32, entries);
  for (guint run = 0; run < index->n_runs; run++) {
    for (guint i = 0; i < self->batch * self->cells; i++) {
      gsize entry = (gsize)i * index->n_runs + run;
      index->offsets[entry] =
          (guint32)locate(locator, i / self->cells, i % self->cells, index->run_starts[run]);
      if (index->planes)
        index->planes[entry] = (guint32)locator->tile.byte_stride;
    }
  }
}

static gboolean is_even(const NpuHead *self) {
  const guint32 *offsets = self->index.offsets;

  for (guint item = 0; item < self->batch; item++, offsets += self->cells) {
    for (guint i = 2; i < self->cells; i++) {
      if (offsets[i] - offsets[i - 1] != offsets[1] - offsets[0])
        return FALSE;
    }
  }
  return TRUE;
}

static void index_scales(NpuHead *self) {
  const sima_ev_quant_desc *quant = &self->desc.quant;
  const gfloat *scales = (const gfloat *)(guintptr)quant->scale_addr;
  const gint32 *zero_points = (const gint32 *)(guintptr)quant->zero_point_addr;
  gboolean per_axis = quant->scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE;
  gboolean per_tensor = quant->scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE;
  guint count = per_axis ? quant->param_count : 1;
  NpuHeadIndex *index = &self->index;

  index->scales = g_new(gfloat, count);
  index->zero_points = g_new(gint32, count);
  for (guint i = 0; i < count; i++) {
    index->scales[i] = per_tensor ? quant->scale : per_axis && scales ? scales[i] : 1;
    index->zero_points[i] = per_tensor                ? quant->zero_point
                            : per_axis && zero_points ? zero_points[i]
                                                      : 0;
  }
  index->cells_per_scale = 1;
  for (gint axis = (gint)self->desc.logical.rank - 1; axis > (gint)quant->quant_axis; axis--) {
    if (axis != self->batch_axis && axis != self->channel_axis)
      index->cells_per_scale *= self->desc.logical.sizes[axis];
  }
}

void npu_head_prepare(NpuHead *self) {
  Locator locator = {self, self->desc.physical_kind == SIMA_EV_LAYOUT_TILED};

  if (locator.tiled)
    npu_tiling_init(&locator.tiling, &self->desc);
  self->index.element = npu_dtype_size(self->desc.dtype);
  index_runs(self, &locator);
  index_offsets(self, &locator);
  self->index.even = self->index.n_runs == 1 && is_even(self);
  index_scales(self);
}

void npu_head_clear(NpuHead *self) {
  g_free(self->name);
  g_free(self->index.run_of);
  g_free(self->index.run_starts);
  g_free(self->index.offsets);
  g_free(self->index.planes);
  g_free(self->index.scales);
  g_free(self->index.zero_points);
}
