/* A result and its detections, which hold each other: their lives, and reading them. */
#include "runtime/result/out.h"
#include "runtime/result/parts.h"

G_DEFINE_BOXED_TYPE(NpuResult, npu_result, npu_result_ref, npu_result_unref)
G_DEFINE_BOXED_TYPE(NpuDetection, npu_detection, npu_detection_ref, npu_detection_unref)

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

static NpuDetection *detection_copy(const NpuDetection *self) {
  NpuDetection *copy = g_atomic_rc_box_dup(sizeof *self, (gpointer)self);
  copy->keypoints = g_memdup2(self->keypoints, self->n_keypoints * sizeof *self->keypoints);
  copy->sealed = FALSE;
  copy->mask = npu_mask_copy(self->mask);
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
  npu_box_get(&detection->box, x, y, width, height);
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

gboolean npu_detection_is_predicted(const NpuDetection *detection) {
  return detection->predicted;
}

const gchar *npu_detection_get_text(const NpuDetection *detection) {
  return detection->result ? npu_result_get_text(detection->result) : NULL;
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
  return !result->detections && !result->classes && !result->embedding && !result->mask &&
         !(result->parts && result->parts->len);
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

NpuResult *npu_result_copy(const NpuResult *result) {
  NpuResult *copy = result->detections ? npu_result_new_detections() : npu_result_new();
  for (guint i = 0; i < npu_result_get_n_detections(result); i++)
    g_ptr_array_add(copy->detections, detection_copy(result->detections->pdata[i]));
  copy->classes = result->classes ? g_array_copy(result->classes) : NULL;
  copy->embedding = result->embedding ? g_array_copy(result->embedding) : NULL;
  copy->mask = npu_mask_copy(result->mask);
  npu_parts_add_all(&copy->parts, result->parts);
  copy->predicted = result->predicted;
  copy->unsearched = result->unsearched;
  return copy;
}

/* Other threads may be reading what is sealed already, so that is not written again. */
void npu_result_seal(NpuResult *self) {
  if (self->sealed)
    return;
  self->sealed = TRUE;
  for (guint i = 0; i < npu_result_get_n_detections(self); i++) {
    NpuDetection *detection = self->detections->pdata[i];

    if (!detection->sealed)
      detection->sealed = TRUE;
    if (detection->result)
      npu_result_seal(detection->result);
  }
}

gboolean npu_result_is_sealed(const NpuResult *result) {
  return result->sealed;
}

static void result_clear(gpointer data) {
  NpuResult *self = data;
  g_clear_pointer(&self->detections, g_ptr_array_unref);
  g_clear_pointer(&self->classes, g_array_unref);
  g_clear_pointer(&self->embedding, g_array_unref);
  g_clear_pointer(&self->parts, g_array_unref);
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

gboolean npu_result_has_detections(const NpuResult *result) {
  return result->detections != NULL;
}

gboolean npu_result_is_predicted(const NpuResult *result) {
  return result->predicted;
}

GVariant *npu_result_get_value(const NpuResult *result, const gchar *name) {
  const NpuPart *part = npu_parts_find(result->parts, name);

  return part ? part->value : NULL;
}

NpuArray *npu_result_get_array(const NpuResult *result, const gchar *name) {
  const NpuPart *part = npu_parts_find(result->parts, name);

  return part ? part->array : NULL;
}

const gchar *npu_result_get_text(const NpuResult *result) {
  GVariant *text = npu_result_get_value(result, "text");

  return text && g_variant_is_of_type(text, G_VARIANT_TYPE_STRING)
             ? g_variant_get_string(text, NULL)
             : NULL;
}

gchar **npu_result_list_names(const NpuResult *result) {
  guint count = result->parts ? result->parts->len : 0;
  gchar **names = g_new0(gchar *, count + 1);

  for (guint i = 0; i < count; i++)
    names[i] = g_strdup(g_array_index(result->parts, NpuPart, i).name);
  return names;
}
