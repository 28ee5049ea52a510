/* npuprocesscvu: video to the model's input in one pass, and any tensor conversion.
 *
 *   gst-launch-1.0 videotestsrc num-buffers=1 ! npuprocesscvu manifest=yolox.yaml \
 *     ! filesink location=input.bin
 */
#include "gst/plugin/convert.h"
#include "gst/plugin/elements.h"
#include "gst/stage/source-meta.h"
#include "gst/video/frame.h"
#include "gst/video/orientation.h"
#include "gst/video/selection.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

enum {
  PROP_N_THREADS = NPU_PROP_AFTER_SELECTION,
  PROP_POLICY
};

enum {
  POLICY_BLOCK,
  POLICY_DROP_OLDEST,
  POLICY_PASS
};

static const GEnumValue policy_values[] = {
    {POLICY_BLOCK, "Wait for the engine", "block"},
    {POLICY_DROP_OLDEST, "Keep the newest frame for the engine, and drop older ones",
     "drop-oldest"},
    {POLICY_PASS, "Pass frames on without results while the engine is busy", "pass"},
    {0},
};

typedef struct {
  GstNpuConvert convert;
  NpuPreprocess *preprocess; /* NULL when the row is a conversion */
  GstVideoInfo info;
  guint batch;
  NpuSourceItem *items; /* @batch of them */
  NpuSelection selection;
  gint n_threads, policy; /* atomic */
} GstNpuProcessCvu;

typedef GstNpuConvertClass GstNpuProcessCvuClass;

G_DEFINE_TYPE(GstNpuProcessCvu, gst_npu_process_cvu, gst_npu_convert_get_type())

#define PARENT GST_NPU_STAGE_CLASS(gst_npu_process_cvu_parent_class)

static gboolean can_run(const SimaPluginStageSpec *row) {
  return npu_stage_quant_payload(row) != NULL;
}

static gboolean open_preprocess(GstNpuStage *stage, GError **error) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)stage;

  if (!npu_stage_is_preprocess(stage->row))
    return PARENT->open(stage, error);

  sima_ev_tensor_desc output = npu_stage_output_desc(stage->row, 0, NULL);
  guint n_threads = (guint)g_atomic_int_get(&self->n_threads);
  gint batch_axis = npu_tensor_find_axis(&output, SIMA_EV_AXIS_N);
  self->batch = batch_axis < 0 ? 1 : (guint)output.logical.sizes[batch_axis];
  self->items = g_new(NpuSourceItem, self->batch);
  self->selection.n_frames = 0;
  self->preprocess = npu_preprocess_new(&stage->row->payload.processcvu, &output,
                                        n_threads ? n_threads : g_get_num_processors(), error);
  return self->preprocess != NULL;
}

static void close_preprocess(GstNpuStage *stage) {
  g_clear_pointer(&((GstNpuProcessCvu *)stage)->preprocess, npu_preprocess_free);
  g_clear_pointer(&((GstNpuProcessCvu *)stage)->items, g_free);
  PARENT->close(stage);
}

/* So that the frame that a seek lands on has results, whatever the interval. */
static void restart_interval(GstNpuStage *stage) {
  ((GstNpuProcessCvu *)stage)->selection.n_frames = 0;
}

static GstCaps *negotiate(GstNpuStage *stage, GError **error) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)stage;

  if (self->preprocess &&
      !(stage->source && gst_video_info_from_caps(&self->info, stage->source))) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "%s cannot read its input's video caps",
                GST_ELEMENT_NAME(stage));
    return NULL;
  }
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
                           NpuWireBuffer *out, guint index, GError **error) {
  const SimaPluginStageSpec *row = GST_NPU_STAGE(self)->row;
  NpuPreprocessMeta *written = npu_buffer_get_user_data(out->block);
  NpuSourceItem *item = &self->items[index];
  NpuRect rect = item->region.rect;

  if (!written) {
    written = g_new0(NpuPreprocessMeta, self->batch);
    npu_buffer_set_user_data(out->block, written, g_free);
  }
  rect.x += picture.x;
  rect.y += picture.y;
  if (!npu_preprocess_run(
          self->preprocess, image, &rect, out->segments[row->logical_outputs[0].physical_index],
          index, written[index].resized_width ? &written[index] : NULL, &item->preprocess, error))
    return FALSE;
  written[index] = item->preprocess;
  move_origin(&item->preprocess, picture);
  return TRUE;
}

