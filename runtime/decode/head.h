/* A model's output seen as cells of channels, and read in place, whatever its type and layout. */
#pragma once

#include <npu/stage-payload.h>

#include "runtime/base/private.h"
#include "runtime/kernels/maps.h"

#define NPU_MAX_HEAD_VALUES (1u << 27)
#define NPU_MAX_HEAD_CELLS (1u << 22)

/* Where the values are. A run is a range of channels that are evenly spaced in every cell. */
typedef struct {
  guint n_runs;
  guint *run_of;     /* by channel */
  guint *run_starts; /* by run, and then the number of channels */
  guint32 *offsets;  /* by item, cell and run */
  guint32 *planes;   /* likewise, the step between a value's bytes; NULL if they are together */
  gsize channel_stride;
  gboolean even; /* there is one run, and each item's cells are evenly spaced */
  guint element;
  gfloat *scales; /* one, or one for each step of the quantised axis */
  gint32 *zero_points;
  guint cells_per_scale; /* if that axis is one of the cells' */
} NpuHeadIndex;

typedef struct {
  gchar *name;
  guint slot; /* among the stage's inputs, some of which may be ignored */
  sima_ev_tensor_desc desc;
  gint batch_axis; /* or -1 */
  guint batch;
  /* The view. Cells count along all the other axes, in their logical order. */
  gint channel_axis;  /* or -1 for one channel */
  NpuHeadOrder order; /* AUTO if there is no choice */
  guint cells, channels;
  guint columns, rows; /* of a feature map; 0 in a flat list */
  gboolean claimed;    /* taken for a purpose of its own, and so part of no level */
  NpuHeadIndex index;
  /* The frame being decoded. */
  const guint8 *data;
  guint item;
} NpuHead;

/* Some of each cell's channels. */
typedef struct {
  NpuHead *head;
  guint first, count;
} NpuField;

/* Finds the batch axis and the channel axis of each head. Feature maps are recognised by how they
 * divide the canvas. @order settles the rest; AUTO takes the longer axis of a list for its cells.
 */
void npu_heads_view(NpuHead *heads, guint n_heads, guint width, guint height, NpuHeadOrder order);

/* Views @self as a flat list with channels along @axis. */
void npu_head_set_axes(NpuHead *self, gint batch_axis, gint axis);

/* The stride at which a canvas has that many cells, or that many columns and rows; else 0. */
guint npu_stride_for_cells(guint width, guint height, guint cells);
guint npu_stride_for_map(guint width, guint height, guint columns, guint rows);

static inline guint npu_cells_along(guint pixels, guint stride) {
  return (guint)(((guint64)pixels + stride - 1) / stride);
}

/* Whether the name holds one of @words, which are lower case and joined by "|". */
gboolean npu_head_is_named(const NpuHead *self, const gchar *words);

/* Whether it is of an integer type and has no scale but 1. */
gboolean npu_head_holds_integers(const NpuHead *self);

/* Whether it is quantised such that it can hold little outside @low to @high. */
gboolean npu_head_is_within(const NpuHead *self, gdouble low, gdouble high);

/* Builds the index, once the view is final. */
void npu_head_prepare(NpuHead *self);
void npu_head_clear(NpuHead *self);

/* Reads real values from the frame being decoded. */
void npu_head_read(const NpuHead *self, guint cell, guint first, guint count, gfloat *values);

/* The same for one channel of @count cells from @cell. */
void npu_head_read_cells(const NpuHead *self, guint cell, guint count, guint channel,
                         gfloat *values);

/* As many of the @count cells from @cell as are evenly spaced, at least one. FALSE if a cell's
 * channels are not. */
gboolean npu_head_find_block(const NpuHead *self, guint cell, guint count, NpuMapBlock *block);

/* Starts fetching @size bytes that lie @offset past the start of @block. They need not exist. */
void npu_block_prefetch(const NpuMapBlock *block, gsize offset, gsize size);

/* FALSE unless its values are bytes that have one scale. */
gboolean npu_head_get_byte_coding(const NpuHead *self, NpuByteCoding *coding);

/* Starts fetching what npu_field_read() will need. */
void npu_field_prefetch(const NpuField *field, guint cell);

static inline void npu_field_read(const NpuField *field, guint cell, gfloat *values) {
  npu_head_read(field->head, cell, field->first, field->count, values);
}

static inline gfloat npu_field_get(const NpuField *field, guint cell, guint channel) {
  gfloat value;
  npu_head_read(field->head, cell, field->first + channel, 1, &value);
  return value;
}

/* The least and the greatest that an integer type holds. */
void npu_integer_limits(guint32 dtype, gdouble *least, gdouble *greatest);
