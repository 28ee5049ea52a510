/* The base class as an element: its properties, pads and states. */
#include "gst/stage/allocator.h"
#include "gst/stage/report.h"
#include "gst/stage/source-meta.h"
#include "gst/stage/stage-private.h"

enum {
  PROP_STAGE_ID = NPU_PROP_FIRST_FREE,
  PROP_MAX_BUFFERS,
  PROP_MEMORY,
  PROP_STATS,
};

static GstElementClass *parent_class;

GstFlowReturn gst_npu_stage_acquire(GstNpuStage *stage, const NpuStageInput *input,
                                    NpuWireBuffer *output, GError **error) {
  GError *failure = NULL;

  if (!npu_wire_pool_acquire(stage->pool, &stage->wire, output, &failure)) {
    if (g_error_matches(failure, NPU_ERROR, NPU_ERROR_CANCELLED)) {
      g_error_free(failure);
      return GST_FLOW_FLUSHING;
    }
    g_propagate_error(error, failure);
    return GST_FLOW_ERROR;
  }

  const NpuSource *source = npu_source_meta_get(input->buffer);
  if (source)
    npu_source_meta_add(output->buffer, source);
  gst_buffer_copy_into(output->buffer, input->buffer, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  GST_BUFFER_FLAG_SET(output->buffer, GST_BUFFER_FLAGS(input->buffer) & GST_BUFFER_FLAG_DISCONT);
  return GST_FLOW_OK;
}

GstClockTime gst_npu_stage_count_frame(GstNpuStage *stage, GstClockTime started) {
  GstClockTime time = gst_util_get_timestamp() - started;

  GST_OBJECT_LOCK(stage);
  stage->n_frames++;
  stage->busy_time += time;
  GST_OBJECT_UNLOCK(stage);
  return time;
}

void gst_npu_stage_count_drop(GstNpuStage *stage, GstBuffer *buffer) {
  g_autoptr(GstEvent) event = gst_pad_get_sticky_event(stage->inlets[0]->pad, GST_EVENT_SEGMENT, 0);
  GstClockTime pts = GST_BUFFER_PTS(buffer);
  GstClockTime running_time = GST_CLOCK_TIME_NONE, stream_time = GST_CLOCK_TIME_NONE;
  const GstSegment *segment = NULL;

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

static GstCaps *negotiate_tensors(GstNpuStage *stage, GError **error) {
  return npu_caps_for_wire(&stage->wire, stage->source);
}

static NpuInlet *new_inlet(GstPadTemplate *template, const gchar *name) {
  GstPad *pad = gst_pad_new_from_template(template, name);
  NpuInlet *inlet = npu_inlet_new(pad);

  gst_pad_set_element_private(pad, inlet);
  g_object_set_data_full(G_OBJECT(pad), "npu-inlet", inlet, (GDestroyNotify)npu_inlet_free);
  gst_pad_set_chain_function(pad, gst_npu_stage_chain);
  gst_pad_set_event_function(pad, gst_npu_stage_sink_event);
  gst_pad_set_query_function(pad, gst_npu_stage_sink_query);
  /* A wrong link is then refused at its caps, by a message that names both sides. */
  GST_PAD_SET_ACCEPT_TEMPLATE(pad);
  GST_PAD_SET_ACCEPT_INTERSECT(pad);
  return inlet;
}

static void set_inlet(GstNpuStage *stage, guint index, NpuInlet *inlet) {
  GST_OBJECT_LOCK(stage);
  stage->inlets[index] = inlet;
  GST_OBJECT_UNLOCK(stage);
  stage->negotiated = stage->failed = FALSE;
}

static GstPad *request_new_pad(GstElement *element, GstPadTemplate *template, const gchar *name,
                               const GstCaps *caps) {
  GstNpuStage *stage = GST_NPU_STAGE(element);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stage->stream_lock);
  guint64 index = 1;

  if (!name || !g_str_has_prefix(name, "sink_") || strchr(name, '%')) {
    while (index < SIMA_EV_MAX_IO && stage->inlets[index])
      index++;
  } else if (!g_ascii_string_to_unsigned(name + strlen("sink_"), 10, 1, G_MAXUINT, &index, NULL)) {
    return NULL;
  }
  if (index >= SIMA_EV_MAX_IO || stage->inlets[index])
    return NULL;

  g_autofree gchar *pad_name = g_strdup_printf("sink_%u", (guint)index);
  NpuInlet *inlet = new_inlet(template, pad_name);
  set_inlet(stage, (guint)index, inlet);
  g_clear_pointer(&locker, g_mutex_locker_free);
  gst_element_add_pad(element, inlet->pad);
  return inlet->pad;
}

static void release_pad(GstElement *element, GstPad *pad) {
  GstNpuStage *stage = GST_NPU_STAGE(element);
  NpuInlet *inlet = gst_pad_get_element_private(pad);

  npu_inlet_refuse(inlet, GST_FLOW_FLUSHING);
  g_mutex_lock(&stage->stream_lock);
  for (guint i = 1; i < SIMA_EV_MAX_IO; i++) {
    if (stage->inlets[i] == inlet)
      set_inlet(stage, i, NULL);
  }
  g_mutex_unlock(&stage->stream_lock);
  gst_element_remove_pad(element, pad);
}

/* Before the pads are deactivated, which waits for their threads. */
static void end_waits(GstNpuStage *stage) {
  gst_npu_stage_set_flushing(stage, TRUE);
  GST_OBJECT_LOCK(stage);
  for (guint i = 0; i < SIMA_EV_MAX_IO; i++) {
    if (stage->inlets[i])
      npu_inlet_refuse(stage->inlets[i], GST_FLOW_FLUSHING);
  }
  GST_OBJECT_UNLOCK(stage);
}

static void stop(GstNpuStage *stage) {
  GstNpuStageClass *klass = GST_NPU_STAGE_GET_CLASS(stage);

  g_mutex_lock(&stage->stream_lock);
  if (klass->abort)
    klass->abort(stage);
  if (stage->outlet)
    npu_outlet_reset(stage->outlet);
  gst_npu_stage_close(stage);
  for (guint i = 0; i < SIMA_EV_MAX_IO; i++) {
    if (stage->inlets[i])
      npu_inlet_reset(stage->inlets[i]);
  }
  g_queue_clear_full(&stage->pending, (GDestroyNotify)gst_event_unref);
  gst_clear_caps(&stage->source);
  stage->negotiated = stage->failed = stage->ended = FALSE;
  gst_clear_query(&stage->plain_answer);
  gst_npu_stage_set_flushing(stage, FALSE);
  g_mutex_unlock(&stage->stream_lock);
  npu_plan_source_stop(&stage->plan_source, GST_ELEMENT(stage));
}

/* Ends the access that began when the output was acquired, so that a device sees what was written.
 */
static GstPadProbeReturn end_access(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);
  GstMemory *memory = gst_buffer_n_memory(buffer) ? gst_buffer_peek_memory(buffer, 0) : NULL;
  NpuBuffer *block =
      memory && GST_MEMORY_IS_READONLY(memory) ? npu_allocator_get_block(memory) : NULL;

  if (block)
    npu_buffer_end_access(block, NULL);
  return GST_PAD_PROBE_OK;
}

