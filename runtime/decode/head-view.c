/* Telling a head's batch, cells and channels from its shape. */
#include <string.h>

#include "runtime/decode/head.h"
#include "runtime/tensor/tensor.h"

enum {
  MAX_STRIDE = 1024
};

guint npu_stride_for_map(guint width, guint height, guint columns, guint rows) {
  for (guint stride = 1; stride <= MAX_STRIDE; stride *= 2) {
    if (npu_cells_along(width, stride) == columns && npu_cells_along(height, stride) == rows)
      return stride;
  }
  return 0;
}

guint npu_stride_for_cells(guint width, guint height, guint cells) {
  for (guint stride = 1; stride <= MAX_STRIDE; stride *= 2) {
    if ((guint64)npu_cells_along(width, stride) * npu_cells_along(height, stride) == cells)
      return stride;
  }
  return 0;
}

static guint size_of(const NpuHead *self, gint axis) {
  return axis < 0 ? 1 : (guint)self->desc.logical.sizes[axis];
}

void npu_head_set_axes(NpuHead *self, gint batch_axis, gint axis) {
  self->batch_axis = batch_axis;
  self->batch = size_of(self, batch_axis);
  self->channel_axis = axis;
  self->channels = size_of(self, axis);
  self->cells = 1;
  for (gint other = 0; other < (gint)self->desc.logical.rank; other++)
    self->cells *= other == batch_axis || other == axis ? 1 : size_of(self, other);
  self->columns = self->rows = 0;
  self->order = NPU_HEAD_ORDER_AUTO;
}

/* The size that every head of three axes or more starts with, or 0. */
static gint64 shared_batch(const NpuHead *heads, guint n_heads) {
  gint64 batch = 0;
  for (guint i = 0; i < n_heads; i++) {
    const sima_ev_strided_desc *shape = &heads[i].desc.logical;
    if (shape->rank < 3)
      continue;
    if (batch && shape->sizes[0] != batch)
      return 0;
    batch = shape->sizes[0];
  }
  return batch;
}

static gint find_batch_axis(const NpuHead *self, gint64 batch) {
  const sima_ev_strided_desc *shape = &self->desc.logical;
  gint named = npu_tensor_find_axis(&self->desc, SIMA_EV_AXIS_N);
  if (named >= 0 || shape->rank == 0 || shape->axis_semantics[0] != SIMA_EV_AXIS_UNKNOWN)
    return named;
  return shape->sizes[0] == batch || shape->sizes[0] == 1 ? 0 : -1;
}

/* The axes but the batch's, without those of size 1 until @wanted are left. */
static guint list_axes(const NpuHead *self, guint wanted, gint axes[SIMA_EV_MAX_RANK]) {
  guint rank = self->desc.logical.rank, left = rank - (self->batch_axis >= 0), count = 0;
  for (gint axis = 0; axis < (gint)rank; axis++) {
    if (axis == self->batch_axis)
      continue;
    if (left > wanted && size_of(self, axis) == 1)
      left--;
    else
      axes[count++] = axis;
  }
  return count;
}

static void set_map(NpuHead *self, gint channel_axis, gint row_axis, gint column_axis) {
  npu_head_set_axes(self, self->batch_axis, channel_axis);
  self->rows = size_of(self, row_axis);
  self->columns = size_of(self, column_axis);
  self->order =
      channel_axis > column_axis ? NPU_HEAD_ORDER_BOXES_FIRST : NPU_HEAD_ORDER_CHANNELS_FIRST;
}

static void view_list(NpuHead *self, NpuHeadOrder order) {
  gint axes[SIMA_EV_MAX_RANK];
  guint count = list_axes(self, 2, axes);
  if (count < 2) {
    npu_head_set_axes(self, self->batch_axis, -1);
    return;
  }
  gboolean first = order == NPU_HEAD_ORDER_AUTO ? size_of(self, axes[0]) < size_of(self, axes[1])
                                                : order == NPU_HEAD_ORDER_CHANNELS_FIRST;
  npu_head_set_axes(self, self->batch_axis, axes[first ? 0 : 1]);
  self->order = first ? NPU_HEAD_ORDER_CHANNELS_FIRST : NPU_HEAD_ORDER_BOXES_FIRST;
}

/* The order that the descriptor's axes give a map. */
static NpuHeadOrder find_named_order(const NpuHead *self) {
  gint axis = npu_tensor_find_axis(&self->desc, SIMA_EV_AXIS_C);

  if (axis < 0)
    return NPU_HEAD_ORDER_AUTO;
  return axis + 1 == (gint)self->desc.logical.rank ? NPU_HEAD_ORDER_BOXES_FIRST
                                                   : NPU_HEAD_ORDER_CHANNELS_FIRST;
}

