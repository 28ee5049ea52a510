#include "runtime/zones/geometry.h"

#include <math.h>

/* An edge this near to the frame's border was meant to lie on it. */
#define BORDER 0.005

static guint count_edges(const NpuShape *shape) {
  return shape->is_zone ? shape->n_points : shape->n_points - 1;
}

static NpuPoint get_point(const NpuShape *shape, guint index) {
  return shape->points[index % shape->n_points];
}

static NpuPoint to_pixels(NpuPoint point, NpuPoint size) {
  return (NpuPoint){point.x * size.x, point.y * size.y};
}

/* Positive if @point is to the right of the way from @a to @b. */
static gdouble turn(NpuPoint a, NpuPoint b, NpuPoint point) {
  return (b.x - a.x) * (point.y - a.y) - (b.y - a.y) * (point.x - a.x);
}

/* A point on the way counts as left, so a step that ends there and the next pass only once. */
static NpuSide find_side(NpuPoint a, NpuPoint b, NpuPoint point) {
  return turn(a, b, point) > 0 ? NPU_SIDE_RIGHT : NPU_SIDE_LEFT;
}

static NpuPoint find_nearest(NpuPoint a, NpuPoint b, NpuPoint point) {
  gdouble dx = b.x - a.x, dy = b.y - a.y;
  gdouble along = ((point.x - a.x) * dx + (point.y - a.y) * dy) / (dx * dx + dy * dy);

  if (along >= 1)
    return b;
  return along > 0 ? (NpuPoint){a.x + along * dx, a.y + along * dy} : a;
}

static gboolean lies_on_border(NpuPoint a, NpuPoint b) {
  return MAX(a.x, b.x) <= BORDER || MIN(a.x, b.x) >= 1 - BORDER || MAX(a.y, b.y) <= BORDER ||
         MIN(a.y, b.y) >= 1 - BORDER;
}

/* How many times its distance from @from a coordinate can go before it leaves 0 to @end. */
static gdouble reach(gdouble from, gdouble through, gdouble end) {
  if (through == from)
    return INFINITY;
  return ((through > from ? end : 0) - from) / (through - from);
}

static gboolean contains(const NpuShape *zone, NpuPoint point) {
  gboolean inside = FALSE;

  point = (NpuPoint){CLAMP(point.x, 1.01 * BORDER, 1 - 1.01 * BORDER),
                     CLAMP(point.y, 1.01 * BORDER, 1 - 1.01 * BORDER)};
  for (guint i = 0; i < zone->n_points; i++) {
    NpuPoint a = get_point(zone, i), b = get_point(zone, i + 1);

    if ((a.y > point.y) != (b.y > point.y) && (turn(a, b, point) > 0) == (b.y > a.y))
      inside = !inside;
  }
  return inside;
}

NpuPlace npu_shape_locate(const NpuShape *shape, NpuPoint point, NpuPoint size) {
  NpuPlace place = {INFINITY, INFINITY, .inside = shape->is_zone && contains(shape, point)};
  NpuPoint at = to_pixels(point, size);
  gdouble perimeter = 0, squarest = 0;

  for (guint i = 0; i < count_edges(shape); i++) {
    NpuPoint a = to_pixels(get_point(shape, i), size), b = to_pixels(get_point(shape, i + 1), size);
    NpuPoint nearest = find_nearest(a, b, at);
    gdouble length = hypot(b.x - a.x, b.y - a.y), aside = fabs(turn(a, b, at)) / length;
    gdouble distance = hypot(at.x - nearest.x, at.y - nearest.y);

    perimeter += length;
    if (shape->is_zone && lies_on_border(get_point(shape, i), get_point(shape, i + 1)))
      continue;
    /* Outside a corner two edges are as near, and the one that faces the point knows its side. */
    if (distance < place.distance || (distance == place.distance && aside > squarest)) {
      place.distance = distance;
      place.side = find_side(a, b, at);
      if (distance > 0)
        place.room = distance * MIN(reach(nearest.x, at.x, size.x), reach(nearest.y, at.y, size.y));
      squarest = aside;
    }
  }
  if (place.inside)
    place.room = npu_shape_get_area(shape) * size.x * size.y / perimeter;
  return place;
}

/* A line that ends at the frame's border goes on past it, so that nothing slips round that end. */
static NpuPoint lengthen(NpuPoint end, NpuPoint before) {
  gdouble step = 0.1 / hypot(end.x - before.x, end.y - before.y);

  if (!lies_on_border(end, end))
    return end;
  return (NpuPoint){end.x + (end.x - before.x) * step, end.y + (end.y - before.y) * step};
}

gint npu_shape_count_passes(const NpuShape *line, NpuPoint from, NpuPoint to) {
  gint passes = 0;

  for (guint i = 0; i + 1 < line->n_points; i++) {
    NpuPoint a = line->points[i], b = line->points[i + 1];
    NpuPoint first = i == 0 ? lengthen(a, b) : a;
    NpuPoint last = i + 2 == line->n_points ? lengthen(b, a) : b;

    if (find_side(a, b, from) != find_side(a, b, to) &&
        find_side(from, to, first) != find_side(from, to, last))
      passes += find_side(a, b, to);
  }
  return passes;
}

gdouble npu_shape_get_area(const NpuShape *zone) {
  gdouble sum = 0;

  for (guint i = 1; i + 1 < zone->n_points; i++)
    sum += turn(zone->points[0], zone->points[i], zone->points[i + 1]);
  return fabs(sum) / 2;
}

gboolean npu_shape_is_tangled(const NpuShape *shape) {
  for (guint i = 0; i < count_edges(shape); i++) {
    for (guint j = i + 2; j < count_edges(shape); j++) {
      NpuPoint a = get_point(shape, i), b = get_point(shape, i + 1);
      NpuPoint c = get_point(shape, j), d = get_point(shape, j + 1);

      if (turn(a, b, c) * turn(a, b, d) < -1e-12 && turn(c, d, a) * turn(c, d, b) < -1e-12)
        return TRUE;
    }
  }
  return FALSE;
}
