#include "gst/overlay/shapes.h"

#include <math.h>

/* A line is measured and blended in tiles that follow it. */
#define TILE_ROWS 8
#define TILE_WIDTH 128
#define FARTHEST 1e6f /* beyond which floats cannot place a line */

/* A multiple of every size of pixel, and of pair. */
#define INK_PERIOD 48

static inline void fill_rows(guint8 *row, gssize stride, gint rows, const guint8 *ink,
                             gsize count) {
  for (; rows-- > 0; row += stride)
    memcpy(row, ink, count);
}

/* A box's sides are narrow, so the usual widths are copied without a call. */
static void fill_narrow(guint8 *row, gssize stride, gint rows, const guint8 *ink, gsize count) {
  switch (count) {
  case 2:
    fill_rows(row, stride, rows, ink, 2);
    break;
  case 4:
    fill_rows(row, stride, rows, ink, 4);
    break;
  case 12:
    fill_rows(row, stride, rows, ink, 12);
    break;
  default:
    fill_rows(row, stride, rows, ink, count);
  }
}

void npu_fill_rect(const NpuCanvas *canvas, NpuRect rect, const NpuInk *ink) {
  for (guint i = 0; i < canvas->n_planes; i++) {
    const NpuPlane *plane = &canvas->planes[i];
    NpuRect area = npu_plane_locate(plane, rect);

    if (npu_rect_is_empty(area))
      continue;

    guint8 *first = npu_plane_at(plane, area.x, area.y);
    gsize count = (gsize)area.width * plane->size;
    if (count <= INK_PERIOD) {
      fill_narrow(first, plane->stride, area.height, ink->planes[i], count);
      continue;
    }
    for (gsize done = 0; done < count; done += INK_PERIOD)
      memcpy(first + done, ink->planes[i], MIN(count - done, INK_PERIOD));
    fill_rows(first + plane->stride, plane->stride, area.height - 1, first, count);
  }
}

/* The number of planes from @index on that have its size, and so share a line's measures. */
static guint count_alike(const NpuCanvas *canvas, guint index) {
  const NpuPlane *planes = &canvas->planes[index];
  guint count = 1;

  while (index + count < canvas->n_planes && planes[count].shift_x == planes->shift_x &&
         planes[count].shift_y == planes->shift_y)
    count++;
  return count;
}

/* Paints @area of a plane and of those like it, widened to whole blocks. */
static void stroke_rows(const NpuCanvas *canvas, guint index, NpuStroke *stroke, NpuPoint from,
                        NpuRect area, const NpuInk *ink) {
  const guint end = index + count_alike(canvas, index);
  guint8 alpha[TILE_ROWS * TILE_WIDTH];

  stroke->y = ((gfloat)area.y + 0.5f) * stroke->step_y - from.y;
  for (gint x = area.x; x < area.x + area.width; x += TILE_WIDTH) {
    gint width = MIN(GST_ROUND_UP_N(area.x + area.width - x, NPU_PAINT_BLOCK), TILE_WIDTH);

    stroke->x = ((gfloat)x + 0.5f) * stroke->step_x - from.x;
    canvas->kernels->measure_stroke(stroke, alpha, width, area.height);
    for (guint i = index; i < end; i++) {
      const NpuPlane *plane = &canvas->planes[i];

      canvas->kernels->blend(&(NpuBlend){npu_plane_at(plane, x, area.y), alpha, ink->planes[i],
                                         plane->stride, width, MIN(width, plane->width - x),
                                         area.height, plane->size});
    }
  }
}

/* @from is not below @to. An edge fades over one of the plane's pixels. */
static void stroke_plane(const NpuCanvas *canvas, guint index, NpuPoint from, NpuPoint to,
                         gfloat radius, const NpuInk *ink) {
  const NpuPlane *plane = &canvas->planes[index];
  gfloat step_x = (gfloat)(1 << plane->shift_x), step_y = (gfloat)(1 << plane->shift_y);
  gfloat across = to.x - from.x, down = to.y - from.y, square = across * across + down * down;
  gfloat reach = radius + step_x / 2, lean = down > 0.01f ? across / down : 0;
  NpuStroke stroke = {
      across,           down,  square > 1e-6f ? 1 / square : 0, reach, 255.5f / step_x,
      .step_x = step_x, step_y};
  gint top = MAX((gint)((from.y - reach) / step_y + 0.5f), 0);
  gint bottom = MIN((gint)((to.y + reach) / step_y + 0.5f), plane->height);

  for (gint y = top; y < bottom; y += TILE_ROWS) {
    gint rows = MIN(TILE_ROWS, bottom - y);
    gfloat above = ((gfloat)y + 0.5f) * step_y - reach;
    gfloat below = ((gfloat)(y + rows) - 0.5f) * step_y + reach;
    gfloat first = above > from.y && lean != 0 ? from.x + (above - from.y) * lean : from.x;
    gfloat last = below < to.y && lean != 0 ? from.x + (below - from.y) * lean : to.x;
    gint left = MAX(npu_to_pixel((MIN(first, last) - reach) / step_x + 0.5f), 0) & ~plane->paired;
    gint right = MIN(npu_to_pixel((MAX(first, last) + reach) / step_x + 0.5f), plane->width);

    stroke_rows(canvas, index, &stroke, from, (NpuRect){left, y, right - left, rows}, ink);
  }
}

void npu_stroke_line(const NpuCanvas *canvas, NpuPoint from, NpuPoint to, gfloat radius,
                     const NpuInk *ink) {
  if (!(fabsf(from.x) + fabsf(from.y) + fabsf(to.x) + fabsf(to.y) < FARTHEST))
    return;
  for (guint i = 0; i < canvas->n_planes; i += count_alike(canvas, i))
    stroke_plane(canvas, i, from.y < to.y ? from : to, from.y < to.y ? to : from, radius, ink);
}

/* Lists, from left to right, where the outline crosses the height @y. Gives how many times. */
static gsize find_crossings(const NpuPoint *points, gsize count, gfloat y, gint *crossings) {
  gsize found = 0;

  for (gsize i = 0; i < count; i++) {
    NpuPoint a = points[i], b = points[(i + 1) % count];

    if ((a.y < y) == (b.y < y))
      continue;

    gint x = npu_to_pixel(a.x + (y - a.y) / (b.y - a.y) * (b.x - a.x) + 0.5f);
    gsize place = found++;
    for (; place > 0 && crossings[place - 1] > x; place--)
      crossings[place] = crossings[place - 1];
    crossings[place] = x;
  }
  return found;
}

void npu_fill_polygon(const NpuCanvas *canvas, const NpuPoint *points, gsize count,
                      const NpuInk *ink, guint8 alpha) {
  g_autofree gint *crossings = g_new(gint, count);
  g_autofree guint8 *alphas = memset(g_malloc(canvas->width + 1), alpha, canvas->width + 1);

  for (gint y = 0; y < canvas->height; y++) {
    gsize found = find_crossings(points, count, (gfloat)y + 0.5f, crossings);

    for (gsize k = 0; k + 1 < found; k += 2) {
      for (guint i = 0; i < canvas->n_planes; i++) {
        const NpuPlane *plane = &canvas->planes[i];
        NpuRect span =
            npu_plane_locate(plane, (NpuRect){crossings[k], y, crossings[k + 1] - crossings[k], 1});

        if (!(y & plane->shift_y) && !npu_rect_is_empty(span))
          canvas->kernels->blend(&(NpuBlend){npu_plane_at(plane, span.x, span.y), alphas,
                                             ink->planes[i], 0, 0, span.width, 1, plane->size});
      }
    }
  }
}
