/* Semantic segmentation: a class for each cell of a map of the canvas. */
#include "runtime/decode/family.h"

enum {
  MAX_CLASSES = 256,
  CHUNK = 512,     /* of cells that are read as real values */
  ID_PIECE = 4096, /* bytes of class ids; the next piece arrives from memory while one is counted */
};

static gboolean is_kept(const NpuDecoder *self, guint class_id) {
  return isfinite(npu_threshold_for(self, class_id));
}

static guint count_ids(const NpuDecoder *self) {
  return npu_decoder_limit_ids(self) ? MIN(npu_decoder_limit_ids(self), MAX_CLASSES) : MAX_CLASSES;
}

/* Each of these fills some of the @count cells from @cell, and returns how many. */
typedef guint (*ClassifyFunc)(NpuDecoder *self, guint cell, guint count, guint8 *cells);

static guint classify_scores(NpuDecoder *self, guint cell, guint count, guint8 *cells) {
  const NpuMapKernels *kernels = self->map_kernels;
  const NpuHead *head = self->heads;
  NpuByteCoding coding;
  gboolean bytes = npu_head_get_byte_coding(head, &coding);
  NpuMapBlock block;

  if ((bytes || head->desc.dtype == SIMA_EV_DTYPE_FP32) &&
      npu_head_find_block(head, cell, count, &block)) {
    if (bytes)
      kernels->best_bytes(&block, coding.flip, cells);
    else
      kernels->best_floats(&block, cells);
    return block.cells;
  }
  for (guint i = 0; i < count; i++) {
    npu_head_read(head, cell + i, 0, head->channels, self->row);
    cells[i] = (guint8)kernels->find_best(self->row, head->channels);
  }
  return count;
}

static guint classify_ids(NpuDecoder *self, guint cell, guint count, guint8 *cells) {
  const NpuHead *head = self->heads;
  guint32 dtype = head->desc.dtype;
  guint classes = count_ids(self);
  gfloat values[CHUNK];
  NpuMapBlock block;

  if ((dtype == SIMA_EV_DTYPE_UINT8 || dtype == SIMA_EV_DTYPE_INT32 ||
       dtype == SIMA_EV_DTYPE_INT64) &&
      !self->stated.class_offset && npu_head_holds_integers(head) &&
      npu_head_find_block(head, cell, count, &block) && block.cell_stride == head->index.element) {
    count = MIN(block.cells, ID_PIECE / block.cell_stride);
    self->map_kernels->take_ids(block.data, block.cell_stride, count, classes - 1, cells);
    if (count < block.cells)
      npu_block_prefetch(&block, ID_PIECE, ID_PIECE);
    return count;
  }
  count = MIN(count, CHUNK);
  npu_head_read_cells(head, cell, count, 0, values);
  for (guint i = 0; i < count; i++) {
    gfloat id = values[i] + self->stated.class_offset;
    cells[i] = id >= 0 && id < classes ? (guint8)id : 0;
  }
  return count;
}

static guint classify_foreground(NpuDecoder *self, guint cell, guint count, guint8 *cells) {
  gfloat values[CHUNK], bound = npu_stored_bound(self->scores, npu_threshold_for(self, 1));

  count = MIN(count, CHUNK);
  npu_head_read_cells(self->heads, cell, count, 0, values);
  for (guint i = 0; i < count; i++)
    cells[i] = values[i] > bound && values[i] < INFINITY;
  return count;
}

/* Rows that span the map are taken as one. */
static void classify(NpuDecoder *self, const NpuWindow *window, guint8 *cells, guint32 *counts) {
  const NpuHead *head = self->heads;
  ClassifyFunc func = head->channels > 1     ? classify_scores
                      : self->plan.n_classes ? classify_foreground
                                             : classify_ids;
  guint rows = window->columns == head->columns ? window->rows : 1;

  for (guint y = window->y; y < window->y + window->rows; y += rows) {
    guint cell = y * head->columns + window->x, end = cell + rows * window->columns;

    for (guint done; cell < end; cell += done, cells += done) {
      done = func(self, cell, end - cell, cells);
      self->map_kernels->count(cells, done, counts);
    }
  }
}

static void drop_unwanted(const NpuDecoder *self, guint8 *cells, gsize count, guint32 *counts) {
  guint8 shown[MAX_CLASSES] = {0};
  guint32 before = counts[0];

  for (guint i = 1; i < MAX_CLASSES; i++) {
    shown[i] = counts[i] && is_kept(self, i) ? i : 0;
    if (!shown[i]) {
      counts[0] += counts[i];
      counts[i] = 0;
    }
  }
  for (gsize i = 0; counts[0] > before && i < count; i++)
    cells[i] = shown[cells[i]];
}

/* The classes that are present are listed too, each scored by its share of the cells. */
static NpuResult *run(NpuDecoder *self, GError **error) {
  const NpuHead *head = self->heads;
  NpuWindow window = npu_find_window(self, &self->frame, head->columns, head->rows);
  gsize count = (gsize)window.columns * window.rows;
  NpuResult *result = npu_result_new();
  guint32 counts[MAX_CLASSES] = {0};
  guint8 *cells;

  result->mask = npu_mask_over(self, &window, head->columns, head->rows, &cells);
  classify(self, &window, cells, counts);
  drop_unwanted(self, cells, count, counts);
  for (guint i = 0; i < MAX_CLASSES; i++) {
    NpuCandidate share = {.score = (gfloat)counts[i] / window.columns / window.rows, .class_id = i};
    if (counts[i])
      g_array_append_val(self->candidates, share);
  }
  npu_add_classes(self, result, MAX_CLASSES);
  return result;
}

static NpuRating match(NpuDecoder *self, guint reading) {
  NpuHead *head = self->heads;
  NpuHeadPlan *plan = &self->plan;

  if (!npu_match_map(self))
    return NPU_FIT_NONE;
  if (head->channels > MAX_CLASSES) {
    plan->problem = g_strdup_printf("a mask holds at most %d classes", MAX_CLASSES);
    return NPU_FIT_NONE;
  }
  plan->run = run;
  if (head->channels > 1) {
    plan->n_classes = head->channels;
  } else if (!npu_head_holds_integers(head) && npu_decoder_wanted_classes(self) <= 2) {
    npu_use_as_scores(self, head);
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
