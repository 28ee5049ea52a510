/* npuprocesscvu: video to the model's input in one pass, and any tensor conversion.
 *
 *   gst-launch-1.0 videotestsrc num-buffers=1 ! npuprocesscvu manifest=yolox.yaml \
 *     ! filesink location=input.bin
 */
#include <gst/allocators/allocators.h>

#include "gst/plugin/convert.h"
#include "gst/plugin/elements.h"
#include "gst/plugin/events.h"
#include "gst/plugin/label-query.h"
#include "gst/stage/source-meta.h"
#include "gst/video/frame.h"
#include "gst/video/orientation.h"
#include "gst/video/selection.h"
#include "gst/video/turn.h"
#include "runtime/cascade/cuts.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/result/result.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

enum {
  PROP_N_THREADS = NPU_PROP_AFTER_SELECTION,
  PROP_POLICY
};

/* Skipped frames wait behind the requests, and upstream is asked to allocate for them: for a few
 * intervals, or under "pass" for half a second of video. Any more than that wait as copies. */
#define INTERVALS_IN_FLIGHT 4
#define MAX_SPARE_FRAMES 16

static const GEnumValue policy_values[] = {
    {NPU_POLICY_BLOCK, "Wait for the engine", "block"},
    {NPU_POLICY_DROP_OLDEST, "Keep the newest frame for the engine, and drop older ones",
     "drop-oldest"},
    {NPU_POLICY_PASS, "Pass frames on without results while the engine is busy", "pass"},
    {0},
};

typedef struct {
  GstNpuConvert convert;
  NpuPreprocess *preprocess; /* NULL when the row is a conversion */
  GstVideoInfo info;
  guint batch;
  NpuSourceItem *items; /* @batch of them */
  NpuSelection selection;
  gboolean labels_checked;
  NpuOrientation orientation;
  GByteArray *upright; /* the pixels of a frame that had to be turned */
  NpuCutter cutter;
  NpuRect readable;       /* the part of the upright frame that a cut may show */
  gboolean passes;        /* the gate has said that the next frame finds the engine busy */
  gint n_threads, policy; /* atomic */
} GstNpuProcessCvu;

typedef GstNpuConvertClass GstNpuProcessCvuClass;

G_DEFINE_TYPE(GstNpuProcessCvu, gst_npu_process_cvu, gst_npu_convert_get_type())

#define PARENT GST_NPU_STAGE_CLASS(gst_npu_process_cvu_parent_class)

static gboolean open_preprocess(GstNpuStage *stage, GError **error) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)stage;

  if (!npu_stage_is_preprocess(stage->row))
    return PARENT->open(stage, error);

  sima_ev_tensor_desc output = npu_stage_output_desc(stage->row, 0, NULL);
  guint n_threads = (guint)g_atomic_int_get(&self->n_threads);
  gint batch_axis = npu_tensor_find_axis(&output, SIMA_EV_AXIS_N);
  self->batch = batch_axis < 0 ? 1 : (guint)output.logical.sizes[batch_axis];
  self->items = g_new(NpuSourceItem, self->batch);
  self->labels_checked = FALSE;
  npu_selection_restart(&self->selection);
  self->preprocess = npu_preprocess_new(&stage->row->payload.processcvu, &output,
                                        n_threads ? n_threads : g_get_num_processors(), error);
  if (!self->preprocess)
    return FALSE;
  self->cutter = (NpuCutter){
      .payload = &stage->row->payload.processcvu,
      .width = (gint)output.logical.sizes[npu_tensor_find_axis(&output, SIMA_EV_AXIS_W)],
      .height = (gint)output.logical.sizes[npu_tensor_find_axis(&output, SIMA_EV_AXIS_H)],
  };
  return TRUE;
}

static void close_preprocess(GstNpuStage *stage) {
  g_clear_pointer(&((GstNpuProcessCvu *)stage)->preprocess, npu_preprocess_free);
  g_clear_pointer(&((GstNpuProcessCvu *)stage)->items, g_free);
  PARENT->close(stage);
}

static void on_event(GstNpuStage *stage, GstEvent *event) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)stage;
  GstVideoOrientationMethod turn = self->orientation.turn;

  self->passes = gst_event_has_name(event, NPU_PASS_EVENT);
  /* So that the frame that a seek lands on has results, whatever the interval. */
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
    npu_selection_restart(&self->selection);
  if (npu_event_starts_other_stream(event, stage->input.stream_id)) {
    npu_selection_restart(&self->selection);
    self->orientation = (NpuOrientation){0};
  }
  if (GST_EVENT_TYPE(event) == GST_EVENT_TAG)
    npu_orientation_read_tags(&self->orientation, stage->sinkpad, event);
  if (self->orientation.turn == turn)
    return;

  g_autofree gchar *name =
      g_enum_to_string(GST_TYPE_VIDEO_ORIENTATION_METHOD, self->orientation.turn);
  NPU_LOG(INFO, self, "shows the model each frame turned by %s", name);
  stage->transposed = npu_turn_transposes(self->orientation.turn);
  stage->negotiated = FALSE;
}

