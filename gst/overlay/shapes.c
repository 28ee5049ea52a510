#include "gst/overlay/shapes.h"

#include <math.h>

#include "gst/overlay/labels.h"
#include "runtime/result/result.h"

#define LEAST_VISIBLE 0.3f

enum {
  COCO_KEYPOINTS = 17,
};

static const guint8 coco_limbs[][2] = {{0, 1},  {0, 2},   {1, 3},   {2, 4},   {3, 5},   {4, 6},
                                       {5, 6},  {5, 7},   {7, 9},   {6, 8},   {8, 10},  {5, 11},
                                       {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};

/* A transparent sheet over a part of the picture, drawn on in the picture's coordinates. */
typedef struct {
  cairo_t *cairo;
  gint x, y;
} Sheet;

static const NpuBounds no_bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY};

static void include(NpuBounds *bounds, gfloat x, gfloat y, gfloat margin) {
  *bounds = (NpuBounds){MIN(bounds->left, x - margin), MIN(bounds->top, y - margin),
                        MAX(bounds->right, x + margin), MAX(bounds->bottom, y + margin)};
}

static gboolean sheet_open(Sheet *self, const NpuCanvas *canvas, NpuBounds bounds) {
  gfloat left = floorf(MAX(bounds.left, 0)),
         right = ceilf(MIN(bounds.right, canvas->picture.width));
  gfloat top = floorf(MAX(bounds.top, 0)),
         bottom = ceilf(MIN(bounds.bottom, canvas->picture.height));

  if (!(left < right && top < bottom))
    return FALSE;
  cairo_surface_t *image =
      cairo_image_surface_create(CAIRO_FORMAT_ARGB32, (gint)(right - left), (gint)(bottom - top));
  *self = (Sheet){cairo_create(image), (gint)left, (gint)top};
  cairo_surface_destroy(image);
  cairo_translate(self->cairo, -left, -top);
  return TRUE;
}

static void sheet_close(Sheet *self, const NpuCanvas *canvas) {
  if (cairo_status(self->cairo) == CAIRO_STATUS_SUCCESS)
    npu_canvas_paint(canvas, cairo_get_target(self->cairo), self->x, self->y);
  cairo_destroy(self->cairo);
}

static void set_color(cairo_t *cairo, guint32 color) {
  cairo_set_source_rgb(cairo, (color >> 16 & 0xff) / 255., (color >> 8 & 0xff) / 255.,
                       (color & 0xff) / 255.);
}

/* Half opaque, premultiplied. */
static guint32 to_tint(guint32 color) {
  return 0x80000000 | (color >> 1 & 0x7f7f7f);
}

void npu_draw_mask(const NpuCanvas *canvas, const NpuMask *mask, guint32 color) {
  const NpuBox *box = &mask->box;
  gsize count;
  const guint8 *cells = npu_mask_get_cells(mask, &count);
  guint32 palette[256] = {0};
  Sheet sheet;

  if (!sheet_open(&sheet, canvas,
                  (NpuBounds){box->x, box->y, box->x + box->width, box->y + box->height}))
    return;
  g_autofree guint32 *pixels = g_new(guint32, count);
  for (gsize i = 0; i < count; i++) {
    if (cells[i] && !palette[cells[i]])
      palette[cells[i]] = to_tint(color ? color : npu_class_color(cells[i]));
    pixels[i] = palette[cells[i]];
  }

  cairo_surface_t *grid = cairo_image_surface_create_for_data((guint8 *)pixels, CAIRO_FORMAT_ARGB32,
                                                              (gint)mask->columns, (gint)mask->rows,
                                                              (gint)mask->columns * 4);
  cairo_translate(sheet.cairo, box->x, box->y);
  cairo_scale(sheet.cairo, box->width / mask->columns, box->height / mask->rows);
  cairo_set_source_surface(sheet.cairo, grid, 0, 0);
  cairo_pattern_set_filter(cairo_get_source(sheet.cairo), CAIRO_FILTER_BILINEAR);
  cairo_pattern_set_extend(cairo_get_source(sheet.cairo), CAIRO_EXTEND_PAD);
  cairo_paint(sheet.cairo);
  sheet_close(&sheet, canvas);
  cairo_surface_destroy(grid);
}

void npu_draw_oriented_box(const NpuCanvas *canvas, const NpuDetection *detection, gint line,
                           guint32 color) {
  NpuBounds bounds = no_bounds;
  gfloat corners[4][2];
  Sheet sheet;

  npu_detection_get_corners(detection, corners);
  for (guint i = 0; i < 4; i++)
    include(&bounds, corners[i][0], corners[i][1], line);
  if (!sheet_open(&sheet, canvas, bounds))
    return;
  for (guint i = 0; i < 4; i++)
    cairo_line_to(sheet.cairo, corners[i][0], corners[i][1]);
  cairo_close_path(sheet.cairo);
  set_color(sheet.cairo, color);
  cairo_set_line_width(sheet.cairo, line);
  cairo_stroke(sheet.cairo);
  sheet_close(&sheet, canvas);
}

static gboolean is_visible(const NpuKeypoint *point) {
  return point->score >= LEAST_VISIBLE;
}

static void draw_limbs(cairo_t *cairo, const NpuKeypoint *points) {
  for (guint i = 0; i < G_N_ELEMENTS(coco_limbs); i++) {
    const NpuKeypoint *from = &points[coco_limbs[i][0]], *to = &points[coco_limbs[i][1]];

    if (is_visible(from) && is_visible(to)) {
      cairo_move_to(cairo, from->x, from->y);
      cairo_line_to(cairo, to->x, to->y);
    }
  }
  cairo_stroke(cairo);
}

void npu_draw_keypoints(const NpuCanvas *canvas, const NpuDetection *detection, gint line,
                        guint32 color) {
  const NpuKeypoint *points = detection->keypoints;
  NpuBounds bounds = no_bounds;
  Sheet sheet;

  for (guint i = 0; i < detection->n_keypoints; i++) {
    if (is_visible(&points[i]))
      include(&bounds, points[i].x, points[i].y, 2 * line);
  }
  if (!sheet_open(&sheet, canvas, bounds))
    return;
  set_color(sheet.cairo, color);
  cairo_set_line_width(sheet.cairo, line);
  if (detection->n_keypoints == COCO_KEYPOINTS)
    draw_limbs(sheet.cairo, points);
  for (guint i = 0; i < detection->n_keypoints; i++) {
    cairo_new_sub_path(sheet.cairo);
    if (is_visible(&points[i]))
      cairo_arc(sheet.cairo, points[i].x, points[i].y, 1.25 * line, 0, 2 * G_PI);
  }
  cairo_stroke_preserve(sheet.cairo);
  set_color(sheet.cairo, 0xffffff);
  cairo_fill(sheet.cairo);
  sheet_close(&sheet, canvas);
}
