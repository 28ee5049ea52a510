#include "gst/video/dmabuf.h"

gboolean npu_dmabuf_has_feature(const GstCaps *caps, guint index) {
  const GstCapsFeatures *features = gst_caps_get_features(caps, index);

  return !gst_caps_features_is_any(features) &&
         gst_caps_features_contains(features, NPU_DMABUF_FEATURE);
}

gboolean npu_dmabuf_read_caps(GstVideoInfo *info, const GstCaps *caps) {
#if GST_CHECK_VERSION(1, 24, 0)
  GstVideoInfoDmaDrm drm;

  if (gst_video_is_dma_drm_caps(caps))
    return gst_video_info_dma_drm_from_caps(&drm, caps) && drm.drm_modifier == 0 &&
           gst_video_info_dma_drm_to_video_info(&drm, info);
#endif
  return gst_video_info_from_caps(info, caps);
}

GstBuffer *npu_dmabuf_get_mappable(GstBuffer *frame, const GstVideoInfo *info) {
#if GST_CHECK_VERSION(1, 24, 0)
  const GstVideoMeta *meta = gst_buffer_get_video_meta(frame);

  if (meta && meta->format == GST_VIDEO_FORMAT_DMA_DRM) {
    GstBuffer *view = gst_buffer_copy(frame);

    gst_buffer_get_video_meta(view)->format = GST_VIDEO_INFO_FORMAT(info);
    return view;
  }
#endif
  return gst_buffer_ref(frame);
}

void npu_dmabuf_avoid_unknown_layouts(GstQuery *query) {
  GstCaps *filter, *result;

  gst_query_parse_caps(query, &filter);
  gst_query_parse_caps_result(query, &result);
  if (!filter || gst_caps_is_any(filter))
    return;

  g_autoptr(GstCaps) known = gst_caps_copy(result);
  for (guint i = gst_caps_get_size(known); i-- > 0;) {
    if (npu_dmabuf_has_feature(known, i) &&
        !gst_structure_has_field(gst_caps_get_structure(known, i), "drm-format"))
      gst_caps_remove_structure(known, i);
  }
  if (!gst_caps_is_empty(known))
    gst_query_set_caps_result(query, known);
}
