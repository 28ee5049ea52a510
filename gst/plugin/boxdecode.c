/* npuboxdecode: heads to results, on the source frame or as BBOX bytes.
 *
 *   gst-launch-1.0 uridecodebin uri=... ! npuprocesscvu manifest=yolox.yaml ! npuprocessmla \
 *     ! npuboxdecode ! npujson ! filesink location=out.jsonl
 */
#include "gst/plugin/elements.h"
#include "gst/plugin/label-query.h"
#include "gst/plugin/loans.h"
#include "gst/result-message.h"
#include "gst/result-meta.h"
#include "gst/stage/source-meta.h"
#include "gst/stage/stage.h"
#include "gst/video/answers.h"
#include "gst/video/output.h"
#include "gst/video/picture.h"
#include "gst/video/turn.h"
#include "runtime/cascade/gather.h"
#include "runtime/decode/decoder.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/result/bbox.h"
#include "runtime/stage/row.h"

enum {
  PROP_THRESHOLD = 1,
  PROP_IOU,
  PROP_POST_MESSAGES,
  PROP_SOURCE_WIDTH,
  PROP_SOURCE_HEIGHT
};

/* For either property, any value below 0 leaves the manifest's in force. */
#define UNSET (-1.0)

typedef struct {
  GstNpuStage stage;
  NpuDecoder *decoder;
  NpuVideoOutput video;
  NpuPictureOutput picture;
  gboolean is_sound, paints;
  gint width, height;         /* of the picture that the results are in */
  NpuTensorsInfo bbox;        /* one segment, when the output is BBOX bytes */
  NpuBufferPool *bbox_pool;   /* NULL when it is video */
  NpuPreprocessMeta replayed; /* if the stage has its own meta */
  NpuGather *gather;          /* between the buffers of one frame */
  gboolean skipped;           /* one of those had no outputs */
  NpuLoans *loans;
  const NpuInputFrame *lendable; /* during a run whose result may hold it */

  /* Guarded by the object lock. */
  gdouble threshold, iou;
  gboolean post_messages;
  guint source_width, source_height;
} GstNpuBoxDecode;

typedef GstNpuStageClass GstNpuBoxDecodeClass;

G_DEFINE_TYPE(GstNpuBoxDecode, gst_npu_box_decode, GST_TYPE_NPU_STAGE)

static GBytes *lend(guint input, gpointer data) {
  GstNpuBoxDecode *self = data;

  return self->lendable ? npu_loans_lend(self->loans, self->lendable, self->stage.row, input)
                        : NULL;
}

static gboolean open_decoder(GstNpuStage *stage, GError **error) {
  GstNpuBoxDecode *self = (GstNpuBoxDecode *)stage;
  const SimaPluginStageSpec *row = stage->row;
  sima_ev_tensor_desc heads[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];

  for (guint i = 0; i < row->logical_inputs_len; i++) {
    heads[i] = npu_stage_input_desc(row, i, NULL);
    names[i] = npu_stage_name(row, row->logical_inputs[i].name);
  }
  npu_label_query_offer(stage->srcpad, &row->payload.boxdecode);
  self->decoder =
      npu_decoder_new(&row->payload.boxdecode, heads, names, row->logical_inputs_len, error);
  if (!self->decoder)
    return FALSE;
  self->loans = npu_loans_new();
  npu_decoder_set_lender(self->decoder, lend, self);
  self->paints = npu_decoder_get_picture_size(self->decoder, NULL, &(gint){0}, &(gint){0});
  return TRUE;
}

static void close_decoder(GstNpuStage *stage) {
  GstNpuBoxDecode *self = (GstNpuBoxDecode *)stage;

  g_clear_pointer(&self->decoder, npu_decoder_free);
  g_clear_pointer(&self->bbox_pool, npu_buffer_pool_free);
  g_clear_pointer(&self->gather, npu_gather_free);
  g_clear_pointer(&self->loans, npu_loans_unref);
  npu_video_output_clear(&self->video);
  npu_picture_output_clear(&self->picture);
}

static const SimaPluginStageSpec *find_preprocess(const GstNpuStage *stage) {
  const SimaPluginStageSpec *row = stage->row;

  while (row && !npu_stage_is_preprocess(row))
    row = npu_stage_find_source(npu_plan_get_table(stage->plan), row, 0);
  return row;
}

/* The meta that the preprocess @row gives a whole frame. */
static gboolean describe_frame(const GstNpuBoxDecode *self, const SimaPluginStageSpec *row,
                               NpuPreprocessMeta *meta, GError **error) {
  sima_ev_tensor_desc canvas = npu_stage_output_desc(row, 0, NULL);

  return npu_preprocess_describe(&row->payload.processcvu, &canvas, self->width, self->height, meta,
                                 error);
}

