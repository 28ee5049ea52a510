/* DBNet, as in PaddleOCR: a map of shrunk lines of text, each of which grows into a turned box. */
#include "runtime/decode/family.h"
#include "runtime/decode/outline.h"

#define USUAL_MAP_THRESHOLD 0.3f
#define USUAL_GROWTH 1.6f
#define LEAST_SIDE 3.f    /* in pixels, before growing; less is a speck */
#define COLUMN_SHAPE 1.5f /* a box this much higher than wide is read downwards */

static void offer_region(const NpuEdges *region, gfloat score, gpointer data) {
  NpuDecoder *self = data;
  gfloat width = region->right - region->left, height = region->bottom - region->top;
  gfloat x = region->left + width / 2, y = region->top + height / 2;
  gfloat growth = self->stated.grow > 0 ? self->stated.grow : USUAL_GROWTH;
  gfloat margins = growth * width * height / (width + height); /* twice area over perimeter */
  gboolean column = height + margins >= COLUMN_SHAPE * (width + margins);
  NpuEdges box = column ? npu_edges_around(x, y, height + margins, width + margins)
                        : npu_edges_around(x, y, width + margins, height + margins);

  box.angle = region->angle + (column ? G_PI_2 : 0);
  if (MIN(width, height) >= LEAST_SIDE)
    npu_offer_box(self, &box, score, 0);
}

static void add_runs(NpuDecoder *self, const NpuWindow *window, guint y, gfloat bound) {
  gfloat *values = &g_array_index(self->floats, gfloat, 0);

  npu_head_read_cells(self->heads, y * self->heads->columns + window->x, window->columns, 0,
                      values);
  for (guint x = 0; x < window->columns; x++) {
    guint start = x;
    gfloat sum = 0;

    for (; x < window->columns && values[x] > bound && values[x] < INFINITY; x++)
      sum += npu_activate_one(self->scores, values[x]);
    if (x > start)
      npu_outlines_add_run(self->state, y, window->x + start, window->x + x, sum);
  }
}

static gboolean collect(NpuDecoder *self, GError **error) {
  const NpuHead *head = self->heads;
  NpuWindow window = npu_find_window(self, &self->frame, head->columns, head->rows);
  gfloat bound = self->stated.map_threshold > 0 ? self->stated.map_threshold : USUAL_MAP_THRESHOLD;

  if (!self->state) {
    self->state = npu_outlines_new();
    self->free_state = (GDestroyNotify)npu_outlines_free;
  }
  g_array_set_size(self->floats, window.columns);
  for (guint y = window.y; y < window.y + window.rows; y++)
    add_runs(self, &window, y, npu_stored_bound(self->scores, bound));
  npu_outlines_finish(self->state, (gfloat)self->width / head->columns,
                      (gfloat)self->height / head->rows, offer_region, self);
  return TRUE;
}

static NpuRating match(NpuDecoder *self, guint reading) {
  NpuHeadPlan *plan = &self->plan;

  if (!npu_match_map(self) || self->heads->channels != 1)
    return NPU_FIT_NONE;
  npu_use_as_scores(self, self->heads);
  plan->n_classes = 1;
  plan->only_label = "text";
  plan->units = NPU_BOX_UNITS_PIXELS;
  plan->oriented = plan->suppressed = TRUE;
  plan->collect = collect;
  plan->get_box = npu_get_offered_box;
  return NPU_FIT_CERTAIN;
}

static const NpuDecodeLimits defaults = {0.6f, 0.45f, 1000};

const NpuFamily npu_db_text_families[] = {
    {"db-text", "one map of one channel", match, 1, .unlisted = TRUE, .defaults = &defaults,
     .keys = NPU_KEY_TEXT_MAP},
    {NULL},
};
