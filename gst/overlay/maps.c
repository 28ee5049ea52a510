#include "gst/overlay/maps.h"

#include <math.h>

#include "gst/overlay/cells.h"

#define DEPTH_ALPHA 0xe0u
#define BACKDROP 0x101820u /* what a matte takes away */
#define BACKDROP_ALPHA 0xe6u
#define LEVELS 254 /* steps between the cell values 1 and 255 */

typedef struct {
  const gfloat *values;
  gint columns, rows;
  const gdouble *place; /* from cells to the frame */
  gfloat least, greatest;
} Map;

/* From dark blue through red to pale yellow, always getting lighter. */
static guint32 color_depth(guint8 value, gconstpointer unused) {
  static const guint8 stops[][3] = {
      {12, 10, 60}, {90, 24, 130}, {190, 56, 100}, {245, 135, 50}, {252, 245, 170}};
  guint last = G_N_ELEMENTS(stops) - 1, place = (value - 1u) * last;
  guint stop = MIN(place / LEVELS, last - 1), part = place - stop * LEVELS;
  guint32 color = DEPTH_ALPHA;

  for (guint i = 0; i < 3; i++)
    color = color << 8 | (stops[stop][i] * (LEVELS - part) + stops[stop + 1][i] * part) / LEVELS;
  return color;
}

static guint32 color_matte(guint8 value, gconstpointer unused) {
  return (255u - value) * BACKDROP_ALPHA / LEVELS << 24 | BACKDROP;
}

static void find_range(Map *map) {
  map->least = INFINITY;
  map->greatest = -INFINITY;
  for (gsize i = 0; i < (gsize)map->columns * map->rows; i++) {
    if (isfinite(map->values[i])) {
      map->least = MIN(map->least, map->values[i]);
      map->greatest = MAX(map->greatest, map->values[i]);
    }
  }
}

/* A map may be turned or mirrored. This gives the upright grid around it, with cells of the same
 * size, and no more of them than the canvas has pixels. */
static NpuMask outline(const Map *map, const NpuCanvas *canvas) {
  const gdouble *t = map->place;
  gdouble across[] = {t[0] * map->columns, t[1] * map->rows};
  gdouble down[] = {t[3] * map->columns, t[4] * map->rows};
  gdouble width = fabs(across[0]) + fabs(across[1]), height = fabs(down[0]) + fabs(down[1]);

  return (NpuMask){
      .box = {(gfloat)(t[2] + MIN(across[0], 0) + MIN(across[1], 0)),
              (gfloat)(t[5] + MIN(down[0], 0) + MIN(down[1], 0)), (gfloat)width, (gfloat)height},
      .columns = CLAMP(npu_to_pixel((gfloat)(width / hypot(t[0], t[1]) + 0.5)), 1, canvas->width),
      .rows = CLAMP(npu_to_pixel((gfloat)(height / hypot(t[3], t[4]) + 0.5)), 1, canvas->height),
  };
}

/* Cells outside the map, or with no number, are 0. */
static guint8 *sample(const Map *map, const NpuMask *grid) {
  const gdouble *t = map->place, determinant = t[0] * t[4] - t[1] * t[3];
  const gdouble step = grid->box.width / grid->columns;
  const gdouble step_u = t[4] * step / determinant, step_v = -t[3] * step / determinant;
  gfloat scale = map->greatest > map->least ? LEVELS / (map->greatest - map->least) : 0;
  guint8 *cells = g_malloc0_n(grid->columns, grid->rows), *cell = cells;

  for (guint row = 0; row < grid->rows; row++) {
    gdouble x = grid->box.x + step / 2 - t[2];
    gdouble y = grid->box.y + (row + 0.5) * grid->box.height / grid->rows - t[5];
    gdouble first_u = (t[4] * x - t[1] * y) / determinant;
    gdouble first_v = (t[0] * y - t[3] * x) / determinant;

    for (guint column = 0; column < grid->columns; column++, cell++) {
      gdouble u = first_u + column * step_u, v = first_v + column * step_v;

      if (!(u >= 0 && u < map->columns && v >= 0 && v < map->rows))
        continue;

      gfloat level = (map->values[(gsize)v * map->columns + (gsize)u] - map->least) * scale;
      if (isfinite(level))
        *cell = (guint8)(1.5f + CLAMP(level, 0, LEVELS));
    }
  }
  return cells;
}

static void draw_map(const NpuCanvas *canvas, const NpuArray *array, NpuPalette palette) {
  guint rank = 0;
  const gint64 *shape = array ? npu_array_get_shape(array, &rank) : NULL;
  const gchar *type;

  if (rank != 2 || !npu_array_get_transform(array) || MAX(shape[0], shape[1]) > G_MAXINT)
    return;

  g_autoptr(GBytes) values = npu_array_read(array, &type);
  Map map = {g_bytes_get_data(values, NULL), (gint)shape[1], (gint)shape[0],
             npu_array_get_transform(array), .greatest = 1};
  if (!g_str_equal(type, "float32"))
    return;
  if (palette == color_depth)
    find_range(&map);

  NpuMask grid = outline(&map, canvas);
  g_autoptr(GBytes) cells = g_bytes_new_take(sample(&map, &grid), (gsize)grid.columns * grid.rows);
  grid.cells = cells;
  npu_paint_cells(canvas, &grid, palette, NULL);
}

void npu_draw_maps(const NpuCanvas *canvas, const NpuResult *result) {
  draw_map(canvas, npu_result_get_array(result, "depth"), color_depth);
  draw_map(canvas, npu_result_get_array(result, "matte"), color_matte);
}
