#include "runtime/preprocess/axis.h"

#include <math.h>
#include <string.h>

/* An axis in its plane's own coordinates, where whole numbers are the centres of pixels. */
typedef struct {
  gint first, last;  /* the pixels that cover the region */
  gdouble low, high; /* the centres of the region's outermost luma pixels */
  gdouble edge;      /* where the scaled region starts */
  gdouble step;
} Line;

static Line make_line(const NpuAxis *axis) {
  const gint shift = axis->halved ? 1 : 0, end = axis->start + axis->length - 1;
  const gdouble unit = axis->halved ? 0.5 : 1.0, siting = shift && !axis->cosited ? -0.25 : 0.0;
  return (Line){
      .first = axis->start >> shift,
      .last = end >> shift,
      .low = axis->start * unit + siting,
      .high = end * unit + siting,
      .edge = (axis->start - 0.5) * unit + siting,
      .step = axis->length / axis->scaled * unit,
  };
}

static gdouble linear_position(const NpuAxis *axis, const Line *line, gint i) {
  const gdouble centre = line->edge + (i + axis->cropped + 0.5) * line->step;
  return CLAMP(centre, line->low, line->high);
}

/* OpenCV's form of the ratio, since its last bit can decide the pixel. */
static gint nearest_position(const NpuAxis *axis, gint i) {
  const gint pixel = (gint)((i + axis->cropped) * (1.0 / (axis->scaled / axis->length)));
  return (axis->start + MIN(pixel, axis->length - 1)) >> (axis->halved ? 1 : 0);
}

/* The pixel in which the box starts, plus the share of the box that lies past it. */
static gdouble area_position(const NpuAxis *axis, const Line *line, gint i) {
  const gdouble from = line->edge + 0.5 + (i + axis->cropped) * line->step, pixel = floor(from);
  const gdouble share = (from + line->step - (pixel + 1)) / line->step;
  return pixel + MAX(share, 0.0);
}

void npu_axis_plan_taps(const NpuAxis *axis, NpuScaling scaling, gint one, NpuTap *taps) {
  const Line line = make_line(axis);
  const gint bits = g_bit_nth_lsf(one, -1);
  for (gint i = 0; i < axis->count; i++) {
    const gdouble position = scaling == NPU_SCALING_NEAREST ? nearest_position(axis, i)
                             : scaling == NPU_SCALING_AREA  ? area_position(axis, &line, i)
                                                            : linear_position(axis, &line, i);
    const gint64 fixed = llrint(CLAMP(position, line.first, line.last) * one);
    taps[i] = (NpuTap){(gint32)(fixed >> bits), (gint32)(fixed & (one - 1))};
  }
}

/* Keys' kernel with a = -0.75. */
static gdouble cubic_weight(gdouble distance) {
  const gdouble a = -0.75, d = fabs(distance);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((d - 5) * d + 8) * d * a - 4 * a;
}

/* The share of the box from @from to @to that lies in @pixel. */
static gdouble box_weight(gdouble from, gdouble to, gint pixel) {
  const gdouble overlap = MIN(to, pixel + 0.5) - MAX(from, pixel - 0.5);
  return MAX(overlap, 0.0) / (to - from);
}

static gpointer make_room(gpointer memory, gsize *room, gsize size) {
  if (size <= *room)
    return memory;
  g_free(memory);
  *room = size;
  return g_malloc(size);
}

void npu_axis_plan_filter(const NpuAxis *axis, NpuScaling scaling, NpuFilter *filter) {
  const Line line = make_line(axis);
  const gboolean cubic = scaling == NPU_SCALING_BICUBIC;
  const gint reach = cubic ? 4 : (gint)ceil(line.step) + 1;
  const gint n_taps = MIN(reach, line.last - line.first + 1);
  const gsize size = sizeof(gfloat) * n_taps * axis->count;

  filter->n_taps = n_taps;
  filter->firsts = make_room(filter->firsts, &filter->firsts_room, sizeof(gint) * axis->count);
  filter->weights = make_room(filter->weights, &filter->weights_room, size);
  memset(filter->weights, 0, size);
  for (gint i = 0; i < axis->count; i++) {
    const gdouble from = line.edge + (i + axis->cropped) * line.step, centre = from + line.step / 2;
    const gint start = (gint)(cubic ? floor(centre) - 1 : floor(from + 0.5));
    const gint first = CLAMP(start, line.first, line.last - n_taps + 1);
    gfloat *weights = filter->weights + (gsize)i * n_taps;
    filter->firsts[i] = first;
    for (gint pixel = start; pixel < start + reach; pixel++) {
      weights[CLAMP(pixel, line.first, line.last) - first] +=
          cubic ? cubic_weight(pixel - centre) : box_weight(from, from + line.step, pixel);
    }
  }
}

void npu_filter_clear(NpuFilter *filter) {
  g_free(filter->firsts);
  g_free(filter->weights);
}
