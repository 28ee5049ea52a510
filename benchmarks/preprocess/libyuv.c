/* Scales first, unless the size is right, then converts two rows at a time so that they stay in the
 * cache. */
#include <libyuv.h>

#include "benchmarks/preprocess/work.h"

typedef struct {
  const Work *work;
  guint8 *whole;  /* a packed frame in a form that libyuv can scale */
  guint8 *scaled; /* Y, then UV or U and V; or BGRx */
  guint8 *rows;
} State;

static gpointer create(const Work *work) {
  State *self = g_new(State, 1);
  *self = (State){work, g_malloc0((gsize)work->from.width * work->from.height * 4),
                  g_malloc0((gsize)work->to.width * work->to.height * 4),
                  g_malloc0((gsize)work->to.width * 8)};
  return self;
}

static void destroy(gpointer state) {
  State *self = state;
  g_free(self->whole);
  g_free(self->scaled);
  g_free(self->rows);
  g_free(self);
}

static NpuImage scale(const State *self, const NpuImage *frame) {
  const Work *work = self->work;
  const gint w = work->from.width, h = work->from.height, tw = work->to.width, th = work->to.height;
  const gint stride = (gint)frame->strides[0], chroma_stride = (gint)frame->strides[1];
  const enum FilterMode filter =
      work->payload.scaling == NPU_SCALING_AREA ? kFilterBox : kFilterBilinear;
  const guint8 *first = work_get_plane(work, frame, 0);
  guint8 *y = self->scaled, *u = y + (gsize)tw * th, *v = u + (gsize)tw * th / 4;
  guint8 *whole_uv = self->whole + (gsize)w * h;
  switch (frame->format.format) {
  case NPU_PIXEL_NV12:
    /* NV12Scale() has no box for chroma at most ratios, and blends two pixels instead. */
    NV12Scale(first, stride, work_get_plane(work, frame, 1), chroma_stride, w, h, y, tw, u, tw, tw,
              th, filter);
    return (NpuImage){{NPU_PIXEL_NV12}, {y, u}, {tw, tw}};
  case NPU_PIXEL_I420:
    I420Scale(first, stride, work_get_plane(work, frame, 1), chroma_stride,
              work_get_plane(work, frame, 2), chroma_stride, w, h, y, tw, u, tw / 2, v, tw / 2, tw,
              th, filter);
    return (NpuImage){{NPU_PIXEL_I420}, {y, u, v}, {tw, tw / 2, tw / 2}};
  case NPU_PIXEL_YUY2:
    YUY2ToNV12(first, stride, self->whole, w, whole_uv, w, w, h);
    NV12Scale(self->whole, w, whole_uv, w, w, h, y, tw, u, tw, tw, th, filter);
    return (NpuImage){{NPU_PIXEL_NV12}, {y, u}, {tw, tw}};
  default:
    RGB24ToARGB(first, stride, self->whole, 4 * w, w, h);
    ARGBScale(self->whole, 4 * w, w, h, y, 4 * tw, tw, th, filter);
    return (NpuImage){{NPU_PIXEL_BGRX}, {y}, {(ptrdiff_t)4 * tw}};
  }
}

/* Rows @row and @row + 1, as BGRx for floats and as RGB for bytes. */
static const guint8 *convert(const Work *work, const NpuImage *picture, gint row, guint8 *rows) {
  const NpuPixelFormat format = picture->format.format;
  const gint w = work->to.width, stride = (gint)picture->strides[0];
  const gint half = (gint)picture->strides[1];
  const guint8 *y = picture->planes[0] + row * picture->strides[0];
  if (format == NPU_PIXEL_BGRX && work->floats)
    return y;
  if (format == NPU_PIXEL_BGRX) {
    ARGBToRAW(y, stride, rows, 3 * w, w, 2);
  } else if (format == NPU_PIXEL_BGR && work->floats) {
    RGB24ToARGB(y, stride, rows, 4 * w, w, 2);
  } else if (format == NPU_PIXEL_BGR) {
    RAWToRGB24(y, stride, rows, 3 * w, w, 2);
  } else if (format == NPU_PIXEL_I420) {
    const ptrdiff_t at = row / 2 * picture->strides[1];
    (work->floats ? H420ToARGB : H420ToRAW)(y, stride, picture->planes[1] + at, half,
                                            picture->planes[2] + at, half, rows,
                                            (work->floats ? 4 : 3) * w, w, 2);
  } else {
    const guint8 *uv = picture->planes[1] + row / 2 * picture->strides[1];
    if (work->floats)
      NV12ToARGBMatrix(y, stride, uv, half, rows, 4 * w, &kYuvH709Constants, w, 2);
    else
      NV21ToRGB24Matrix(y, stride, uv, half, rows, 3 * w, &kYvuH709Constants, w, 2);
  }
  return rows;
}

void work_convert(const Work *work, const NpuImage *picture, guint8 *rows, guint8 *tensor) {
  for (gint y = 0; y < work->to.height; y += 2) {
    const guint8 *two = convert(work, picture, y, rows);
    for (gint i = 0; i < 2; i++) {
      if (work->floats)
        work_store_bgrx(work, (const guint32 *)two + (gsize)i * work->to.width, tensor, y + i);
      else
        work_store_rgb(work, two + (gsize)i * 3 * work->to.width, tensor, y + i);
    }
  }
}

static void run(gpointer state, const NpuImage *frame, guint8 *tensor) {
  const State *self = state;
  const NpuImage picture = work_is_unscaled(self->work) ? *frame : scale(self, frame);
  work_convert(self->work, &picture, self->rows, tensor);
}

const Peer peer_libyuv = {"libyuv", create, run, destroy};
