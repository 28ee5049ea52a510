#include "runtime/decode/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/tensor/tensor.h"

/* Bounds the scratch space for one kernel call, unless a single row is longer. */
#define SPAN_VALUES (1u << 20)

/* Values that touch in memory: channels of one cell, or one channel of consecutive cells. */
typedef struct {
  guint32 offset, length;
  gboolean along_cells;
  NpuHit first;
} Row;

/* Evenly spaced rows of one length: a kernel call. */
typedef struct {
  guint32 offset, stride, rows, length;
  gboolean along_cells;
  guint first_row;
} Span;

struct NpuScan {
  NpuField field;
  NpuScanFunc find;
  guint unit;         /* bytes compared: of a value in byte planes, only the top one */
  GArray *spans;      /* Span */
  guint *item_spans;  /* where each batch item's start, and the last ends */
  GArray *row_firsts; /* NpuHit */
  guint32 *found;
};

static void add_value(GArray *rows, const Row *value, guint unit) {
  Row *last = rows->len ? &g_array_index(rows, Row, rows->len - 1) : NULL;

  if (last && last->along_cells && last->first.channel == value->first.channel &&
      last->offset + last->length * unit == value->offset)
    last->length++;
  else
    g_array_append_vals(rows, value, 1);
}

static gint compare_rows(gconstpointer a, gconstpointer b) {
  guint32 first = ((const Row *)a)->offset, second = ((const Row *)b)->offset;
  return (first > second) - (first < second);
}

static GArray *list_rows(const NpuScan *self, guint item) {
  const NpuHead *head = self->field.head;
  const NpuHeadIndex *index = &head->index;
  GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));
  guint end = self->field.first + self->field.count, length;

  for (guint channel = self->field.first; channel < end; channel += length) {
    guint run = index->run_of[channel];
    gsize within = (channel - index->run_starts[run]) * index->channel_stride;
    length =
        index->channel_stride == self->unit ? MIN(end, index->run_starts[run + 1]) - channel : 1;
    for (guint cell = 0; cell < head->cells; cell++) {
      gsize entry = ((gsize)item * head->cells + cell) * index->n_runs + run;
      guint32 top = index->planes ? (index->element - 1) * index->planes[entry] : 0;
      Row row = {index->offsets[entry] + within + top,
                 length,
                 length == 1,
                 {cell, channel - self->field.first}};
      if (row.along_cells)
        add_value(rows, &row, self->unit);
      else
        g_array_append_val(rows, row);
    }
  }
  g_array_sort(rows, compare_rows);
  return rows;
}

static gboolean extend_span(Span *span, const Row *row, guint unit) {
  guint32 gap = row->offset - (span->offset + (span->rows - 1) * span->stride);

  if (row->length != span->length || row->along_cells != span->along_cells ||
      (span->rows + 1) * row->length > SPAN_VALUES ||
      (span->rows > 1 ? gap != span->stride : gap < row->length * unit))
    return FALSE;
  span->stride = gap;
  span->rows++;
  return TRUE;
}

static void plan_item(NpuScan *self, guint item) {
  g_autoptr(GArray) rows = list_rows(self, item);

  for (guint i = 0; i < rows->len; i++) {
    const Row *row = &g_array_index(rows, Row, i);
    Span span = {row->offset, row->length * self->unit, 1,
                 row->length, row->along_cells,         self->row_firsts->len};
    if (i == 0 ||
        !extend_span(&g_array_index(self->spans, Span, self->spans->len - 1), row, self->unit))
      g_array_append_val(self->spans, span);
    g_array_append_val(self->row_firsts, row->first);
  }
  self->item_spans[item + 1] = self->spans->len;
}

NpuScan *npu_scan_new(const NpuField *field, const NpuScanKernels *kernels) {
  const NpuHead *head = field->head;
  NpuScan *self = g_new0(NpuScan, 1);
  guint largest = 0;

  self->field = *field;
  self->unit = head->index.planes ? 1 : head->index.element;
  self->find = self->unit == 1   ? kernels->find8
               : self->unit == 2 ? kernels->find16
                                 : kernels->find32;
  self->spans = g_array_new(FALSE, FALSE, sizeof(Span));
  self->row_firsts = g_array_new(FALSE, FALSE, sizeof(NpuHit));
  self->item_spans = g_new0(guint, head->batch + 1);
  for (guint item = 0; item < head->batch; item++)
    plan_item(self, item);
  for (guint i = 0; i < self->spans->len; i++) {
    const Span *span = &g_array_index(self->spans, Span, i);
    largest = MAX(largest, span->rows * span->length);
  }
  self->found = g_new(guint32, largest);
  return self;
}