/* Tensors from a file come with no frame. Told its size, the preprocess's row gives their meta. */
static gboolean describe_replay(GstNpuBoxDecode *self, GError **error) {
  const SimaPluginStageSpec *row = self->stage.row;

  GST_OBJECT_LOCK(self);
  gint width = (gint)self->source_width, height = (gint)self->source_height;
  GST_OBJECT_UNLOCK(self);
  self->width = width ? width : (gint)row->payload.boxdecode.canvas_width;
  self->height = height ? height : (gint)row->payload.boxdecode.canvas_height;
  if (!width && !height)
    return TRUE;

  row = find_preprocess(&self->stage);
  if (!width || !height || !row)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "%s needs both source-width and source-height, and a manifest with a "
                    "preprocess, to map results back",
                    GST_ELEMENT_NAME(self));

  self->stage.has_own_meta = TRUE;
  return describe_frame(self, row, &self->replayed, error);
}

static GstCaps *negotiate_picture(GstNpuBoxDecode *self) {
  const SimaPluginStageSpec *row = find_preprocess(&self->stage);
  NpuPreprocessMeta meta;
  gboolean is_known = row && describe_frame(self, row, &meta, NULL);

  return npu_picture_output_negotiate(&self->picture, self->decoder, self->stage.source,
                                      is_known ? &meta : NULL);
}

static GstCaps *negotiate(GstNpuStage *stage, GError **error) {
  GstNpuBoxDecode *self = (GstNpuBoxDecode *)stage;
  const SimaPluginBoxDecodeStagePayload *payload = &stage->row->payload.boxdecode;

  stage->has_own_meta = FALSE;
  g_clear_pointer(&self->bbox_pool, npu_buffer_pool_free);
  self->is_sound = npu_caps_is(stage->source, NPU_SOUND_CAPS);
  if (self->is_sound) {
    self->width = self->height = 0;
    return gst_caps_ref(stage->source);
  }
  if (stage->source ? !npu_video_output_set_caps(&self->video, stage->source, error)
                    : !describe_replay(self, error))
    return NULL;
  if (stage->source) {
    self->width = self->video.info.width;
    self->height = self->video.info.height;
  }

  if (self->paints)
    return negotiate_picture(self);

  g_autoptr(GstCaps) bbox =
      gst_caps_new_simple(NPU_BBOX_CAPS, "top-k", G_TYPE_INT, (gint)payload->top_k, "width",
                          G_TYPE_INT, self->width, "height", G_TYPE_INT, self->height, NULL);
  if (stage->source && (gst_pad_peer_query_accept_caps(stage->srcpad, stage->source) ||
                        !gst_pad_peer_query_accept_caps(stage->srcpad, bbox)))
    return gst_caps_ref(stage->source);

  gsize size = npu_bbox_size(payload->top_k, npu_decoder_get_bbox_parts(self->decoder));
  self->bbox = (NpuTensorsInfo){.segments = {{.size = size}}, .n_segments = 1, .size = size};
  /* Nothing would end a wait for this pool, so it does not make one. */
  self->bbox_pool = npu_tensors_pool_new(&self->bbox, NPU_MEMORY_HOST, G_MAXINT, error);
  return self->bbox_pool ? g_steal_pointer(&bbox) : NULL;
}

static NpuDecodeLimits get_limits(GstNpuBoxDecode *self) {
  const SimaPluginBoxDecodeStagePayload *payload = &self->stage.row->payload.boxdecode;
  NpuDecodeLimits limits = {payload->threshold, payload->nms_iou, payload->top_k};

  GST_OBJECT_LOCK(self);
  if (self->threshold >= 0)
    limits.threshold = (gfloat)self->threshold;
  if (self->iou >= 0)
    limits.nms_iou = (gfloat)self->iou;
  GST_OBJECT_UNLOCK(self);
  return limits;
}

