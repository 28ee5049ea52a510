/* Semantic segmentation: a class for each cell of a map of the canvas. */
#include "runtime/decode/family.h"

enum {
  MAX_CLASSES = 256
};

static gboolean is_kept(const NpuDecoder *self, guint class_id) {
  return isfinite(npu_threshold_for(self, class_id));
}

static guint classify_id(const NpuDecoder *self, gfloat value) {
  guint classes =
      self->stated.num_classes ? MIN(self->stated.num_classes, MAX_CLASSES) : MAX_CLASSES;
  gfloat id = value + self->stated.class_offset;
  return id >= 0 && id < classes ? (guint)id : 0;
}

static guint classify_foreground(const NpuDecoder *self, gfloat value) {
  npu_activate(self, &value, 1);
  return value > npu_threshold_for(self, 1);
}

static guint classify_scores(const gfloat *values, guint count) {
  gfloat top = -INFINITY;
  guint best = 0;

  for (guint i = 0; i < count; i++) {
    if (values[i] > top && values[i] < INFINITY) {
      top = values[i];
      best = i;
    }
  }
  return best;
}

static guint classify(NpuDecoder *self, guint cell) {
  const NpuHead *head = self->heads;

  npu_head_read(head, cell, 0, head->channels, self->row);
  if (head->channels > 1)
    return classify_scores(self->row, head->channels);
  return self->plan.n_classes ? classify_foreground(self, self->row[0])
                              : classify_id(self, self->row[0]);
}

/* The classes that are present are listed too, each scored by its share of the cells. */
static NpuResult *run(NpuDecoder *self) {
  const NpuHead *head = self->heads;
  NpuResult *result = npu_result_new();
  guint first[2], counts[MAX_CLASSES] = {0};
  guint8 *cells, shown[MAX_CLASSES];
  NpuMask *mask = npu_mask_over(self, &self->frame, head->columns, head->rows, first, &cells);

  for (guint i = 0; i < MAX_CLASSES; i++)
    shown[i] = is_kept(self, i) ? i : 0;
  for (guint y = first[1]; y < first[1] + mask->rows; y++) {
    for (guint x = first[0]; x < first[0] + mask->columns; x++) {
      *cells = shown[classify(self, y * head->columns + x)];
      counts[*cells++]++;
    }
  }
  for (guint i = 0; i < MAX_CLASSES; i++) {
    NpuCandidate share = {.score = (gfloat)counts[i] / mask->columns / mask->rows, .class_id = i};
    if (counts[i])
      g_array_append_val(self->candidates, share);
  }
  npu_add_classes(self, result, MAX_CLASSES);
  result->mask = mask;
  return result;
}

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

static NpuFit match(NpuDecoder *self, guint reading) {
  NpuHead *head = self->heads;
  NpuHeadPlan *plan = &self->plan;

  if (self->n_heads != 1 || (!head->columns && !view_as_map(head)) ||
      head->cells != head->columns * head->rows)
    return NPU_FIT_NONE;
  if (head->channels > MAX_CLASSES) {
    plan->problem = g_strdup_printf("a mask holds at most %d classes", MAX_CLASSES);
    return NPU_FIT_NONE;
  }
  plan->run = run;
  if (head->channels > 1) {
    plan->n_classes = head->channels;
  } else if (!npu_head_holds_integers(head) && npu_decoder_wanted_classes(self) <= 2) {
    NpuLevel level = {.fields[NPU_ROLE_CLASSES] = {head, 0, 1}, .cells = head->cells};
    g_array_append_val(plan->levels, level);
    plan->n_classes = 2;
    plan->first_class = 1;
  }
  return npu_stride_for_map(self->width, self->height, head->columns, head->rows) ? NPU_FIT_LIKELY
                                                                                  : NPU_FIT_LOOSE;
}

static const NpuDecodeLimits defaults = {0.5f, 0.45f, 100};

const NpuFamily npu_semantic_families[] = {
    {"semantic", "one map of class ids, of scores for each class, or of a foreground's score",
     match, 1, .defaults = &defaults},
    {NULL},
};
