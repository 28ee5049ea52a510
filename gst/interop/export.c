#include "gst/interop/export.h"

#include <math.h>

#include "config.h"
#include "gst/interop/analytics.h"
#include "gst/interop/roi.h"
#include "runtime/result/result.h"

static NpuRect rect_of(const NpuDetection *detection, NpuRect picture) {
  NpuBounds bounds = npu_detection_get_bounds(detection, picture.width, picture.height);
  gint x = (gint)lroundf(bounds.left), y = (gint)lroundf(bounds.top);

  return (NpuRect){picture.x + x, picture.y + y, (gint)lroundf(bounds.right) - x,
                   (gint)lroundf(bounds.bottom) - y};
}

static void list_detections(NpuExport *export, const NpuResult *result, gint parent,
                            gint *next_id) {
  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    NpuExported item = {detection, parent, rect_of(detection, export->picture)};

    if (parent >= 0 || !g_hash_table_size(export->taken) || !npu_roi_find(export, &item)) {
      while (g_hash_table_contains(export->taken, GINT_TO_POINTER(*next_id)))
        ++*next_id;
      item.id = (*next_id)++;
    }
    g_array_append_val(export->detections, item);
    list_detections(export, detection->result, (gint) export->detections->len - 1, next_id);
  }
}

void npu_export(GstBuffer *buffer, const NpuResult *result, NpuRect picture) {
  g_autoptr(GArray) detections = g_array_new(FALSE, FALSE, sizeof(NpuExported));
  g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
  NpuExport export = {buffer, result, picture, detections, taken};
  gint next_id = 0;

  npu_roi_prepare(&export);
#if HAVE_ANALYTICS
  npu_analytics_prepare(&export);
#endif
  list_detections(&export, result, -1, &next_id);
  npu_roi_write(&export);
#if HAVE_ANALYTICS
  npu_analytics_write(&export);
#endif
}
