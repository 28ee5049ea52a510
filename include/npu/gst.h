/* For applications that embed the elements: reading results, and supplying plans.
 * Link with the pkg-config package "npu-gst". */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>
#include <npu/result.h>

G_BEGIN_DECLS

/* The results that npuboxdecode attached to @buffer, in the pixels of the picture that its caps
 * describe. They follow a copy, a scale or a crop meta. NULL for a frame that no model has seen.
 * Returns: (transfer none) (nullable) */
NPU_API NpuResult *npu_gst_buffer_get_result(GstBuffer *buffer);

/* The type of the context that holds plans. A stage that has no manifest, and gets no table from
 * upstream, asks for it with a need-context message. */
#define NPU_GST_CONTEXT_TYPE "gst.npu.plans"

/* A context for gst_element_set_context() that holds @plan under its table's name.
 * Returns: (transfer full) */
NPU_API GstContext *npu_gst_context_new(NpuPlan *plan);

/* Adds @plan to a writable @context, replacing any of the same name. Where there are several, an
 * element chooses by its "plan-name" property. */
NPU_API void npu_gst_context_add_plan(GstContext *context, NpuPlan *plan);

G_END_DECLS
