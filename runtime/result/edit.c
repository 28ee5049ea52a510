/* Changing a result that is not sealed. */
#include "runtime/result/parts.h"
#include "runtime/result/result.h"

/* By a copy, since moving a result changes the places of its masks. */
static void replace_mask(NpuMask **place, const NpuMask *mask) {
  NpuMask *copy = npu_mask_copy(mask);

  g_clear_pointer(place, npu_mask_unref);
  *place = copy;
}

NpuDetection *npu_result_add_box(NpuResult *result, gfloat x, gfloat y, gfloat width, gfloat height,
                                 gfloat score, gint class_id, const gchar *label) {
  g_return_val_if_fail(result && !result->sealed, NULL);

  return npu_result_add_detection(result, &(NpuBox){x, y, width, height}, score, class_id, label);
}

void npu_result_remove_detection(NpuResult *result, guint index) {
  g_return_if_fail(result && !result->sealed);
  g_return_if_fail(index < npu_result_get_n_detections(result));

  g_ptr_array_remove_index(result->detections, index);
}

void npu_result_add_class(NpuResult *result, gint class_id, gfloat score, const gchar *label) {
  g_return_if_fail(result && !result->sealed);

  NpuClass entry = {class_id, score, npu_intern_label(label, class_id)};
  if (!result->classes)
    result->classes = g_array_new(FALSE, FALSE, sizeof entry);
  g_array_append_val(result->classes, entry);
}

void npu_result_clear_classes(NpuResult *result) {
  g_return_if_fail(result && !result->sealed);

  g_clear_pointer(&result->classes, g_array_unref);
}

void npu_result_set_embedding(NpuResult *result, const gfloat *values, guint length) {
  g_return_if_fail(result && !result->sealed);
  g_return_if_fail(values || !length);

  GArray *copy =
      length ? g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *values), values, length)
             : NULL;

  g_clear_pointer(&result->embedding, g_array_unref);
  result->embedding = copy;
}

void npu_result_set_mask(NpuResult *result, const NpuMask *mask) {
  g_return_if_fail(result && !result->sealed);

  replace_mask(&result->mask, mask);
}

void npu_result_set_value(NpuResult *result, const gchar *name, GVariant *value) {
  g_return_if_fail(result && !result->sealed);
  g_return_if_fail(name);

  npu_parts_set(&result->parts, name, value, NULL);
}

void npu_result_set_array(NpuResult *result, const gchar *name, NpuArray *array) {
  g_return_if_fail(result && !result->sealed);
  g_return_if_fail(name);

  npu_parts_set(&result->parts, name, NULL, array);
}

void npu_result_set_text(NpuResult *result, const gchar *text) {
  g_return_if_fail(result && !result->sealed);

  npu_result_set_value(result, "text",
                       text ? g_variant_new_take_string(g_utf8_make_valid(text, -1)) : NULL);
}

void npu_result_mark_predicted(NpuResult *result) {
  g_return_if_fail(result && !result->sealed);

  result->predicted = TRUE;
  for (guint i = 0; i < npu_result_get_n_detections(result); i++) {
    NpuDetection *detection = npu_result_get_detection(result, i);

    detection->predicted = TRUE;
    if (detection->result)
      npu_result_mark_predicted(detection->result);
  }
}

void npu_result_merge(NpuResult *self, NpuResult *from) {
  if (npu_result_is_blank(self))
    self->predicted = from->predicted;
  if (from->detections) {
    npu_result_ensure_detections(self);
    g_ptr_array_extend_and_steal(self->detections, g_steal_pointer(&from->detections));
    npu_result_sort_detections(self);
  }
  for (guint i = 0; i < npu_result_get_n_classes(from) && self->classes; i++)
    g_array_append_val(self->classes, g_array_index(from->classes, NpuClass, i));
  if (!self->classes)
    self->classes = g_steal_pointer(&from->classes);
  if (from->embedding) {
    g_clear_pointer(&self->embedding, g_array_unref);
    self->embedding = g_steal_pointer(&from->embedding);
  }
  if (from->mask) {
    g_clear_pointer(&self->mask, npu_mask_unref);
    self->mask = g_steal_pointer(&from->mask);
  }
  npu_parts_add_all(&self->parts, from->parts);
}

void npu_detection_set_box(NpuDetection *detection, gfloat x, gfloat y, gfloat width,
                           gfloat height) {
  g_return_if_fail(detection && !detection->sealed);

  detection->box = (NpuBox){x, y, width, height};
}

void npu_detection_set_score(NpuDetection *detection, gfloat score) {
  g_return_if_fail(detection && !detection->sealed);

  detection->score = score;
}

void npu_detection_set_track(NpuDetection *detection, guint64 track) {
  g_return_if_fail(detection && !detection->sealed);

  detection->tracked = TRUE;
  detection->track = track;
}

void npu_detection_set_angle(NpuDetection *detection, gfloat angle) {
  g_return_if_fail(detection && !detection->sealed);

  detection->oriented = TRUE;
  detection->angle = angle;
}

void npu_detection_set_class(NpuDetection *detection, gint class_id, const gchar *label) {
  g_return_if_fail(detection && !detection->sealed);

  detection->class_id = class_id;
  detection->label = npu_intern_label(label, class_id);
}

void npu_detection_set_keypoints(NpuDetection *detection, const gfloat *values, guint length) {
  g_return_if_fail(detection && !detection->sealed);
  g_return_if_fail(length % 3 == 0 && (values || !length));

  G_STATIC_ASSERT(sizeof(NpuKeypoint) == 3 * sizeof *values);
  g_free(detection->keypoints);
  detection->keypoints = g_memdup2(values, length * sizeof *values);
  detection->n_keypoints = length / 3;
}

void npu_detection_set_mask(NpuDetection *detection, const NpuMask *mask) {
  g_return_if_fail(detection && !detection->sealed);

  replace_mask(&detection->mask, mask);
}

NpuResult *npu_detection_edit_result(NpuDetection *detection) {
  g_return_val_if_fail(detection && !detection->sealed, NULL);

  if (!detection->result)
    detection->result = npu_result_new();
  return detection->result;
}
