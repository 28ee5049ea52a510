#include "gst/stage/stage.h"

#include "gst/stage/allocator.h"
#include "gst/stage/link.h"
#include "gst/stage/nnstreamer.h"
#include "gst/stage/row.h"
#include "gst/stage/source-meta.h"
#include "manifest/load.h"
#include "runtime/stage/row.h"

/* The sticky event that takes a plan downstream. Its fields are "plan", the "stage-id" of its
 * sender, and that stage's source "video", for which NNStreamer's caps have no place. */
#define PLAN_EVENT "npu-plan"

/* A join holds those that are queued, and a few in the branches before it. */
#define FRAMES_HELD_BY_JOIN (NPU_JOIN_DEPTH + 4)

enum {
  PROP_STAGE_ID = NPU_PROP_FIRST_FREE,
  PROP_MAX_BUFFERS,
  PROP_MEMORY,
  PROP_STATS,
};

static GstElementClass *parent_class;

/* Output */

GstFlowReturn gst_npu_stage_acquire(GstNpuStage *stage, const NpuInputFrame *input,
                                    NpuOutputFrame *output, GError **error) {
  const NpuSource *source = npu_source_meta_get(input->buffer);

  if (!npu_tensors_pool_acquire(stage->pool, &stage->output, output, error))
    return GST_FLOW_ERROR;
  if (source)
    npu_source_meta_add(output->buffer, source);
  gst_buffer_copy_into(output->buffer, input->buffer, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  GST_BUFFER_FLAG_SET(output->buffer, GST_BUFFER_FLAGS(input->buffer) & GST_BUFFER_FLAG_DISCONT);
  return GST_FLOW_OK;
}

GstFlowReturn gst_npu_stage_push(GstNpuStage *stage, GstBuffer *buffer) {
  npu_allocator_end_access(buffer);
  if (g_atomic_int_get(&stage->feeds_nnstreamer))
    return npu_nnstreamer_push(stage->srcpad, &stage->output, buffer);
  return gst_pad_push(stage->srcpad, buffer);
}

static gboolean send_event(GstNpuStage *stage, GstEvent *event) {
  return stage->queue ? npu_pad_queue_push_event(stage->queue, event)
                      : gst_pad_push_event(stage->srcpad, event);
}

static void send_pending(GstNpuStage *stage) {
  while (stage->pending.head)
    send_event(stage, g_queue_pop_head(&stage->pending));
}

static gboolean drain(GstNpuStage *stage) {
  return !stage->queue || npu_pad_queue_drain(stage->queue);
}

/* Posts @error and gives @flow, unless a flush was the cause. */
static GstFlowReturn fail(GstNpuStage *stage, const GError *error, GstFlowReturn flow) {
  if (g_error_matches(error, NPU_ERROR, NPU_ERROR_CANCELLED))
    return GST_FLOW_FLUSHING;
  npu_report_error(GST_ELEMENT(stage), error);
  return flow;
}

void gst_npu_stage_set_latency(GstNpuStage *stage, GstClockTime latency) {
  NPU_LOG(INFO, stage, "its latency is now %" GST_TIME_FORMAT, GST_TIME_ARGS(latency));
  GST_OBJECT_LOCK(stage);
  stage->latency = latency;
  GST_OBJECT_UNLOCK(stage);
  gst_element_post_message(GST_ELEMENT(stage), gst_message_new_latency(GST_OBJECT(stage)));
}

GstClockTime gst_npu_stage_count_frame(GstNpuStage *stage, GstClockTime started) {
  GstClockTime time = gst_util_get_timestamp() - started;

  NPU_LOG(LOG, stage, "a frame took %" G_GUINT64_FORMAT " us", time / GST_USECOND);
  GST_OBJECT_LOCK(stage);
  stage->n_frames++;
  stage->busy_time += time;
  GST_OBJECT_UNLOCK(stage);
  return time;
}

void gst_npu_stage_count_drop(GstNpuStage *stage, GstBuffer *buffer, const gchar *reason) {
  g_autoptr(GstEvent) event = gst_pad_get_sticky_event(stage->sinkpad, GST_EVENT_SEGMENT, 0);
  GstClockTime pts = GST_BUFFER_PTS(buffer);
  GstClockTime running_time = GST_CLOCK_TIME_NONE, stream_time = GST_CLOCK_TIME_NONE;
  const GstSegment *segment = NULL;

  NPU_LOG(DEBUG, stage, "no results for %" GST_TIME_FORMAT ": %s", GST_TIME_ARGS(pts), reason);
  if (event)
    gst_event_parse_segment(event, &segment);
  if (segment && segment->format == GST_FORMAT_TIME) {
    running_time = gst_segment_to_running_time(segment, GST_FORMAT_TIME, pts);
    stream_time = gst_segment_to_stream_time(segment, GST_FORMAT_TIME, pts);
  }

  GstMessage *message = gst_message_new_qos(GST_OBJECT(stage), TRUE, running_time, stream_time, pts,
                                            GST_BUFFER_DURATION(buffer));
  GST_OBJECT_LOCK(stage);
  gst_message_set_qos_stats(message, GST_FORMAT_BUFFERS, stage->n_frames, ++stage->n_dropped);
  GST_OBJECT_UNLOCK(stage);
  gst_element_post_message(GST_ELEMENT(stage), message);
}

/* Negotiation */

static void close_row(GstNpuStage *stage) {
  if (stage->row)
    GST_NPU_STAGE_GET_CLASS(stage)->close(stage);
  stage->row = NULL;
  GST_OBJECT_LOCK(stage);
  g_clear_pointer(&stage->pool, npu_buffer_pool_free);
  GST_OBJECT_UNLOCK(stage);
  g_clear_pointer(&stage->plan, npu_plan_unref);
}

static gboolean open_pool(GstNpuStage *stage, GError **error) {
  GST_OBJECT_LOCK(stage);
  stage->pool = npu_tensors_pool_new(&stage->output, stage->memory, stage->max_buffers, error);
  if (stage->pool)
    npu_buffer_pool_set_flushing(stage->pool, stage->flushing);
  GST_OBJECT_UNLOCK(stage);
  return stage->pool != NULL;
}

static gboolean open_row(GstNpuStage *stage, NpuPlan *plan, const SimaPluginStageSpec *row,
                         GError **error) {
  if (stage->row && !drain(stage))
    return npu_fail(error, NPU_ERROR_CANCELLED, "flushing");
  close_row(stage);
  NPU_LOG(INFO, stage, "runs stage \"%s\" (%s) of \"%s\"", row->logical_stage_id, row->kernel_kind,
          npu_plan_get_table(plan)->name);
  stage->plan = npu_plan_ref(plan);
  stage->row = row;
  npu_tensors_info_from_outputs(&stage->output, row);
  if (GST_NPU_STAGE_GET_CLASS(stage)->open(stage, error) &&
      (!stage->output.size || open_pool(stage, error)))
    return TRUE;
  close_row(stage);
  return FALSE;
}

/* Also sets the source. A model of free size gets a table for each size of frame. */
static const SimaPluginStageSpec *find_row(GstNpuStage *stage, NpuPlan **plan, GError **error) {
  g_autoptr(NpuPlan) upstream = NULL;
  g_autofree gchar *upstream_id = NULL, *stage_id = NULL;
  g_autoptr(GstCaps) upstream_video = NULL;
  const GstCaps *caps = stage->input.caps;
  GstVideoInfo video;

  if (stage->plan_event)
    gst_structure_get(gst_event_get_structure(stage->plan_event), "plan", NPU_TYPE_PLAN, &upstream,
                      "stage-id", G_TYPE_STRING, &upstream_id, "video", GST_TYPE_CAPS,
                      &upstream_video, NULL);
  gst_clear_caps(&stage->source);
  stage->source =
      npu_caps_get_source(npu_caps_is(caps, NPU_NNSTREAMER_CAPS) ? upstream_video : caps);

  *plan = npu_plan_source_resolve(&stage->plan_source, GST_ELEMENT(stage), upstream, error);
  if (*plan && *plan != upstream && npu_caps_is(stage->source, "video/x-raw") &&
      gst_video_info_from_caps(&video, stage->source)) {
    g_autoptr(NpuPlan) general = *plan;

    *plan = stage->transposed ? npu_plan_for_frame(general, video.height, video.width, error)
                              : npu_plan_for_frame(general, video.width, video.height, error);
  }
  g_object_get(stage, "stage-id", &stage_id, NULL);

  NpuRowQuery query = {GST_ELEMENT_NAME(stage), npu_factory_name(stage), stage_id, upstream_id,
                       npu_caps_is(caps, "video/x-raw")};
  return *plan ? npu_row_find(npu_plan_get_table(*plan), &query, error) : NULL;
}

static GstCaps *negotiate_tensors(GstNpuStage *stage, GError **error) {
  return npu_caps_from_info(&stage->output, stage->source);
}

static gboolean negotiate(GstNpuStage *stage, GError **error) {
  g_autoptr(NpuPlan) plan = NULL;
  const SimaPluginStageSpec *row = find_row(stage, &plan, error);

  if (!row)
    return FALSE;
  npu_input_set_row(&stage->input, npu_plan_get_table(plan), row, 0);
  if (!npu_link_check_input(&stage->input, row, error) ||
      (row != stage->row && !open_row(stage, plan, row, error)) ||
      !npu_join_set_row(stage->join, npu_plan_get_table(plan), row, error))
    return FALSE;

  g_autoptr(GstCaps) caps = GST_NPU_STAGE_GET_CLASS(stage)->negotiate(stage, error);
  if (!caps ||
      !npu_link_agree_output(stage->srcpad, row, &stage->output,
                             stage->source ? stage->source : stage->input.caps, &caps, error))
    return FALSE;

  NPU_LOG(INFO, stage, "takes %" GST_PTR_FORMAT ", and gives %" GST_PTR_FORMAT,
          (gpointer)stage->input.caps, (gpointer)caps);
  if (npu_caps_is(caps, NPU_NNSTREAMER_CAPS))
    g_atomic_int_set(&stage->feeds_nnstreamer, TRUE);
  if (stage->output.size)
    send_event(stage, gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY,
                                           gst_structure_new(PLAN_EVENT, "plan", NPU_TYPE_PLAN,
                                                             plan, "stage-id", G_TYPE_STRING,
                                                             row->logical_stage_id, "video",
                                                             GST_TYPE_CAPS, stage->source, NULL)));
  send_event(stage, gst_event_new_caps(caps));
  if (GST_PAD_IS_FLUSHING(stage->srcpad)) /* and so may have refused them */
    return npu_fail(error, NPU_ERROR_CANCELLED, "flushing");
  send_pending(stage);
  if (stage->pool)
    npu_tensors_pool_reserve(stage->pool, npu_load_ask(stage->sinkpad, FALSE).n_reserved);
  stage->negotiated = TRUE;
  return TRUE;
}

