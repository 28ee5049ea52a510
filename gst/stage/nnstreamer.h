/* Dense tensors as NNStreamer's "other/tensors": one memory for each, and dimensions that run
 * innermost first. Nothing here links to NNStreamer. */
#pragma once

#include "gst/stage/caps.h"

/* NULL if those caps can describe @info; else what they lack, for a message. */
const gchar *npu_nnstreamer_find_obstacle(const NpuTensorsInfo *info);

/* Fixed caps for @info, spelled as @peer spells them if it allows them. The frame rate is that of
 * @rate, or else @peer's choice. Either may be NULL. */
GstCaps *npu_nnstreamer_caps_from_info(const NpuTensorsInfo *info, const GstCaps *rate,
                                       const GstCaps *peer);

/* The size of NNStreamer's buffers for @info, and whether their bytes lie as in ours. */
gsize npu_nnstreamer_get_size(const NpuTensorsInfo *info);
gboolean npu_nnstreamer_lies_alike(const NpuTensorsInfo *info);

/* Copies NNStreamer's @buffer into @segments, which are by physical index. */
void npu_nnstreamer_scatter(GstBuffer *buffer, const NpuTensorsInfo *info,
                            const gpointer *segments);

/* Pushes @buffer. While @pad has these caps, each tensor gets a memory of its own, and a skipped
 * frame becomes a gap. */
GstFlowReturn npu_nnstreamer_push(GstPad *pad, const NpuTensorsInfo *info, GstBuffer *buffer);
