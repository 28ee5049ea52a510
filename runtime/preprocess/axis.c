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
      .edge = (axis->from - 0.5) * unit + siting,
      .step = axis->span / axis->scaled * unit,
  };
}

/* @place is where in its step a pixel is sampled. */
static gdouble linear_position(const NpuAxis *axis, const Line *line, gint i, gdouble place) {
  const gdouble centre = line->edge + (i + axis->cropped + place) * line->step;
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
  const gdouble place =
      scaling == NPU_SCALING_ASYMMETRIC_BILINEAR ? 0.5 * axis->scaled / axis->span : 0.5;
  for (gint i = 0; i < axis->count; i++) {
    const gdouble position = scaling == NPU_SCALING_NEAREST ? nearest_position(axis, i)
                             : scaling == NPU_SCALING_AREA  ? area_position(axis, &line, i)
                                                           : linear_position(axis, &line, i, place);
    const gint64 fixed = llrint(CLAMP(position, line.first, line.last) * one);
    taps[i] = (NpuTap){(gint32)(fixed >> bits), (gint32)(fixed & (one - 1))};
  }
}

/* Keys' kernel. */
static gdouble cubic_weight(gdouble a, gdouble d) {
  if (d >= 2)
    return 0;
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((d - 5) * d + 8) * d * a - 4 * a;
}

/* The weights of one pixel of the picture, before they are made to add up to one. */
typedef struct {
  NpuScaling scaling;
  gdouble radius; /* no pixel at this distance or more has weight */
  gdouble narrowing;
  /* Past the region's edge, OpenCV repeats the last pixel, while Pillow drops the taps. */
  gboolean repeats_edge;
} Kernel;

static Kernel make_kernel(NpuScaling scaling, gdouble step) {
  const gdouble width = MAX(step, 1);
  switch (scaling) {
  case NPU_SCALING_AREA:
    return (Kernel){scaling, (step + 1) / 2, 1, TRUE};
  case NPU_SCALING_BICUBIC:
    return (Kernel){scaling, 2, 1, TRUE};
  case NPU_SCALING_ANTIALIASED_BICUBIC:
    return (Kernel){scaling, 2 * width, 1 / width, FALSE};
  default:
    return (Kernel){scaling, width, 1 / width, FALSE};
  }
}

static gdouble weigh(const Kernel *kernel, gdouble distance) {
  const gdouble d = fabs(distance) * kernel->narrowing;
  switch (kernel->scaling) {
  case NPU_SCALING_AREA: /* the length that the pixel shares with the box */
    return CLAMP(kernel->radius - d, 0, MIN(2 * kernel->radius - 1, 1));
  case NPU_SCALING_BICUBIC:
    return cubic_weight(-0.75, d);
  case NPU_SCALING_ANTIALIASED_BICUBIC:
    return cubic_weight(-0.5, d);
  default:
    return MAX(1 - d, 0);
  }
}

/* Gives the weights of the pixels from *@first on, and their count. @running is scratch. Rounding
 * the running total, not each weight, makes them add up to exactly one. */
static gint plan_pixel(const Kernel *kernel, const Line *line, gdouble centre, gdouble *running,
                       gint32 *first, gint16 *weights) {
  gint from = (gint)floor(centre - kernel->radius) + 1,
       to = (gint)ceil(centre + kernel->radius) - 1;
  const gint low = CLAMP(from, line->first, line->last), high = CLAMP(to, low, line->last);
  gdouble total = 0;
  gint count = 0, given = 0;
  if (!kernel->repeats_edge) {
    from = low;
    to = high;
  }
  for (gint pixel = from; pixel <= to; pixel++) {
    total += weigh(kernel, pixel - centre);
    running[CLAMP(pixel, low, high) - low] = total;
  }
  *first = low;
  const gdouble scale = NPU_FILTER_ONE / total;
  for (gint pixel = low; pixel <= high; pixel++) {
    const gint weight = (gint)floor(running[pixel - low] * scale + 0.5) - given;
    given += weight;
    if (weight != 0) {
      *first = count > 0 ? *first : pixel;
      count = pixel - *first + 1;
      weights[count - 1] = (gint16)weight;
    }
  }
  return count;
}

gpointer npu_room_reserve(NpuRoom *room, gsize size) {
  if (size > room->size) {
    g_free(room->data);
    *room = (NpuRoom){g_malloc0(size), size};
  }
  return room->data;
}

NpuFilter npu_axis_plan_filter(const NpuAxis *axis, NpuScaling scaling, NpuRoom *room) {
  const Line line = make_line(axis);
  const Kernel kernel = make_kernel(scaling, line.step);
  const gint reach = MIN((gint)(2 * kernel.radius) + 2, line.last - line.first + 1);
  const gsize pitch = npu_filter_pitch(reach);
  const gsize n = (gsize)(axis->count + NPU_FILTER_GROUP - 1) / NPU_FILTER_GROUP * NPU_FILTER_GROUP;
  const gsize size = n * (2 * sizeof(gint32) + pitch * sizeof(gint16)) + pitch * sizeof(gdouble);
  gdouble *running = memset(npu_room_reserve(room, size), 0, size);
  gint32 *numbers = (gint32 *)(running + pitch);
  NpuFilter filter = {.firsts = numbers,
                      .counts = numbers + n,
                      .weights = (gint16 *)(numbers + 2 * n),
                      .advance = (gint)MIN(ceil(line.step), line.last + 1)};

  for (gint i = 0; i < axis->count; i++) {
    const gdouble centre = line.edge + (i + axis->cropped + 0.5) * line.step;
    filter.counts[i] =
        plan_pixel(&kernel, &line, centre, running, &filter.firsts[i], filter.weights + i * pitch);
    filter.n_taps = MAX(filter.n_taps, filter.counts[i]);
  }
  /* Weights of zero at the ends have been dropped, which often allows a smaller pitch. */
  filter.pitch = npu_filter_pitch(filter.n_taps);
  for (gsize i = 1; i < n && (gsize)filter.pitch < pitch; i++)
    memmove(filter.weights + i * filter.pitch, filter.weights + i * pitch,
            filter.pitch * sizeof(gint16));
  return filter;
}