static GstFlowReturn ensure_negotiated(GstNpuStage *stage) {
  g_autoptr(GError) error = NULL;

  if (g_atomic_int_compare_and_exchange(&stage->plan_source.swapped, TRUE, FALSE))
    stage->negotiated = stage->failed = FALSE;
  if (stage->failed)
    return GST_FLOW_NOT_NEGOTIATED;
  if (stage->negotiated || negotiate(stage, &error))
    return GST_FLOW_OK;

  GstFlowReturn flow = fail(stage, error, GST_FLOW_NOT_NEGOTIATED);
  stage->failed = flow == GST_FLOW_NOT_NEGOTIATED;
  return flow;
}

/* Buffers */

static gboolean check_required_meta(GstNpuStage *stage, GstBuffer *buffer, GError **error) {
  const SimaPluginStageSpec *row = stage->row;

  if (!row->required_preprocess_meta_fields_len || stage->has_own_meta ||
      npu_source_meta_get(buffer))
    return TRUE;

  g_autoptr(GString) fields = g_string_new(NULL);
  for (guint i = 0; i < row->required_preprocess_meta_fields_len; i++)
    g_string_append_printf(fields, "%s%s", i ? ", " : "", row->required_preprocess_meta_fields[i]);
  return npu_fail(error, NPU_ERROR_INVALID,
                  "stage \"%s\" requires preprocess meta that its input lacks: %s\n"
                  "hint: feed it from npuprocesscvu; to replay a dump, give npuboxdecode the "
                  "frame's source-width and source-height",
                  row->logical_stage_id, fields->str);
}

