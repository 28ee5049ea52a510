#include "gst/interop/roi.h"

#include <gst/video/video.h>
#include <math.h>

#include "runtime/decode/result.h"

typedef GstVideoRegionOfInterestMeta Roi;

/* The field that marks a param as ours. A region is ours if its "detection" is. */
#define OURS "npu"

typedef struct {
  GstBuffer *buffer;
  gint width, height;
  gboolean has_foreign;
  gint next_id;
} Export;

static Roi *next_roi(GstBuffer *buffer, gpointer *state) {
  return (Roi *)gst_buffer_iterate_meta_filtered(buffer, state,
                                                 GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE);
}

static gboolean is_ours(Roi *roi) {
  const GstStructure *detection = gst_video_region_of_interest_meta_get_param(roi, "detection");

  return detection && gst_structure_has_field(detection, OURS);
}

static const gchar *label_of(const Roi *roi) {
  return roi->roi_type ? g_quark_to_string(roi->roi_type) : "region";
}

static NpuBox box_of(const Roi *roi, gint width, gint height) {
  gfloat x = (gfloat)MIN(roi->x, (guint)width), y = (gfloat)MIN(roi->y, (guint)height);

  return (NpuBox){x, y, MIN((gfloat)roi->w, (gfloat)width - x),
                  MIN((gfloat)roi->h, (gfloat)height - y)};
}

/* Within a pixel and a half, since the two are rounded differently when the frame is scaled. */
static gboolean stands_for(const NpuDetection *detection, const Roi *roi, gint width, gint height) {
  NpuBox a = detection->box, b = box_of(roi, width, height);

  return strcmp(detection->label, label_of(roi)) == 0 &&
         MAX(MAX(fabsf(a.x - b.x), fabsf(a.y - b.y)),
             MAX(fabsf(a.width - b.width), fabsf(a.height - b.height))) < 1.5f;
}

static gboolean remove_ours(GstBuffer *buffer, GstMeta **meta, gpointer data) {
  Export *export = data;
  Roi *roi = (Roi *)*meta;

  if ((*meta)->info->api != GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)
    return TRUE;
  if (is_ours(roi)) {
    *meta = NULL;
    return TRUE;
  }
  export->has_foreign = TRUE;
  export->next_id = MAX(export->next_id, MIN(roi->id, G_MAXINT / 2) + 1);
  for (GList *link = roi->params, *next; link; link = next) {
    next = link->next;
    if (gst_structure_has_field(link->data, OURS)) {
      gst_structure_free(link->data);
      roi->params = g_list_delete_link(roi->params, link);
    }
  }
  return TRUE;
}

static Roi *find_foreign(const Export *export, const NpuDetection *detection) {
  gpointer state = NULL;
  Roi *roi;

  while (export->has_foreign && (roi = next_roi(export->buffer, &state))) {
    if (!is_ours(roi) && stands_for(detection, roi, export->width, export->height))
      return roi;
  }
  return NULL;
}

static void add_param(Roi *roi, GstStructure *param) {
  gst_structure_set(param, OURS, G_TYPE_BOOLEAN, TRUE, NULL);
  gst_video_region_of_interest_meta_add_param(roi, param);
}

static Roi *add_roi(Export *export, const NpuDetection *detection, gint parent_id) {
  gfloat corners[4][2];
  gdouble size[2] = {export->width, export->height}, low[2] = {size[0], size[1]}, high[2] = {0, 0};

  npu_detection_get_corners(detection, corners);
  for (guint i = 0; i < 4; i++) {
    for (guint axis = 0; axis < 2; axis++) {
      low[axis] = MIN(low[axis], CLAMP(corners[i][axis], 0, size[axis]));
      high[axis] = MAX(high[axis], CLAMP(corners[i][axis], 0, size[axis]));
    }
  }

  guint x = (guint)lround(low[0]), y = (guint)lround(low[1]);
  Roi *roi = gst_buffer_add_video_region_of_interest_meta(export->buffer, detection->label, x, y,
                                                          (guint)lround(high[0]) - x,
                                                          (guint)lround(high[1]) - y);
  roi->id = export->next_id++;
  roi->parent_id = parent_id;
  add_param(roi, gst_structure_new("detection", "x_min", G_TYPE_DOUBLE, low[0] / size[0], "x_max",
                                   G_TYPE_DOUBLE, high[0] / size[0], "y_min", G_TYPE_DOUBLE,
                                   low[1] / size[1], "y_max", G_TYPE_DOUBLE, high[1] / size[1],
                                   "confidence", G_TYPE_DOUBLE, (gdouble)detection->score,
                                   "label_id", G_TYPE_INT, detection->class_id, NULL));
  return roi;
}

static void export_detections(Export *export, const NpuResult *result, gint parent_id) {
  for (guint i = 0; i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    Roi *roi = parent_id < 0 ? find_foreign(export, detection) : NULL;
    NpuClass found;

    if (!roi)
      roi = add_roi(export, detection, parent_id);
    if (detection->tracked)
      add_param(roi,
                gst_structure_new("object_id", "id", G_TYPE_INT, (gint)detection->track, NULL));
    if (!detection->result)
      continue;
    for (guint j = 0;
         npu_result_get_class(detection->result, j, &found.class_id, &found.score, &found.label);
         j++)
      add_param(roi, gst_structure_new("classification", "label", G_TYPE_STRING, found.label,
                                       "label_id", G_TYPE_INT, found.class_id, "confidence",
                                       G_TYPE_DOUBLE, (gdouble)found.score, NULL));
    export_detections(export, detection->result, MAX(roi->id, 0));
  }
}

void npu_roi_export(GstBuffer *buffer, const NpuResult *result, gint width, gint height) {
  Export export = {buffer, width, height};

  gst_buffer_foreach_meta(buffer, remove_ours, &export);
  export_detections(&export, result, -1);
}

static gboolean is_known(const NpuResult *result, const Roi *roi, gint width, gint height) {
  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    if (stands_for(npu_result_get_detection(result, i), roi, width, height))
      return TRUE;
  }
  return FALSE;
}

NpuResult *npu_roi_import(GstBuffer *buffer, NpuResult *result, gint width, gint height) {
  NpuResult *grown = NULL;
  gpointer state = NULL;
  Roi *roi;

  while ((roi = next_roi(buffer, &state))) {
    const GstStructure *detection = gst_video_region_of_interest_meta_get_param(roi, "detection");
    NpuBox box = box_of(roi, width, height);
    gdouble score = 1;
    gint class_id = 0;

    if (is_ours(roi) || box.width <= 0 || box.height <= 0 || is_known(result, roi, width, height))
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
