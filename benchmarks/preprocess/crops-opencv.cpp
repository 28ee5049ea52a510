/* On one thread. Every matrix lies in memory that is reused. */
#include <opencv2/imgproc.hpp>

#include "benchmarks/preprocess/crops.h"

namespace {

cv::Mat get_plane(const NpuImage *frame, int plane) {
  return {frame->format.height >> plane, frame->format.width >> plane, CV_8UC(1 + plane),
          const_cast<guint8 *>(frame->planes[plane]), static_cast<size_t>(frame->strides[plane])};
}

cv::Mat get_scratch(int index, cv::Size size, int type) {
  static std::vector<guint8> memory[2];
  cv::setNumThreads(1);
  memory[index].resize(std::max(memory[index].size(), size_t{3} * size.area()));
  return {size, type, memory[index].data()};
}

cv::Rect halve(const cv::Rect &rect) {
  return {rect.tl() / 2, rect.size() / 2};
}

/* From the square to a plane that starts at @origin and has pixels of @size. */
cv::Matx23d find_matrix(const NpuCut *cut, int side, cv::Point2d origin, int size) {
  const double c = std::cos(cut->angle), s = std::sin(cut->angle);
  const double across = cut->width / side, down = cut->height / side;
  const double u = (across * size - cut->width) / 2, v = (down * size - cut->height) / 2;
  return {across * c, -down * s, (cut->x + u * c - v * s - origin.x) / size - 0.5,
          across * s, down * c,  (cut->y + u * s + v * c - origin.y) / size - 0.5};
}

constexpr int warp_flags = cv::INTER_LINEAR | cv::WARP_INVERSE_MAP;

} // namespace

void opencv_scale_then_convert(const NpuImage *frame, const NpuCut *cut, gint side, guint8 *out) {
  const NpuRect at = crop_get_rect(cut);
  const cv::Rect rect(at.x, at.y, at.width, at.height);
  cv::Mat luma = get_scratch(0, {side, side}, CV_8UC1);
  cv::Mat chroma = get_scratch(1, {side / 2, side / 2}, CV_8UC2);
  cv::resize(get_plane(frame, 0)(rect), luma, luma.size());
  cv::resize(get_plane(frame, 1)(halve(rect)), chroma, chroma.size());
  cv::cvtColorTwoPlane(luma, chroma, cv::Mat(side, side, CV_8UC3, out), cv::COLOR_YUV2RGB_NV12);
}

void opencv_convert_then_warp(const NpuImage *frame, const NpuCut *cut, gint side, guint8 *out) {
  const cv::RotatedRect turned(cv::Point2d(cut->x, cut->y), cv::Size2d(cut->width, cut->height),
                               static_cast<float>(cut->angle * 180 / G_PI));
  const cv::Rect box = turned.boundingRect();
  const cv::Rect rect((box.x - 1) & ~1, (box.y - 1) & ~1, (box.width + 4) & ~1,
                      (box.height + 4) & ~1);
  cv::Mat color = get_scratch(0, rect.size(), CV_8UC3);
  cv::cvtColorTwoPlane(get_plane(frame, 0)(rect), get_plane(frame, 1)(halve(rect)), color,
                       cv::COLOR_YUV2RGB_NV12);
  cv::warpAffine(color, cv::Mat(side, side, CV_8UC3, out), find_matrix(cut, side, rect.tl(), 1),
                 {side, side}, warp_flags);
}

void opencv_warp_then_convert(const NpuImage *frame, const NpuCut *cut, gint side, guint8 *out) {
  cv::Mat luma = get_scratch(0, {side, side}, CV_8UC1);
  cv::Mat chroma = get_scratch(1, {side / 2, side / 2}, CV_8UC2);
  cv::warpAffine(get_plane(frame, 0), luma, find_matrix(cut, side, {0, 0}, 1), luma.size(),
                 warp_flags);
  cv::warpAffine(get_plane(frame, 1), chroma, find_matrix(cut, side, {-0.5, 0}, 2), chroma.size(),
                 warp_flags);
  cv::cvtColorTwoPlane(luma, chroma, cv::Mat(side, side, CV_8UC3, out), cv::COLOR_YUV2RGB_NV12);
}
