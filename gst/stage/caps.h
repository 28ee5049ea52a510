/* Tensor caps. They state each tensor's format, and carry the source video's caps as fields
 * prefixed "source-", so that the video is negotiated through the stages. */
#pragma once

#include <gst/video/video.h>

#include "gst/stage/nnstreamer.h"

#define NPU_ELEMENT_AUTHOR "The gst-npu project"

#define NPU_TENSOR_CAPS "application/x-npu-tensors"
#define NPU_BBOX_CAPS "application/x-npu-bbox"
#define NPU_TENSOR_SRC_CAPS NPU_TENSOR_CAPS "; " NPU_NNSTREAMER_CAPS ", format=static"
#define NPU_TENSOR_SINK_CAPS NPU_TENSOR_CAPS "; " NPU_NNSTREAMER_CAPS "; application/octet-stream"

/* The formats that the preprocess reads itself. */
#define NPU_VIDEO_CAPS                                                                             \
  GST_VIDEO_CAPS_MAKE("{ NV12, NV21, I420, YV12, YUY2, UYVY, Y42B, Y444, RGB, BGR, RGBx, BGRx, "   \
                      "xRGB, xBGR, RGBA, BGRA, ARGB, ABGR, GRAY8 }")

/* Whether @caps, which may be NULL, are fixed caps of that media type. */
gboolean npu_caps_is(const GstCaps *caps, const gchar *media_type);

/* The video that @caps are or carry. A structure that says nothing of it allows any, but
 * NNStreamer's are left out: every stage offers them, which would undo the others' constraints. */
GstCaps *npu_caps_to_video(const GstCaps *caps);

/* Caps for any tensors made from @video. */
GstCaps *npu_caps_from_video(const GstCaps *video);

/* The fixed video caps that fixed @caps are or carry; NULL if there is no video. */
GstCaps *npu_caps_get_source(const GstCaps *caps);

/* Fixed caps for @wire. @source may be NULL. */
GstCaps *npu_caps_for_wire(const NpuWire *wire, const GstCaps *source);

/* Whether fixed @caps describe @wire in each field that they have, as plain bytes do. */
gboolean npu_caps_match_wire(const GstCaps *caps, const NpuWire *wire);

/* For messages: @caps without their source. */
gchar *npu_caps_describe(const GstCaps *caps);
