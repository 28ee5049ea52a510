#include "runtime/result/result.h"

G_DEFINE_BOXED_TYPE(NpuResult, npu_result, npu_result_ref, npu_result_unref)
G_DEFINE_BOXED_TYPE(NpuDetection, npu_detection, npu_detection_ref, npu_detection_unref)
G_DEFINE_BOXED_TYPE(NpuMask, npu_mask, npu_mask_ref, npu_mask_unref)

#define SET_OUT(pointer, value) ((pointer) ? (void)(*(pointer) = (value)) : (void)0)

static void get_box(const NpuBox *box, gfloat *x, gfloat *y, gfloat *width, gfloat *height) {
  SET_OUT(x, box->x);
  SET_OUT(y, box->y);
  SET_OUT(width, box->width);
  SET_OUT(height, box->height);
}

const gchar *npu_intern_label(const gchar *label, gint class_id) {
  gchar number[16];
  if (label) {
    /* GStreamer's structures refuse other text. */
    g_autofree gchar *valid = g_utf8_make_valid(label, -1);
    return g_intern_string(valid);
  }
  g_snprintf(number, sizeof number, "%d", class_id);
  return g_intern_string(number);
}

NpuMask *npu_mask_new(const NpuBox *box, const NpuBox *canvas, guint columns, guint rows,
                      guint8 *cells) {
  NpuMask *self = g_atomic_rc_box_new(NpuMask);
  *self = (NpuMask){*box, *canvas, columns, rows, g_bytes_new_take(cells, (gsize)columns * rows)};
  return self;
}

static NpuMask *mask_copy(const NpuMask *self) {
  if (!self)
    return NULL;
  g_bytes_ref(self->cells);
  return g_atomic_rc_box_dup(sizeof *self, (gpointer)self);
}

static void mask_clear(gpointer data) {
  g_bytes_unref(((NpuMask *)data)->cells);
}

NpuMask *npu_mask_ref(NpuMask *mask) {
  return g_atomic_rc_box_acquire(mask);
}

void npu_mask_unref(NpuMask *mask) {
  g_atomic_rc_box_release_full(mask, mask_clear);
}

void npu_mask_get_box(const NpuMask *mask, gfloat *x, gfloat *y, gfloat *width, gfloat *height) {
  get_box(&mask->box, x, y, width, height);
}

guint npu_mask_get_columns(const NpuMask *mask) {
  return mask->columns;
}

guint npu_mask_get_rows(const NpuMask *mask) {
  return mask->rows;
}

const guint8 *npu_mask_get_cells(const NpuMask *mask, gsize *length) {
  return g_bytes_get_data(mask->cells, length);
}

static NpuDetection *detection_copy(const NpuDetection *self) {
  NpuDetection *copy = g_atomic_rc_box_dup(sizeof *self, (gpointer)self);
  copy->keypoints = g_memdup2(self->keypoints, self->n_keypoints * sizeof *self->keypoints);
  copy->mask = mask_copy(self->mask);
  copy->result = self->result ? npu_result_copy(self->result) : NULL;
  return copy;
}

static void detection_clear(gpointer data) {
  NpuDetection *self = data;
  g_free(self->keypoints);
  g_clear_pointer(&self->mask, npu_mask_unref);
  g_clear_pointer(&self->result, npu_result_unref);
}

NpuDetection *npu_detection_ref(NpuDetection *detection) {
  return g_atomic_rc_box_acquire(detection);
}

void npu_detection_unref(NpuDetection *detection) {
  g_atomic_rc_box_release_full(detection, detection_clear);
}

void npu_detection_get_box(const NpuDetection *detection, gfloat *x, gfloat *y, gfloat *width,
                           gfloat *height) {
  get_box(&detection->box, x, y, width, height);
}

gfloat npu_detection_get_score(const NpuDetection *detection) {
  return detection->score;
}

gint npu_detection_get_class_id(const NpuDetection *detection) {
  return detection->class_id;
}

const gchar *npu_detection_get_label(const NpuDetection *detection) {
  return detection->label;
}

gboolean npu_detection_get_track(const NpuDetection *detection, guint64 *track) {
  SET_OUT(track, detection->track);
  return detection->tracked;
}

gboolean npu_detection_get_angle(const NpuDetection *detection, gfloat *angle) {
  SET_OUT(angle, detection->angle);
  return detection->oriented;
}

guint npu_detection_get_n_keypoints(const NpuDetection *detection) {
  return detection->n_keypoints;
}

gboolean npu_detection_get_keypoint(const NpuDetection *detection, guint index, gfloat *x,
                                    gfloat *y, gfloat *score) {
  gboolean found = index < detection->n_keypoints;
  NpuKeypoint point = found ? detection->keypoints[index] : (NpuKeypoint){0};
  SET_OUT(x, point.x);
  SET_OUT(y, point.y);
  SET_OUT(score, point.score);
  return found;
}