/* Takes @buffer, which is one whole frame. */
static GstFlowReturn run_frame(GstNpuStage *stage, GstBuffer *buffer, GError **error) {
  g_autoptr(NpuInputFrame) input = npu_input_frame_new(buffer);
  GstFlowReturn flow = GST_FLOW_OK;
  GstBuffer *output = NULL;

  if (!check_required_meta(stage, buffer, error) ||
      !npu_input_frame_map(input, stage->row, 0, &stage->input.info, buffer, error))
    return GST_FLOW_ERROR;
  if (npu_stage_count_pads(stage->row) > 1)
    flow = npu_join_collect(stage->join, &stage->input, input, error);
  if (flow == NPU_FLOW_NO_PARTNER) {
    gst_npu_stage_count_drop(stage, buffer, "another branch of the join has dropped it");
    return GST_FLOW_OK;
  }
  if (flow == GST_FLOW_EOS && !*error)
    send_event(stage, gst_event_new_eos());
  if (flow != GST_FLOW_OK)
    return flow;

  if (input->skipped && stage->output.size) {
    output = npu_source_skip(buffer);
    g_clear_pointer(&input, npu_input_frame_free);
  } else {
    flow = GST_NPU_STAGE_GET_CLASS(stage)->process(stage, g_steal_pointer(&input), &output, error);
  }
  if (!output)
    return flow;
  return stage->queue ? npu_pad_queue_push(stage->queue, output)
                      : gst_npu_stage_push(stage, output);
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *taken) {
  GstNpuStage *stage = GST_NPU_STAGE(parent);
  g_autoptr(GstBuffer) buffer = taken;
  g_autoptr(GError) error = NULL;
  GstFlowReturn flow = ensure_negotiated(stage);
  GstBuffer *frame;

  if (flow == GST_FLOW_OK && npu_buffer_is_gap(buffer)) {
    send_event(stage, gst_event_new_gap(GST_BUFFER_PTS(buffer), GST_BUFFER_DURATION(buffer)));
  } else if (flow == GST_FLOW_OK &&
             npu_input_feed(&stage->input, g_steal_pointer(&buffer), &error)) {
    while (!error && (flow == GST_FLOW_OK || flow == GST_FLOW_NOT_LINKED) &&
           (frame = npu_input_take(&stage->input, &error)))
      flow = run_frame(stage, frame, &error);
  }
  if (error)
    flow = fail(stage, error, GST_FLOW_ERROR);
  if (flow <= GST_FLOW_EOS) {
    stage->input.cut_short = TRUE;
    npu_join_refuse(stage->join, flow);
  }
  return flow;
}

