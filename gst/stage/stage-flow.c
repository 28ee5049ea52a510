/* The base class while frames flow.
 *
 * Buffers and serialized events queue on their inlet, so branches from one tee need no queues. Only
 * the events of the pad "sink" go downstream, and frames from the other pads are paired with its
 * frames in order. */
#include "gst/stage/report.h"
#include "gst/stage/source-meta.h"
#include "gst/stage/stage-private.h"

/* Takes @error. */
static GstFlowReturn fail(GstNpuStage *stage, GError *error, GstFlowReturn flow) {
  if (g_error_matches(error, NPU_ERROR, NPU_ERROR_CANCELLED))
    flow = GST_FLOW_FLUSHING;
  else
    npu_report_error(GST_ELEMENT(stage), error);
  g_error_free(error);
  return flow;
}

gboolean gst_npu_stage_send(GstNpuStage *stage, GstEvent *event) {
  return stage->outlet ? npu_outlet_add_event(stage->outlet, event)
                       : gst_pad_push_event(stage->srcpad, event);
}

static GstFlowReturn ensure_negotiated(GstNpuStage *stage) {
  GError *error = NULL;

  if (g_atomic_int_compare_and_exchange(&stage->plan_source.swapped, TRUE, FALSE))
    stage->negotiated = stage->failed = FALSE;
  if (stage->failed)
    return GST_FLOW_NOT_NEGOTIATED;
  if (stage->negotiated || gst_npu_stage_negotiate(stage, &error))
    return GST_FLOW_OK;

  GstFlowReturn flow = fail(stage, error, GST_FLOW_NOT_NEGOTIATED);
  stage->failed = flow == GST_FLOW_NOT_NEGOTIATED;
  return flow;
}

void gst_npu_stage_set_ended(GstNpuStage *stage, gboolean ended) {
  stage->ended = ended;
  for (guint i = 0; i < SIMA_EV_MAX_IO; i++) {
    if (stage->inlets[i])
      npu_inlet_refuse(stage->inlets[i], ended ? GST_FLOW_EOS : GST_FLOW_OK);
  }
}

static GstFlowReturn on_caps(GstNpuStage *stage, NpuInlet *inlet, GstEvent *event) {
  gboolean plan_is_new = inlet->plan_is_new;
  GstCaps *caps;

  gst_event_parse_caps(event, &caps);
  gst_caps_replace(&inlet->caps, caps);
  inlet->checked = inlet->plan_is_new = FALSE;
  if (inlet != stage->inlets[0])
    return GST_FLOW_OK;

  stage->negotiated = stage->failed = FALSE;
  if (plan_is_new || npu_caps_is(caps, "video/x-raw"))
    return ensure_negotiated(stage);
  /* Sticky events reach a pad that is linked late with the caps first. So the plan may be yet to
   * come, and a failure counts only at the first buffer. */
  gst_npu_stage_negotiate(stage, NULL);
  return GST_FLOW_OK;
}

static void on_plan(GstNpuStage *stage, NpuInlet *inlet, GstEvent *event) {
  NpuPlan *plan;
  const gchar *source_id;
  GstCaps *video;

  npu_plan_event_parse(event, &plan, &source_id, &video);
  gst_caps_replace(&inlet->video, video);
  g_clear_pointer(&inlet->plan, npu_plan_unref);
  g_free(inlet->source_id);
  inlet->plan = npu_plan_ref(plan);
  inlet->source_id = g_strdup(source_id);
  inlet->plan_is_new = TRUE;
  if (inlet == stage->inlets[0])
    stage->negotiated = stage->failed = FALSE;
}

/* A position in a file's bytes means nothing to the stage's output. */
static GstEvent *on_segment(NpuInlet *inlet, GstEvent *event) {
  GstSegment segment;

  gst_event_copy_segment(event, &segment);
  inlet->timed = segment.format == GST_FORMAT_TIME;
  if (inlet->timed)
    return gst_event_ref(event);

  gst_segment_init(&segment, GST_FORMAT_TIME);
  GstEvent *timed = gst_event_new_segment(&segment);
  gst_event_set_seqnum(timed, gst_event_get_seqnum(event));
  return timed;
}

/* An empty file sends no segment that would tell it from a stream. */
static gboolean is_empty_file(const NpuInlet *inlet) {
  gint64 size;

  return !inlet->caps && gst_pad_peer_query_duration(inlet->pad, GST_FORMAT_BYTES, &size) &&
         size == 0;
}

static gboolean is_read(const GstNpuStage *stage, guint pad) {
  return stage->inlets[pad] && (pad == 0 || stage->inlets[pad]->wire.size);
}

