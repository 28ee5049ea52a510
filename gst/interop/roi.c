#include "gst/interop/roi.h"

#include <gst/video/video.h>
#include <math.h>

#include "runtime/result/result.h"

typedef GstVideoRegionOfInterestMeta Roi;

/* The field that marks a param as ours. A region is ours if its "detection" is. */
#define OURS "npu"

static Roi *next_roi(GstBuffer *buffer, gpointer *state) {
  return (Roi *)gst_buffer_iterate_meta_filtered(buffer, state,
                                                 GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE);
}

static Roi *as_roi(GstMeta *meta) {
  return meta->info->api == GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE ? (Roi *)meta : NULL;
}

static gboolean is_ours(Roi *roi) {
  const GstStructure *detection = gst_video_region_of_interest_meta_get_param(roi, "detection");

  return detection && gst_structure_has_field(detection, OURS);
}

static const gchar *label_of(const Roi *roi) {
  return roi->roi_type ? g_quark_to_string(roi->roi_type) : "region";
}

static NpuBox box_of(const Roi *roi, NpuRect picture) {
  gint64 x = (gint64)roi->x - picture.x, y = (gint64)roi->y - picture.y;
  gint64 left = CLAMP(x, 0, picture.width), top = CLAMP(y, 0, picture.height);

  return (NpuBox){left, top, CLAMP(x + roi->w, 0, picture.width) - left,
                  CLAMP(y + roi->h, 0, picture.height) - top};
}

/* Within a pixel and a half, since the two are rounded differently when the frame is scaled. */
static gboolean stands_for(const NpuDetection *detection, const Roi *roi, NpuRect picture) {
  NpuBox a = detection->box, b = box_of(roi, picture);

  return strcmp(detection->label, label_of(roi)) == 0 &&
         MAX(MAX(fabsf(a.x - b.x), fabsf(a.y - b.y)),
             MAX(fabsf(a.width - b.width), fabsf(a.height - b.height))) < 1.5f;
}

static gboolean remove_ours(GstBuffer *buffer, GstMeta **meta, gpointer taken) {
  Roi *roi = as_roi(*meta);

  if (!roi)
    return TRUE;
  if (is_ours(roi)) {
    *meta = NULL;
    return TRUE;
  }
  g_hash_table_add(taken, GINT_TO_POINTER(roi->id));
  for (GList *link = roi->params, *next; link; link = next) {
    next = link->next;
    if (gst_structure_has_field(link->data, OURS)) {
      gst_structure_free(link->data);
      roi->params = g_list_delete_link(roi->params, link);
    }
  }
  return TRUE;
}

void npu_roi_prepare(NpuExport *export) {
  gst_buffer_foreach_meta(export->buffer, remove_ours, export->taken);
}

gboolean npu_roi_find(const NpuExport *export, NpuExported *item) {
  gpointer state = NULL;
  Roi *roi;

  while ((roi = next_roi(export->buffer, &state))) {
    if (stands_for(item->detection, roi, export->picture)) {
      item->region = roi;
      item->id = roi->id;
      return TRUE;
    }
  }
  return FALSE;
}

static void add_param(Roi *roi, GstStructure *param) {
  gst_structure_set(param, OURS, G_TYPE_BOOLEAN, TRUE, NULL);
  gst_video_region_of_interest_meta_add_param(roi, param);
}

static Roi *add_roi(const NpuExport *export, const NpuExported *item) {
  const NpuDetection *detection = item->detection;
  gdouble width = export->picture.width, height = export->picture.height;
  NpuBounds bounds =
      npu_detection_get_bounds(detection, export->picture.width, export->picture.height);
  Roi *roi = gst_buffer_add_video_region_of_interest_meta(export->buffer, detection->label,
                                                          item->rect.x, item->rect.y,
                                                          item->rect.width, item->rect.height);

  roi->id = item->id;
  roi->parent_id = item->parent < 0
                       ? -1
                       : MAX(g_array_index(export->detections, NpuExported, item->parent).id, 0);
  add_param(roi,
            gst_structure_new("detection", "x_min", G_TYPE_DOUBLE, bounds.left / width, "x_max",
                              G_TYPE_DOUBLE, bounds.right / width, "y_min", G_TYPE_DOUBLE,
                              bounds.top / height, "y_max", G_TYPE_DOUBLE, bounds.bottom / height,
                              "confidence", G_TYPE_DOUBLE, (gdouble)detection->score, "label_id",
                              G_TYPE_INT, detection->class_id, NULL));
  return roi;
}