/* Events */

static void set_flushing(GstNpuStage *stage, gboolean flushing) {
  GST_OBJECT_LOCK(stage);
  stage->flushing = flushing;
  if (stage->pool)
    npu_buffer_pool_set_flushing(stage->pool, flushing);
  GST_OBJECT_UNLOCK(stage);
  npu_join_set_flushing(stage->join, flushing);
}

static gboolean on_caps(GstNpuStage *stage) {
  gboolean is_final = stage->plan_is_new || npu_caps_is(stage->input.caps, "video/x-raw");

  stage->negotiated = stage->failed = stage->plan_is_new = FALSE;
  if (is_final)
    return ensure_negotiated(stage) != GST_FLOW_NOT_NEGOTIATED;
  /* Sticky events reach a pad that is linked late with the caps first. So the plan may be yet to
   * come, and a failure counts only at the first buffer. */
  negotiate(stage, NULL);
  return TRUE;
}

/* A position in a file's bytes means nothing to the stage's output. */
static GstEvent *new_time_segment(GstEvent *bytes) {
  GstSegment segment;

  gst_segment_init(&segment, GST_FORMAT_TIME);
  GstEvent *event = gst_event_new_segment(&segment);
  gst_event_set_seqnum(event, gst_event_get_seqnum(bytes));
  return event;
}

