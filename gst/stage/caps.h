/* Tensor caps. They state each tensor's format, and carry the source video's caps as fields
 * prefixed "source-", so that the video is negotiated through the stages. */
#pragma once

#include <gst/video/video.h>

#include "gst/stage/tensors-info.h"
#include "gst/video/dmabuf.h"

#define NPU_ELEMENT_AUTHOR "The gst-npu project"

#define NPU_TENSOR_CAPS "application/x-npu-tensors"
#define NPU_NNSTREAMER_CAPS "other/tensors"
#define NPU_SOUND_CAPS "audio/x-raw"
#define NPU_BBOX_CAPS "application/x-npu-bbox"
#define NPU_TENSOR_SRC_CAPS NPU_TENSOR_CAPS "; " NPU_NNSTREAMER_CAPS ", format=static"
#define NPU_TENSOR_SINK_CAPS NPU_TENSOR_CAPS "; " NPU_NNSTREAMER_CAPS "; application/octet-stream"

/* The formats that the preprocess reads itself. */
#define NPU_VIDEO_FORMATS                                                                          \
  "{ NV12, NV21, I420, YV12, YUY2, UYVY, Y42B, Y444, RGB, BGR, RGBx, BGRx, xRGB, xBGR, "           \
  "RGBA, BGRA, ARGB, ABGR, GRAY8 }"
#define NPU_VIDEO_CAPS                                                                             \
  GST_VIDEO_CAPS_MAKE(NPU_VIDEO_FORMATS)                                                           \
  NPU_DMA_DRM_CAPS "; " GST_VIDEO_CAPS_MAKE_WITH_FEATURES(NPU_DMABUF_FEATURE, NPU_VIDEO_FORMATS)

/* For an element that reads no pixels. */
#define NPU_ANY_VIDEO_CAPS "video/x-raw; " NPU_DMABUF_CAPS

/* Whether @caps, which may be NULL, are fixed caps of that media type. */
gboolean npu_caps_is(const GstCaps *caps, const gchar *media_type);

/* The video that @caps are or carry. A structure that says nothing of it allows any, but
 * NNStreamer's are left out: every stage offers them, which would undo the others' constraints. */
GstCaps *npu_caps_to_video(const GstCaps *caps);

/* Caps for any tensors made from @video. */
GstCaps *npu_caps_from_video(const GstCaps *video);

/* The video or sound that fixed @caps are or carry, or NULL. */
GstCaps *npu_caps_get_source(const GstCaps *caps);

/* Fixed caps for @info. @source may be NULL. */
GstCaps *npu_caps_from_info(const NpuTensorsInfo *info, const GstCaps *source);

/* A field of the caps that has an item for each tensor, and its value for @info. */
typedef struct {
  const gchar *name;
  gchar *(*describe)(const sima_ev_tensor_desc *desc);
} NpuCapsField;

gchar *npu_caps_list(const NpuCapsField *field, const NpuTensorsInfo *info);
gchar *npu_caps_describe_dtype(const sima_ev_tensor_desc *desc);

/* For messages: the tensors in @caps without their source, or else all of @caps. */
gchar *npu_caps_describe(const GstCaps *caps);
