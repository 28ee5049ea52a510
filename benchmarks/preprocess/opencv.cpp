/* Resizes the planes before converting them, on one thread, and reuses every matrix. */
#include <opencv2/imgproc.hpp>

#include "benchmarks/preprocess/work.h"

namespace {

struct State {
  const Work *work;
  cv::Mat luma, chroma, yuv, color;
};

gpointer create(const Work *work) {
  cv::setNumThreads(1);
  return new State{work, {}, {}, {}, {}};
}

void destroy(gpointer state) {
  delete static_cast<State *>(state);
}

/* Resizes a plane whose grid is @fewer times as coarse as the frame's. */
void resize_plane(const Work *work, const NpuImage *frame, int plane, int type,
                  const cv::Size &fewer, cv::Mat &out) {
  const cv::Mat in(work->from.height / fewer.height, work->from.width / fewer.width, type,
                   const_cast<guint8 *>(work_get_plane(work, frame, plane)), frame->strides[plane]);
  const int filter = work->payload.scaling == NPU_SCALING_AREA      ? cv::INTER_AREA
                     : work->payload.scaling == NPU_SCALING_BICUBIC ? cv::INTER_CUBIC
                                                                    : cv::INTER_LINEAR;
  if (work_is_unscaled(work) && frame->format.format != NPU_PIXEL_I420)
    out = in;
  else
    cv::resize(in, out, {work->to.width / fewer.width, work->to.height / fewer.height}, 0, 0,
               filter);
}

/* Leaves BGRx for floats, and RGB for bytes. */
void make_picture(State &self, const NpuImage *frame) {
  const Work *work = self.work;
  const int width = work->to.width, height = work->to.height;
  const bool floats = work->floats;
  if (frame->format.format == NPU_PIXEL_NV12) {
    resize_plane(work, frame, 0, CV_8UC1, {1, 1}, self.luma);
    resize_plane(work, frame, 1, CV_8UC2, {2, 2}, self.chroma);
    cv::cvtColorTwoPlane(self.luma, self.chroma, self.color,
                         floats ? cv::COLOR_YUV2BGRA_NV12 : cv::COLOR_YUV2RGB_NV12);
  } else if (frame->format.format == NPU_PIXEL_I420) {
    self.yuv.create(height * 3 / 2, width, CV_8UC1);
    guint8 *next = self.yuv.data;
    for (int plane = 0; plane < 3; plane++) {
      const int fewer = plane ? 2 : 1;
      cv::Mat part(height / fewer, width / fewer, CV_8UC1, next);
      resize_plane(work, frame, plane, CV_8UC1, {fewer, fewer}, part);
      next += part.total();
    }
    cv::cvtColor(self.yuv, self.color, floats ? cv::COLOR_YUV2BGRA_I420 : cv::COLOR_YUV2RGB_I420);
  } else if (frame->format.format == NPU_PIXEL_YUY2) {
    /* As pixels the luma comes out right, and as pairs of them the chroma. */
    resize_plane(work, frame, 0, CV_8UC2, {1, 1}, self.luma);
    resize_plane(work, frame, 0, CV_8UC4, {2, 1}, self.chroma);
    cv::Mat packed = self.chroma.reshape(2);
    const int first_to_first[] = {0, 0};
    cv::mixChannels(&self.luma, 1, &packed, 1, first_to_first, 1);
    cv::cvtColor(packed, self.color, floats ? cv::COLOR_YUV2BGRA_YUY2 : cv::COLOR_YUV2RGB_YUY2);
  } else {
    resize_plane(work, frame, 0, CV_8UC3, {1, 1}, self.luma);
    cv::cvtColor(self.luma, self.color, floats ? cv::COLOR_BGR2BGRA : cv::COLOR_BGR2RGB);
  }
}

void run(gpointer state, const NpuImage *frame, guint8 *tensor) {
  State &self = *static_cast<State *>(state);
  make_picture(self, frame);
  for (int y = 0; y < self.color.rows; y++) {
    if (self.work->floats)
      work_store_bgrx(self.work, self.color.ptr<guint32>(y), tensor, y);
    else
      work_store_rgb(self.work, self.color.ptr(y), tensor, y);
  }
}

} // namespace

const Peer peer_opencv = {"OpenCV", create, run, destroy};