static void on_eos(GstNpuStage *stage) {
  NpuInput *input = &stage->input;
  g_autoptr(GError) error = NULL;

  /* An empty dump is an error, though no buffer has asked for the row. */
  if (!input->caps && npu_input_is_dump(input))
    ensure_negotiated(stage);
  if (stage->negotiated &&
      !(npu_input_check_end(input, &error) && npu_join_check_end(stage->join, input, &error)))
    fail(stage, error, GST_FLOW_ERROR);
  npu_join_refuse(stage->join, GST_FLOW_EOS);
  send_pending(stage);
}

static gboolean sink_event(GstPad *pad, GstObject *parent, GstEvent *taken) {
  GstNpuStage *stage = GST_NPU_STAGE(parent);
  g_autoptr(GstEvent) event = taken;

  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_START)
    set_flushing(stage, TRUE);
  if (!GST_EVENT_IS_SERIALIZED(event))
    return send_event(stage, g_steal_pointer(&event));
  if (GST_NPU_STAGE_GET_CLASS(stage)->event)
    GST_NPU_STAGE_GET_CLASS(stage)->event(stage, event);
  npu_input_read_event(&stage->input, event);

  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_CAPS:
    return on_caps(stage);
  case GST_EVENT_FLUSH_STOP:
    set_flushing(stage, FALSE);
    npu_items_flush(&stage->pending);
    G_GNUC_FALLTHROUGH;
  case GST_EVENT_STREAM_START:
    npu_join_refuse(stage->join, GST_FLOW_OK);
    return send_event(stage, g_steal_pointer(&event));
  case GST_EVENT_EOS:
    on_eos(stage);
    return send_event(stage, g_steal_pointer(&event));
  case GST_EVENT_SEGMENT:
    if (stage->input.segment.format != GST_FORMAT_TIME)
      gst_event_take(&event, new_time_segment(event));
    break;
  case GST_EVENT_GAP:
    if (ensure_negotiated(stage) != GST_FLOW_OK)
      return FALSE;
    break;
  default:
    break;
  }

  if (gst_event_has_name(event, PLAN_EVENT)) {
    gst_event_replace(&stage->plan_event, event);
    stage->plan_is_new = TRUE;
    stage->negotiated = stage->failed = FALSE;
  } else if (!gst_event_has_name(event, NPU_PASS_EVENT)) {
    g_queue_push_tail(&stage->pending, g_steal_pointer(&event));
  }
  if (stage->negotiated)
    send_pending(stage);
  return TRUE;
}

static gboolean src_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstSeekFlags flags = GST_SEEK_FLAG_NONE;

  if (GST_EVENT_TYPE(event) == GST_EVENT_SEEK)
    gst_event_parse_seek(event, NULL, NULL, &flags, NULL, NULL, NULL, NULL);
  if (!(flags & GST_SEEK_FLAG_FLUSH))
    return gst_pad_event_default(pad, parent, event);

  npu_join_set_seeking(GST_NPU_STAGE(parent)->join, TRUE);
  gboolean handled = gst_pad_event_default(pad, parent, event);
  npu_join_set_seeking(GST_NPU_STAGE(parent)->join, FALSE);
  return handled;
}

/* Queries */

/* A consumer that offered no memory is not asked again, since asking leaves one request in flight.
 * A query comes with every image of a new size, and from libav with every frame whose width is not
 * a multiple of 16. */
static void ask_downstream(GstNpuStage *stage, GstQuery *query) {
  if (stage->queue && !gst_pad_check_reconfigure(stage->srcpad) && stage->plain_answer) {
    for (guint i = 0; i < gst_query_get_n_allocation_metas(stage->plain_answer); i++) {
      const GstStructure *params;
      GType api = gst_query_parse_nth_allocation_meta(stage->plain_answer, i, &params);

      gst_query_add_allocation_meta(query, api, params);
    }
    return;
  }

  g_autoptr(GstCaps) output = drain(stage) ? gst_pad_get_current_caps(stage->srcpad) : NULL;
  gst_clear_query(&stage->plain_answer);
  if (!npu_caps_is(output, NPU_TENSOR_CAPS) &&
      !(output && stage->source && gst_caps_is_equal(output, stage->source)))
    return;
  gst_pad_peer_query(stage->srcpad, query);
  if (!gst_query_get_n_allocation_pools(query) && !gst_query_get_n_allocation_params(query) &&
      !GST_PAD_IS_FLUSHING(stage->srcpad))
    stage->plain_answer = gst_query_copy(query);
}

