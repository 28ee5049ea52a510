/* npuprocessmla: inference, with several requests in flight and their results in order.
 *
 *   gst-launch-1.0 videotestsrc num-buffers=1 ! npuprocesscvu manifest=yolox.yaml \
 *     ! npuprocessmla ! filesink location=heads.bin
 */
#include <npu/model.h>

#include "gst/plugin/elements.h"
#include "gst/plugin/events.h"
#include "gst/plugin/state.h"
#include "gst/plugin/timing.h"
#include "gst/stage/allocator.h"
#include "gst/stage/source-meta.h"
#include "gst/stage/stage.h"
#include "runtime/model/batch.h"
#include "runtime/model/queue.h"
#include "runtime/stage/row.h"

#define DEFAULT_TIMEOUT_MS 60000
#define DEFAULT_BATCH_TIMEOUT_MS 10
#define DISPOSE_TIMEOUT_US (2 * (gint64)G_USEC_PER_SEC)

/* Beside the requests, one frame waits to be submitted and one is on its way downstream. */
#define FRAMES_BESIDE_REQUESTS 2

/* When the cores are short, requests wait for them and not for the engine, whose turns then decide
 * nothing. A live stream that falls behind the others may have so many more in flight. */
#define MAX_TO_CATCH_UP 2

/* Skipped frames wait for the requests before them. This bounds the memory that they hold. */
#define MAX_QUEUED 64

enum {
  PROP_REQUESTS = 1,
  PROP_BATCH_SIZE,
  PROP_BATCH_TIMEOUT,
  PROP_TIMEOUT,
  PROP_ON_ERROR
};

enum {
  ON_ERROR_STOP,
  ON_ERROR_SKIP
};

static const GEnumValue on_error_values[] = {
    {ON_ERROR_STOP, "Post an error, and stop the stream", "stop"},
    {ON_ERROR_SKIP, "Post a warning, and pass the frame on without results", "skip"},
    {0},
};

typedef struct {
  GstNpuStage stage;
  NpuPadQueue queue; /* the outputs, in order, from the moment that their requests start */
  NpuModel *model;
  guint fixed_limit; /* of requests in flight; 0 if it follows the engine and its other streams */
  guint reserved;    /* the limit for which upstream was asked to allocate frames */
  guint batch;
  gint64 batch_wait_us;
  NpuState *state; /* NULL until a model that has some gets a stream's first request */

  /* For the queue's thread: how long the requests of one frame have taken, and when the last ended.
   */
  GstClockTime frame_time, frame_end;

  /* Guarded by the object lock. */
  guint requests;
  guint batch_size;
  guint batch_timeout_ms;
  guint timeout_ms;
  gint on_error;
  GCond request_ended;
  guint n_in_flight;
  NpuLatency latency;
  NpuDepth depth;
  guint64 n_served, total_fill; /* requests, and the sum of the batches that they were in */
} GstNpuProcessMla;

typedef GstNpuStageClass GstNpuProcessMlaClass;

G_DEFINE_TYPE(GstNpuProcessMla, gst_npu_process_mla, GST_TYPE_NPU_STAGE)

/* Shared by its output buffer and its job, since an engine that hangs keeps the input's memory. */
typedef struct {
  GstNpuProcessMla *self;
  NpuJob *job; /* the buffer's reference */
  NpuInputFrame *input;
  NpuState *state;    /* may be NULL */
  NpuOutputFrame out; /* which the job holds */
  GError *error;
  guint timeout_ms, n_in_flight;
  GstClockTime started;
  GstClockTime ended; /* 0 until then; guarded by the object lock */
} Request;

static GQuark request_quark;

static Request *get_request(GstBuffer *output) {
  return gst_mini_object_get_qdata(GST_MINI_OBJECT(output), request_quark);
}

static void request_clear(gpointer data) {
  Request *request = data;

  g_clear_pointer(&request->input, npu_input_frame_free);
  g_clear_pointer(&request->state, npu_state_unref);
  g_clear_error(&request->error);
}

static void request_unref(gpointer data) {
  g_atomic_rc_box_release_full(data, request_clear);
}

/* The output has been taken from its request, or dropped. */
static void request_release(gpointer data) {
  Request *request = data;

  npu_job_cancel(request->job);
  npu_job_unref(request->job);
  request_unref(request);
}

