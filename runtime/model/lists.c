#include "runtime/model/lists.h"

#include "runtime/model/model.h"
#include "runtime/tensor/tensor.h"

#define MOST_ROWS 1000
#define FEWEST_ROWS 100
/* Rows as large as a mask get less room than MOST_ROWS. */
#define USUAL_BYTES ((guint64)64 << 20)

typedef struct {
  NpuEngineTensor *shown; /* as a run on zeros has made it */
  guint free_axes;        /* in the file, as bits */
} Output;

static gboolean was_free(const Output *output, guint axis) {
  return (output->free_axes >> axis & 1) != 0;
}

static gint64 count_columns(const Output *output) {
  const sima_ev_strided_desc *shape = &output->shown->desc.logical;
  return shape->rank >= 2 ? shape->sizes[shape->rank - 1] : 0;
}

/* Four corners, and perhaps a score, a class and a batch index. */
static gboolean holds_boxes(const Output *output) {
  return count_columns(output) >= 4 && count_columns(output) <= 7;
}

static guint rate_as_table(const Output *output) {
  if (count_columns(output) < 4)
    return 0;
  return output->shown->desc.logical.rank + (holds_boxes(output) ? SIMA_EV_MAX_RANK : 0);
}

/* The output with a box in each row, if the number of rows may change; else NULL. A free axis alone
 * proves nothing, since many exporters leave fixed sizes free. */
static const Output *find_table(const Output *outputs, guint count, gboolean stated) {
  const Output *table = outputs;
  for (guint i = 1; i < count; i++)
    table = rate_as_table(&outputs[i]) > rate_as_table(table) ? &outputs[i] : table;

  const sima_ev_strided_desc *shape = &table->shown->desc.logical;
  if (rate_as_table(table) == 0 || !was_free(table, shape->rank - 2))
    return NULL;
  /* Some graphs add one row of zeros, so that the list is never empty. */
  gboolean has_lone_row =
      shape->rank > 2 && shape->sizes[shape->rank - 2] == 1 && holds_boxes(table);
  return stated || has_lone_row || table->shown->flags & NPU_TENSOR_VARIES ? table : NULL;
}

/* The axis of @output that has an entry for each row of @table, or -1. */
static gint find_rows(const Output *output, const Output *table) {
  const sima_ev_strided_desc *shape = &output->shown->desc.logical;
  const guint axis = table->shown->desc.logical.rank - 2;
  const gint64 n_rows = table->shown->desc.logical.sizes[axis];
  /* Beside rows that hold their own scores and classes, one number is their count. */
  if (shape->rank == 1 && n_rows == 1 && count_columns(table) >= 6)
    return -1;
  if (axis < shape->rank && was_free(output, axis) && shape->sizes[axis] == n_rows)
    return (gint)axis;
  for (guint i = 0; i < shape->rank && n_rows > 1; i++)
    if (was_free(output, i) && shape->sizes[i] == n_rows)
      return (gint)i;
  return -1;
}

static gboolean came_out_empty(const Output *output) {
  return npu_form_is_free(&output->shown->desc) && !output->shown->any_shape;
}

static gint64 choose_capacity(const Output *outputs, guint count, gint64 n_rows) {
  guint64 row_bytes = 1;
  /* A round number is a limit of the graph's own, which a blank picture has reached. */
  if (n_rows > 0 && n_rows % FEWEST_ROWS == 0)
    return n_rows;
  for (guint i = 0; i < count; i++) {
    const sima_ev_tensor_desc *desc = &outputs[i].shown->desc;
    guint64 bytes = npu_dtype_size(desc->dtype);
    for (guint axis = 0; axis < desc->logical.rank; axis++)
      bytes *= MAX(desc->logical.sizes[axis], 1);
    row_bytes += outputs[i].shown->flags & NPU_TENSOR_VARIES ? bytes : 0;
  }
  return MAX((gint64)CLAMP(USUAL_BYTES / row_bytes, FEWEST_ROWS, MOST_ROWS), n_rows);
}

gboolean npu_model_resolve_lists(NpuModel *model, gboolean stated, gint64 *capacity,
                                 GError **error) {
  const guint count = npu_model_get_n_tensors(model, NPU_OUTPUT);
  g_autofree Output *outputs = g_new0(Output, count);
  g_autofree gint *axes = g_new(gint, count);
  gboolean any_empty = FALSE;

  for (guint i = 0; i < count; i++) {
    const NpuEngineTensor *own = npu_model_info_at(model->own, NPU_OUTPUT, i);
    outputs[i].shown = npu_model_info_at(model->shown, NPU_OUTPUT, i);
    for (guint axis = 0; axis < SIMA_EV_MAX_RANK; axis++)
      if (own->any_shape || own->desc.logical.sizes[axis] == NPU_FREE_SIZE)
        outputs[i].free_axes |= 1u << axis;
  }
  if (!npu_model_resolve_outputs(model, error))
    return FALSE;
  for (guint i = 0; i < count; i++)
    any_empty |= came_out_empty(&outputs[i]);

  const Output *table = any_empty ? NULL : find_table(outputs, count, stated);
  gint64 n_rows = 0;
  for (guint i = 0; i < count; i++)
    axes[i] = table ? find_rows(&outputs[i], table) : -1;
  for (guint i = 0; i < count; i++) {
    NpuEngineTensor *shown = outputs[i].shown;
    sima_ev_strided_desc shape = shown->desc.logical;
    if (axes[i] >= 0) {
      n_rows = shape.sizes[axes[i]];
      shape.sizes[axes[i]] = NPU_FREE_SIZE;
      npu_tensor_set_shape(&shown->desc, shape.rank, shape.sizes, NULL);
    }
    shown->flags &= ~(guint64)NPU_TENSOR_VARIES;
    shown->flags |= came_out_empty(&outputs[i]) ? NPU_TENSOR_VARIES : 0;
  }
  *capacity = choose_capacity(outputs, count, n_rows);
  return TRUE;
}
