/* Builds the elements of a stage table inside a bin. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

/* Adds and links the last stage of @plan and all that feed it, behind @video. Each is named by its
 * element_name, and is appended to @stages in the table's order. */
gboolean npu_chain_build(GstBin *bin, NpuPlan *plan, GstElement *video, GPtrArray *stages,
                         GError **error);

/* Returns when every frame that @video has pushed has left the chain, or at a flush. */
void npu_chain_drain(GstBin *bin, GstPad *video);