static guint count_spare_frames(GstNpuProcessCvu *self) {
  GST_OBJECT_LOCK(self);
  guint skipped = MIN(self->selection.interval - 1, MAX_SPARE_FRAMES);
  GST_OBJECT_UNLOCK(self);
  if (g_atomic_int_get(&self->policy) == NPU_POLICY_PASS)
    return MAX_SPARE_FRAMES;
  return MIN(INTERVALS_IN_FLIGHT * skipped, MAX_SPARE_FRAMES);
}

static GstCaps *negotiate(GstNpuStage *stage, GError **error) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)stage;

  if (self->preprocess && !(stage->source && npu_frame_read_caps(&self->info, stage->source))) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "%s cannot read its input's video caps",
                GST_ELEMENT_NAME(stage));
    return NULL;
  }
  if (self->preprocess)
    npu_selection_set_caps(&self->selection, stage->source);
  /* Under "drop-oldest", one more waits in the gate. */
  g_atomic_int_set(&stage->frames_held,
                   (gint)count_spare_frames(self) +
                       (g_atomic_int_get(&self->policy) == NPU_POLICY_DROP_OLDEST));
  return PARENT->negotiate(stage, error);
}

/* The runtime saw the whole buffer; results belong to the picture that the caps describe. */
static void move_origin(NpuPreprocessMeta *meta, NpuRect picture) {
  meta->original_width = picture.width;
  meta->original_height = picture.height;
  meta->region.x -= picture.x;
  meta->region.y -= picture.y;
  meta->affine[2] -= picture.x;
  meta->affine[5] -= picture.y;
}

/* A block remembers what was last written to each of its items, so that a letterbox's border is
 * written once. */
static gboolean write_item(GstNpuProcessCvu *self, const NpuImage *image, NpuRect picture,
                           NpuOutputFrame *out, guint index, GError **error) {
  const SimaPluginStageSpec *row = GST_NPU_STAGE(self)->row;
  NpuPreprocessMeta *written = npu_buffer_get_user_data(out->block);
  NpuSourceItem *item = &self->items[index];
  NpuRect rect =
      npu_turn_rect(self->orientation.turn, item->region.rect, self->info.width, self->info.height);

  if (!written) {
    written = g_new0(NpuPreprocessMeta, self->batch);
    npu_buffer_set_user_data(out->block, written, g_free);
  }
  rect.x += picture.x;
  rect.y += picture.y;

  gpointer segment = out->segments[row->logical_outputs[0].physical_index];
  const NpuPreprocessMeta *previous = written[index].resized_width ? &written[index] : NULL;
  if (item->region.cut.width > 0
          ? !npu_preprocess_run_cut(self->preprocess, image, &self->readable, &item->region.cut,
                                    segment, index, previous, &item->preprocess, error)
          : !npu_preprocess_run(self->preprocess, image, &rect, segment, index, previous,
                                &item->preprocess, error))
    return FALSE;
  written[index] = item->preprocess;
  move_origin(&item->preprocess, picture);
  return TRUE;
}

/* Writes the regions from @start on, as many as a batch holds. */
static GstFlowReturn write_batch(GstNpuProcessCvu *self, const NpuInputFrame *input,
                                 const NpuImage *image, NpuRect picture, guint start,
                                 GstBuffer **output, GError **error) {
  const GArray *regions = self->selection.regions;
  NpuPolicy policy = g_atomic_int_get(&self->policy);
  NpuSource source = {
      .frame = input->buffer,
      .earlier = self->selection.earlier,
      .items = self->items,
      .n_items = MIN(self->batch, regions->len - start),
      .first = start == 0,
      .last = regions->len - start <= self->batch,
      .turn = self->orientation.turn,
      .live = policy != NPU_POLICY_BLOCK,
      .answers = self->selection.carried,
      .parents = self->selection.parents,
      .max_skipped = policy == NPU_POLICY_PASS ? G_MAXUINT16 : count_spare_frames(self),
  };
  NpuOutputFrame out = {0};

  if (!source.n_items) {
    *output = npu_source_skip(input->buffer);
    npu_source_meta_add(*output, &source);
    return GST_FLOW_OK;
  }

  GstFlowReturn flow = gst_npu_stage_acquire(GST_NPU_STAGE(self), input, &out, error);
  g_autoptr(GstBuffer) tensor = out.buffer;
  if (flow != GST_FLOW_OK)
    return flow;

  GstClockTime started = gst_util_get_timestamp();
  for (guint i = 0; i < source.n_items; i++) {
    self->items[i].region = g_array_index(regions, NpuRegion, start + i);
    if (!write_item(self, image, picture, &out, i, error))
      return GST_FLOW_ERROR;
  }
  npu_source_meta_add(tensor, &source);
  gst_npu_stage_count_frame(GST_NPU_STAGE(self), started);
  *output = g_steal_pointer(&tensor);
  return GST_FLOW_OK;
}