NpuMask *npu_detection_get_mask(const NpuDetection *detection) {
  return detection->mask;
}

NpuResult *npu_detection_get_result(const NpuDetection *detection) {
  return detection->result;
}

NpuResult *npu_result_new(void) {
  return g_atomic_rc_box_new0(NpuResult);
}

void npu_result_ensure_detections(NpuResult *self) {
  if (!self->detections)
    self->detections = g_ptr_array_new_with_free_func((GDestroyNotify)npu_detection_unref);
}

gint npu_detection_compare(const NpuDetection *a, const NpuDetection *b) {
  return (a->score < b->score) - (a->score > b->score);
}

static gint compare_entries(gconstpointer a, gconstpointer b) {
  return npu_detection_compare(*(NpuDetection *const *)a, *(NpuDetection *const *)b);
}

void npu_result_sort_detections(NpuResult *self) {
  g_ptr_array_sort(self->detections, compare_entries);
}

NpuResult *npu_result_new_detections(void) {
  NpuResult *self = npu_result_new();
  npu_result_ensure_detections(self);
  return self;
}

gboolean npu_result_is_blank(const NpuResult *result) {
  return !result->detections && !result->classes && !result->embedding && !result->mask;
}

static void flatten(const NpuResult *result, GPtrArray *all) {
  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    NpuDetection *detection = npu_result_get_detection(result, i);

    g_ptr_array_add(all, detection);
    flatten(detection->result, all);
  }
}

GPtrArray *npu_result_flatten(const NpuResult *result) {
  GPtrArray *all = g_ptr_array_new();

  flatten(result, all);
  return all;
}

NpuResult *npu_result_copy(const NpuResult *self) {
  NpuResult *copy = self->detections ? npu_result_new_detections() : npu_result_new();
  for (guint i = 0; i < npu_result_get_n_detections(self); i++)
    g_ptr_array_add(copy->detections, detection_copy(self->detections->pdata[i]));
  copy->classes = self->classes ? g_array_copy(self->classes) : NULL;
  copy->embedding = self->embedding ? g_array_copy(self->embedding) : NULL;
  copy->mask = mask_copy(self->mask);
  return copy;
}

static void result_clear(gpointer data) {
  NpuResult *self = data;
  g_clear_pointer(&self->detections, g_ptr_array_unref);
  g_clear_pointer(&self->classes, g_array_unref);
  g_clear_pointer(&self->embedding, g_array_unref);
  g_clear_pointer(&self->mask, npu_mask_unref);
}

NpuResult *npu_result_ref(NpuResult *result) {
  return g_atomic_rc_box_acquire(result);
}

void npu_result_unref(NpuResult *result) {
  g_atomic_rc_box_release_full(result, result_clear);
}

NpuDetection *npu_result_add_detection(NpuResult *self, const NpuBox *box, gfloat score,
                                       gint class_id, const gchar *label) {
  return npu_result_append(
      self, &(NpuDetection){*box, score, class_id, npu_intern_label(label, class_id)});
}

NpuDetection *npu_result_append(NpuResult *self, const NpuDetection *parts) {
  NpuDetection *detection = g_atomic_rc_box_new(NpuDetection);
  *detection = *parts;
  npu_result_ensure_detections(self);
  g_ptr_array_add(self->detections, detection);
  return detection;
}

void npu_result_add_class(NpuResult *self, gint class_id, gfloat score, const gchar *label) {
  NpuClass entry = {class_id, score, npu_intern_label(label, class_id)};
  if (!self->classes)
    self->classes = g_array_new(FALSE, FALSE, sizeof entry);
  g_array_append_val(self->classes, entry);
}

guint npu_result_get_n_detections(const NpuResult *result) {
  return result->detections ? result->detections->len : 0;
}

NpuDetection *npu_result_get_detection(const NpuResult *result, guint index) {
  return index < npu_result_get_n_detections(result) ? result->detections->pdata[index] : NULL;
}

guint npu_result_get_n_classes(const NpuResult *result) {
  return result->classes ? result->classes->len : 0;
}

gboolean npu_result_get_class(const NpuResult *result, guint index, gint *class_id, gfloat *score,
                              const gchar **label) {
  gboolean found = index < npu_result_get_n_classes(result);
  NpuClass entry = found ? g_array_index(result->classes, NpuClass, index) : (NpuClass){0};
  SET_OUT(class_id, entry.class_id);
  SET_OUT(score, entry.score);
  SET_OUT(label, entry.label);
  return found;
}

const gfloat *npu_result_get_embedding(const NpuResult *result, guint *length) {
  SET_OUT(length, result->embedding ? result->embedding->len : 0);
  return result->embedding ? (gconstpointer)result->embedding->data : NULL;
}

NpuMask *npu_result_get_mask(const NpuResult *result) {
  return result->mask;
}