/* So that the engine is given their descriptors. */
static void hold_blocks(NpuJob *job, GstBuffer *buffer) {
  for (guint i = 0; i < gst_buffer_n_memory(buffer); i++) {
    NpuBuffer *block = npu_allocator_get_block(gst_buffer_peek_memory(buffer, i));

    if (block)
      npu_job_hold_buffer(job, block);
  }
}

/* An engine may have time-outs of its own, which keep their words. */
static GError *explain_failure(const Request *request, const GError *error) {
  if (!g_error_matches(error, NPU_ERROR, NPU_ERROR_TIMED_OUT) || !request->timeout_ms ||
      gst_util_get_timestamp() - request->started < request->timeout_ms * GST_MSECOND)
    return g_error_copy(error);
  return g_error_new(NPU_ERROR, NPU_ERROR_TIMED_OUT,
                     "a request timed out: the engine gave no answer within %u ms\n"
                     "hint: if the model is only slow, raise the property \"timeout\", or "
                     "--timeout of gst-npu run",
                     request->timeout_ms);
}

static void on_job_ended(NpuJob *job, const GError *error, gpointer data) {
  Request *request = data;
  GstNpuProcessMla *self = request->self;

  if (error) {
    request->error = explain_failure(request, error);
  } else {
    /* Now, so that the frame is writable by the time that it reaches the decoder. */
    g_clear_pointer(&request->input, npu_input_frame_free);
    if (request->state && npu_buffer_begin_access(request->out.block, &request->error))
      npu_state_write(request->state, request->out.segments);
    gst_npu_stage_count_frame(&self->stage, request->started);
  }
  GST_OBJECT_LOCK(self);
  request->ended = gst_util_get_timestamp();
  self->n_in_flight--;
  if (!error)
    npu_depth_add(&self->depth, request->started, request->ended, request->n_in_flight);
  g_cond_signal(&self->request_ended);
  GST_OBJECT_UNLOCK(self);
}

static void wait_for_request(gpointer data, GstBuffer *output) {
  GstNpuProcessMla *self = data;
  const Request *request = get_request(output);

  GST_OBJECT_LOCK(self);
  while (request && !request->ended)
    g_cond_wait(&self->request_ended, GST_OBJECT_GET_LOCK(self));
  GST_OBJECT_UNLOCK(self);
}

static void hurry_request(gpointer data, GstBuffer *output) {
  if (get_request(output))
    npu_job_hurry(get_request(output)->job);
}

static void cancel_request(gpointer data, GstBuffer *output) {
  if (get_request(output))
    npu_job_cancel(get_request(output)->job);
}

/* Adds a request to the time of its frame, which it gives. The pauses between a frame's requests
 * are left out: they come from a sink that waits for our latency, which would then feed on itself.
 */
static GstClockTime add_frame_time(GstNpuProcessMla *self, const Request *request,
                                   GstBuffer *output) {
  const NpuSource *source = npu_source_meta_get(output);

  if (!source || source->first)
    self->frame_time = self->frame_end = 0;
  if (request->ended > self->frame_end)
    self->frame_time += request->ended - MAX(request->started, self->frame_end);
  self->frame_end = MAX(self->frame_end, request->ended);

  /* A live frame may have waited for the engine until just before the next one came. */
  if (source && source->live && GST_BUFFER_DURATION_IS_VALID(output))
    return self->frame_time + MIN(GST_BUFFER_DURATION(output), self->frame_time);
  return self->frame_time;
}

static void note_success(GstNpuProcessMla *self, const Request *request, GstBuffer *output) {
  const NpuSource *source = npu_source_meta_get(output);
  GstClockTime took = add_frame_time(self, request, output);

  GST_OBJECT_LOCK(self);
  self->n_served++;
  self->total_fill += npu_job_get_batch_fill(request->job);

  gboolean changed = (!source || source->last) &&
                     npu_latency_add(&self->latency, self->frame_end - took, self->frame_end);
  GstClockTime latency = self->latency.value;
  GST_OBJECT_UNLOCK(self);
  if (changed)
    gst_npu_stage_set_latency(&self->stage, latency);
}

/* Takes @output. */
static GstFlowReturn follow_error_policy(GstNpuProcessMla *self, const GError *error,
                                         GstBuffer *output) {
  g_autoptr(GstBuffer) failed = output;

  GST_OBJECT_LOCK(self);
  gboolean skip = self->on_error == ON_ERROR_SKIP;
  GST_OBJECT_UNLOCK(self);
  if (!skip) {
    npu_report_error(GST_ELEMENT(self), error);
    return GST_FLOW_ERROR;
  }
  GST_ELEMENT_WARNING(self, LIBRARY, FAILED, ("%s", error->message), (NULL));
  gst_npu_stage_count_drop(&self->stage, failed, "its request failed");
  if (!npu_source_meta_get(failed))
    return GST_FLOW_OK;

  GstBuffer *skipped = npu_source_skip(failed);
  gst_clear_buffer(&failed);
  return gst_npu_stage_push(&self->stage, skipped);
}

