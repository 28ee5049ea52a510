#include <math.h>

#include "runtime/result/out.h"

G_DEFINE_BOXED_TYPE(NpuMask, npu_mask, npu_mask_ref, npu_mask_unref)

NpuMask *npu_mask_new(const NpuBox *box, const NpuBox *canvas, guint columns, guint rows,
                      guint8 *cells) {
  NpuMask *self = g_atomic_rc_box_new(NpuMask);
  *self = (NpuMask){*box, *canvas, columns, rows, g_bytes_new_take(cells, (gsize)columns * rows)};
  return self;
}

NpuMask *npu_mask_copy(const NpuMask *self) {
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
  npu_box_get(&mask->box, x, y, width, height);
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

NpuMask *npu_mask_new_from_bytes(gfloat x, gfloat y, gfloat width, gfloat height, guint columns,
                                 guint rows, GBytes *cells) {
  g_return_val_if_fail(width > 0 && height > 0 && isfinite(x + y + width + height), NULL);
  g_return_val_if_fail(columns > 0 && rows > 0, NULL);
  g_return_val_if_fail(cells && g_bytes_get_size(cells) == (guint64)columns * rows, NULL);

  NpuMask *self = g_atomic_rc_box_new(NpuMask);
  NpuBox box = {x, y, width, height};
  *self = (NpuMask){box, box, columns, rows, g_bytes_ref(cells)};
  return self;
}
