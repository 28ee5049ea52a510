/* Between the files of the base class. */
#pragma once

#include "gst/stage/stage.h"

/* stage-flow.c: the pads' functions. */
GstFlowReturn gst_npu_stage_chain(GstPad *pad, GstObject *parent, GstBuffer *buffer);
gboolean gst_npu_stage_sink_event(GstPad *pad, GstObject *parent, GstEvent *event);

/* Returns when a leaky stage has run the frame that it holds. */
void gst_npu_stage_catch_up(GstNpuStage *stage);

/* Starting to flush ends the waits of every streaming thread but those of other sink pads. */
void gst_npu_stage_set_flushing(GstNpuStage *stage, gboolean flushing);

/* Sends a serialized event in order with the output. Needs the stream lock, as do the next three.
 */
gboolean gst_npu_stage_send(GstNpuStage *stage, GstEvent *event);

/* stage-negotiate.c: finds and opens the row, and sends the plan and the caps. */
gboolean gst_npu_stage_negotiate(GstNpuStage *stage, GError **error);
gboolean gst_npu_stage_check_inlet(GstNpuStage *stage, NpuInlet *inlet, GError **error);
void gst_npu_stage_close(GstNpuStage *stage);

/* stage-query.c */
gboolean gst_npu_stage_sink_query(GstPad *pad, GstObject *parent, GstQuery *query);

/* How many of the stage's outputs can be in flight, in it or in the stages after it. */
guint gst_npu_stage_count_held(GstNpuStage *stage);
