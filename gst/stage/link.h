/* Agreeing caps with a stage's neighbours. A failure names both elements, and what each wants. */
#pragma once

#include "gst/stage/input.h"

/* Fails unless the caps of @input are those that @row reads there. */
gboolean npu_link_check_input(const NpuInput *input, const SimaPluginStageSpec *row,
                              GError **error);

/* Fails unless the peer of @pad takes @caps. If they are @info's tensors and it takes only
 * NNStreamer's, they are replaced by those, at the frame rate of @rate, which may be NULL. */
gboolean npu_link_agree_output(GstPad *pad, const SimaPluginStageSpec *row,
                               const NpuTensorsInfo *info, const GstCaps *rate, GstCaps **caps,
                               GError **error);

/* Answers the caps query on @sinkpad: any tensors, if their source is video that downstream takes.
 */
void npu_link_answer_caps(GstPad *sinkpad, GstPad *srcpad, GstQuery *query);
