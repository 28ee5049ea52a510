/* One preprocess job, as every contender sees it: frames to a square RGB tensor, either float32
 * NCHW in 0..1 or int8 NHWC with scale 1/255 and zero point -128. */
#pragma once

#include <npu/stage-payload.h>

#include "benchmarks/bench.h"
#include "runtime/kernels/image.h"

G_BEGIN_DECLS

#define WORK_PAD 114

typedef struct {
  SimaPluginProcessCvuStagePayload payload;
  gint side;
  gboolean floats;
  NpuImage *frames; /* copies of one picture */
  guint n_frames;
  NpuRect from, to; /* the part of a frame that is shown, in even pixels, and where */
} Work;

static inline gboolean work_is_unscaled(const Work *work) {
  const NpuImageFormat *format = &work->frames->format;
  return work->to.width == format->width && work->to.height == format->height;
}

/* A way to do the work. The functions of a peer write only the picture. */
typedef struct {
  const gchar *name;
  gpointer (*create)(const Work *work);
  void (*run)(gpointer state, const NpuImage *frame, guint8 *tensor);
  GDestroyNotify destroy;
} Peer;

extern const Peer peer_libyuv, peer_opencv, peer_gstreamer, peer_floor;
/* These two take NV12 and I420. They scale its planes, and leave the colours to libyuv. */
extern const Peer peer_zimg, peer_swscale;

/* Converts @picture, which has the size of @work->to, with libyuv. @rows holds two of BGRx. */
void work_convert(const Work *work, const NpuImage *picture, guint8 *rows, guint8 *tensor);

/* The loops that peers lack, compiled for this very processor. @y is a row of the picture. */
void work_fill_border(const Work *work, guint8 *tensor);
void work_store_bgrx(const Work *work, const guint32 *pixels, guint8 *tensor, gint y);
void work_store_rgb(const Work *work, const guint8 *pixels, guint8 *tensor, gint y);

/* The first byte of @work->from in a plane of @frame. */
const guint8 *work_get_plane(const Work *work, const NpuImage *frame, gint plane);

G_END_DECLS