/* Writes the regions from @start on, as many as a batch holds. */
static GstFlowReturn write_batch(GstNpuProcessCvu *self, const NpuStageInput *input,
                                 const GstVideoFrame *frame, guint start, GstBuffer **output,
                                 GError **error) {
  const GArray *regions = self->selection.regions;
  NpuSource source = {
      .frame = input->buffer,
      .earlier = self->selection.earlier,
      .items = self->items,
      .n_items = MIN(self->batch, regions->len - start),
      .first = start == 0,
      .last = regions->len - start <= self->batch,
  };
  NpuWireBuffer out = {0};
  NpuImage image;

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
  npu_frame_to_image(frame, &image);
  for (guint i = 0; i < source.n_items; i++) {
    self->items[i].region = g_array_index(regions, NpuRegion, start + i);
    if (!write_item(self, &image, npu_frame_get_picture(frame, &self->info), &out, i, error))
      return GST_FLOW_ERROR;
  }
  npu_source_meta_add(tensor, &source);
  gst_npu_stage_count_frame(GST_NPU_STAGE(self), started);
  *output = g_steal_pointer(&tensor);
  return GST_FLOW_OK;
}

/* Pushes every batch but the last, which is @output. */
static GstFlowReturn write_frame(GstNpuProcessCvu *self, const NpuStageInput *input,
                                 const GstVideoFrame *frame, GstBuffer **output, GError **error) {
  GstNpuStage *stage = GST_NPU_STAGE(self);

  if (!npu_selection_choose(&self->selection, GST_ELEMENT(self), frame, &self->info, error))
    return GST_FLOW_ERROR;

  GArray *regions = self->selection.regions;
  if (regions->len && g_atomic_int_get(&self->policy) == POLICY_PASS &&
      gst_npu_stage_would_wait(stage)) {
    g_array_set_size(regions, 0);
    gst_npu_stage_count_drop(stage, input->buffer);
  }
  for (guint start = 0;; start += self->batch) {
    GstFlowReturn flow = write_batch(self, input, frame, start, output, error);

    if (flow != GST_FLOW_OK || start + self->batch >= regions->len)
      return flow;
    flow = gst_pad_push(stage->srcpad, g_steal_pointer(output));
    if (flow != GST_FLOW_OK)
      return flow;
  }
}

static GstFlowReturn preprocess(GstNpuStage *stage, NpuStageInput *taken, GstBuffer **output,
                                GError **error) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)stage;
  GstVideoFrame frame;

  if (!self->preprocess)
    return PARENT->process(stage, taken, output, error);

  g_autoptr(NpuStageInput) input = taken;
  if (!npu_frame_map(&frame, &self->info, input->buffer, GST_MAP_READ, error))
    return GST_FLOW_ERROR;

  GstFlowReturn flow = write_frame(self, input, &frame, output, error);
  gst_video_frame_unmap(&frame);
  return flow;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)object;

  if (id == PROP_N_THREADS) {
    g_atomic_int_set(&self->n_threads, (gint)g_value_get_uint(value));
  } else if (id == PROP_POLICY) {
    g_atomic_int_set(&self->policy, g_value_get_enum(value));
    g_atomic_int_set(&GST_NPU_STAGE(self)->leaky, g_value_get_enum(value) == POLICY_DROP_OLDEST);
  } else {
    npu_selection_set_property(&self->selection, GST_ELEMENT(self), id, value);
  }
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)object;

  if (id == PROP_N_THREADS)
    g_value_set_uint(value, (guint)g_atomic_int_get(&self->n_threads));
  else if (id == PROP_POLICY)
    g_value_set_enum(value, g_atomic_int_get(&self->policy));
  else
    npu_selection_get_property(&self->selection, GST_ELEMENT(self), id, value);
}

static void finalize(GObject *object) {
  npu_selection_clear(&((GstNpuProcessCvu *)object)->selection);
  G_OBJECT_CLASS(PARENT)->finalize(object);
}

static void gst_npu_process_cvu_class_init(GstNpuProcessCvuClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstNpuStageClass *stage_class = GST_NPU_STAGE_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  stage_class->can_run = can_run;
  stage_class->open = open_preprocess;
  stage_class->close = close_preprocess;
  stage_class->negotiate = negotiate;
  stage_class->process = preprocess;
  stage_class->flush = restart_interval;
  gst_npu_stage_class_describe(stage_class, NPU_VIDEO_CAPS "; " NPU_TENSOR_SINK_CAPS,
                               NPU_TENSOR_SRC_CAPS, "NPU preprocessor",
                               "Resizes, converts, normalises, quantises and tiles in one pass");
  npu_selection_install_properties(object_class);
  g_object_class_install_property(
      object_class, PROP_POLICY,
      g_param_spec_enum("policy", "Policy", "What to do when frames come faster than the engine",
                        g_enum_register_static("GstNpuPolicy", policy_values), POLICY_BLOCK,
                        G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY));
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
  npu_orientation_watch(GST_ELEMENT(self));
}
