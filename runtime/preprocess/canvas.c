#include "runtime/preprocess/canvas.h"

#include <string.h>

#include "runtime/kernels/tiling.h"

#define MAX_CELLS (1 << 24)
/* A wider pixel is not worth staging with its padding. */
#define MAX_PIXEL_BYTES 256
#define NARROW_PITCH 256

typedef struct {
  guint item;
  gsize offset, size;
} Gap;

static NpuTile find_tile(const NpuTiling *tiling, gint item, gint y, gint x, gint channel) {
  const int64_t at[NPU_AXES] = {[NPU_N] = item, [NPU_H] = y, [NPU_W] = x, [NPU_C] = channel};
  NpuTile tile;
  npu_tiling_find(tiling, at, &tile);
  return tile;
}

/* Whether the bytes from each pixel of a row to the next are that pixel's alone, and in bounds. */
static gboolean has_runs(const NpuTiling *tiling) {
  const NpuTile tile = find_tile(tiling, 0, 0, 0, 0);
  const gint64 pixel = tile.stride[NPU_W];
  gint64 end = pixel * tile.size[NPU_W];
  if (tiling->tiled)
    return TRUE;
  for (gint axis = 0; axis < NPU_AXES; axis++) {
    const gint64 reach = (tile.size[axis] - 1) * tile.stride[axis];
    if (axis == NPU_W || reach == 0 || (axis == NPU_C && reach + tiling->element <= pixel))
      continue;
    if (tile.stride[axis] < pixel * tile.size[NPU_W])
      return FALSE;
    end += reach;
  }
  return pixel >= tiling->element && pixel <= MAX_PIXEL_BYTES && end <= tile.nbytes;
}

static void plan_layers(NpuCanvas *self, const NpuTiling *tiling, gboolean runs) {
  NpuLayer *layer = NULL;
  gint64 origin = 0;
  for (gint c = 0; c < tiling->size[NPU_C]; c++) {
    const NpuTile tile = find_tile(tiling, 0, 0, 0, c);
    const gint64 at = tile.offset + npu_tile_channel(&tile, c);
    if (!layer || (gsize)(at - origin) >= layer->pixel_bytes) {
      layer = &self->layers[self->n_layers++];
      *layer = (NpuLayer){.first_channel = c,
                          .pixel_bytes = runs ? tile.stride[NPU_W] : tiling->element,
                          .byte_stride = tile.byte_stride};
      origin = at;
    }
    layer->offsets[layer->n_channels++] = at - origin;
  }
}

static void plan_cells(NpuCanvas *self, const NpuTiling *tiling, guint item, gint channel,
                       NpuCell *cell) {
  for (gint y = 0; y < self->height; y += self->cell_height) {
    for (gint x = 0; x < self->width; x += self->cell_width) {
      const NpuTile tile = find_tile(tiling, item, y, x, channel);
      *cell++ = (NpuCell){npu_tile_pixel(&tile, item, 0, y, x) + npu_tile_channel(&tile, channel),
                          tile.stride[NPU_H]};
    }
  }
}

static void plan_tile_gaps(NpuCanvas *self, const NpuTiling *tiling) {
  for (gint64 i = 0; i < tiling->count; i++) {
    NpuTile tile;
    npu_tiling_get(tiling, i, &tile);
    const gint64 used = (tile.size[NPU_C] + tile.block - 1) / tile.block * tile.block_stride;
    const Gap gap = {tile.start[NPU_N], tile.offset + used, tile.nbytes - used};
    if (gap.size > 0)
      g_array_append_val(self->gaps, gap);
  }
}