/* @image is @frame turned upright, and @picture is the part of it that results are measured in. */
static gboolean plan_cuts(GstNpuProcessCvu *self, const GstVideoFrame *frame, const NpuImage *image,
                          NpuRect picture, GError **error) {
  GstVideoOrientationMethod turn = self->orientation.turn;
  gint width = self->info.width, height = self->info.height;
  NpuRect origin = npu_turn_rect(turn, (NpuRect){0, 0}, width, height);
  NpuRect right = npu_turn_rect(turn, (NpuRect){1, 0}, width, height);
  NpuRect below = npu_turn_rect(turn, (NpuRect){0, 1}, width, height);
  gdouble aspect = (gdouble)image->format.par_n / image->format.par_d;

  self->cutter = (NpuCutter){
      self->cutter.payload,
      self->cutter.width,
      self->cutter.height,
      {(right.x - origin.x) * aspect, (below.x - origin.x) * aspect,
       (origin.x + picture.x) * aspect, right.y - origin.y, below.y - origin.y,
       origin.y + picture.y},
      aspect,
  };
  self->readable = npu_turn_rect(turn, npu_frame_get_crop(frame, &self->info), frame->info.width,
                                 frame->info.height);
  return npu_cuts_plan(&self->cutter, self->selection.regions, self->selection.earlier, error);
}

static gboolean has_label(gconstpointer detection, gconstpointer label) {
  return g_str_equal(npu_detection_get_label(detection), label);
}

/* A misspelt label would choose nothing. It is no error, since a program may add its own labels. */
static void check_labels(GstNpuProcessCvu *self) {
  g_autoptr(GPtrArray) found = npu_result_flatten(self->selection.earlier);

  if (found->len == 0)
    return;
  self->labels_checked = TRUE;
  GST_OBJECT_LOCK(self);
  g_auto(GStrv) labels = g_strdupv(self->selection.labels);
  GST_OBJECT_UNLOCK(self);
  for (gchar **label = labels; label && *label; label++) {
    if (**label && !g_ptr_array_find_with_equal_func(found, *label, has_label, NULL) &&
        !npu_label_query_may_come(GST_NPU_STAGE(self)->sinkpad, *label, FALSE))
      GST_ELEMENT_WARNING(self, RESOURCE, SETTINGS,
                          ("no earlier model has the label \"%s\" of filter-labels", *label),
                          (NULL));
  }
}

/* Pushes every batch but the last, which is @output. */
static GstFlowReturn write_frame(GstNpuProcessCvu *self, const NpuInputFrame *input,
                                 const GstVideoFrame *frame, GstBuffer **output, GError **error) {
  GstNpuStage *stage = GST_NPU_STAGE(self);

  if (!npu_selection_choose(&self->selection, GST_ELEMENT(self), frame, &self->info, self->passes,
                            error))
    return GST_FLOW_ERROR;

  GArray *regions = self->selection.regions;
  if (self->selection.parents && !self->labels_checked)
    check_labels(self);
  if (self->selection.passed)
    gst_npu_stage_count_drop(stage, input->buffer, "the engine is busy, so it is passed on");
  self->passes = FALSE;
  NPU_LOG(LOG, self, "%u regions at %" GST_TIME_FORMAT, regions->len,
          GST_TIME_ARGS(GST_BUFFER_PTS(input->buffer)));

  GstVideoOrientationMethod turn = self->orientation.turn;
  NpuRect picture = npu_turn_rect(turn, npu_frame_get_picture(frame, &self->info),
                                  frame->info.width, frame->info.height);
  NpuImage image;

  npu_frame_to_image(frame, &image);
  if (regions->len && turn != GST_VIDEO_ORIENTATION_IDENTITY)
    npu_turn_image(turn, &image, self->upright);
  if (regions->len && !plan_cuts(self, frame, &image, picture, error))
    return GST_FLOW_ERROR;
  for (guint start = 0;; start += self->batch) {
    GstFlowReturn flow = write_batch(self, input, &image, picture, start, output, error);

    if (flow != GST_FLOW_OK || start + self->batch >= regions->len)
      return flow;
    flow = gst_npu_stage_push(stage, g_steal_pointer(output));
    if (flow != GST_FLOW_OK)
      return flow;
  }
}

/* Whether @frame's pool has fewer than @count buffers. A driver's may not state its size, but then
 * it has not taken up the minimum that it was asked for. */