/* Gives the frame's result once its last buffer has come. Until then, and after an error, NULL. */
static NpuResult *run_decoder(GstNpuBoxDecode *self, const NpuInputFrame *input,
                              const NpuSource *source, GError **error) {
  const SimaPluginStageSpec *row = self->stage.row;
  NpuDecodeLimits limits = get_limits(self);
  gconstpointer segments[SIMA_EV_MAX_IO];

  for (guint i = 0; !input->skipped && i < row->logical_inputs_len; i++)
    segments[i] = npu_input_frame_get_segment(input, row, i);
  self->lendable = input;
  if (!source)
    return npu_decoder_run(self->decoder, segments, 0,
                           self->stage.has_own_meta ? &self->replayed : NULL, &limits, error);

  if (source->first)
    g_clear_pointer(&self->gather, npu_gather_free);
  self->skipped = input->skipped || (self->gather && self->skipped);
  if (!self->gather)
    self->gather = npu_gather_new(source->earlier, self->width, self->height);
  for (guint i = 0; !input->skipped && i < source->n_items; i++) {
    const NpuSourceItem *item = &source->items[i];

    self->lendable = item->region.data ? NULL : input; /* a kept answer would never give it back */
    NpuResult *found = npu_decoder_run(self->decoder, segments, i,
                                       self->is_sound ? NULL : &item->preprocess, &limits, error);

    if (!found)
      return NULL;
    npu_turn_result_back(source->turn, found, self->width, self->height);
    npu_answers_fill(&item->region, found);
    npu_gather_add(self->gather, &item->region, found);
  }
  if (!source->last)
    return NULL;

  guint n_repeated = npu_answers_repeat(source->answers, self->gather, self->width, self->height);
  NpuDuty duty = {self->decoder, source->parents, self->skipped && !n_repeated};
  NpuResult *result = npu_gather_finish(g_steal_pointer(&self->gather), &limits, &duty);
  if (n_repeated)
    NPU_LOG(DEBUG, self, "repeats %u answers at %" GST_TIME_FORMAT, n_repeated,
            GST_TIME_ARGS(GST_BUFFER_PTS(input->buffer)));
  if (n_repeated && input->skipped && source->first && !source->earlier)
    npu_result_mark_predicted(result);
  return result;
}

static void attach_result(GstNpuBoxDecode *self, GstBuffer *output, NpuResult *result, gint width,
                          gint height) {
  NPU_LOG(LOG, self, "%u detections at %" GST_TIME_FORMAT, npu_result_get_n_detections(result),
          GST_TIME_ARGS(GST_BUFFER_PTS(output)));
  npu_result_meta_set(output, result, width, height);
  GST_OBJECT_LOCK(self);
  gboolean wanted = self->post_messages;
  GST_OBJECT_UNLOCK(self);
  if (wanted)
    npu_result_post(GST_ELEMENT(self), output, width, height);
}