static void add_classes(Roi *roi, const NpuResult *result) {
  NpuClass found;

  for (guint i = 0; npu_result_get_class(result, i, &found.class_id, &found.score, &found.label);
       i++) {
    add_param(roi, gst_structure_new("classification", "label", G_TYPE_STRING, found.label,
                                     "label_id", G_TYPE_INT, found.class_id, "confidence",
                                     G_TYPE_DOUBLE, (gdouble)found.score, NULL));
  }
}

void npu_roi_write(const NpuExport *export) {
  for (guint i = 0; i < export->detections->len; i++) {
    const NpuExported *item = &g_array_index(export->detections, NpuExported, i);
    const NpuDetection *detection = item->detection;
    Roi *roi = item->region ? item->region : add_roi(export, item);

    if (detection->tracked)
      add_param(roi,
                gst_structure_new("object_id", "id", G_TYPE_INT, (gint)detection->track, NULL));
    if (detection->result)
      add_classes(roi, detection->result);
  }
}

/* Takes each original out of @ours, so that it accounts for one region only. The regions of
 * earlier inputs of a compositor may have the same ids. */
static gboolean remove_moved(GstBuffer *buffer, GstMeta **meta, gpointer ours) {
  const Roi *roi = as_roi(*meta);
  const Roi *original = roi ? g_hash_table_lookup(ours, GINT_TO_POINTER(roi->id)) : NULL;

  if (original && !roi->params && roi->roi_type == original->roi_type) {
    g_hash_table_remove(ours, GINT_TO_POINTER(roi->id));
    *meta = NULL;
  }
  return TRUE;
}

void npu_roi_remove_moved(GstBuffer *to, GstBuffer *from) {
  g_autoptr(GHashTable) ours = g_hash_table_new(NULL, NULL);
  gpointer state = NULL;
  Roi *roi;

  while ((roi = next_roi(from, &state))) {
    if (is_ours(roi))
      g_hash_table_insert(ours, GINT_TO_POINTER(roi->id), roi);
  }
  gst_buffer_foreach_meta(to, remove_moved, ours);
}

static gboolean is_known(const NpuResult *result, const Roi *roi, NpuRect picture) {
  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    if (stands_for(npu_result_get_detection(result, i), roi, picture))
      return TRUE;
  }
  return FALSE;
}

NpuResult *npu_roi_import(GstBuffer *buffer, NpuResult *result, NpuRect picture) {
  NpuResult *grown = NULL;
  gpointer state = NULL;
  Roi *roi;

  while ((roi = next_roi(buffer, &state))) {
    const GstStructure *detection = gst_video_region_of_interest_meta_get_param(roi, "detection");
    NpuBox box = box_of(roi, picture);
    gdouble score = 1;
    gint class_id = 0;

    if (is_ours(roi) || box.width <= 0 || box.height <= 0 || is_known(result, roi, picture))
      continue;
    if (detection) {
      gst_structure_get_double(detection, "confidence", &score);
      gst_structure_get_int(detection, "label_id", &class_id);
    }
    if (!grown)
      grown = result ? npu_result_copy(result) : npu_result_new_detections();
    npu_result_add_detection(grown, &box, isfinite(score) ? (gfloat)score : 0, class_id,
                             label_of(roi));
  }
  if (!grown)
    return result;
  g_clear_pointer(&result, npu_result_unref);
  return grown;
}