static gboolean has_small_pool(GstBuffer *frame, guint count) {
  g_autoptr(GstStructure) config = frame->pool ? gst_buffer_pool_get_config(frame->pool) : NULL;
  guint min, max;

  if (!config || !gst_buffer_pool_config_get_params(config, NULL, NULL, &min, &max))
    return FALSE;
  return max ? max < count : min < count && gst_is_fd_memory(gst_buffer_peek_memory(frame, 0));
}

/* Whether holding @frame could leave its source without a buffer to fill. A copy would not be a
 * dma-buf, so caps that promise one rule it out. */
static gboolean must_copy(GstNpuStage *stage, GstBuffer *frame) {
  if (npu_dmabuf_has_feature(stage->source, 0))
    return FALSE;

  NpuLoad load = npu_load_ask(stage->sinkpad, FALSE);
  guint asked = load.n_reserved + (guint)g_atomic_int_get(&stage->frames_held);

  /* Beside those in the queue, there are this one and one on its way to the sink. */
  return load.n_queued && (load.n_queued + 2 > asked || has_small_pool(frame, asked));
}

static GstFlowReturn preprocess(GstNpuStage *stage, NpuInputFrame *taken, GstBuffer **output,
                                GError **error) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)stage;
  GstVideoFrame frame;

  if (!self->preprocess)
    return PARENT->process(stage, taken, output, error);

  g_autoptr(NpuInputFrame) input = taken;
  if (must_copy(stage, input->buffer)) {
    GstBuffer *copy = gst_buffer_copy_deep(input->buffer);

    NPU_LOG(DEBUG, self, "holds a copy of a frame, since its source has no buffer to spare");
    if (copy) {
      gst_buffer_unref(input->buffer);
      input->buffer = copy;
    }
  }

  g_autoptr(GstBuffer) mappable = npu_dmabuf_get_mappable(input->buffer, &self->info);
  if (!npu_frame_map(&frame, &self->info, mappable, GST_MAP_READ, error))
    return GST_FLOW_ERROR;

  GstFlowReturn flow = write_frame(self, input, &frame, output, error);
  gst_video_frame_unmap(&frame);
  return flow;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)object;

  switch (id) {
  case PROP_N_THREADS:
    g_atomic_int_set(&self->n_threads, (gint)g_value_get_uint(value));
    break;
  case PROP_POLICY:
    g_atomic_int_set(&self->policy, g_value_get_enum(value));
    /* npuinfer has a gate of its own, before any branch. */
    if (!GST_NPU_STAGE(self)->gated_upstream)
      g_atomic_int_set(&GST_NPU_STAGE(self)->gate.policy, g_value_get_enum(value));
    break;
  default:
    npu_selection_set_property(&self->selection, GST_ELEMENT(self), id, value, pspec);
  }
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)object;

  switch (id) {
  case PROP_N_THREADS:
    g_value_set_uint(value, (guint)g_atomic_int_get(&self->n_threads));
    break;
  case PROP_POLICY:
    g_value_set_enum(value, g_atomic_int_get(&self->policy));
    break;
  default:
    npu_selection_get_property(&self->selection, GST_ELEMENT(self), id, value, pspec);
  }
}

static void finalize(GObject *object) {
  npu_selection_clear(&((GstNpuProcessCvu *)object)->selection);
  g_byte_array_unref(((GstNpuProcessCvu *)object)->upright);
  G_OBJECT_CLASS(PARENT)->finalize(object);
}

static void gst_npu_process_cvu_class_init(GstNpuProcessCvuClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstNpuStageClass *stage_class = GST_NPU_STAGE_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  stage_class->open = open_preprocess;
  stage_class->close = close_preprocess;
  stage_class->negotiate = negotiate;
  stage_class->process = preprocess;
  stage_class->event = on_event;
  gst_npu_stage_class_describe(stage_class, NPU_VIDEO_CAPS "; " NPU_TENSOR_SINK_CAPS,
                               NPU_TENSOR_SRC_CAPS, "NPU preprocessor",
                               "Resizes, converts, normalises, quantises and tiles in one pass");
  npu_selection_install_properties(object_class);
  g_object_class_install_property(
      object_class, PROP_POLICY,
      g_param_spec_enum("policy", "Policy", "What to do when frames come faster than the engine",
                        g_enum_register_static("GstNpuPolicy", policy_values), NPU_POLICY_BLOCK,
                        G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING));
  g_object_class_install_property(
      object_class, PROP_N_THREADS,
      g_param_spec_uint("n-threads", "Threads",
                        "Threads that share each frame's preprocessing (0: one for each core)", 0,
                        64, 1,
                        G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY));
}

static void gst_npu_process_cvu_init(GstNpuProcessCvu *self) {
  self->n_threads = 1;
  npu_selection_init(&self->selection);
  self->upright = g_byte_array_new();
}
