/* swscale widens its filters when it shrinks, as Pillow does. */
#include <libswscale/swscale.h>

#include "benchmarks/preprocess/work.h"

typedef struct {
  const Work *work;
  struct SwsContext *context;
  guint8 *scaled, *rows;
} State;

static gpointer create(const Work *work) {
  static const double catmull_rom[] = {0, 0.5};
  const NpuScaling scaling = work->payload.scaling;
  const gboolean cubic = scaling == NPU_SCALING_ANTIALIASED_BICUBIC;
  const gboolean nv12 = work->frames->format.format == NPU_PIXEL_NV12;
  const int filter = cubic ? SWS_BICUBIC : scaling == NPU_SCALING_AREA ? SWS_AREA : SWS_BILINEAR;
  State *self = g_new(State, 1);
  *self = (State){
      work,
      sws_getContext(work->from.width, work->from.height,
                     nv12 ? AV_PIX_FMT_NV12 : AV_PIX_FMT_YUV420P, work->to.width, work->to.height,
                     AV_PIX_FMT_YUV420P, filter, NULL, NULL, cubic ? catmull_rom : NULL),
      g_malloc0((gsize)work->to.width * work->to.height * 2),
      g_malloc0((gsize)work->to.width * 8),
  };
  if (!self->context)
    g_error("swscale cannot scale this frame");
  return self;
}

static void destroy(gpointer state) {
  State *self = state;
  sws_freeContext(self->context);
  g_free(self->scaled);
  g_free(self->rows);
  g_free(self);
}

static void run(gpointer state, const NpuImage *frame, guint8 *tensor) {
  const State *self = state;
  const gint width = self->work->to.width;
  const gsize area = (gsize)width * self->work->to.height;
  guint8 *const to[4] = {self->scaled, self->scaled + area, self->scaled + area * 5 / 4};
  const guint8 *const from[4] = {frame->planes[0], frame->planes[1], frame->planes[2]};
  const int from_strides[4] = {(int)frame->strides[0], (int)frame->strides[1],
                               (int)frame->strides[2]};
  const NpuImage picture = {{NPU_PIXEL_I420}, {to[0], to[1], to[2]}, {width, width / 2, width / 2}};

  sws_scale(self->context, from, from_strides, 0, self->work->from.height, to,
            (const int[4]){width, width / 2, width / 2});
  work_convert(self->work, &picture, self->rows, tensor);
}

const Peer peer_swscale = {"swscale", create, run, destroy};
