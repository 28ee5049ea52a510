/* Asking the decoders upstream which labels they can give. */
#pragma once

#include <gst/gst.h>
#include <npu/stage-payload.h>

/* From now on the source pad @pad adds the labels of @decode to the answer. */
void npu_label_query_offer(GstPad *pad, const SimaPluginBoxDecodeStagePayload *decode);

/* Whether a decoder upstream of the sink pad @pad gives boxes or masks with @label. If there is
 * none to ask, any label may come, and this is true. */
gboolean npu_label_query_may_come(GstPad *pad, const gchar *label, gboolean any_case);
