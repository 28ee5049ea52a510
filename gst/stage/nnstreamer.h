/* Dense tensors as NNStreamer's "other/tensors": one memory for each, and dimensions that run
 * innermost first. Nothing here links to NNStreamer. */
#pragma once

#include "gst/stage/wire.h"

#define NPU_NNSTREAMER_CAPS "other/tensors"

/* NULL if those caps can describe @wire; else what they lack, for a message. */
const gchar *npu_nnstreamer_find_obstacle(const NpuWire *wire);

/* Fixed caps for @wire, spelled as @peer spells them if it allows them. The frame rate is that of
 * @rate, or else @peer's choice. Either may be NULL. */
GstCaps *npu_nnstreamer_caps_for_wire(const NpuWire *wire, const GstCaps *rate,
                                      const GstCaps *peer);

gboolean npu_nnstreamer_caps_match_wire(const GstCaps *caps, const NpuWire *wire);

/* For messages: the first "other/tensors" in @caps, or NULL if there is none. */
gchar *npu_nnstreamer_describe(const GstCaps *caps);

/* The size of NNStreamer's buffers for @wire, and whether their bytes lie as in ours. */
gsize npu_nnstreamer_get_size(const NpuWire *wire);
gboolean npu_nnstreamer_lies_alike(const NpuWire *wire);

/* Copies NNStreamer's @buffer into @segments, which are by physical index. */
void npu_nnstreamer_scatter(GstBuffer *buffer, const NpuWire *wire, const gpointer *segments);

/* A probe for a source pad, whose data is the wire. While the pad has these caps, it gives each
 * tensor a memory of its own, and turns a skipped frame into a gap. */
GstPadProbeReturn npu_nnstreamer_adapt_output(GstPad *pad, GstPadProbeInfo *info, gpointer wire);
