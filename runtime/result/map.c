/* The one back-mapping: from a canvas to its frame, and from a frame to a scaled or cropped one. */
#include <math.h>

#include "runtime/result/parts.h"
#include "runtime/result/result.h"

void npu_detection_get_corners(const NpuDetection *self, gfloat corners[4][2]) {
  static const gfloat sides[4][2] = {{-0.5f, -0.5f}, {0.5f, -0.5f}, {0.5f, 0.5f}, {-0.5f, 0.5f}};
  const NpuBox *box = &self->box;
  gfloat cosine = cosf(self->angle), sine = sinf(self->angle);
  for (guint i = 0; i < 4; i++) {
    gfloat along = sides[i][0] * box->width, across = sides[i][1] * box->height;
    corners[i][0] = box->x + box->width / 2 + along * cosine - across * sine;
    corners[i][1] = box->y + box->height / 2 + along * sine + across * cosine;
  }
}

NpuBounds npu_detection_get_bounds(const NpuDetection *self, gint width, gint height) {
  NpuBounds bounds = {width, height, 0, 0};
  gfloat corners[4][2];

  npu_detection_get_corners(self, corners);
  for (guint i = 0; i < 4; i++) {
    gfloat x = CLAMP(corners[i][0], 0, width), y = CLAMP(corners[i][1], 0, height);
    bounds = (NpuBounds){MIN(bounds.left, x), MIN(bounds.top, y), MAX(bounds.right, x),
                         MAX(bounds.bottom, y)};
  }
  return bounds;
}

static void map_point(gfloat *x, gfloat *y, const NpuMapping *to) {
  gdouble old_x = *x, old_y = *y;
  *x = old_x * to->scale_x + old_y * to->skew_x + to->offset_x;
  *y = old_y * to->scale_y + old_x * to->skew_y + to->offset_y;
}

static gdouble find_determinant(const NpuMapping *to) {
  return to->scale_x * to->scale_y - to->skew_x * to->skew_y;
}

/* The upright box around where @box goes. */
static NpuBox map_box(const NpuBox *box, const NpuMapping *to) {
  NpuBox moved = {box->x, box->y, box->width * fabs(to->scale_x) + box->height * fabs(to->skew_x),
                  box->height * fabs(to->scale_y) + box->width * fabs(to->skew_y)};

  map_point(&moved.x, &moved.y, to);
  moved.x += box->width * MIN(to->scale_x, 0) + box->height * MIN(to->skew_x, 0);
  moved.y += box->height * MIN(to->scale_y, 0) + box->width * MIN(to->skew_y, 0);
  return moved;
}

static gboolean map_span(gfloat *start, gfloat *length, gdouble scale, gdouble offset, gint limit) {
  gdouble low = *start * scale + offset, high = ((gdouble)*start + *length) * scale + offset;
  *start = CLAMP(low, 0, limit);
  *length = (gfloat)CLAMP(high, 0, limit) - *start;
  return *length > 0;
}

static gboolean map_upright(NpuBox *box, const NpuMapping *to) {
  return map_span(&box->x, &box->width, to->scale_x, to->offset_x, to->width) &&
         map_span(&box->y, &box->height, to->scale_y, to->offset_y, to->height);
}

/* Unequal scales shear a turned box. This keeps its centre, its width's vector and its area. */
static gboolean map_oriented(NpuDetection *self, const NpuMapping *to) {
  NpuBox moved = map_box(&self->box, to);
  gdouble dx = cos(self->angle) * to->scale_x + sin(self->angle) * to->skew_x;
  gdouble dy = sin(self->angle) * to->scale_y + cos(self->angle) * to->skew_y;
  gdouble stretch = hypot(dx, dy);
  gfloat width = self->box.width * stretch;
  gfloat height = self->box.height * find_determinant(to) / stretch;
  gfloat x = moved.x + moved.width / 2, y = moved.y + moved.height / 2;
  self->box = (NpuBox){x - width / 2, y - height / 2, width, height};
  if (to->scale_x != to->scale_y || npu_mapping_turns(to))
    self->angle = atan2(dy, dx);

  gfloat reach_x = (fabs(dx) * width + fabs(dy) * height) / stretch / 2;
  gfloat reach_y = (fabs(dy) * width + fabs(dx) * height) / stretch / 2;
  return isfinite(x + y + reach_x + reach_y) && x + reach_x > 0 && x - reach_x < to->width &&
         y + reach_y > 0 && y - reach_y < to->height;
}

