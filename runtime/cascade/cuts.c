#include "runtime/cascade/cuts.h"

#include <math.h>

#include "runtime/preprocess/geometry.h"
#include "runtime/result/result.h"

/* Pieces start at multiples of this, so that a model's strides fall alike on each. */
#define PIECE_GRID 32

typedef struct {
  gdouble x, y;
} Point;

static Point move(const NpuCutter *cutter, gdouble x, gdouble y) {
  const gdouble *m = cutter->to_image;
  return (Point){m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]};
}

static Point find_keypoint(const NpuCutter *cutter, const NpuDetection *detection, guint index) {
  return move(cutter, detection->keypoints[index].x, detection->keypoints[index].y);
}

/* A frame that is turned by a quarter keeps a box's angle, and exchanges its sides. */
static NpuCut find_box(const NpuCutter *cutter, NpuBox box, gdouble angle) {
  const gdouble *m = cutter->to_image;
  const gboolean transposes = m[0] == 0, mirrors = m[0] * m[4] - m[1] * m[3] < 0;
  const Point centre = move(cutter, box.x + box.width / 2.0, box.y + box.height / 2.0);
  const gdouble dx = cos(angle) * cutter->aspect, dy = sin(mirrors ? -angle : angle);
  const gdouble stretch = hypot(dx, dy);
  return (NpuCut){centre.x, centre.y, (transposes ? box.height : box.width) * stretch,
                  (transposes ? box.width : box.height) * cutter->aspect / stretch, atan2(dy, dx)};
}

static gdouble find_direction(const NpuCutter *cutter, const NpuDetection *detection,
                              const guint pair[2]) {
  const Point from = find_keypoint(cutter, detection, pair[0]);
  const Point to = find_keypoint(cutter, detection, pair[1]);
  return atan2(to.y - from.y, to.x - from.x);
}

/* The order of the steps is MediaPipe's. */
static NpuCut shape_box(const NpuCutter *cutter, const NpuDetection *detection) {
  const NpuRegionShape *shape = &cutter->payload->region;
  NpuCut cut = find_box(cutter, detection->box, detection->oriented ? detection->angle : 0);

  if (shape->upright_len == 2)
    cut.angle = find_direction(cutter, detection, shape->upright) + G_PI_2;
  if (shape->level_len == 2)
    cut.angle = find_direction(cutter, detection, shape->level);

  const gdouble along = shape->shift[0] * cut.width, across = shape->shift[1] * cut.height;
  cut.x += along * cos(cut.angle) - across * sin(cut.angle);
  cut.y += along * sin(cut.angle) + across * cos(cut.angle);
  if (shape->square)
    cut.width = cut.height = MAX(cut.width, cut.height);
  cut.width *= shape->scale[0] != 0 ? shape->scale[0] : 1;
  cut.height *= shape->scale[1] != 0 ? shape->scale[1] : 1;
  return cut;
}

/* The least-squares similarity from the keypoints to their places. Face models are trained on
 * warpAffine()'s crops, for which whole numbers are the centres of pixels: hence the halves. */
static NpuCut fit_keypoints(const NpuCutter *cutter, const NpuDetection *detection) {
  const gfloat *places = cutter->payload->region.fit_keypoints;
  const gsize n = detection->n_keypoints;
  Point from = {0}, to = {0};
  gdouble dot = 0, cross = 0, spread = 0;

  for (gsize i = 0; i < n; i++) {
    const Point point = find_keypoint(cutter, detection, i);
    from = (Point){from.x + point.x, from.y + point.y};
    to = (Point){to.x + places[2 * i], to.y + places[2 * i + 1]};
  }
  from = (Point){from.x / (gdouble)n, from.y / (gdouble)n};
  to = (Point){to.x / (gdouble)n, to.y / (gdouble)n};
  for (gsize i = 0; i < n; i++) {
    const Point point = find_keypoint(cutter, detection, i);
    const Point a = {point.x - from.x, point.y - from.y};
    const Point b = {places[2 * i] - to.x, places[2 * i + 1] - to.y};
    dot += a.x * b.x + a.y * b.y;
    cross += a.y * b.x - a.x * b.y;
    spread += a.x * a.x + a.y * a.y;
  }

  const gdouble unit = spread / hypot(dot, cross), angle = atan2(cross, dot);
  const Point centre = {((cutter->width - 1) / 2.0 - to.x) * unit,
                        ((cutter->height - 1) / 2.0 - to.y) * unit};
  return (NpuCut){
      .x = from.x + cutter->aspect / 2 + centre.x * cos(angle) - centre.y * sin(angle),
      .y = from.y + 0.5 + centre.x * sin(angle) + centre.y * cos(angle),
      .width = cutter->width * unit,
      .height = cutter->height * unit,
      .angle = angle,
      .fills = TRUE,
  };
}