static GstFlowReturn deliver(gpointer data, GstMiniObject *item) {
  GstNpuProcessMla *self = data;

  if (GST_IS_EVENT(item))
    return gst_pad_push_event(self->stage.srcpad, GST_EVENT(item)) ? GST_FLOW_OK : GST_FLOW_ERROR;

  GstBuffer *output = GST_BUFFER(item);
  const Request *request = get_request(output);
  if (request && request->error)
    return follow_error_policy(self, request->error, output);
  if (request) {
    note_success(self, request, output);
    gst_mini_object_set_qdata(item, request_quark, NULL, NULL);
  }
  return gst_npu_stage_push(&self->stage, output);
}

static NpuJob *new_job(GstNpuProcessMla *self, const NpuInputFrame *input,
                       const NpuOutputFrame *out, GError **error) {
  const SimaPluginStageSpec *row = self->stage.row;
  sima_ev_tensor_desc inputs[SIMA_EV_MAX_IO], outputs[SIMA_EV_MAX_IO];

  for (guint i = 0; i < row->logical_inputs_len; i++) {
    inputs[i] = npu_stage_input_desc(row, i, npu_input_frame_get_segment(input, row, i));
    inputs[i].storage.alignment_bytes = 0; /* foreign memory makes no promise */
  }
  for (guint i = 0; i < row->logical_outputs_len; i++) {
    outputs[i] =
        npu_stage_output_desc(row, i, out->segments[row->logical_outputs[i].physical_index]);
    outputs[i].storage.alignment_bytes = 0;
  }

  if (self->state)
    npu_state_read(self->state, inputs);

  NpuJob *job = npu_job_new(self->model, inputs, row->logical_inputs_len, outputs,
                            row->logical_outputs_len, error);
  if (!job)
    return NULL;

  const NpuSource *source = npu_source_meta_get(input->buffer);
  npu_job_allow_batching(job, source ? source->n_items : 0);
  npu_job_allow_early_end(job);
  return job;
}

/* For the next frame. The share changes with the streams that use the model. */
static void set_limits(GstNpuProcessMla *self, const NpuSource *source) {
  guint n_behind = 0;
  guint limit = self->fixed_limit ? self->fixed_limit : npu_model_get_share(self->model, &n_behind);

  if (!self->fixed_limit && source->live) {
    GST_OBJECT_LOCK(self);
    guint needed = npu_depth_next(&self->depth, self->batch + 1, gst_util_get_timestamp());
    GST_OBJECT_UNLOCK(self);
    limit = MIN(limit, needed) + MIN(n_behind / 2, MAX_TO_CATCH_UP);
  }
  NPU_LOG(LOG, self, "allows %u requests in flight", limit);

  guint queued = MIN(self->reserved + source->max_skipped, MAX_QUEUED);
  npu_pad_queue_set_limits(&self->queue, MAX(limit, queued), limit);
}

static void forget_state(GstNpuProcessMla *self, const gchar *reason) {
  if (self->state)
    NPU_LOG(INFO, self, "forgets the model's state at %s", reason);
  g_clear_pointer(&self->state, npu_state_unref);
}

static void on_event(GstNpuStage *stage, GstEvent *event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP ||
      npu_event_starts_other_stream(event, stage->input.stream_id))
    forget_state((GstNpuProcessMla *)stage, GST_EVENT_TYPE_NAME(event));
}

static gboolean ensure_state(GstNpuProcessMla *self, const NpuSource *source, GError **error) {
  const SimaPluginStageSpec *row = self->stage.row;

  if (!row->payload.processmla.state_len)
    return TRUE;
  if (source && !npu_source_is_whole(source))
    return npu_fail(
        error, NPU_ERROR_UNSUPPORTED,
        "the model of stage \"%s\" has state, which detections or regions would share\n"
        "hint: run it on the whole frame, with operate-on=frame, or on one fixed region",
        row->logical_stage_id);
  if (!self->state)
    self->state = npu_state_new(row, error);
  return self->state != NULL;
}