void npu_scan_free(NpuScan *self) {
  g_array_unref(self->spans);
  g_array_unref(self->row_firsts);
  g_free(self->item_spans);
  g_free(self->found);
  g_free(self);
}

/* The stored values from @low up to @high, wrapping. */
typedef struct {
  guint32 low, high;
} Bits;

/* Of a float's magnitude, rounded down. */
static guint32 magnitude_bits(guint32 dtype, gfloat value) {
  guint32 bits;

  value = dtype == SIMA_EV_DTYPE_FP16 ? MIN(fabsf(value), 65504.f) * 0x1p-112f : fabsf(value);
  memcpy(&bits, &value, sizeof bits);
  return bits >> (dtype == SIMA_EV_DTYPE_FP16 ? 13 : dtype == SIMA_EV_DTYPE_BF16 ? 16 : 0);
}

/* By their bits, floats run from zero up to infinity, and then from zero down. */
static Bits float_bits(guint32 dtype, gdouble bound) {
  guint32 sign = dtype == SIMA_EV_DTYPE_FP32 ? 0x80000000 : 0x8000;
  guint32 magnitude = magnitude_bits(dtype, (gfloat)bound);

  if (bound > 0)
    return (Bits){magnitude, sign - 1};
  return (Bits){0, sign + magnitude + 1};
}

/* Per axis, the bound is the lowest of those that the field's scales give. */
static gboolean integer_bits(const NpuField *field, gdouble bound, Bits *bits) {
  const NpuHead *head = field->head;
  const sima_ev_quant_desc *quant = &head->desc.quant;
  guint first = 0, count = 1;
  gdouble least, greatest, lowest = INFINITY;

  if (quant->scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE) {
    gboolean by_channel = (gint)quant->quant_axis == head->channel_axis;
    first = by_channel ? field->first : 0;
    count = by_channel ? field->count : quant->param_count;
  }
  for (guint i = first; i < first + count; i++)
    lowest = MIN(lowest, bound / head->index.scales[i] + head->index.zero_points[i]);
  npu_integer_limits(head->desc.dtype, &least, &greatest);
  if (lowest > greatest)
    return FALSE;
  *bits = (Bits){(guint32)(gint64)ceil(MAX(lowest, least)), (guint32)greatest};
  return TRUE;
}

static void scan_span(NpuScan *self, const Span *span, Bits bits, GArray *hits) {
  NpuScanBlock block = {self->field.head->data + span->offset,
                        span->stride,
                        span->rows,
                        span->length,
                        bits.low,
                        bits.high - bits.low};

  if (span->stride == span->length * self->unit) {
    block.width *= block.rows;
    block.stride *= block.rows;
    block.rows = 1;
  }
  guint count = (guint)self->find(&block, self->found), before = hits->len;
  if (count == 0)
    return;
  g_array_set_size(hits, before + count);
  for (guint i = 0; i < count; i++) {
    guint row = self->found[i] / span->length, column = self->found[i] % span->length;
    NpuHit hit = g_array_index(self->row_firsts, NpuHit, span->first_row + row);
    hit.cell += span->along_cells ? column : 0;
    hit.channel += span->along_cells ? 0 : column;
    g_array_index(hits, NpuHit, before + i) = hit;
  }
}

void npu_scan_run(NpuScan *self, gdouble bound, GArray *hits) {
  const NpuHead *head = self->field.head;
  guint ignored = 8 * (head->index.element - self->unit);
  Bits bits;

  g_array_set_size(hits, 0);
  /* Lowered by more than reading a value can round it up. */
  bound = CLAMP(bound - fabs(bound) * 1e-6, -1e38, 1e38);
  if (npu_dtype_is_float(head->desc.dtype))
    bits = float_bits(head->desc.dtype, bound);
  else if (!integer_bits(&self->field, bound, &bits))
    return;
  bits = (Bits){bits.low >> ignored, bits.high >> ignored};
  for (guint i = self->item_spans[head->item]; i < self->item_spans[head->item + 1]; i++)
    scan_span(self, &g_array_index(self->spans, Span, i), bits, hits);
}