/* The query keeps the source's caps all the way to the frame's consumer. Strides are always
 * welcome: npuboxdecode copies the frame for a consumer that cannot take them. */
static gboolean query_allocation(GstNpuStage *stage, GstPad *pad, GstQuery *query) {
  GstCaps *caps;

  GST_OBJECT_LOCK(stage);
  NpuMemoryKind memory = stage->memory;
  guint held = GST_ELEMENT(stage)->numsinkpads > 1 ? FRAMES_HELD_BY_JOIN : 0;
  GST_OBJECT_UNLOCK(stage);
  gst_query_parse_allocation(query, &caps, NULL);
  if (!npu_caps_is(caps, "video/x-raw"))
    return npu_allocator_propose(query, memory);

  if (pad == stage->sinkpad)
    ask_downstream(stage, query);
  npu_allocator_propose(query, memory);
  if (!gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL))
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  held += (guint)g_atomic_int_get(&stage->frames_held);
  NPU_LOG(INFO, stage, "asks upstream for %u more frames", held);
  npu_allocator_ask_for_frames(query, held);
  return TRUE;
}

static gboolean sink_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  GstNpuStage *stage = GST_NPU_STAGE(parent);
  NpuLoad *load = npu_load_from_query(query);

  if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION)
    return query_allocation(stage, pad, query);
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS && pad == stage->sinkpad) {
    npu_link_answer_caps(pad, stage->srcpad, query);
    return TRUE;
  }
  if (load && stage->queue) {
    guint n_queued;

    load->full |= !npu_pad_queue_has_room(stage->queue, load->wait, &n_queued);
    load->n_queued = MAX(load->n_queued, n_queued);
    load->n_reserved = MAX(load->n_reserved, (guint)g_atomic_int_get(&stage->frames_held));
    return FALSE;
  }
  /* A serialized query must not overtake the frames in flight. */
  if (GST_QUERY_IS_SERIALIZED(query) && (pad != stage->sinkpad || !drain(stage)))
    return FALSE;
  return gst_pad_query_default(pad, parent, query);
}

static gboolean src_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  gboolean answered = gst_pad_query_default(pad, parent, query), live;
  GstClockTime min, max;

  if (!answered || GST_QUERY_TYPE(query) != GST_QUERY_LATENCY)
    return answered;

  GST_OBJECT_LOCK(parent);
  GstClockTime own = GST_NPU_STAGE(parent)->latency;
  GST_OBJECT_UNLOCK(parent);
  gst_query_parse_latency(query, &live, &min, &max);
  gst_query_set_latency(query, live, min + own, GST_CLOCK_TIME_IS_VALID(max) ? max + own : max);
  return TRUE;
}

/* The element */

static GstPad *new_sink_pad(GstPadTemplate *template, const gchar *name) {
  GstPad *pad = gst_pad_new_from_template(template, name);

  gst_pad_set_query_function(pad, sink_query);
  /* A wrong link is then refused at its caps, by a message that names both sides. */
  GST_PAD_SET_ACCEPT_TEMPLATE(pad);
  GST_PAD_SET_ACCEPT_INTERSECT(pad);
  return pad;
}

static GstPad *request_new_pad(GstElement *element, GstPadTemplate *template, const gchar *name,
                               const GstCaps *caps) {
  GstNpuStage *stage = GST_NPU_STAGE(element);
  g_autoptr(GstPad) pad = gst_object_ref_sink(new_sink_pad(template, NULL));
  gboolean numbered = name && g_str_has_prefix(name, "sink_") && !strchr(name, '%');
  guint64 index = 0;

  if ((numbered &&
       !g_ascii_string_to_unsigned(name + strlen("sink_"), 10, 1, G_MAXUINT, &index, NULL)) ||
      !npu_join_add_pad(stage->join, pad, (guint)index))
    return NULL;
  g_atomic_int_set(&stage->gate.decouples, TRUE);
  gst_element_add_pad(element, pad);
  return pad;
}

