/* The one head reader: any type and layout to floats, through the head's index. */
#include <math.h>
#include <string.h>

#include "runtime/decode/head.h"
#include "runtime/kernels/preprocess.h"
#include "runtime/tensor/tensor.h"

/* Evenly spaced values, and their scales. */
typedef struct {
  const guint8 *at;
  gsize stride, plane;
  const gfloat *scales;
  const gint32 *zero_points;
  gsize scale_step;
} Source;

static inline guint64 load(const Source *from, gsize i, gsize size) {
  const guint8 *at = from->at + i * from->stride;
  guint64 bits = 0;

  if (size == 1 || from->plane == 1) {
    memcpy(&bits, at, size);
    return bits;
  }
  for (gsize byte = 0; byte < size; byte++)
    bits |= (guint64)at[byte * from->plane] << 8 * byte;
  return bits;
}

static inline gfloat from_bits(guint32 bits) {
  gfloat value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline gfloat from_half(guint32 bits) {
  gfloat size = from_bits((bits & 0x7fff) << 13) * 0x1p112f;
  if ((bits & 0x7c00) == 0x7c00)
    size = bits & 0x3ff ? NAN : INFINITY;
  return bits & 0x8000 ? -size : size;
}

static inline void convert_integers(const Source *from, gsize size, gboolean is_signed, gsize first,
                                    gsize count, gfloat *restrict values) {
  const gint64 sign = is_signed ? G_GINT64_CONSTANT(1) << (8 * size - 1) : 0;

  for (gsize i = first; i < count; i++) {
    gint64 stored = ((gint64)load(from, i, size) ^ sign) - sign;
    gsize scale = i * from->scale_step;
    values[i] = (gfloat)(stored - from->zero_points[scale]) * from->scales[scale];
  }
}

/* A loop of fixed length, which compilers turn into vectors. A byte less its zero point is exact.
 */
static inline gsize convert_bytes(gboolean is_signed, const Source *from, gsize count,
                                  gfloat *restrict values) {
  const guint8 flip = is_signed ? 0x80 : 0;
  const gint32 zero_point = *from->zero_points + flip;
  const gfloat scale = *from->scales;
  gsize done = 0;

  for (; done + 16 <= count; done += 16) {
    const guint8 *restrict bytes = from->at + done;
    for (gsize i = 0; i < 16; i++)
      values[done + i] = (gfloat)((bytes[i] ^ flip) - zero_point) * scale;
  }
  return done;
}

static inline void convert(guint32 dtype, const Source *from, gsize count,
                           gfloat *restrict values) {
  gboolean bytes = dtype == SIMA_EV_DTYPE_INT8 || dtype == SIMA_EV_DTYPE_UINT8;
  gsize done = bytes && from->stride == 1 && from->scale_step == 0
                   ? convert_bytes(dtype == SIMA_EV_DTYPE_INT8, from, count, values)
                   : 0;

  switch (dtype) {
  case SIMA_EV_DTYPE_FP32:
    for (gsize i = 0; i < count; i++)
      values[i] = from_bits((guint32)load(from, i, 4));
    break;
  case SIMA_EV_DTYPE_BF16:
    for (gsize i = 0; i < count; i++)
      values[i] = from_bits((guint32)load(from, i, 2) << 16);
    break;
  case SIMA_EV_DTYPE_FP16:
    for (gsize i = 0; i < count; i++)
      values[i] = from_half((guint32)load(from, i, 2));
    break;
  case SIMA_EV_DTYPE_INT8:
    convert_integers(from, 1, TRUE, done, count, values);
    break;
  case SIMA_EV_DTYPE_INT16:
    convert_integers(from, 2, TRUE, done, count, values);
    break;
  case SIMA_EV_DTYPE_UINT16:
    convert_integers(from, 2, FALSE, done, count, values);
    break;
  case SIMA_EV_DTYPE_INT32:
    convert_integers(from, 4, TRUE, done, count, values);
    break;
  case SIMA_EV_DTYPE_UINT32:
    convert_integers(from, 4, FALSE, done, count, values);
    break;
  case SIMA_EV_DTYPE_INT64:
    for (gsize i = 0, p = 0; i < count; i++, p += from->scale_step)
      values[i] =
          (gfloat)((gdouble)(gint64)load(from, i, 8) - from->zero_points[p]) * from->scales[p];
    break;
  default:
    convert_integers(from, 1, FALSE, done, count, values);
    break;
  }
}

static inline guint find_scale(const NpuHead *self, guint cell, guint channel, gsize *step) {
  const sima_ev_quant_desc *quant = &self->desc.quant;

  *step = 0;
  if (quant->scheme != SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return 0;
  if ((gint)quant->quant_axis == self->batch_axis)
    return self->item;
  if ((gint)quant->quant_axis != self->channel_axis)
    return cell / self->index.cells_per_scale % quant->param_count;
  *step = 1;
  return channel;
}

static inline const guint32 *cell_offsets(const NpuHead *self, guint cell) {
  return self->index.offsets + ((gsize)self->item * self->cells + cell) * self->index.n_runs;
}

static __attribute__((noinline)) void read_runs(const NpuHead *self, guint cell, guint first,
                                                guint count, gfloat *values) {
  const NpuHeadIndex *index = &self->index;
  gsize entries = ((gsize)self->item * self->cells + cell) * index->n_runs;

  for (guint run = count ? index->run_of[first] : 0; count > 0; run++) {
    guint length = MIN(count, index->run_starts[run + 1] - first);
    Source from = {
        .at = self->data + index->offsets[entries + run] +
              (first - index->run_starts[run]) * index->channel_stride,
        .stride = index->channel_stride,
        .plane = index->planes ? index->planes[entries + run] : 1,
    };
    guint scale = find_scale(self, cell, first, &from.scale_step);
    from.scales = index->scales + scale;
    from.zero_points = index->zero_points + scale;
    convert(self->desc.dtype, &from, length, values);
    first += length;
    values += length;
    count -= length;
  }
}

/* What accelerators mostly give: adjacent bytes, with one scale. */
static __attribute__((noinline)) void read_bytes(const NpuHead *self, guint cell, guint first,
                                                 guint count, gfloat *restrict values) {
  const NpuHeadIndex *index = &self->index;
  const guint32 *offsets = cell_offsets(self, cell);
  Source from = {.stride = 1, .scales = index->scales, .zero_points = index->zero_points};
  const gboolean is_signed = self->desc.dtype == SIMA_EV_DTYPE_INT8;

  for (guint run = count ? index->run_of[first] : 0, end = first + count; first < end; run++) {
    guint length = MIN(end, index->run_starts[run + 1]) - first;
    from.at = self->data + offsets[run] + (first - index->run_starts[run]);
    convert_integers(&from, 1, is_signed, convert_bytes(is_signed, &from, length, values), length,
                     values);
    first += length;
    values += length;
  }
}

void npu_head_read(const NpuHead *self, guint cell, guint first, guint count, gfloat *values) {
  const NpuHeadIndex *index = &self->index;

  if (index->element == 1 && index->channel_stride == 1 &&
      self->desc.quant.scheme != SIMA_EV_QUANT_PER_AXIS_AFFINE) {
    read_bytes(self, cell, first, count, values);
    return;
  }
  if (self->desc.dtype != SIMA_EV_DTYPE_FP32 || index->n_runs > 1 || index->planes) {
    read_runs(self, cell, first, count, values);
    return;
  }
  const guint8 *at = self->data + index->offsets[(gsize)self->item * self->cells + cell];
  for (gsize i = 0, stride = index->channel_stride; i < count; i++)
    memcpy(&values[i], at + (first + i) * stride, sizeof *values);
}

/* How many of the @count cells from @cell have @run at even steps forwards, and that step. */
static guint count_even(const NpuHead *self, guint cell, guint count, guint run, gsize *stride) {
  const guint32 *offsets = cell_offsets(self, cell) + run;
  gsize runs = self->index.n_runs, even = 2;

  *stride = self->index.element;
  if (count < 2 || offsets[runs] < offsets[0])
    return 1;
  *stride = offsets[runs] - offsets[0];
  if (self->index.even)
    return count;
  while (even < count && offsets[even * runs] == offsets[0] + even * *stride)
    even++;
  return even;
}

void npu_head_read_cells(const NpuHead *self, guint cell, guint count, guint channel,
                         gfloat *values) {
  const NpuHeadIndex *index = &self->index;
  guint run = index->run_of[channel];
  Source from = {.plane = 1, .scales = index->scales, .zero_points = index->zero_points};

  for (guint done; count > 0; cell += done, count -= done, values += done) {
    if (index->planes || self->desc.quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE) {
      done = 1;
      read_runs(self, cell, channel, 1, values);
      continue;
    }
    done = count_even(self, cell, count, run, &from.stride);
    from.at = self->data + cell_offsets(self, cell)[run] +
              (channel - index->run_starts[run]) * index->channel_stride;
    if (self->desc.dtype == SIMA_EV_DTYPE_FP32 && from.stride == sizeof *values)
      memcpy(values, from.at, done * sizeof *values);
    else
      convert(self->desc.dtype, &from, done, values);
  }
}

gboolean npu_head_find_block(const NpuHead *self, guint cell, guint count, NpuMapBlock *block) {
  if (self->index.n_runs > 1 || self->index.planes)
    return FALSE;
  *block = (NpuMapBlock){self->data + *cell_offsets(self, cell),
                         .channel_stride = self->index.channel_stride, .channels = self->channels};
  block->cells = count_even(self, cell, count, 0, &block->cell_stride);
  return TRUE;
}

void npu_block_prefetch(const NpuMapBlock *block, gsize offset, gsize size) {
  for (gsize at = offset; at < offset + size; at += NPU_CACHE_LINE)
    __builtin_prefetch((gconstpointer)((guintptr)block->data + at));
}

gboolean npu_head_get_byte_coding(const NpuHead *self, NpuByteCoding *coding) {
  guint8 flip = self->desc.dtype == SIMA_EV_DTYPE_INT8 ? 0x80 : 0;

  if (self->index.element > 1 || self->desc.quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return FALSE;
  *coding = (NpuByteCoding){flip, *self->index.zero_points + flip, *self->index.scales};
  return TRUE;
}

void npu_field_prefetch(const NpuField *field, guint cell) {
  const NpuHead *head = field->head;
  const NpuHeadIndex *index = &head->index;
  const guint32 *offsets = cell_offsets(head, cell);
  guint step = index->channel_stride > index->element ? 1 : 16;

  for (guint channel = field->first; channel < field->first + field->count; channel += step) {
    guint run = index->run_of[channel];
    __builtin_prefetch(head->data + offsets[run] +
                       (channel - index->run_starts[run]) * index->channel_stride);
  }
}
