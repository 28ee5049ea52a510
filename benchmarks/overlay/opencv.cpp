/* The same drawing with OpenCV, as an expert would make it: it keeps each label's picture, works
 * only inside a mask's box, and reuses its buffers. */
#include <cstdio>
#include <opencv2/imgproc.hpp>
#include <string>
#include <unordered_map>

#include "benchmarks/overlay/scene.h"

namespace {

constexpr int line_width = 4;
constexpr int shift = 4; /* fractional bits of a smooth line's ends */
constexpr int font = cv::FONT_HERSHEY_SIMPLEX;
constexpr double font_scale = 0.9; /* as high as our letters */

constexpr int limbs[][2] = {{0, 1},  {0, 2},   {1, 3},   {2, 4},   {3, 5},   {4, 6},
                            {5, 6},  {5, 7},   {7, 9},   {6, 8},   {8, 10},  {5, 11},
                            {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};

cv::Scalar color_of(int class_id) {
  return cv::Scalar(60 + class_id * 67 % 196, 255 - class_id * 43 % 196, 60 + class_id * 101 % 196);
}

cv::Point fix(cv::Point2f point) {
  return point * (1 << shift);
}

cv::Mat view_cells(const NpuMask *mask) {
  return {static_cast<int>(npu_mask_get_rows(mask)), static_cast<int>(npu_mask_get_columns(mask)),
          CV_8U, const_cast<guint8 *>(npu_mask_get_cells(mask, nullptr))};
}

cv::Mat render_label(const char *text, const cv::Scalar &color) {
  int baseline;
  const cv::Size size = cv::getTextSize(text, font, font_scale, 2, &baseline);
  cv::Mat plate(size.height + baseline + 4, size.width + 12, CV_8UC3, color);

  cv::putText(plate, text, {6, size.height + 4}, font, font_scale, cv::Scalar(), 2, cv::LINE_AA);
  return plate;
}

/* Smooth letters would take most of the time if they were drawn anew. */
void draw_label(cv::Mat &frame, const NpuDetection *detection, cv::Point at) {
  static std::unordered_map<std::string, cv::Mat> plates;
  char text[64];

  std::snprintf(text, sizeof text, "%s %.0f%%", npu_detection_get_label(detection),
                100 * npu_detection_get_score(detection));

  cv::Mat &plate = plates[text];
  if (plate.empty())
    plate = render_label(text, color_of(npu_detection_get_class_id(detection)));
  at.y = at.y >= plate.rows ? at.y - plate.rows : at.y;

  const cv::Rect place = cv::Rect(at, plate.size()) & cv::Rect({}, frame.size());
  if (!place.empty())
    plate(place - at).copyTo(frame(place));
}

void draw_mask(cv::Mat &frame, const NpuMask *mask, const cv::Scalar &color) {
  static cv::Mat inside_room(frame.size(), CV_8U), tinted_room(frame.size(), CV_8UC3);
  cv::Rect2f box;

  npu_mask_get_box(mask, &box.x, &box.y, &box.width, &box.height);

  cv::Mat area = frame(cv::Rect(box) & cv::Rect({}, frame.size()));
  cv::Mat inside(area.size(), CV_8U, inside_room.data);
  cv::Mat tinted(area.size(), CV_8UC3, tinted_room.data);
  cv::resize(view_cells(mask), inside, area.size());
  cv::rectangle(tinted, cv::Rect({}, area.size()), color, cv::FILLED);
  cv::addWeighted(area, 0.5, tinted, 0.5, 0, tinted);
  tinted.copyTo(area, inside);
}

/* Colouring the small map and then scaling it is faster than the other order. */
void draw_map(cv::Mat &frame, const NpuMask *mask) {
  static cv::Mat palette(1, 256, CV_8UC3), small, large;

  for (int i = 0; i < palette.cols; i++)
    palette.at<cv::Vec3b>(i) = cv::Vec3d(color_of(i).val);
  cv::cvtColor(view_cells(mask), small, cv::COLOR_GRAY2BGR);
  cv::LUT(small, palette, small);
  cv::resize(small, large, frame.size());
  cv::addWeighted(frame, 0.5, large, 0.5, 0, frame);
}

void draw_pose(cv::Mat &frame, const NpuDetection *detection, const cv::Scalar &color) {
  cv::Point2f points[17];

  for (guint i = 0; i < 17; i++)
    npu_detection_get_keypoint(detection, i, &points[i].x, &points[i].y, nullptr);
  for (const auto &limb : limbs)
    cv::line(frame, fix(points[limb[0]]), fix(points[limb[1]]), color, line_width, cv::LINE_AA,
             shift);
  for (const auto &point : points) {
    cv::circle(frame, fix(point), 7 << shift, color, cv::FILLED, cv::LINE_AA, shift);
    cv::circle(frame, fix(point), 5 << shift, cv::Scalar::all(255), cv::FILLED, cv::LINE_AA, shift);
  }
}

void draw_detection(cv::Mat &frame, const NpuDetection *detection) {
  const cv::Scalar color = color_of(npu_detection_get_class_id(detection));
  cv::Rect2f box;
  float angle;

  npu_detection_get_box(detection, &box.x, &box.y, &box.width, &box.height);

  cv::Point2f anchor = box.tl();
  if (npu_detection_get_mask(detection))
    draw_mask(frame, npu_detection_get_mask(detection), color);
  if (npu_detection_get_angle(detection, &angle)) {
    cv::Point2f corners[4];
    cv::Point fixed[4];
    const cv::Point *outline = fixed;
    const int count = 4;

    cv::RotatedRect((box.tl() + box.br()) / 2, box.size(), angle * 180 / G_PI).points(corners);
    for (int i = 0; i < count; i++) {
      fixed[i] = fix(corners[i]);
      anchor = i == 0 || corners[i].y < anchor.y ? corners[i] : anchor;
    }
    cv::polylines(frame, &outline, &count, 1, true, color, line_width, cv::LINE_AA, shift);
  } else {
    cv::rectangle(frame, cv::Rect(box), color, line_width);
  }
  if (npu_detection_get_n_keypoints(detection) == 17)
    draw_pose(frame, detection, color);
  draw_label(frame, detection, anchor);
}

} // namespace

void overlay_draw_with_opencv(const NpuResult *result, guint8 *pixels) {
  cv::Mat frame(SCENE_HEIGHT, SCENE_WIDTH, CV_8UC3, pixels);

  cv::setNumThreads(0);
  if (npu_result_get_mask(result))
    draw_map(frame, npu_result_get_mask(result));
  for (guint i = 0; i < npu_result_get_n_detections(result); i++)
    draw_detection(frame, npu_result_get_detection(result, i));
}
