/* For applications that embed the elements: reading results, and supplying plans.
 * Link with the pkg-config package "npu-gst". */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>
#include <npu/result.h>

G_BEGIN_DECLS

/**
 * npu_gst_buffer_get_result:
 * @buffer: a frame
 *
 * The results that npuboxdecode attached, in the pixels of the picture that the frame's caps
 * describe. They follow a copy, a scale, and a crop that GStreamer reports.
 *
 * Returns: (transfer none) (nullable): %NULL for a frame that no model has seen
 */
NPU_API NpuResult *npu_gst_buffer_get_result(GstBuffer *buffer);

/**
 * npu_gst_buffer_set_result:
 * @buffer: a writable frame
 * @result: in the frame's pixels; it is copied
 * @width: of the picture, as in the frame's caps
 * @height: likewise
 *
 * Replaces the frame's result. Later elements take it as they take a model's. Its detections are
 * sorted and clipped to the picture, and those with nothing in the picture are dropped.
 */
NPU_API void npu_gst_buffer_set_result(GstBuffer *buffer, const NpuResult *result, gint width,
                                       gint height);

/**
 * NpuGstStepFunc:
 * @result: a copy of the frame's result, to change; it holds nothing if no model has seen the frame
 * @frame: the frame, with its caps and segment
 * @user_data: (closure): as given to npu_gst_pad_add_step()
 *
 * Returns: %TRUE to put @result on the frame and pass that on, %FALSE to drop the frame
 */
typedef gboolean (*NpuGstStepFunc)(NpuResult *result, GstSample *frame, gpointer user_data);

/**
 * npu_gst_pad_add_step:
 * @pad: a pad that carries video
 * @func: (scope notified) (closure user_data) (destroy destroy): called on the streaming thread
 * @user_data: for @func
 * @destroy: (nullable): frees @user_data
 *
 * Lets a function change the result of each frame that passes @pad.
 *
 * Returns: an id for gst_pad_remove_probe()
 */
NPU_API gulong npu_gst_pad_add_step(GstPad *pad, NpuGstStepFunc func, gpointer user_data,
                                    GDestroyNotify destroy);

/**
 * npu_gst_message_get_result:
 * @message: any message from the bus
 *
 * With "post-messages" set, each frame's results are posted as an element message "npu-result". Its
 * structure also has the frame's "timestamp", "width" and "height".
 *
 * Returns: (transfer none) (nullable): %NULL for any other message
 */
NPU_API NpuResult *npu_gst_message_get_result(GstMessage *message);

/* The type of the context that holds plans. A stage that has no manifest, and gets no table from
 * upstream, asks for it with a need-context message. */
#define NPU_GST_CONTEXT_TYPE "gst.npu.plans"

/**
 * npu_gst_context_new:
 * @plan: held under its table's name
 *
 * Returns: (transfer full): a context for gst_element_set_context()
 */
NPU_API GstContext *npu_gst_context_new(NpuPlan *plan);

/**
 * npu_gst_context_add_plan:
 * @context: a writable context from npu_gst_context_new()
 * @plan: replaces any of the same name
 *
 * Where there are several plans, an element chooses by its "plan-name" property.
 */
NPU_API void npu_gst_context_add_plan(GstContext *context, NpuPlan *plan);

G_END_DECLS
