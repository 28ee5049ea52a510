/* Each row of cells is stretched to the plane's width once, mostly in runs of one value. The kernel
 * then mixes two such rows for each row of pixels. */
#include "gst/overlay/cells.h"

#define RUN_STORE 16 /* bytes that a run is written in at a time */
#define RUN_STEP 12  /* of which these are whole pixels, of any size */
#define KERNEL_BYTES 32

typedef struct {
  gboolean known;
  guint8 keep;
  guint8 color[GST_VIDEO_MAX_PLANES][RUN_STORE + NPU_PAINT_MAX_SIZE]; /* times the alpha */
} Shade;

typedef struct {
  gint source;     /* the row of cells that it holds, or -1 */
  gint start, end; /* the pixels outside these are clear */
  guint8 *color, *keep;
} Row;

typedef struct {
  const NpuCanvas *canvas;
  const NpuMask *mask;
  NpuPalette palette;
  gconstpointer data;
  Shade shades[256];

  /* For the plane that is being painted. */
  guint index;
  NpuRect area;
  gint *places; /* of each pixel of a row */
  gint *starts; /* for each column of cells, the first pixel at its centre or past it */
} Painter;

static const Shade *get_shade(Painter *self, guint8 value) {
  Shade *shade = &self->shades[value];

  if (shade->known)
    return shade;

  guint32 color = value ? self->palette(value, self->data) : 0;
  NpuInk ink;
  npu_canvas_mix(self->canvas, color, &ink);
  for (guint plane = 0; plane < self->canvas->n_planes; plane++)
    for (gsize i = 0; i < sizeof shade->color[0]; i++)
      shade->color[plane][i] = (guint8)npu_divide_by_255(ink.planes[plane][i] * (color >> 24));
  shade->keep = (guint8)(255 - (color >> 24));
  shade->known = TRUE;
  return shade;
}

/* Where the centre of a plane's pixel lies among the centres of @count cells, in the kernel's
 * fractions. The cells start at @origin in the frame, and @scale of them make one of its pixels. */
static gint find_place(gint pixel, gint shift, gfloat origin, gfloat scale, guint count) {
  gfloat cell = (((gfloat)pixel + 0.5f) * (gfloat)(1 << shift) - origin) * scale - 0.5f;

  return cell > 0 ? (gint)(MIN(cell, (gfloat)(count - 1)) * NPU_PAINT_WEIGHT_ONE) : 0;
}

static gint find_last_of_run(const guint8 *cells, gint column, gint count) {
  while (column + 8 < count && memcmp(cells + column, cells + column + 1, 8) == 0)
    column += 8;
  while (column + 1 < count && cells[column + 1] == cells[column])
    column++;
  return column;
}

static void stretch(Painter *self, const guint8 *cells, Row *row) {
  const gsize size = self->canvas->planes[self->index].size;
  const gint columns = (gint)self->mask->columns, width = self->area.width;
  const gint *places = self->places;
  guint8 *color = row->color, *keep = row->keep;

  row->start = width;
  row->end = 0;
  for (gint x = 0, end; x < width; x = end) {
    gint column = places[x] >> NPU_PAINT_WEIGHT_BITS;
    gint last = find_last_of_run(cells, column, columns);
    gboolean is_run = last > column || last == columns - 1;
    const Shade *a = get_shade(self, cells[column]);
    const Shade *b = is_run ? a : get_shade(self, cells[column + 1]);
    const guint8 *from = a->color[self->index], *to = b->color[self->index];

    end = last == columns - 1 ? width : self->starts[is_run ? last : column + 1];
    if (a->keep < 255 || b->keep < 255) {
      row->start = MIN(row->start, x);
      row->end = end;
    }
    if (is_run) {
      for (gsize at = x * size; at < end * size; at += RUN_STEP)
        memcpy(color + at, from + (x & 1) * size, RUN_STORE);
      memset(keep + x * size, a->keep, (end - x) * size);
    }
    for (; !is_run && x < end; x++) {
      guint weight = places[x] % NPU_PAINT_WEIGHT_ONE;
      guint8 kept = (guint8)npu_paint_mix(a->keep, b->keep, weight);
      gsize phase = (x & 1) * size;

      /* What is written past the pixel is overwritten by the next. */
      guint8 pixel[NPU_PAINT_MAX_SIZE];
      for (gsize i = 0; i < sizeof pixel; i++)
        pixel[i] = (guint8)npu_paint_mix(from[phase + i], to[phase + i], weight);
      memcpy(color + x * size, pixel, sizeof pixel);
      memset(keep + x * size, kept, sizeof pixel);
    }
  }
}