static gboolean check_memory(NpuMemoryKind kind, GError **error) {
  g_autoptr(NpuBuffer) trial = npu_buffer_new(kind, 1, error);

  return trial != NULL;
}

static gboolean start(GstNpuStage *stage) {
  g_autoptr(GError) error = NULL;

  GST_OBJECT_LOCK(stage);
  stage->n_frames = stage->n_dropped = stage->busy_time = 0;
  NpuMemoryKind memory = stage->memory;
  GST_OBJECT_UNLOCK(stage);
  if (check_memory(memory, &error) &&
      npu_plan_source_start(&stage->plan_source, GST_ELEMENT(stage), &error))
    return TRUE;
  npu_report_error(GST_ELEMENT(stage), error);
  return FALSE;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstNpuStage *stage = GST_NPU_STAGE(element);

  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(stage))
    return GST_STATE_CHANGE_FAILURE;
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    end_waits(stage);

  GstStateChangeReturn result = parent_class->change_state(element, transition);

  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    stop(stage);
  if (transition == GST_STATE_CHANGE_READY_TO_NULL)
    npu_plan_source_unload(&stage->plan_source, element);
  return result;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuStage *stage = GST_NPU_STAGE(object);

  if (npu_plan_source_set_property(&stage->plan_source, GST_ELEMENT(stage), id, value))
    return;
  GST_OBJECT_LOCK(stage);
  if (id == PROP_STAGE_ID) {
    g_free(stage->stage_id);
    stage->stage_id = g_value_dup_string(value);
  } else if (id == PROP_MEMORY) {
    stage->memory = g_value_get_enum(value);
  } else {
    stage->max_buffers = g_value_get_uint(value);
  }
  GST_OBJECT_UNLOCK(stage);
}

