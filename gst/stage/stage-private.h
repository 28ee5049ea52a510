/* Between the files of the base class. */
#pragma once

#include "gst/stage/stage.h"

/* stage-pads.c: the pads' functions. */
GstFlowReturn gst_npu_stage_chain(GstPad *pad, GstObject *parent, GstBuffer *buffer);
gboolean gst_npu_stage_sink_event(GstPad *pad, GstObject *parent, GstEvent *event);
gboolean gst_npu_stage_src_event(GstPad *pad, GstObject *parent, GstEvent *event);

/* Returns when the frames that were left to another thread have been run. */
void gst_npu_stage_catch_up(GstNpuStage *stage);

/* Starting to flush ends the waits of every streaming thread but those of other sink pads. */
void gst_npu_stage_set_flushing(GstNpuStage *stage, gboolean flushing);

/* stage-flow.c: runs all that has come. Needs the stream lock, as do the next five. */
GstFlowReturn gst_npu_stage_advance(GstNpuStage *stage);

/* Once the stream has ended, every pad refuses buffers. */
void gst_npu_stage_set_ended(GstNpuStage *stage, gboolean ended);

/* Sends a serialized event in order with the output. */
gboolean gst_npu_stage_send(GstNpuStage *stage, GstEvent *event);

/* stage-negotiate.c: finds and opens the row, and sends the plan and the caps. */
gboolean gst_npu_stage_negotiate(GstNpuStage *stage, GError **error);
gboolean gst_npu_stage_check_inlet(GstNpuStage *stage, NpuInlet *inlet, GError **error);
void gst_npu_stage_close(GstNpuStage *stage);

/* stage-query.c */
gboolean gst_npu_stage_sink_query(GstPad *pad, GstObject *parent, GstQuery *query);

/* How many of the stage's outputs can be in flight, in it or in the stages after it. */
guint gst_npu_stage_count_held(GstNpuStage *stage);