static GstFlowReturn submit(GstNpuStage *stage, NpuInputFrame *taken, GstBuffer **output,
                            GError **error) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)stage;
  g_autoptr(NpuInputFrame) input = taken;
  NpuOutputFrame out;

  /* With state there is room once the last request has ended, unless the stream has stopped. */
  if (!npu_pad_queue_has_room(&self->queue, TRUE, NULL))
    forget_state(self, "the end of the flow");
  if (!ensure_state(self, npu_source_meta_get(input->buffer), error) ||
      gst_npu_stage_acquire(stage, input, &out, error) != GST_FLOW_OK)
    return GST_FLOW_ERROR;

  g_autoptr(GstBuffer) buffer = out.buffer;
  NpuJob *job = new_job(self, input, &out, error);
  if (!job)
    return GST_FLOW_ERROR;
  hold_blocks(job, input->buffer);
  npu_job_hold_buffer(job, out.block);
  /* The job begins the CPU's access again, for as long as it needs that. */
  npu_allocator_end_access(input->buffer);
  npu_allocator_end_access(buffer);

  Request *request = g_atomic_rc_box_new(Request);
  *request = (Request){self,
                       job,
                       g_steal_pointer(&input),
                       self->state ? npu_state_ref(self->state) : NULL,
                       out,
                       .started = gst_util_get_timestamp()};
  gst_mini_object_set_qdata(GST_MINI_OBJECT(buffer), request_quark, request, request_release);
  npu_job_set_callback(job, on_job_ended, g_atomic_rc_box_acquire(request), request_unref);
  GST_OBJECT_LOCK(self);
  request->timeout_ms = self->timeout_ms;
  request->n_in_flight = ++self->n_in_flight;
  GST_OBJECT_UNLOCK(self);
  if (request->timeout_ms)
    npu_job_set_deadline(job, g_get_monotonic_time() + self->batch_wait_us +
                                  (gint64)request->timeout_ms * 1000);
  if (!npu_job_submit(job, NPU_FOREVER, error))
    return GST_FLOW_ERROR;

  const NpuSource *found = npu_source_meta_get(buffer);
  NpuSource source = found ? *found : (NpuSource){0};
  GstFlowReturn flow = npu_pad_queue_push(&self->queue, g_steal_pointer(&buffer));
  set_limits(self, &source);
  return flow;
}

static gboolean open_model(GstNpuStage *stage, GError **error) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)stage;

  GST_OBJECT_LOCK(self);
  guint batch_size = self->batch_size;
  self->fixed_limit = stage->row->payload.processmla.state_len ? 1 : self->requests;
  self->batch_wait_us = (gint64)self->batch_timeout_ms * 1000;
  self->n_in_flight = self->n_served = self->total_fill = 0;
  self->latency = (NpuLatency){0};
  self->depth = (NpuDepth){0};
  GST_OBJECT_UNLOCK(self);

  self->model = npu_model_new_for_stage(stage->row, error);
  /* Our own queue bounds the requests. A job that it has delivered may not have left the model's.
   */
  if (!self->model || !npu_model_set_queue_size(self->model, G_MAXUINT16, error) ||
      !npu_model_launch(self->model, error))
    return FALSE;
  if (npu_model_get_fallback(self->model))
    GST_ELEMENT_WARNING(self, LIBRARY, SETTINGS, ("%s", npu_model_get_fallback(self->model)),
                        (NULL));

  self->batch = npu_model_set_batching(self->model, batch_size, self->batch_wait_us);
  if (self->batch < batch_size)
    GST_ELEMENT_WARNING(self, LIBRARY, SETTINGS,
                        ("batch-size is %u, but the model of stage \"%s\" takes batches of %u\n"
                         "hint: export the model with a free or a larger first axis on each tensor",
                         batch_size, stage->row->logical_stage_id, self->batch),
                        (NULL));
  if (self->batch == 1)
    self->batch_wait_us = 0;

  self->reserved = self->fixed_limit ? self->fixed_limit : npu_model_get_share(self->model, NULL);
  g_atomic_int_set(&stage->frames_held, (gint)self->reserved + FRAMES_BESIDE_REQUESTS);
  npu_pad_queue_set_limits(&self->queue, self->reserved, self->reserved);
  NPU_LOG(INFO, self, "has loaded its model, for %u requests in flight and batches of %u",
          self->reserved, self->batch);
  return TRUE;
}

