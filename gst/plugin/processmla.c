/* npuprocessmla: inference, with several requests in flight and their results in order.
 *
 *   gst-launch-1.0 videotestsrc num-buffers=1 ! npuprocesscvu manifest=yolox.yaml \
 *     ! npuprocessmla ! filesink location=heads.bin
 */
#include <npu/model.h>

#include "gst/plugin/elements.h"
#include "gst/stage/allocator.h"
#include "gst/stage/report.h"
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
  NpuModel *model;
  gboolean follows_depth; /* which changes with the streams that share the model */
  gint64 batch_wait_us;

  /* Guarded by the object lock. */
  guint requests;
  guint batch_size;
  guint batch_timeout_ms;
  guint timeout_ms;
  gint on_error;
  GstClockTime latency;         /* as last announced */
  guint64 n_served, total_fill; /* requests, and the sum of the batches that they were in */
} GstNpuProcessMla;

typedef GstNpuStageClass GstNpuProcessMlaClass;

G_DEFINE_TYPE(GstNpuProcessMla, gst_npu_process_mla, GST_TYPE_NPU_STAGE)

/* Shared by the outlet and the job, since an engine that hangs keeps its memory past the outlet. */
typedef struct {
  NpuOutletItem item;
  GstNpuProcessMla *self;
  NpuJob *job;
  NpuStageInput *input;
  GstBuffer *output;
  GError *error;
  guint timeout_ms;
  GstClockTime arrived, started, ended;
} Request;

static void request_clear(gpointer data) {
  Request *request = data;

  g_clear_pointer(&request->input, npu_stage_input_free);
  gst_clear_buffer(&request->output);
  g_clear_error(&request->error);
}

static void request_unref(gpointer data) {
  g_atomic_rc_box_release_full(data, request_clear);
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
      gst_util_get_timestamp() - request->arrived < request->timeout_ms * GST_MSECOND)
    return g_error_copy(error);
  return g_error_new(NPU_ERROR, NPU_ERROR_TIMED_OUT,
                     "a request timed out: the engine gave no answer within %u ms\n"
                     "hint: if the model is only slow, raise the property \"timeout\", or "
                     "--timeout of gst-npu run",
                     request->timeout_ms);
}

static void on_job_ended(NpuJob *job, const GError *error, gpointer data) {
  Request *request = data;
  GstNpuStage *stage = GST_NPU_STAGE(request->self);

  if (error) {
    request->error = explain_failure(request, error);
  } else {
    /* Now, so that the frame is writable by the time that it reaches the decoder. */
    g_clear_pointer(&request->input, npu_stage_input_free);
    request->ended = request->started + gst_npu_stage_count_frame(stage, request->started);
  }
  npu_outlet_complete(stage->outlet, &request->item);
}

/* The latency is the longest request so far, with room to spare so that it is seldom revised. */
static void note_request(const Request *request) {
  GstNpuProcessMla *self = request->self;
  GstClockTime took = request->ended - request->arrived;

  GST_OBJECT_LOCK(self);
  self->n_served++;
  self->total_fill += npu_job_get_batch_fill(request->job);

  gboolean exceeded = took > self->latency;
  if (exceeded)
    self->latency = took + took / 4;
  GST_OBJECT_UNLOCK(self);
  if (exceeded)
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
}

static void request_hurry(NpuOutletItem *item) {
  npu_job_hurry(((Request *)item)->job);
}

static void request_cancel(NpuOutletItem *item) {
  npu_job_cancel(((Request *)item)->job);
}

static GstFlowReturn apply_error_policy(Request *request, GstBuffer **buffer) {
  GstNpuProcessMla *self = request->self;

  GST_OBJECT_LOCK(self);
  gboolean skip = self->on_error == ON_ERROR_SKIP;
  GST_OBJECT_UNLOCK(self);
  if (!skip) {
    npu_report_error(GST_ELEMENT(self), request->error);
    return GST_FLOW_ERROR;
  }
  GST_ELEMENT_WARNING(self, LIBRARY, FAILED, ("%s", request->error->message), (NULL));
  gst_npu_stage_count_drop(&self->stage, request->output);
  if (npu_source_meta_get(request->output))
    *buffer = npu_source_skip(request->output);
  return GST_FLOW_OK;
}

