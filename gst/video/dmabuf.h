/* Video in dma-bufs. Only linear frames are taken, and they are read through GStreamer's mapping,
 * which makes the kernel's cache calls. */
#pragma once

#include <gst/video/video.h>

#define NPU_DMABUF_FEATURE "memory:DMABuf"
#define NPU_DMABUF_CAPS "video/x-raw(" NPU_DMABUF_FEATURE ")"

/* The DRM names of the formats that the preprocess reads. A name with no modifier is linear. */
#if GST_CHECK_VERSION(1, 24, 0)
#define NPU_DMA_DRM_CAPS                                                                           \
  "; " GST_VIDEO_DMA_DRM_CAPS_MAKE ", drm-format=(string){ NV12, NV21, YU12, YV12, YUYV, UYVY, "   \
  "YU16, YU24, BG24, RG24, XB24, XR24, BX24, RX24, AB24, AR24, BA24, RA24, \"R8\\ \\ \" }"
#else
#define NPU_DMA_DRM_CAPS ""
#endif

/* Whether structure @index of @caps is for dma-bufs alone. */
gboolean npu_dmabuf_has_feature(const GstCaps *caps, guint index);

/* As gst_video_info_from_caps(), but DMA_DRM gives way to the format that it stands for. */
gboolean npu_dmabuf_read_caps(GstVideoInfo *info, const GstCaps *caps);

/* Another reference to @frame, or a buffer with the same memory if its video meta says DMA_DRM. */
GstBuffer *npu_dmabuf_get_mappable(GstBuffer *frame, const GstVideoInfo *info);

/* Caps without DMA_DRM do not say whether a dma-buf is tiled. This takes them out of a caps query's
 * result, unless upstream has asked about nothing else that we take. */
void npu_dmabuf_avoid_unknown_layouts(GstQuery *query);