static void add_stats(GstNpuStage *stage, GstStructure *stats) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)stage;

  gst_structure_set(stats, "mean-batch", G_TYPE_DOUBLE,
                    (gdouble)self->total_fill / (gdouble)MAX(self->n_served, 1), NULL);
}

static void close_model(GstNpuStage *stage) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)stage;
  g_autoptr(GError) error = NULL;

  if (self->model && !npu_model_dispose(self->model, DISPOSE_TIMEOUT_US, &error))
    GST_ELEMENT_WARNING(self, LIBRARY, SHUTDOWN, ("%s", error->message), (NULL));
  g_clear_pointer(&self->model, npu_model_unref);
  forget_state(self, "the model's end");
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_REQUESTS:
    self->requests = g_value_get_uint(value);
    break;
  case PROP_BATCH_SIZE:
    self->batch_size = g_value_get_uint(value);
    break;
  case PROP_BATCH_TIMEOUT:
    self->batch_timeout_ms = g_value_get_uint(value);
    break;
  case PROP_TIMEOUT:
    self->timeout_ms = g_value_get_uint(value);
    break;
  case PROP_ON_ERROR:
    self->on_error = g_value_get_enum(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_REQUESTS:
    g_value_set_uint(value, self->requests);
    break;
  case PROP_BATCH_SIZE:
    g_value_set_uint(value, self->batch_size);
    break;
  case PROP_BATCH_TIMEOUT:
    g_value_set_uint(value, self->batch_timeout_ms);
    break;
  case PROP_TIMEOUT:
    g_value_set_uint(value, self->timeout_ms);
    break;
  case PROP_ON_ERROR:
    g_value_set_enum(value, self->on_error);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)object;

  npu_pad_queue_clear(&self->queue);
  g_cond_clear(&self->request_ended);
  G_OBJECT_CLASS(gst_npu_process_mla_parent_class)->finalize(object);
}

static void gst_npu_process_mla_class_init(GstNpuProcessMlaClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  request_quark = g_quark_from_static_string("npu-request");
  klass->open = open_model;
  klass->close = close_model;
  klass->process = submit;
  klass->event = on_event;
  klass->add_stats = add_stats;
  gst_npu_stage_class_describe(klass, NPU_TENSOR_SINK_CAPS, NPU_TENSOR_SRC_CAPS, "NPU inference",
                               "Runs a model, with several requests in flight");
  g_object_class_install_property(
      object_class, PROP_REQUESTS,
      g_param_spec_uint("requests", "Requests",
                        "Requests in flight (0: as many as keep the engine busy)", 0, 256, 0,
                        flags | GST_PARAM_MUTABLE_READY));
  g_object_class_install_property(
      object_class, PROP_BATCH_SIZE,
      g_param_spec_uint("batch-size", "Batch size",
                        "Frames or regions to a request, from all the streams that share the model "
                        "(0: the batch of the manifest's tensors)",
                        0, NPU_MAX_BATCH_SIZE, 0, flags | GST_PARAM_MUTABLE_READY));
  g_object_class_install_property(
      object_class, PROP_BATCH_TIMEOUT,
      g_param_spec_uint("batch-timeout", "Batch time-out",
                        "Milliseconds that a frame waits for its batch to fill", 0, G_MAXUINT,
                        DEFAULT_BATCH_TIMEOUT_MS, flags | GST_PARAM_MUTABLE_READY));
  g_object_class_install_property(
      object_class, PROP_TIMEOUT,
      g_param_spec_uint("timeout", "Time-out",
                        "Milliseconds after which a request is an error (0: never)", 0, G_MAXUINT,
                        DEFAULT_TIMEOUT_MS, flags | GST_PARAM_MUTABLE_PLAYING));
  g_object_class_install_property(
      object_class, PROP_ON_ERROR,
      g_param_spec_enum("on-error", "On error", "What follows a request that fails or times out",
                        g_enum_register_static("GstNpuOnError", on_error_values), ON_ERROR_STOP,
                        flags | GST_PARAM_MUTABLE_PLAYING));
}

static void gst_npu_process_mla_init(GstNpuProcessMla *self) {
  static const NpuPadQueueFuncs funcs = {wait_for_request, deliver, hurry_request, cancel_request};

  self->timeout_ms = DEFAULT_TIMEOUT_MS;
  self->batch_timeout_ms = DEFAULT_BATCH_TIMEOUT_MS;
  g_cond_init(&self->request_ended);
  npu_pad_queue_init(&self->queue, GST_ELEMENT(self), &funcs, self);
  self->stage.queue = &self->queue;
}