static GstFlowReturn request_collect(NpuOutletItem *item, gboolean wanted, GstBuffer **buffer) {
  Request *request = (Request *)item;
  GstFlowReturn flow = GST_FLOW_OK;

  if (wanted && request->error) {
    flow = apply_error_policy(request, buffer);
  } else if (wanted) {
    note_request(request);
    *buffer = g_steal_pointer(&request->output);
  }
  npu_job_unref(request->job);
  request_unref(request);
  return flow;
}

static NpuJob *new_job(GstNpuProcessMla *self, const NpuStageInput *input, const NpuWireBuffer *out,
                       GError **error) {
  const SimaPluginStageSpec *row = self->stage.row;
  sima_ev_tensor_desc inputs[SIMA_EV_MAX_IO], outputs[SIMA_EV_MAX_IO];

  for (guint i = 0; i < row->logical_inputs_len; i++) {
    inputs[i] = npu_stage_input_desc(row, i, npu_stage_input_segment(input, row, i));
    inputs[i].storage.alignment_bytes = 0; /* foreign memory makes no promise */
  }
  for (guint i = 0; i < row->logical_outputs_len; i++) {
    outputs[i] =
        npu_stage_output_desc(row, i, out->segments[row->logical_outputs[i].physical_index]);
    outputs[i].storage.alignment_bytes = 0;
  }

  NpuJob *job = npu_job_new(self->model, inputs, row->logical_inputs_len, outputs,
                            row->logical_outputs_len, error);
  if (!job)
    return NULL;

  const NpuSource *source = npu_source_meta_get(input->buffer);
  npu_job_allow_batching(job, source ? source->n_items : 0);
  npu_job_allow_early_end(job);
  return job;
}

static void set_deadline(GstNpuProcessMla *self, Request *request) {
  GST_OBJECT_LOCK(self);
  request->timeout_ms = self->timeout_ms;
  GST_OBJECT_UNLOCK(self);
  if (request->timeout_ms)
    npu_job_set_deadline(request->job, g_get_monotonic_time() + self->batch_wait_us +
                                           (gint64)request->timeout_ms * 1000);
}

static GstFlowReturn submit(GstNpuStage *stage, NpuStageInput *taken, GstBuffer **output,
                            GError **error) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)stage;
  g_autoptr(NpuStageInput) input = taken;
  GstClockTime arrived = gst_util_get_timestamp();
  NpuWireBuffer out;

  if (self->follows_depth)
    npu_outlet_set_limit(stage->outlet, npu_model_get_share(self->model, TRUE));

  GstFlowReturn flow = npu_outlet_wait_for_room(stage->outlet);

  if (flow == GST_FLOW_OK)
    flow = gst_npu_stage_acquire(stage, input, &out, error);
  if (flow != GST_FLOW_OK)
    return flow;

  NpuJob *job = new_job(self, input, &out, error);
  if (!job) {
    gst_buffer_unref(out.buffer);
    return GST_FLOW_ERROR;
  }

  hold_blocks(job, input->buffer);
  hold_blocks(job, out.buffer);

  Request *request = g_atomic_rc_box_new(Request);
  *request = (Request){
      .item = {.cancel = request_cancel, .hurry = request_hurry, .collect = request_collect},
      .self = self,
      .job = job,
      .input = g_steal_pointer(&input),
      .output = out.buffer,
      .arrived = arrived,
      .started = gst_util_get_timestamp(),
  };
  set_deadline(self, request);
  npu_job_set_callback(job, on_job_ended, g_atomic_rc_box_acquire(request), request_unref);
  if (!npu_job_submit(job, NPU_FOREVER, error)) {
    request_collect(&request->item, FALSE, NULL);
    return GST_FLOW_ERROR;
  }
  npu_outlet_add(stage->outlet, &request->item);
  return GST_FLOW_OK;
}

static gboolean can_run(const SimaPluginStageSpec *row) {
  return row->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA;
}