static gboolean check_keypoints(const NpuRegionShape *shape, const NpuDetection *detection,
                                GError **error) {
  const guint *pair = shape->upright_len == 2 ? shape->upright
                      : shape->level_len == 2 ? shape->level
                                              : NULL;
  const guint n = detection->n_keypoints;
  const guint needed = pair ? MAX(pair[0], pair[1]) + 1 : shape->fit_keypoints_len / 2;

  if (!needed || (pair ? n >= needed : n == needed))
    return TRUE;
  return npu_fail(error, NPU_ERROR_INVALID,
                  "preprocess.region.%s needs %s%u keypoints, but the detection \"%s\" has %u\n"
                  "hint: put a model that finds them before this one, or choose the detections "
                  "with filter-labels",
                  !pair                    ? "fit-keypoints"
                  : pair == shape->upright ? "upright"
                                           : "level",
                  pair ? "at least " : "", needed, detection->label, n);
}

static gboolean changes_boxes(const NpuRegionShape *shape) {
  return shape->square || shape->scale[0] != 0 || shape->scale[1] != 0 || shape->shift[0] != 0 ||
         shape->shift[1] != 0 || shape->upright_len || shape->level_len || shape->fit_keypoints_len;
}

/* Replaces region @index by its pieces, if it is too long for the canvas, and gives their number.
 * They overlap by twice their height, so that each character is whole in one of them. */
static guint cut_in_pieces(const NpuCutter *cutter, GArray *regions, guint index) {
  NpuRegion region = g_array_index(regions, NpuRegion, index);
  const NpuBox box = {(gfloat)region.rect.x, (gfloat)region.rect.y, (gfloat)region.rect.width,
                      (gfloat)region.rect.height};
  const NpuCut whole = region.cut.width > 0 ? region.cut : find_box(cutter, box, 0);
  const gint most = cutter->width - MIN(2 * cutter->height, cutter->width / 2);
  const gint step = most < PIECE_GRID ? most : most / PIECE_GRID * PIECE_GRID;
  const gint overlap = cutter->width - step;
  const gdouble length = MIN(ceil(whole.width * cutter->height / whole.height - 1e-4),
                             NPU_MAX_PIECES * step + overlap);

  if (length <= cutter->width || whole.fills)
    return 1;

  const guint count = (guint)ceil((length - overlap) / step);
  const gdouble unit = whole.width / length;
  g_array_remove_index(regions, index);
  for (guint i = 0; i < count; i++) {
    const gdouble start = (gdouble)i * step, width = MIN(length - start, cutter->width);
    const gdouble along = (start + (width - length) / 2) * unit;

    region.cut = (NpuCut){whole.x + along * cos(whole.angle),
                          whole.y + along * sin(whole.angle),
                          width * unit,
                          whole.height,
                          whole.angle,
                          .fills = i + 1 < count,
                          .piece = {i, count, step}};
    g_array_insert_val(regions, index + i, region);
  }
  return count;
}

gboolean npu_cuts_plan(const NpuCutter *cutter, GArray *regions, const NpuResult *earlier,
                       GError **error) {
  const NpuRegionShape *shape = &cutter->payload->region;
  g_autoptr(GPtrArray) all = earlier ? npu_result_flatten(earlier) : NULL;

  for (guint i = 0; i < regions->len;) {
    NpuRegion *region = &g_array_index(regions, NpuRegion, i);
    const NpuDetection *detection =
        all && region->kind == NPU_REGION_DETECTION ? all->pdata[region->index] : NULL;

    if (detection && (detection->oriented || changes_boxes(shape))) {
      if (!check_keypoints(shape, detection, error))
        return FALSE;
      region->cut = shape->fit_keypoints_len >= 2 && !shape->upright_len && !shape->level_len
                        ? fit_keypoints(cutter, detection)
                        : shape_box(cutter, detection);
      if (!npu_cut_is_sound(&region->cut)) {
        g_array_remove_index(regions, i);
        continue;
      }
    }
    i += cutter->payload->resize == NPU_RESIZE_FIT_HEIGHT ? cut_in_pieces(cutter, regions, i) : 1;
  }
  return TRUE;
}
