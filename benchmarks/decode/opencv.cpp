#include "benchmarks/decode/opencv.h"

#include <opencv2/dnn.hpp>

/* Everything is kept from frame to frame, so that nothing is allocated. */
struct OpenCvDecoder {
  OpenCvSettings settings;
  int classes, cells;
  cv::Mat scratch;
  std::vector<cv::Rect2d> boxes;
  std::vector<float> scores;
  std::vector<int> class_ids, kept;

  void add(float x, float y, float width, float height, double score, int class_id) {
    boxes.emplace_back(x - width / 2, y - height / 2, width, height);
    scores.push_back(static_cast<float>(score));
    class_ids.push_back(class_id);
  }

  void find_by_transposing(const cv::Mat &head) {
    cv::transpose(head, scratch);
    for (int cell = 0; cell < cells; cell++) {
      float *row = scratch.ptr<float>(cell);
      double score;
      cv::Point best;
      cv::minMaxLoc(cv::Mat(1, classes, CV_32F, row + 4), nullptr, &score, nullptr, &best);
      if (score > settings.threshold)
        add(row[0], row[1], row[2], row[3], score, best.x);
    }
  }

  void find_by_reducing(const cv::Mat &head) {
    cv::reduce(head.rowRange(4, head.rows), scratch, 0, cv::REDUCE_MAX);
    for (int cell = 0; cell < cells; cell++) {
      float score = scratch.at<float>(cell);
      if (!(score > settings.threshold))
        continue;
      int best = 0;
      while (head.at<float>(4 + best, cell) != score)
        best++;
      add(head.at<float>(0, cell), head.at<float>(1, cell), head.at<float>(2, cell),
          head.at<float>(3, cell), score, best);
    }
  }
};

OpenCvDecoder *opencv_decoder_new(const OpenCvSettings *settings, gint classes, gint cells) {
  cv::setNumThreads(0);
  return new OpenCvDecoder{*settings, classes, cells, {}, {}, {}, {}, {}};
}

void opencv_decoder_free(OpenCvDecoder *self) {
  delete self;
}

guint opencv_decoder_find(OpenCvDecoder *self, const gfloat *head) {
  const cv::Mat matrix(4 + self->classes, self->cells, CV_32F, const_cast<gfloat *>(head));

  self->boxes.clear();
  self->scores.clear();
  self->class_ids.clear();
  if (self->settings.reduce)
    self->find_by_reducing(matrix);
  else
    self->find_by_transposing(matrix);
  return self->boxes.size();
}

guint opencv_decoder_suppress(OpenCvDecoder *self) {
  cv::dnn::NMSBoxes(self->boxes, self->scores, self->settings.threshold, self->settings.iou,
                    self->kept);
  return self->kept.size();
}

void opencv_decoder_get_box(const OpenCvDecoder *self, guint index, gfloat box[4]) {
  const cv::Rect2d &kept = self->boxes[self->kept[index]];

  box[0] = static_cast<gfloat>(kept.x);
  box[1] = static_cast<gfloat>(kept.y);
  box[2] = static_cast<gfloat>(kept.width);
  box[3] = static_cast<gfloat>(kept.height);
}