static GstStructure *new_stats(GstNpuStage *stage) {
  GstStructure *stats = gst_structure_new("npu-stats", "frames", G_TYPE_UINT64, stage->n_frames,
                                          "time", G_TYPE_UINT64, stage->busy_time, "dropped",
                                          G_TYPE_UINT64, stage->n_dropped, NULL);

  if (GST_NPU_STAGE_GET_CLASS(stage)->add_stats)
    GST_NPU_STAGE_GET_CLASS(stage)->add_stats(stage, stats);
  return stats;
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuStage *stage = GST_NPU_STAGE(object);

  if (npu_plan_source_get_property(&stage->plan_source, GST_ELEMENT(stage), id, value))
    return;
  GST_OBJECT_LOCK(stage);
  if (id == PROP_STAGE_ID)
    g_value_set_string(value, stage->stage_id);
  else if (id == PROP_MEMORY)
    g_value_set_enum(value, stage->memory);
  else if (id == PROP_MAX_BUFFERS)
    g_value_set_uint(value, stage->max_buffers);
  else
    g_value_take_boxed(value, new_stats(stage));
  GST_OBJECT_UNLOCK(stage);
}

static void finalize(GObject *object) {
  GstNpuStage *stage = GST_NPU_STAGE(object);

  g_clear_pointer(&stage->outlet, npu_outlet_free);
  npu_plan_source_clear(&stage->plan_source);
  g_free(stage->stage_id);
  g_mutex_clear(&stage->stream_lock);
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
  g_object_class_install_property(object_class, PROP_STAGE_ID,
                                  g_param_spec_string("stage-id", "Stage id",
                                                      "The row to run; optional when only one fits",
                                                      NULL, flags));
  g_object_class_install_property(
      object_class, PROP_MAX_BUFFERS,
      g_param_spec_uint("max-buffers", "Maximum buffers",
                        "Output tensors in use at once, after which the stage waits (0: automatic)",
                        0, G_MAXUINT16, 0, flags));
  g_object_class_install_property(
      object_class, PROP_MEMORY,
      g_param_spec_enum("memory", "Memory",
                        "The kind of memory for output tensors, which is also offered upstream",
                        npu_memory_kind_get_type(), NPU_MEMORY_HOST, flags));
  g_object_class_install_property(
      object_class, PROP_STATS,
      g_param_spec_boxed("stats", "Statistics", "Frames done and dropped, and nanoseconds spent",
                         GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

static void instance_init(GTypeInstance *instance, gpointer klass) {
  GstNpuStage *stage = GST_NPU_STAGE(instance);

  g_mutex_init(&stage->stream_lock);
  stage->inlets[0] = new_inlet(gst_element_class_get_pad_template(klass, "sink"), "sink");
  gst_element_add_pad(GST_ELEMENT(stage), stage->inlets[0]->pad);
  stage->srcpad =
      gst_pad_new_from_template(gst_element_class_get_pad_template(klass, "src"), "src");
  gst_pad_use_fixed_caps(stage->srcpad);
  gst_pad_set_event_function(stage->srcpad, gst_npu_stage_src_event);
  gst_pad_add_probe(stage->srcpad, GST_PAD_PROBE_TYPE_BUFFER, end_access, NULL, NULL);
  gst_element_add_pad(GST_ELEMENT(stage), stage->srcpad);
}

/* By hand, since G_DEFINE_TYPE does not pass instance_init the subclass, which has the templates.
 */
static gpointer register_type(gpointer unused) {
  return GSIZE_TO_POINTER(g_type_register_static_simple(
      GST_TYPE_ELEMENT, "GstNpuStage", sizeof(GstNpuStageClass), class_init, sizeof(GstNpuStage),
      instance_init, G_TYPE_FLAG_ABSTRACT));
}

GType gst_npu_stage_get_type(void) {
  static GOnce once = G_ONCE_INIT;

  return GPOINTER_TO_SIZE(g_once(&once, register_type, NULL));
}
