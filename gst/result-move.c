#include "gst/result-move.h"

#include <math.h>

#include "runtime/result/result.h"

/* videoscale keeps the picture's shape by adding borders, or not, and does not say which. */
static gboolean keeps_shape(const GstVideoInfo *in, const GstVideoInfo *out) {
  gdouble aspect = (gdouble)in->width * in->par_n / ((gdouble)in->height * in->par_d);
  gdouble pixel = (gdouble)out->par_n / out->par_d;

  return !(fabs(out->height * aspect / pixel - out->width) > 1 &&
           fabs(out->width * pixel / aspect - out->height) > 1);
}

NpuResult *npu_result_scale(const NpuResult *result, const GstVideoMetaTransform *scale) {
  const GstVideoInfo *in = scale->in_info, *out = scale->out_info;
  NpuMapping mapping = {
      .scale_x = (gdouble)out->width / in->width,
      .scale_y = (gdouble)out->height / in->height,
      .width = out->width,
      .height = out->height,
  };

  return keeps_shape(in, out) ? npu_result_copy_mapped(result, &mapping) : NULL;
}

#if GST_CHECK_VERSION(1, 28, 0)
NpuResult *npu_result_place(const NpuResult *result, const GstVideoMetaTransformMatrix *transform) {
  const gfloat(*m)[3] = transform->matrix;
  GstVideoRectangle in = transform->in_rectangle, out = transform->out_rectangle;

  if (!(m[0][0] > 0 && m[1][1] > 0) || m[0][1] != 0 || m[1][0] != 0 || m[2][0] != 0 ||
      m[2][1] != 0 || m[2][2] != 1)
    return NULL;

  /* In two steps, so that boxes are clipped to the picture, and not only to its borders. */
  NpuMapping to_picture = {
      .scale_x = m[0][0],
      .scale_y = m[1][1],
      .offset_x = m[0][2] - (gdouble)in.x * m[0][0],
      .offset_y = m[1][2] - (gdouble)in.y * m[1][1],
      .width = out.w,
      .height = out.h,
  };
  NpuMapping to_frame = {
      1, 1, out.x, out.y, transform->out_info->width, transform->out_info->height};
  NpuResult *placed = npu_result_copy_mapped(result, &to_picture);

  npu_result_map(placed, &to_frame);
  return placed;
}

static void share_detections(NpuResult *to, const NpuResult *from) {
  for (guint i = 0; i < npu_result_get_n_detections(from); i++)
    g_ptr_array_add(to->detections, npu_detection_ref(npu_result_get_detection(from, i)));
}

NpuResult *npu_result_join(const NpuResult *a, const NpuResult *b) {
  if (!a->detections && !b->detections)
    return npu_result_new();

  NpuResult *joined = npu_result_new_detections();
  share_detections(joined, a);
  share_detections(joined, b);
  npu_result_sort_detections(joined);
  return joined;
}
#endif
