/* Scales first, then converts two rows at a time so that they stay in the cache. */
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

static void scale(const State *self, const NpuImage *frame) {
  const Work *work = self->work;
  const gint w = work->from.width, h = work->from.height, tw = work->to.width, th = work->to.height;
  const gint stride = (gint)frame->strides[0], chroma_stride = (gint)frame->strides[1];
  const guint8 *first = work_get_plane(work, frame, 0);
  guint8 *y = self->scaled, *u = y + (gsize)tw * th, *v = u + (gsize)tw * th / 4;
  guint8 *whole_uv = self->whole + (gsize)w * h;
  switch (frame->format.format) {
  case NPU_PIXEL_NV12:
    NV12Scale(first, stride, work_get_plane(work, frame, 1), chroma_stride, w, h, y, tw, u, tw, tw,
              th, kFilterBilinear);
    break;
  case NPU_PIXEL_I420:
    I420Scale(first, stride, work_get_plane(work, frame, 1), chroma_stride,
              work_get_plane(work, frame, 2), chroma_stride, w, h, y, tw, u, tw / 2, v, tw / 2, tw,
              th, kFilterBilinear);
    break;
  case NPU_PIXEL_YUY2:
    YUY2ToNV12(first, stride, self->whole, w, whole_uv, w, w, h);
    NV12Scale(self->whole, w, whole_uv, w, w, h, y, tw, u, tw, tw, th, kFilterBilinear);
    break;
  default:
    RGB24ToARGB(first, stride, self->whole, 4 * w, w, h);
    ARGBScale(self->whole, 4 * w, w, h, self->scaled, 4 * tw, tw, th, kFilterBilinear);
  }
}

/* Rows @row and @row + 1, as BGRx for floats and as RGB for bytes. */
static const guint8 *convert(const State *self, NpuPixelFormat format, gsize row) {
  const gint w = self->work->to.width;
  const gsize area = (gsize)w * self->work->to.height;
  const guint8 *y = self->scaled + row * w, *uv = self->scaled + area + row * w / 2;
  const guint8 *u = self->scaled + area + row * w / 4, *v = u + area / 4;
  const gboolean floats = self->work->floats;
  if (format == NPU_PIXEL_BGR && floats)
    return self->scaled + row * w * 4;
  if (format == NPU_PIXEL_BGR)
    ARGBToRAW(self->scaled + row * w * 4, 4 * w, self->rows, 3 * w, w, 2);
  else if (format == NPU_PIXEL_I420 && floats)
    H420ToARGB(y, w, u, w / 2, v, w / 2, self->rows, 4 * w, w, 2);
  else if (format == NPU_PIXEL_I420)
    H420ToRAW(y, w, u, w / 2, v, w / 2, self->rows, 3 * w, w, 2);
  else if (floats)
    NV12ToARGBMatrix(y, w, uv, w, self->rows, 4 * w, &kYuvH709Constants, w, 2);
  else
    NV21ToRGB24Matrix(y, w, uv, w, self->rows, 3 * w, &kYvuH709Constants, w, 2);
  return self->rows;
}

static void run(gpointer state, const NpuImage *frame, guint8 *tensor) {
  const State *self = state;
  const Work *work = self->work;
  scale(self, frame);
  for (gint y = 0; y < work->to.height; y += 2) {
    const guint8 *rows = convert(self, frame->format.format, y);
    for (gint i = 0; i < 2; i++) {
      if (work->floats)
        work_store_bgrx(work, (const guint32 *)rows + (gsize)i * work->to.width, tensor, y + i);
      else
        work_store_rgb(work, rows + (gsize)i * 3 * work->to.width, tensor, y + i);
    }
  }
}

const Peer peer_libyuv = {"libyuv", create, run, destroy};