static GstBuffer *write_bbox(GstNpuBoxDecode *self, const NpuResult *result, GstBuffer *tensors,
                             GError **error) {
  NpuOutputFrame out;

  if (!npu_tensors_pool_acquire(self->bbox_pool, &self->bbox, &out, error))
    return NULL;
  npu_bbox_write(result, self->stage.row->payload.boxdecode.top_k,
                 npu_decoder_get_bbox_parts(self->decoder), out.segments[0]);
  gst_buffer_copy_into(out.buffer, tensors, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  return out.buffer;
}

static gboolean paint(GstNpuBoxDecode *self, const NpuSource *source, GError **error) {
  const NpuPreprocessMeta *replayed = self->stage.has_own_meta ? &self->replayed : NULL;
  GstPad *pad = self->stage.srcpad;

  if (!source)
    return npu_picture_output_paint(&self->picture, self->decoder, pad, replayed,
                                    GST_VIDEO_ORIENTATION_IDENTITY, error);
  if (!npu_source_is_whole(source) || source->items->region.cut.width > 0)
    return npu_fail(
        error, NPU_ERROR_UNSUPPORTED,
        "the type \"image\" makes one picture of a frame, but the model runs on "
        "detections, regions or slices\nhint: set operate-on=frame, or one fixed region");
  if (!npu_picture_output_paint(&self->picture, self->decoder, pad, &source->items->preprocess,
                                source->turn, error))
    return FALSE;
  npu_picture_output_place(&self->picture, source->items, source->turn);
  return TRUE;
}

/* What earlier models found moves onto the new picture. */
static GstFlowReturn give_picture(GstNpuBoxDecode *self, const NpuInputFrame *input,
                                  const NpuSource *source, const NpuResult *result,
                                  GstBuffer **output, GError **error) {
  if (!input->skipped && !paint(self, source, error))
    return GST_FLOW_ERROR;
  *output = npu_picture_output_get(&self->picture, input->buffer);
  if (*output && source && source->earlier) {
    g_autoptr(NpuResult) moved = npu_result_copy_mapped(result, &self->picture.mapping);

    attach_result(self, *output, moved, self->picture.info.width, self->picture.info.height);
  }
  return GST_FLOW_OK;
}

static void on_event(GstNpuStage *stage, GstEvent *event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
    gst_clear_buffer(&((GstNpuBoxDecode *)stage)->picture.last);
}

static GstFlowReturn decode(GstNpuStage *stage, NpuInputFrame *taken, GstBuffer **output,
                            GError **error) {
  GstNpuBoxDecode *self = (GstNpuBoxDecode *)stage;
  g_autoptr(NpuInputFrame) input = taken;
  const NpuSource *source = stage->source ? npu_source_meta_get(input->buffer) : NULL;
  GstClockTime started = gst_util_get_timestamp();

  if (stage->source && !source) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "the tensors reached %s without their source frame\n"
                "hint: an element between the stages has dropped their metas",
                GST_ELEMENT_NAME(stage));
    return GST_FLOW_ERROR;
  }

  g_autoptr(NpuResult) result = run_decoder(self, input, source, error);
  if (!input->skipped)
    gst_npu_stage_count_frame(stage, started);
  if (!result)
    return *error ? GST_FLOW_ERROR : GST_FLOW_OK;
  if (self->paints)
    return give_picture(self, input, source, result, output, error);
  if (self->bbox_pool || !source) {
    *output = write_bbox(self, result, input->buffer, error);
  } else {
    GstBuffer *frame = gst_buffer_ref(source->frame);

    /* The tensors hold the frame too, which would make it read-only. */
    g_clear_pointer(&input, npu_input_frame_free);
    *output = self->is_sound ? gst_buffer_make_writable(frame)
                             : npu_video_output_prepare(&self->video, stage->srcpad, frame, error);
  }
  if (!*output)
    return GST_FLOW_ERROR;
  attach_result(self, *output, result, self->width, self->height);
  return GST_FLOW_OK;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuBoxDecode *self = (GstNpuBoxDecode *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_THRESHOLD:
    self->threshold = g_value_get_double(value);
    break;
  case PROP_IOU:
    self->iou = g_value_get_double(value);
    break;
  case PROP_POST_MESSAGES:
    self->post_messages = g_value_get_boolean(value);
    break;
  case PROP_SOURCE_WIDTH:
    self->source_width = g_value_get_uint(value);
    break;
  case PROP_SOURCE_HEIGHT:
    self->source_height = g_value_get_uint(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuBoxDecode *self = (GstNpuBoxDecode *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_THRESHOLD:
    g_value_set_double(value, self->threshold);
    break;
  case PROP_IOU:
    g_value_set_double(value, self->iou);
    break;
  case PROP_POST_MESSAGES:
    g_value_set_boolean(value, self->post_messages);
    break;
  case PROP_SOURCE_WIDTH:
    g_value_set_uint(value, self->source_width);
    break;
  case PROP_SOURCE_HEIGHT:
    g_value_set_uint(value, self->source_height);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;

  g_object_class_install_property(klass, PROP_THRESHOLD,
                                  g_param_spec_double("threshold", "Threshold",
                                                      "The lowest score kept (-1: the manifest's)",
                                                      UNSET, 1, UNSET, flags));
  g_object_class_install_property(
      klass, PROP_IOU,
      g_param_spec_double(
          "iou", "IoU", "The overlap above which the weaker box goes (1: none; -1: the manifest's)",
          UNSET, 1, UNSET, flags));
  g_object_class_install_property(
      klass, PROP_POST_MESSAGES,
      g_param_spec_boolean("post-messages", "Post messages",
                           "Whether to post each result on the bus, as \"npu-result\"", FALSE,
                           flags));
  flags ^= GST_PARAM_MUTABLE_PLAYING | GST_PARAM_MUTABLE_READY;
  g_object_class_install_property(
      klass, PROP_SOURCE_WIDTH,
      g_param_spec_uint("source-width", "Source width",
                        "For tensors from a file: the width of the frames they were made from", 0,
                        G_MAXUINT16, 0, flags));
  g_object_class_install_property(
      klass, PROP_SOURCE_HEIGHT,
      g_param_spec_uint("source-height", "Source height",
                        "For tensors from a file: the height of the frames they were made from", 0,
                        G_MAXUINT16, 0, flags));
}

static void gst_npu_box_decode_class_init(GstNpuBoxDecodeClass *klass) {
  G_OBJECT_CLASS(klass)->set_property = set_property;
  G_OBJECT_CLASS(klass)->get_property = get_property;
  klass->open = open_decoder;
  klass->close = close_decoder;
  klass->negotiate = negotiate;
  klass->process = decode;
  klass->event = on_event;
  gst_npu_stage_class_describe(klass, NPU_TENSOR_SINK_CAPS,
                               NPU_ANY_VIDEO_CAPS "; " NPU_BBOX_CAPS "; " NPU_SOUND_CAPS,
                               "NPU decoder", "Turns a model's heads into results on the frame");
  install_properties(G_OBJECT_CLASS(klass));
}

static void gst_npu_box_decode_init(GstNpuBoxDecode *self) {
  self->threshold = self->iou = UNSET;
}