/* A strided item with any gap is zeroed whole. */
static gboolean plan_strided_gaps(NpuCanvas *self, const NpuTiling *tiling, GError **error) {
  const NpuTile tile = find_tile(tiling, 0, 0, 0, 0);
  const gint64 span = self->n_items > 1 ? tile.stride[NPU_N] : tile.nbytes;
  gsize used = 0;
  for (gint i = 0; i < self->n_layers; i++)
    used += self->layers[i].pixel_bytes * self->width * self->height * self->n_items;
  if (used == (gsize)tile.nbytes)
    return TRUE;
  for (gint axis = NPU_H; axis < NPU_AXES; axis++) {
    if (tile.size[axis] > 1 && tile.stride[axis] > span)
      return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                      "preprocess cannot write a padded tensor whose batch axis is not outermost");
  }
  for (gint item = 0; item < self->n_items; item++) {
    const Gap gap = {item, item * span,
                     item + 1 < self->n_items ? span : tile.nbytes - item * span};
    g_array_append_val(self->gaps, gap);
  }
  return TRUE;
}

static gsize count_layer_cells(const NpuCanvas *self) {
  return (gsize)self->n_bands * self->n_columns;
}

gboolean npu_canvas_init(NpuCanvas *self, const sima_ev_tensor_desc *desc, GError **error) {
  NpuTiling tiling;
  *self = (NpuCanvas){.gaps = g_array_new(FALSE, FALSE, sizeof(Gap))};
  if (!npu_tiling_init(&tiling, desc) || tiling.size[NPU_D] > 1)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "preprocess writes a strided or tiled tensor with only N, C, H and W axes");
  const gboolean runs = has_runs(&tiling);
  self->width = (gint)tiling.size[NPU_W];
  self->height = (gint)tiling.size[NPU_H];
  self->cell_width = runs ? (gint)tiling.tile[NPU_W] : 1;
  self->cell_height = (gint)tiling.tile[NPU_H];
  self->n_columns = (self->width + self->cell_width - 1) / self->cell_width;
  self->n_bands = (gint)tiling.tiles[NPU_H];
  plan_layers(self, &tiling, runs);

  const guint64 n_cells = count_layer_cells(self) * self->n_layers * tiling.size[NPU_N];
  if (n_cells > MAX_CELLS)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "the output is cut into %" G_GUINT64_FORMAT " pieces, and the limit is %d\n"
                    "hint: use larger tiles or a smaller batch",
                    n_cells, MAX_CELLS);
  self->n_items = (gint)tiling.size[NPU_N];
  self->cells = g_new(NpuCell, n_cells);
  for (gint i = 0; i < self->n_items * self->n_layers; i++)
    plan_cells(self, &tiling, i / self->n_layers, self->layers[i % self->n_layers].first_channel,
               self->cells + i * count_layer_cells(self));
  if (!tiling.tiled)
    return plan_strided_gaps(self, &tiling, error);
  plan_tile_gaps(self, &tiling);
  return TRUE;
}

void npu_canvas_clear(NpuCanvas *self) {
  g_clear_pointer(&self->cells, g_free);
  g_clear_pointer(&self->gaps, g_array_unref);
}

NpuSurface npu_canvas_get_surface(const NpuCanvas *self, guint8 *data, guint item, gint layer) {
  return (NpuSurface){self, self->cells + (item * self->n_layers + layer) * count_layer_cells(self),
                      self->layers[layer].pixel_bytes, data};
}

void npu_canvas_zero_gaps(const NpuCanvas *self, guint8 *data, guint item) {
  for (guint i = 0; i < self->gaps->len; i++) {
    const Gap *gap = &g_array_index(self->gaps, Gap, i);
    if (gap->item == item)
      memset(data + gap->offset, 0, gap->size);
  }
}

guint8 *npu_surface_get_row(const NpuSurface *self, gint y) {
  const NpuCell *cell = &self->cells[y / self->canvas->cell_height];
  return self->data + cell->offset + (gsize)(y % self->canvas->cell_height) * cell->pitch;
}

/* The part of a rectangle that lies in one cell. */
typedef struct {
  guint8 *to;
  gsize pitch, size; /* bytes */
  gint n_rows;
  gsize skipped_bytes, skipped_rows; /* from the rectangle's corner */
} Piece;

