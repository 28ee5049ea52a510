#include "runtime/cascade/regions.h"

#include <math.h>

#include "runtime/result/result.h"

#define MAX_COORDINATE 1000000

static gboolean parse_rect(const gchar *text, NpuRect *rect) {
  g_auto(GStrv) words = g_strsplit(text, ",", 5);
  gint64 values[4];

  if (g_strv_length(words) != 4)
    return FALSE;
  for (guint i = 0; i < 4; i++) {
    if (!g_ascii_string_to_signed(g_strstrip(words[i]), 10, i / 2, MAX_COORDINATE, &values[i],
                                  NULL))
      return FALSE;
  }
  *rect = (NpuRect){(gint)values[0], (gint)values[1], (gint)values[2], (gint)values[3]};
  return TRUE;
}

GArray *npu_regions_parse(const gchar *text, GError **error) {
  g_auto(GStrv) items = g_strsplit(text, ";", NPU_MAX_REGIONS);
  g_autoptr(GArray) rects = g_array_new(FALSE, FALSE, sizeof(NpuRect));

  for (guint i = 0; items[i]; i++) {
    NpuRect rect;

    if (!*g_strstrip(items[i]))
      continue;
    if (!parse_rect(items[i], &rect)) {
      g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                  "region %u is \"%.60s\", which is not X,Y,WIDTH,HEIGHT in whole pixels\n"
                  "hint: give up to %d, like \"0,0,640,480;640,0,640,480\"",
                  i + 1, items[i], NPU_MAX_REGIONS);
      return NULL;
    }
    g_array_append_val(rects, rect);
  }
  return g_steal_pointer(&rects);
}

static gboolean add_clipped(GArray *regions, NpuRect area, NpuRegion region) {
  region.rect = npu_rect_intersect(region.rect, area);
  if (npu_rect_is_empty(region.rect))
    return FALSE;
  g_array_append_val(regions, region);
  return TRUE;
}

/* The whole pixels that hold all of the detection, turned or not. */
static NpuRect enclose(const NpuDetection *detection) {
  NpuBounds bounds = npu_detection_get_bounds(detection, MAX_COORDINATE, MAX_COORDINATE);
  /* The margin keeps a rounding error from taking in another row of pixels. */
  gint x = (gint)floorf(bounds.left + 0.001f), y = (gint)floorf(bounds.top + 0.001f);

  return (NpuRect){x, y, (gint)ceilf(bounds.right - 0.001f) - x,
                   (gint)ceilf(bounds.bottom - 0.001f) - y};
}

void npu_regions_add_detections(GArray *regions, NpuRect area, const NpuResult *earlier,
                                const gchar *const *labels, guint min_size) {
  g_autoptr(GPtrArray) all = npu_result_flatten(earlier);
  guint n_outer = 0;

  for (guint i = 0; i < all->len; i++) {
    const NpuDetection *detection = all->pdata[i];
    gboolean outer = detection == npu_result_get_detection(earlier, n_outer);

    n_outer += outer;
    if ((labels ? g_strv_contains(labels, detection->label) : outer) &&
        MIN(detection->box.width, detection->box.height) >= (gfloat)min_size)
      add_clipped(regions, area, (NpuRegion){NPU_REGION_DETECTION, enclose(detection), i});
  }
}

gboolean npu_regions_add_fixed(GArray *regions, NpuRect area, const GArray *fixed, GError **error) {
  for (guint i = 0; i < fixed->len; i++) {
    NpuRect rect = g_array_index(fixed, NpuRect, i);

    if (!add_clipped(regions, area, (NpuRegion){NPU_REGION_FIXED, rect, i}))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "the region %d,%d,%d,%d lies outside the frame, which is %dx%d", rect.x,
                      rect.y, rect.width, rect.height, area.width, area.height);
  }
  return TRUE;
}

static gint count_slices(gint length, gint size, gdouble overlap) {
  return length <= size ? 1 : 1 + (gint)ceil((length - size) / MAX(1, size * (1 - overlap)));
}

static gint place_slice(gint index, gint count, gint length, gint size) {
  return count == 1 ? 0 : (gint)((gint64)index * (length - size) / (count - 1));
}

gboolean npu_regions_add_slices(GArray *regions, NpuRect area, guint size, gdouble overlap,
                                GError **error) {
  gint side = (gint)MIN(size, MAX_COORDINATE);
  gint columns = count_slices(area.width, side, overlap);
  gint rows = count_slices(area.height, side, overlap);

  if ((gint64)columns * rows >= NPU_MAX_REGIONS)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "slices of %d pixels cut a %dx%d frame into %dx%d, and the limit is %d\n"
                    "hint: make them larger, or overlap them less",
                    side, area.width, area.height, columns, rows, NPU_MAX_REGIONS);
  for (gint i = 0; columns * rows > 1 && i < columns * rows; i++) {
    NpuRect rect = {area.x + place_slice(i % columns, columns, area.width, side),
                    area.y + place_slice(i / columns, rows, area.height, side), side, side};

    add_clipped(regions, area, (NpuRegion){NPU_REGION_SLICE, rect});
  }
  add_clipped(regions, area, (NpuRegion){NPU_REGION_SLICE, area});
  return TRUE;
}