/* Whether the stage joins several files' frames, perhaps through earlier stages. */
static gboolean joins_dumps(const GstNpuStage *stage) {
  guint n_dumps = 0;

  for (guint i = 0; stage->negotiated && !stage->source && i < SIMA_EV_MAX_IO; i++) {
    const NpuInlet *inlet = stage->inlets[i];
    gint64 size = -1;

    if (!is_read(stage, i))
      continue;
    gst_pad_peer_query_duration(inlet->pad, GST_FORMAT_BYTES, &size);
    if (inlet->timed && size < 0)
      return FALSE;
    n_dumps++;
  }
  return n_dumps > 1;
}

/* Takes @eos. */
static void end_stream(GstNpuStage *stage, GstEvent *eos) {
  for (guint i = 0; i < SIMA_EV_MAX_IO; i++) {
    if (stage->inlets[i])
      gst_clear_event(&stage->inlets[i]->end);
  }
  gst_npu_stage_set_ended(stage, TRUE);
  while (stage->pending.head)
    gst_npu_stage_send(stage, g_queue_pop_head(&stage->pending));
  gst_npu_stage_send(stage, eos);
}

/* The stream ends with any of its pads, but dumps must end together. */
static GstFlowReturn on_eos(GstNpuStage *stage, NpuInlet *inlet, GstEvent *event) {
  GstFlowReturn flow = GST_FLOW_OK;
  GError *error = NULL;

  if (stage->ended)
    return flow;
  if (is_empty_file(inlet))
    inlet->timed = FALSE;
  if (!inlet->timed)
    flow = ensure_negotiated(stage);
  if (flow == GST_FLOW_OK && !npu_inlet_check_end(inlet, &error))
    flow = fail(stage, error, GST_FLOW_ERROR);

  if (flow == GST_FLOW_OK && !inlet->cut_short && joins_dumps(stage))
    inlet->end = gst_event_ref(event);
  else
    end_stream(stage, gst_event_ref(event));
  return flow;
}

static GstFlowReturn on_event(GstNpuStage *stage, NpuInlet *inlet, GstEvent *event) {
  GstEventType type = GST_EVENT_TYPE(event);

  if (type == GST_EVENT_CAPS)
    return on_caps(stage, inlet, event);
  if (type == GST_EVENT_EOS)
    return on_eos(stage, inlet, event);
  if (npu_event_is_plan(event)) {
    on_plan(stage, inlet, event);
    return GST_FLOW_OK;
  }

  g_autoptr(GstEvent) onward =
      type == GST_EVENT_SEGMENT ? on_segment(inlet, event) : gst_event_ref(event);
  if (type == GST_EVENT_STREAM_START)
    inlet->cut_short = FALSE;
  if (inlet != stage->inlets[0])
    return GST_FLOW_OK;
  if (type == GST_EVENT_STREAM_START && stage->ended)
    gst_npu_stage_set_ended(stage, FALSE);

  GstFlowReturn flow = type == GST_EVENT_GAP ? ensure_negotiated(stage) : GST_FLOW_OK;
  if (stage->negotiated || type == GST_EVENT_STREAM_START)
    gst_npu_stage_send(stage, g_steal_pointer(&onward));
  else if (flow == GST_FLOW_OK)
    g_queue_push_tail(&stage->pending, g_steal_pointer(&onward));
  return flow;
}

/* Some elements mark a gap with an empty buffer, in place of the event. */
static GstMiniObject *gap_to_event(GstMiniObject *item) {
  GstBuffer *buffer = (GstBuffer *)item;

  if (!GST_IS_BUFFER(item) || !GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) ||
      gst_buffer_get_size(buffer) || !GST_BUFFER_PTS_IS_VALID(buffer) ||
      npu_source_meta_get(buffer))
    return item;

  GstEvent *gap = gst_event_new_gap(GST_BUFFER_PTS(buffer), GST_BUFFER_DURATION(buffer));
  gst_buffer_unref(buffer);
  return GST_MINI_OBJECT(gap);
}

static GstFlowReturn on_buffer(GstNpuStage *stage, NpuInlet *inlet, GstBuffer *buffer) {
  GstFlowReturn flow = stage->ended ? GST_FLOW_EOS : ensure_negotiated(stage);
  GError *error = NULL;

  if (flow == GST_FLOW_OK && !gst_npu_stage_check_inlet(stage, inlet, &error))
    flow = fail(stage, error, GST_FLOW_NOT_NEGOTIATED);
  if (flow != GST_FLOW_OK) {
    gst_buffer_unref(buffer);
    return flow;
  }
  return npu_inlet_feed(inlet, buffer, &error) ? flow : fail(stage, error, GST_FLOW_ERROR);
}

static gboolean needs_more(const NpuInlet *inlet) {
  return !inlet->ready && !inlet->end;
}