static gboolean open_model(GstNpuStage *stage, GError **error) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)stage;

  GST_OBJECT_LOCK(self);
  guint requests = self->requests, batch_size = self->batch_size;
  self->batch_wait_us = (gint64)self->batch_timeout_ms * 1000;
  self->latency = self->n_served = self->total_fill = 0;
  GST_OBJECT_UNLOCK(self);

  self->model = npu_model_new_for_stage(stage->row, error);
  /* The outlet bounds the requests. A job that it has collected may not have left the queue. */
  if (!self->model || !npu_model_set_queue_size(self->model, G_MAXUINT16, error) ||
      !npu_model_launch(self->model, error))
    return FALSE;
  if (npu_model_get_fallback(self->model))
    GST_ELEMENT_WARNING(self, LIBRARY, SETTINGS, ("%s", npu_model_get_fallback(self->model)),
                        (NULL));

  guint depth = requests ? requests : npu_model_get_share(self->model, FALSE);
  npu_outlet_set_limit(stage->outlet, depth);
  g_atomic_int_set(&stage->frames_held, (gint)depth + FRAMES_BESIDE_REQUESTS);

  guint allowed = npu_model_set_batching(self->model, batch_size, self->batch_wait_us);
  if (allowed < batch_size)
    GST_ELEMENT_WARNING(self, LIBRARY, SETTINGS,
                        ("batch-size is %u, but the model of stage \"%s\" takes batches of %u\n"
                         "hint: export the model with a free or a larger first axis on each tensor",
                         batch_size, stage->row->logical_stage_id, allowed),
                        (NULL));
  self->follows_depth = !requests;
  if (allowed == 1)
    self->batch_wait_us = 0;
  return TRUE;
}

static void add_stats(GstNpuStage *stage, GstStructure *stats) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)stage;

  gst_structure_set(stats, "mean-batch", G_TYPE_DOUBLE,
                    (gdouble)self->total_fill / (gdouble)MAX(self->n_served, 1), NULL);
}

static void dispose_model(GstNpuStage *stage) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)stage;
  g_autoptr(GError) error = NULL;

  if (self->model && !npu_model_dispose(self->model, DISPOSE_TIMEOUT_US, &error))
    GST_ELEMENT_WARNING(self, LIBRARY, SHUTDOWN, ("%s", error->message), (NULL));
}

static void close_model(GstNpuStage *stage) {
  dispose_model(stage);
  g_clear_pointer(&((GstNpuProcessMla *)stage)->model, npu_model_unref);
}

static gboolean src_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)parent;
  GstClockTime min, max;
  gboolean live;

  if (!gst_pad_query_default(pad, parent, query))
    return FALSE;
  if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY)
    return TRUE;

  GST_OBJECT_LOCK(self);
  GstClockTime latency = self->latency;
  GST_OBJECT_UNLOCK(self);
  gst_query_parse_latency(query, &live, &min, &max);
  gst_query_set_latency(query, live, min + latency,
                        GST_CLOCK_TIME_IS_VALID(max) ? max + latency : max);
  return TRUE;
}

static guint *find_count(GstNpuProcessMla *self, guint id) {
  switch (id) {
  case PROP_REQUESTS:
    return &self->requests;
  case PROP_BATCH_SIZE:
    return &self->batch_size;
  case PROP_BATCH_TIMEOUT:
    return &self->batch_timeout_ms;
  default:
    return &self->timeout_ms;
  }
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)object;

  GST_OBJECT_LOCK(self);
  if (id == PROP_ON_ERROR)
    self->on_error = g_value_get_enum(value);
  else
    *find_count(self, id) = g_value_get_uint(value);
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuProcessMla *self = (GstNpuProcessMla *)object;

  GST_OBJECT_LOCK(self);
  if (id == PROP_ON_ERROR)
    g_value_set_enum(value, self->on_error);
  else
    g_value_set_uint(value, *find_count(self, id));
  GST_OBJECT_UNLOCK(self);
}

static void gst_npu_process_mla_class_init(GstNpuProcessMlaClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  klass->can_run = can_run;
  klass->open = open_model;
  klass->close = close_model;
  klass->abort = dispose_model;
  klass->process = submit;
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
  self->timeout_ms = DEFAULT_TIMEOUT_MS;
  self->batch_timeout_ms = DEFAULT_BATCH_TIMEOUT_MS;
  self->stage.outlet = npu_outlet_new(self->stage.srcpad);
  gst_pad_set_query_function(self->stage.srcpad, src_query);
}
