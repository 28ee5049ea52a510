/* A stage's request pads, "sink_1" and up. What comes on them is queued, and the thread that runs
 * the stage collects a partner from each for every frame on "sink". Their events end here. */
#pragma once

#include "gst/stage/input.h"

typedef struct NpuJoin NpuJoin;

NpuJoin *npu_join_new(void);
void npu_join_free(NpuJoin *self);

/* Gives @pad its chain and event functions, and its number as its name. An @index of 0 takes the
 * first that is free. FALSE if the number is taken or too high. */
gboolean npu_join_add_pad(NpuJoin *self, GstPad *pad, guint index);
void npu_join_remove_pad(NpuJoin *self, GstPad *pad);

/* Fails if a pad is linked that @row does not read. */
gboolean npu_join_set_row(NpuJoin *self, const NpuStageTable *table, const SimaPluginStageSpec *row,
                          GError **error);

/* Waits for the partners of @frame, which came from @first, and maps them into it. GST_FLOW_EOS
 * says that a pad has ended, and NPU_FLOW_NO_PARTNER that the frame was dropped on another branch.
 */
#define NPU_FLOW_NO_PARTNER GST_FLOW_CUSTOM_SUCCESS
GstFlowReturn npu_join_collect(NpuJoin *self, const NpuInput *first, NpuInputFrame *frame,
                               GError **error);

/* When @first has ended: fails if the pads hold dumps, and one of them is longer. */
gboolean npu_join_check_end(NpuJoin *self, const NpuInput *first, GError **error);

/* From now on the pads refuse buffers with @flow, or with GST_FLOW_OK take them again. */
void npu_join_refuse(NpuJoin *self, GstFlowReturn flow);

/* While the pad "sink" flushes, collecting does not wait. */
void npu_join_set_flushing(NpuJoin *self, gboolean flushing);

/* Sources seek one after another, and the first one's new frames must not meet the others' old. So
 * nothing is collected during a seek. Calls nest. */
void npu_join_set_seeking(NpuJoin *self, gboolean seeking);

/* Forgets the streams, once the pads are inactive. */
void npu_join_reset(NpuJoin *self);