/* Works through the inlet's queue until it needs no more or is empty. */
static GstFlowReturn fill(GstNpuStage *stage, NpuInlet *inlet) {
  GstFlowReturn flow = GST_FLOW_OK;

  npu_inlet_catch_up(inlet);
  if (stage->ended)
    gst_clear_buffer(&inlet->ready);
  while (flow == GST_FLOW_OK && needs_more(inlet)) {
    GError *error = NULL;

    if (!stage->ended && !npu_inlet_cut(inlet, &error))
      return fail(stage, error, GST_FLOW_ERROR);

    GstMiniObject *item = inlet->ready ? NULL : npu_inlet_take(inlet);
    if (!item)
      break;
    item = gap_to_event(item);
    if (GST_IS_BUFFER(item)) {
      flow = on_buffer(stage, inlet, GST_BUFFER(item));
    } else {
      flow = on_event(stage, inlet, GST_EVENT(item));
      gst_mini_object_unref(item);
    }
  }
  return flow;
}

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

static GstFlowReturn run_frame(GstNpuStage *stage) {
  GError *error = NULL;
  GstBuffer *output = NULL;
  NpuStageInput *input = NULL;

  if (check_required_meta(stage, stage->inlets[0]->ready, &error))
    input = npu_stage_input_new(stage->row, stage->inlets, stage->defaults, &error);
  if (!input) {
    gst_clear_buffer(&stage->inlets[0]->ready);
    return fail(stage, error, GST_FLOW_ERROR);
  }

  if (input->skipped && stage->wire.size) {
    output = npu_source_skip(input->buffer);
    npu_stage_input_free(input);
    return stage->outlet ? npu_outlet_add_buffer(stage->outlet, output)
                         : gst_pad_push(stage->srcpad, output);
  }

  GstFlowReturn flow = GST_NPU_STAGE_GET_CLASS(stage)->process(stage, input, &output, &error);
  if (error)
    return fail(stage, error, GST_FLOW_ERROR);
  return output ? gst_pad_push(stage->srcpad, output) : flow;
}

static NpuInlet *find_ended(const GstNpuStage *stage) {
  for (guint i = 0; i < SIMA_EV_MAX_IO; i++) {
    if (stage->inlets[i] && stage->inlets[i]->end)
      return stage->inlets[i];
  }
  return NULL;
}

/* Each pad has either ended or a frame ready. */
static GstFlowReturn end_dumps(GstNpuStage *stage, NpuInlet *ended) {
  GstFlowReturn flow = GST_FLOW_OK;

  for (guint i = 0; flow == GST_FLOW_OK && i < SIMA_EV_MAX_IO; i++) {
    if (is_read(stage, i) && stage->inlets[i]->ready)
      flow = fail(stage,
                  g_error_new(NPU_ERROR, NPU_ERROR_INVALID,
                              "the dump on %s:%s ends after frame %" G_GUINT64_FORMAT
                              ", but the one on %s:%s has more\n"
                              "hint: frames are paired in order, so each pad needs as many",
                              GST_DEBUG_PAD_NAME(ended->pad),
                              ended->n_bytes / MAX(ended->wire.size, 1),
                              GST_DEBUG_PAD_NAME(stage->inlets[i]->pad)),
                  GST_FLOW_ERROR);
  }
  end_stream(stage, g_steal_pointer(&ended->end));
  return flow;
}

/* Runs every frame that is complete, up to the first failure. */
static GstFlowReturn run_frames(GstNpuStage *stage) {
  for (;;) {
    GstFlowReturn flow = fill(stage, stage->inlets[0]);

    if (flow != GST_FLOW_OK || needs_more(stage->inlets[0]))
      return flow;
    /* A pad may have come or gone since that frame did. */
    flow = ensure_negotiated(stage);
    for (guint i = 1; flow == GST_FLOW_OK && i < SIMA_EV_MAX_IO; i++) {
      if (!is_read(stage, i))
        continue;
      flow = fill(stage, stage->inlets[i]);
      if (needs_more(stage->inlets[i]))
        return flow;
    }
    if (flow == GST_FLOW_OK) {
      NpuInlet *ended = find_ended(stage);

      flow = ended ? end_dumps(stage, ended) : run_frame(stage);
    }
    if (flow != GST_FLOW_OK)
      return flow;
  }
}

static void drop_frames(GstNpuStage *stage, GstFlowReturn cause) {
  for (guint i = 0; i < SIMA_EV_MAX_IO; i++) {
    if (stage->inlets[i])
      npu_inlet_drop_frames(stage->inlets[i]);
    if (stage->inlets[i] && i > 0)
      g_atomic_int_set(&stage->inlets[i]->late_flow, cause);
  }

  NpuInlet *ended = find_ended(stage);
  if (ended)
    end_stream(stage, g_steal_pointer(&ended->end));
}

/* Upstream may have no more to send, so an EOS must not be left behind the frame that failed. */
GstFlowReturn gst_npu_stage_advance(GstNpuStage *stage) {
  GstFlowReturn first = run_frames(stage);

  for (GstFlowReturn flow = first; flow != GST_FLOW_OK && flow != GST_FLOW_FLUSHING;
       flow = run_frames(stage)) {
    if (flow != GST_FLOW_NOT_LINKED)
      drop_frames(stage, flow);
  }
  return first;
}