static void release_pad(GstElement *element, GstPad *pad) {
  npu_join_remove_pad(GST_NPU_STAGE(element)->join, pad);
  gst_pad_set_active(pad, FALSE);
  gst_element_remove_pad(element, pad);
}

/* Fails at once for a kind of memory that the machine lacks. */
static gboolean start(GstNpuStage *stage, GError **error) {
  GST_OBJECT_LOCK(stage);
  stage->n_frames = stage->n_dropped = stage->busy_time = stage->latency = 0;
  g_autoptr(NpuBuffer) trial = npu_buffer_new(stage->memory, 1, error);
  GST_OBJECT_UNLOCK(stage);
  return trial != NULL;
}

/* Before the pads are deactivated, which waits for their threads. */
static void end_waits(GstNpuStage *stage) {
  npu_pad_queue_set_flushing(&stage->gate.queue);
  set_flushing(stage, TRUE);
  npu_join_refuse(stage->join, GST_FLOW_FLUSHING);
  if (stage->queue)
    npu_pad_queue_set_flushing(stage->queue);
}

static void stop(GstNpuStage *stage) {
  npu_gate_stop(&stage->gate);
  if (stage->queue)
    npu_pad_queue_reset(stage->queue);
  close_row(stage);
  npu_join_reset(stage->join);
  npu_input_reset(&stage->input);
  g_queue_clear_full(&stage->pending, (GDestroyNotify)gst_event_unref);
  gst_clear_event(&stage->plan_event);
  gst_clear_caps(&stage->source);
  gst_clear_query(&stage->plain_answer);
  stage->negotiated = stage->failed = stage->plan_is_new = FALSE;
  set_flushing(stage, FALSE);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstNpuStage *stage = GST_NPU_STAGE(element);
  g_autoptr(GError) error = NULL;

  if ((transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(stage, &error)) ||
      !npu_plan_source_change_state(&stage->plan_source, element, transition, &error)) {
    npu_report_error(element, error);
    return GST_STATE_CHANGE_FAILURE;
  }
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    end_waits(stage);

  GstStateChangeReturn result = parent_class->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    stop(stage);
  return result;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuStage *stage = GST_NPU_STAGE(object);

  if (npu_plan_source_set_property(&stage->plan_source, GST_ELEMENT(stage), id, value))
    return;
  GST_OBJECT_LOCK(stage);
  switch (id) {
  case PROP_STAGE_ID:
    g_free(stage->stage_id);
    stage->stage_id = g_value_dup_string(value);
    break;
  case PROP_MAX_BUFFERS:
    stage->max_buffers = g_value_get_uint(value);
    break;
  case PROP_MEMORY:
    stage->memory = g_value_get_enum(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(stage);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuStage *stage = GST_NPU_STAGE(object);

  GST_OBJECT_LOCK(stage);
  switch (id) {
  case PROP_STAGE_ID:
    g_value_set_string(value, stage->stage_id);
    break;
  case PROP_MAX_BUFFERS:
    g_value_set_uint(value, stage->max_buffers);
    break;
  case PROP_MEMORY:
    g_value_set_enum(value, stage->memory);
    break;
  case PROP_STATS:
    g_value_take_boxed(value,
                       gst_structure_new("npu-stats", "frames", G_TYPE_UINT64, stage->n_frames,
                                         "time", G_TYPE_UINT64, stage->busy_time, "dropped",
                                         G_TYPE_UINT64, stage->n_dropped, NULL));
    if (GST_NPU_STAGE_GET_CLASS(stage)->add_stats)
      GST_NPU_STAGE_GET_CLASS(stage)->add_stats(stage, g_value_get_boxed(value));
    break;
  default:
    if (!npu_plan_source_get_property(&stage->plan_source, id, value))
      G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(stage);
}

static void finalize(GObject *object) {
  GstNpuStage *stage = GST_NPU_STAGE(object);

  npu_pad_queue_clear(&stage->gate.queue);
  npu_join_free(stage->join);
  g_object_unref(stage->input.adapter);
  npu_plan_source_clear(&stage->plan_source);
  g_free(stage->stage_id);
  G_OBJECT_CLASS(parent_class)->finalize(object);
}

static void add_template(GstNpuStageClass *klass, const gchar *name, GstPadDirection direction,
                         GstPadPresence presence, const gchar *description) {
  g_autoptr(GstCaps) caps = gst_caps_from_string(description);

  gst_element_class_add_pad_template(GST_ELEMENT_CLASS(klass),
                                     gst_pad_template_new(name, direction, presence, caps));
}

void gst_npu_stage_class_describe(GstNpuStageClass *klass, const gchar *sink_caps,
                                  const gchar *src_caps, const gchar *long_name,
                                  const gchar *description) {
  add_template(klass, "sink", GST_PAD_SINK, GST_PAD_ALWAYS, sink_caps);
  add_template(klass, "sink_%u", GST_PAD_SINK, GST_PAD_REQUEST, NPU_TENSOR_SINK_CAPS);
  add_template(klass, "src", GST_PAD_SRC, GST_PAD_ALWAYS, src_caps);
  gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), long_name, "Filter/Tensor",
                                        description, NPU_ELEMENT_AUTHOR);
}

static void class_init(gpointer klass, gpointer data) {
  GObjectClass *object_class = klass;
  GstElementClass *element_class = klass;
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY;

  parent_class = g_type_class_peek_parent(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  element_class->change_state = change_state;
  element_class->request_new_pad = request_new_pad;
  element_class->release_pad = release_pad;
  GST_NPU_STAGE_CLASS(klass)->negotiate = negotiate_tensors;

  npu_plan_source_install_properties(object_class);
  g_object_class_install_property(klass, PROP_STAGE_ID,
                                  g_param_spec_string("stage-id", "Stage id",
                                                      "The row to run; optional when only one fits",
                                                      NULL, flags));
  g_object_class_install_property(
      klass, PROP_MAX_BUFFERS,
      g_param_spec_uint("max-buffers", "Maximum buffers",
                        "Output tensors in use at once, after which the stage waits (0: automatic)",
                        0, G_MAXUINT16, 0, flags));
  g_object_class_install_property(
      klass, PROP_MEMORY,
      g_param_spec_enum("memory", "Memory",
                        "The kind of memory for output tensors, which is also offered upstream",
                        npu_memory_kind_get_type(), NPU_MEMORY_HOST, flags));
  g_object_class_install_property(
      klass, PROP_STATS,
      g_param_spec_boxed("stats", "Statistics", "Frames done and dropped, and nanoseconds spent",
                         GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

static void on_drop(GstElement *element, GstBuffer *frame) {
  gst_npu_stage_count_drop(GST_NPU_STAGE(element), frame, NPU_DROP_REASON);
}

static void instance_init(GTypeInstance *instance, gpointer klass) {
  GstNpuStage *stage = GST_NPU_STAGE(instance);

  stage->sinkpad = new_sink_pad(gst_element_class_get_pad_template(klass, "sink"), "sink");
  gst_pad_set_chain_function(stage->sinkpad, chain);
  gst_pad_set_event_function(stage->sinkpad, sink_event);
  gst_element_add_pad(GST_ELEMENT(stage), stage->sinkpad);
  npu_gate_init(&stage->gate, stage->sinkpad, on_drop);
  npu_input_init(&stage->input, stage->sinkpad);
  stage->join = npu_join_new();

  stage->srcpad =
      gst_pad_new_from_template(gst_element_class_get_pad_template(klass, "src"), "src");
  gst_pad_use_fixed_caps(stage->srcpad);
  gst_pad_set_event_function(stage->srcpad, src_event);
  gst_pad_set_query_function(stage->srcpad, src_query);
  gst_element_add_pad(GST_ELEMENT(stage), stage->srcpad);
}

/* By hand, since G_DEFINE_TYPE does not give instance_init the subclass, which has the templates.
 */
GType gst_npu_stage_get_type(void) {
  static gsize type;

  if (g_once_init_enter(&type))
    g_once_init_leave(&type, g_type_register_static_simple(GST_TYPE_ELEMENT, "GstNpuStage",
                                                           sizeof(GstNpuStageClass), class_init,
                                                           sizeof(GstNpuStage), instance_init,
                                                           G_TYPE_FLAG_ABSTRACT));
  return type;
}
