#include "runtime/zones/shape.h"

static void shape_free(gpointer data) {
  NpuShape *self = data;

  g_free(self->name);
  g_free(self->points);
  g_strfreev(self->labels);
  g_free(self);
}

GPtrArray *npu_shapes_new(void) {
  return g_ptr_array_new_with_free_func(shape_free);
}

gboolean npu_shape_takes_label(const NpuShape *self, const gchar *label) {
  for (guint i = 0; self->labels && self->labels[i]; i++) {
    if (g_ascii_strcasecmp(self->labels[i], label) == 0)
      return TRUE;
  }
  return !self->labels;
}

const gchar *npu_side_get_name(NpuSide side) {
  return side == NPU_SIDE_LEFT ? "left" : "right";
}
