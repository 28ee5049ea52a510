/* Where the output's pixels are. Every layout is seen as up to three layers, each holding some of
 * the channels, and cut into a grid of cells whose rows are runs of evenly spaced pixels. */
#pragma once

#include <npu/tensor-abi.h>

#include "runtime/base/private.h"
#include "runtime/kernels/image.h"

typedef struct {
  gint first_channel, n_channels;
  gsize pixel_bytes; /* padding included */
  gsize offsets[3];  /* of each channel's lowest byte in a pixel */
  gsize byte_stride; /* from there to its next byte */
} NpuLayer;

typedef struct {
  guint32 offset, pitch;
} NpuCell;

typedef struct {
  gint width, height, n_items, n_layers;
  NpuLayer layers[3];
  gint cell_width, cell_height, n_columns, n_bands;
  NpuCell *cells; /* by item, layer, band and column */
  GArray *gaps;   /* padding outside the pixels */
} NpuCanvas;

/* @desc is valid. Clear @self even after a failure. */
gboolean npu_canvas_init(NpuCanvas *self, const sima_ev_tensor_desc *desc, GError **error);
void npu_canvas_clear(NpuCanvas *self);

/* One layer of one item of a tensor in memory. */
typedef struct {
  const NpuCanvas *canvas;
  const NpuCell *cells;
  gsize pixel_bytes;
  guint8 *data;
} NpuSurface;

NpuSurface npu_canvas_get_surface(const NpuCanvas *self, guint8 *data, guint item, gint layer);

/* May write zeros over the item's pixels too, so it comes first. */
void npu_canvas_zero_gaps(const NpuCanvas *self, guint8 *data, guint item);

/* The start of row @y, for a canvas of one column. */
guint8 *npu_surface_get_row(const NpuSurface *self, gint y);

/* Copies rows that are @pitch bytes apart into @rect. */
void npu_surface_copy(const NpuSurface *self, NpuRect rect, const guint8 *rows, gsize pitch);

/* Fills @rect from @pattern, which is @size bytes of equal pixels. */
void npu_surface_fill(const NpuSurface *self, NpuRect rect, const guint8 *pattern, gsize size);