/* A mask's grid is always upright, so a turned one is drawn again on a new grid over @box, with
 * cells of about the same size. Those that the old grid does not reach are 0. */
static void redraw_mask(NpuMask *mask, const NpuBox *box, const NpuMapping *to) {
  const NpuBox *old = &mask->box;
  const guint8 *cells = g_bytes_get_data(mask->cells, NULL);
  gdouble determinant = find_determinant(to);
  gdouble across = mask->columns / (gdouble)old->width, down = mask->rows / (gdouble)old->height;
  gdouble density = sqrt(across * down / determinant), most = mask->columns + mask->rows;

  if (!isfinite(density * box->width * box->height) || !(density > 0))
    return;

  guint columns = (guint)CLAMP(round(box->width * density), 1, most);
  guint rows = (guint)CLAMP(round(box->height * density), 1, most);
  guint8 *drawn = g_malloc0_n(rows, columns);
  for (guint j = 0; j < rows; j++) {
    gdouble y = box->y + (j + 0.5) * box->height / rows - to->offset_y;

    for (guint i = 0; i < columns; i++) {
      gdouble x = box->x + (i + 0.5) * box->width / columns - to->offset_x;
      gdouble column = ((x * to->scale_y - y * to->skew_x) / determinant - old->x) * across;
      gdouble row = ((y * to->scale_x - x * to->skew_y) / determinant - old->y) * down;

      if (column >= 0 && column < mask->columns && row >= 0 && row < mask->rows)
        drawn[(gsize)j * columns + i] = cells[(gsize)row * mask->columns + (gsize)column];
    }
  }
  g_bytes_unref(mask->cells);
  mask->cells = g_bytes_new_take(drawn, (gsize)rows * columns);
  mask->columns = columns;
  mask->rows = rows;
}

static void map_mask(NpuMask *mask, const NpuMapping *to) {
  if (!mask)
    return;

  NpuBox box = map_box(&mask->box, to);
  if (npu_mapping_turns(to))
    redraw_mask(mask, &box, to);
  mask->box = box;
  mask->canvas = map_box(&mask->canvas, to);
}

static gboolean map_detection(NpuDetection *self, const NpuMapping *to) {
  self->oriented |= npu_mapping_turns(to);
  if (!(self->oriented ? map_oriented(self, to) : map_upright(&self->box, to)))
    return FALSE;
  for (guint i = 0; i < self->n_keypoints; i++) {
    NpuKeypoint *point = &self->keypoints[i];
    map_point(&point->x, &point->y, to);
    if (!isfinite(point->x) || !isfinite(point->y) || !isfinite(point->score))
      *point = (NpuKeypoint){0};
  }
  map_mask(self->mask, to);
  if (self->result)
    npu_result_map(self->result, to);
  return TRUE;
}

void npu_result_map(NpuResult *self, const NpuMapping *mapping) {
  for (guint i = npu_result_get_n_detections(self); i-- > 0;) {
    if (!map_detection(self->detections->pdata[i], mapping))
      g_ptr_array_remove_index(self->detections, i);
  }
  map_mask(self->mask, mapping);
  for (guint i = 0; self->parts && i < self->parts->len; i++) {
    NpuPart *part = &g_array_index(self->parts, NpuPart, i);
    g_autoptr(NpuArray) before = part->array;

    if (before)
      part->array = npu_array_move(before, mapping);
  }
}

NpuResult *npu_result_copy_mapped(const NpuResult *self, const NpuMapping *mapping) {
  NpuResult *copy = npu_result_copy(self);
  npu_result_map(copy, mapping);
  return copy;
}