typedef void (*PieceFunc)(Piece piece, const guint8 *from, gsize from_size);

static inline void for_each_piece(const NpuSurface *self, NpuRect rect, PieceFunc func,
                                  const guint8 *from, gsize from_size) {
  const gint width = self->canvas->cell_width, height = self->canvas->cell_height;
  const gint right = rect.x + rect.width, bottom = rect.y + rect.height;
  const gsize pixel = self->pixel_bytes;
  guint8 *data = self->data;
  for (gint y = rect.y, n_rows; y < bottom; y += n_rows) {
    const NpuCell *cell =
        self->cells + (gsize)(y / height) * self->canvas->n_columns + rect.x / width;
    const gsize row = y % height;
    n_rows = MIN(height - (gint)row, bottom - y);
    for (gint x = rect.x, column = x % width, n; x < right; x += n, column = 0, cell++) {
      n = MIN(width - column, right - x);
      func((Piece){data + cell->offset + row * cell->pitch + column * pixel, cell->pitch, n * pixel,
                   n_rows, (x - rect.x) * pixel, y - rect.y},
           from, from_size);
    }
  }
}

/* A narrow tile's row is too short to be worth a call. */
static inline void copy_run(guint8 *to, const guint8 *from, gsize size) {
  if (size < 16 || size > 64) {
    memcpy(to, from, size);
    return;
  }
  memcpy(to, from, 16);
  if (size > 32)
    memcpy(to + 16, from + 16, 16);
  if (size > 48)
    memcpy(to + 32, from + 32, 16);
  memcpy(to + size - 16, from + size - 16, 16);
}

/* Each row in @n_moves of 16 bytes, the last overlapping the one before. */
static inline void copy_short_rows(Piece piece, const guint8 *from, gsize pitch, gsize n_moves) {
  const gsize last = piece.size - 16;
#pragma GCC unroll 4
  for (gint row = 0; row < piece.n_rows; row++, from += pitch, piece.to += piece.pitch) {
    memcpy(piece.to, from, 16 * (n_moves - 1));
    memcpy(piece.to + last, from + last, 16);
  }
}

static inline void copy_piece(Piece piece, const guint8 *rows, gsize pitch) {
  const guint8 *from = rows + piece.skipped_rows * pitch + piece.skipped_bytes;
  const gsize size = piece.n_rows * piece.pitch;
  /* Narrow tiles make more streams than the processor follows, so ask for the rows that are next.
   */
  for (gsize at = 63; piece.pitch <= NARROW_PITCH && at < size + 63; at += 64)
    __builtin_prefetch((const void *)((guintptr)piece.to + size + at), 1);
  switch (piece.size > 64 ? 0 : (piece.size + 15) / 16) {
  case 2:
    copy_short_rows(piece, from, pitch, 2);
    break;
  case 3:
    copy_short_rows(piece, from, pitch, 3);
    break;
  case 4:
    copy_short_rows(piece, from, pitch, 4);
    break;
  default:
    for (gint row = 0; row < piece.n_rows; row++)
      memcpy(piece.to + row * piece.pitch, from + row * pitch, piece.size);
  }
}

void npu_surface_copy(const NpuSurface *self, NpuRect rect, const guint8 *rows, gsize pitch) {
  for_each_piece(self, rect, copy_piece, rows, pitch);
}

static inline void fill_piece(Piece piece, const guint8 *pattern, gsize size) {
  if (piece.size == piece.pitch) {
    piece.size *= piece.n_rows;
    piece.n_rows = 1;
  }
  for (gint row = 0; row < piece.n_rows; row++) {
    for (gsize done = 0; done < piece.size; done += size)
      copy_run(piece.to + row * piece.pitch + done, pattern, MIN(size, piece.size - done));
  }
}

void npu_surface_fill(const NpuSurface *self, NpuRect rect, const guint8 *pattern, gsize size) {
  for_each_piece(self, rect, fill_piece, pattern, size);
}
