/* Heads that are one map of the canvas. */
#include "runtime/decode/family.h"

/* A map with no channel axis, or with one of size 1 and an unusual scale, was viewed as a list. */
static gboolean view_as_map(NpuHead *head) {
  guint sizes[SIMA_EV_MAX_RANK], count = 0;

  for (gint axis = 0; axis < (gint)head->desc.logical.rank; axis++) {
    if (axis != head->batch_axis && head->desc.logical.sizes[axis] > 1)
      sizes[count++] = head->desc.logical.sizes[axis];
  }
  if (count != 2)
    return FALSE;
  npu_head_set_axes(head, head->batch_axis, -1);
  head->rows = sizes[0];
  head->columns = sizes[1];
  return TRUE;
}

gboolean npu_match_map(NpuDecoder *self) {
  NpuHead *head = self->heads;

  return self->n_heads == 1 && (head->columns || view_as_map(head)) &&
         head->cells == head->columns * head->rows;
}

void npu_use_as_scores(NpuDecoder *self, NpuHead *head) {
  NpuLevel level = {.fields[NPU_ROLE_CLASSES] = {head, 0, head->channels}, .cells = head->cells};

  g_array_append_val(self->plan.levels, level);
}

static void cover(gfloat low, gfloat high, guint pixels, guint cells, guint *first, guint *count) {
  gdouble scale = (gdouble)cells / pixels;
  gdouble start = CLAMP(floor(low * scale + 1e-3), 0, cells - 1);

  *first = (guint)start;
  *count = (guint)(CLAMP(ceil(high * scale - 1e-3), start + 1, cells) - start);
}

NpuWindow npu_find_window(const NpuDecoder *self, const NpuEdges *box, guint columns, guint rows) {
  const NpuEdges *frame = &self->frame;
  NpuWindow window;

  cover(MAX(box->left, frame->left), MIN(box->right, frame->right), self->width, columns, &window.x,
        &window.columns);
  cover(MAX(box->top, frame->top), MIN(box->bottom, frame->bottom), self->height, rows, &window.y,
        &window.rows);
  return window;
}

NpuMask *npu_mask_over(const NpuDecoder *self, const NpuWindow *window, guint columns, guint rows,
                       guint8 **cells) {
  gfloat width = (gfloat)self->width / columns, height = (gfloat)self->height / rows;
  NpuBox box = {window->x * width, window->y * height, window->columns * width,
                window->rows * height};

  *cells = g_malloc((gsize)window->columns * window->rows + NPU_MAP_GROUP);
  return npu_mask_new(&box, &(NpuBox){0, 0, self->width, self->height}, window->columns,
                      window->rows, *cells);
}