/* Returns FALSE for a map that divides the canvas either way round: then @order was only taken. */
static gboolean view(NpuHead *self, guint width, guint height, NpuHeadOrder order) {
  gint axes[SIMA_EV_MAX_RANK];
  guint count = list_axes(self, 3, axes);
  if (count < 3) {
    view_list(self, order);
    return TRUE;
  }
  const gint *tail = axes + count - 3;
  guint a = size_of(self, tail[0]), b = size_of(self, tail[1]), c = size_of(self, tail[2]);
  /* With more axes it is anchors, rows, columns and channels. */
  gboolean last = count > 3 || npu_stride_for_map(width, height, b, a) > 0;
  gboolean first = count == 3 && npu_stride_for_map(width, height, c, b) > 0;
  gboolean either = first && last;

  if (!first && !last && (a == 1 || b == 1 || c == 1)) {
    view_list(self, order);
    return TRUE;
  }
  if (first == last) {
    order = order == NPU_HEAD_ORDER_AUTO ? find_named_order(self) : order;
    first = order == NPU_HEAD_ORDER_AUTO ? a <= c : order == NPU_HEAD_ORDER_CHANNELS_FIRST;
  }
  if (first)
    set_map(self, tail[0], tail[1], tail[2]);
  else
    set_map(self, tail[2], tail[0], tail[1]);
  return !either;
}

void npu_heads_view(NpuHead *heads, guint n_heads, guint width, guint height, NpuHeadOrder order) {
  gint64 batch = shared_batch(heads, n_heads);
  NpuHeadOrder others = NPU_HEAD_ORDER_AUTO;
  gboolean settled[SIMA_EV_MAX_IO], names_hold = TRUE;

  for (guint i = 0; i < n_heads; i++) {
    NpuHead *head = &heads[i];
    head->claimed = FALSE;
    head->batch_axis = find_batch_axis(head, batch);
    settled[i] = view(head, width, height, order);
    if (settled[i] && (head->columns || others == NPU_HEAD_ORDER_AUTO))
      others = head->order;
    if (settled[i] && head->columns && head->order != find_named_order(head))
      names_hold = FALSE;
  }
  /* [1,80,80,80] is read as its axes are named, unless they were a guess that its neighbours prove
   * wrong; and then the way round that those are. */
  for (guint i = 0; i < n_heads && others != NPU_HEAD_ORDER_AUTO; i++) {
    NpuHeadOrder named = names_hold ? find_named_order(&heads[i]) : NPU_HEAD_ORDER_AUTO;
    if (!settled[i])
      view(&heads[i], width, height, named == NPU_HEAD_ORDER_AUTO ? others : named);
  }
}

gboolean npu_head_is_named(const NpuHead *self, const gchar *words) {
  g_autofree gchar *name = g_ascii_strdown(self->name, -1);
  g_auto(GStrv) list = g_strsplit(words, "|", -1);
  for (gchar **word = list; *word; word++) {
    if (strstr(name, *word))
      return TRUE;
  }
  return FALSE;
}

gboolean npu_head_holds_integers(const NpuHead *self) {
  const sima_ev_quant_desc *quant = &self->desc.quant;

  if (quant->scheme == SIMA_EV_QUANT_NONE)
    return !npu_dtype_is_float(self->desc.dtype);
  return quant->scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE && quant->scale == 1 &&
         quant->zero_point == 0;
}

void npu_integer_limits(guint32 dtype, gdouble *least, gdouble *greatest) {
  gboolean is_signed = dtype == SIMA_EV_DTYPE_INT8 || dtype == SIMA_EV_DTYPE_INT16 ||
                       dtype == SIMA_EV_DTYPE_INT32 || dtype == SIMA_EV_DTYPE_INT64;
  gdouble half = (gdouble)(G_GUINT64_CONSTANT(1) << (8 * npu_dtype_size(dtype) - 1));
  *least = is_signed ? -half : 0;
  *greatest = *least + 2 * half - 1;
}

gboolean npu_head_is_within(const NpuHead *self, gdouble low, gdouble high) {
  const sima_ev_quant_desc *quant = &self->desc.quant;
  gdouble least, greatest;
  if (quant->scheme != SIMA_EV_QUANT_PER_TENSOR_AFFINE)
    return FALSE;
  npu_integer_limits(self->desc.dtype, &least, &greatest);
  return (least - quant->zero_point) * quant->scale >= low &&
         (greatest - quant->zero_point) * quant->scale <= high;
}
