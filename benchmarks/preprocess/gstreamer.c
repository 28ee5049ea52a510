/* videoscale first, then videoconvert on the small picture, both in the caller's thread. */
#include "benchmarks/preprocess/gstreamer.h"

#include <gst/video/video.h>

#include "benchmarks/harness.h"
#include "tests/support/picture.h"

static GstVideoFormat to_video_format(NpuPixelFormat format) {
  return format == NPU_PIXEL_NV12   ? GST_VIDEO_FORMAT_NV12
         : format == NPU_PIXEL_I420 ? GST_VIDEO_FORMAT_I420
         : format == NPU_PIXEL_YUY2 ? GST_VIDEO_FORMAT_YUY2
                                    : GST_VIDEO_FORMAT_BGR;
}

void feed_caps(GstHarness *harness, const Work *work, NpuRect rect) {
  GstVideoInfo info;
  gst_video_info_set_format(&info, to_video_format(work->frames->format.format), rect.width,
                            rect.height);
  if (GST_VIDEO_INFO_IS_YUV(&info)) {
    gst_video_colorimetry_from_string(&info.colorimetry, GST_VIDEO_COLORIMETRY_BT709);
    info.chroma_site = GST_VIDEO_CHROMA_SITE_MPEG2;
  }
  gst_harness_set_src_caps(harness, gst_video_info_to_caps(&info));
}

GstBuffer *feed_frame(GstHarness *harness, const NpuImage *frame, NpuRect rect) {
  const Work part = {.from = rect};
  GstBuffer *buffer = harness_wrap(frame->planes[0], test_image_size(frame));
  gsize offsets[GST_VIDEO_MAX_PLANES] = {0};
  gint strides[GST_VIDEO_MAX_PLANES] = {0};
  gint n = 0;
  for (; n < 3 && frame->planes[n]; n++) {
    offsets[n] = work_get_plane(&part, frame, n) - frame->planes[0];
    strides[n] = (gint)frame->strides[n];
  }
  gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE,
                                 to_video_format(frame->format.format), rect.width, rect.height, n,
                                 offsets, strides);
  return harness_pass(harness, buffer);
}

typedef struct {
  const Work *work;
  GstHarness *harness;
  GstVideoInfo info;
} State;

static gpointer create(const Work *work) {
  State *self = g_new(State, 1);
  g_autofree gchar *line =
      g_strdup_printf("videoscale add-borders=false ! video/x-raw,format=%s,width=%d,height=%d ! "
                      "videoconvert dither=none",
                      gst_video_format_to_string(to_video_format(work->frames->format.format)),
                      work->to.width, work->to.height);
  self->work = work;
  self->harness = gst_harness_new_parse(line);
  gst_video_info_set_format(&self->info,
                            work->floats ? GST_VIDEO_FORMAT_BGRx : GST_VIDEO_FORMAT_RGB,
                            work->to.width, work->to.height);
  gst_harness_set_sink_caps(self->harness, gst_video_info_to_caps(&self->info));
  feed_caps(self->harness, work, work->from);
  return self;
}

static void destroy(gpointer state) {
  gst_harness_teardown(((State *)state)->harness);
  g_free(state);
}

static void run(gpointer state, const NpuImage *frame, guint8 *tensor) {
  State *self = state;
  g_autoptr(GstBuffer) buffer = feed_frame(self->harness, frame, self->work->from);
  GstVideoFrame picture;
  if (!gst_video_frame_map(&picture, &self->info, buffer, GST_MAP_READ))
    g_error("cannot map videoconvert's output");
  const guint8 *row = picture.data[0];
  for (gint y = 0; y < self->work->to.height; y++, row += picture.info.stride[0]) {
    if (self->work->floats)
      work_store_bgrx(self->work, (const guint32 *)row, tensor, y);
    else
      work_store_rgb(self->work, row, tensor, y);
  }
  gst_video_frame_unmap(&picture);
}

const Peer peer_gstreamer = {"GStreamer videoscale, videoconvert", create, run, destroy};