static const Row *get_row(Painter *self, Row rows[2], gint source) {
  const guint8 *cells = g_bytes_get_data(self->mask->cells, NULL);
  Row *row = &rows[source % 2];

  if (row->source != source)
    stretch(self, cells + (gsize)source * self->mask->columns, row);
  row->source = source;
  return row;
}

static void place_columns(Painter *self) {
  const NpuMask *mask = self->mask;
  gint shift = self->canvas->planes[self->index].shift_x;
  gfloat scale = (gfloat)mask->columns / mask->box.width;
  guint column = 0;

  for (gint x = 0; x < self->area.width; x++) {
    self->places[x] = find_place(self->area.x + x, shift, mask->box.x, scale, mask->columns);
    while (column <= (guint)self->places[x] >> NPU_PAINT_WEIGHT_BITS)
      self->starts[column++] = x;
  }
  while (column < mask->columns)
    self->starts[column++] = self->area.width;
}

static void paint_plane(Painter *self) {
  const NpuPlane *plane = &self->canvas->planes[self->index];
  const NpuMask *mask = self->mask;
  const NpuRect area = self->area;
  gsize bytes = (gsize)area.width * plane->size, room = bytes + RUN_STORE;
  g_autofree guint8 *memory = g_malloc_n(4, room);
  Row rows[] = {{-1, .color = memory, memory + room},
                {-1, .color = memory + 2 * room, memory + 3 * room}};
  gfloat scale = (gfloat)mask->rows / mask->box.height;

  place_columns(self);
  for (gint y = area.y; y < area.y + area.height; y++) {
    gint place = find_place(y, plane->shift_y, mask->box.y, scale, mask->rows);
    gint source = place >> NPU_PAINT_WEIGHT_BITS, weight = place % NPU_PAINT_WEIGHT_ONE;
    const Row *above = get_row(self, rows, source);
    const Row *below = weight ? get_row(self, rows, source + 1) : above;
    gsize start = (gsize)MIN(above->start, below->start) * plane->size;
    gsize end = (gsize)MAX(above->end, below->end) * plane->size;

    if (start >= end)
      continue;

    /* Clear bytes are added to make whole vectors. */
    gsize count = MIN(GST_ROUND_UP_N(end - start, KERNEL_BYTES), bytes);
    start = MIN(start, bytes - count);
    self->canvas->kernels->tint(npu_plane_at(plane, area.x, y) + start,
                                (NpuTintRow){above->color + start, above->keep + start},
                                (NpuTintRow){below->color + start, below->keep + start}, weight,
                                count);
  }
}

void npu_paint_cells(const NpuCanvas *canvas, const NpuMask *mask, NpuPalette palette,
                     gconstpointer data) {
  const NpuBox *box = &mask->box;
  gint left = npu_to_pixel(box->x + 0.5f), top = npu_to_pixel(box->y + 0.5f);
  NpuRect rect = {left, top, npu_to_pixel(box->x + box->width + 0.5f) - left,
                  npu_to_pixel(box->y + box->height + 0.5f) - top};

  if (npu_rect_is_empty(rect) || mask->columns == 0 || mask->rows == 0)
    return;

  g_autofree gint *tables = g_new(gint, (gsize)canvas->width + 1 + mask->columns);
  Painter self = {canvas, mask, palette, data, .places = tables, tables + canvas->width + 1};
  for (; self.index < canvas->n_planes; self.index++) {
    self.area = npu_plane_locate(&canvas->planes[self.index], rect);
    if (!npu_rect_is_empty(self.area))
      paint_plane(&self);
  }
}
