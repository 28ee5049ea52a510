/* npuprocesscvu: video to the model's input in one pass, and any tensor conversion.
 *
 *   gst-launch-1.0 videotestsrc num-buffers=1 ! npuprocesscvu manifest=yolox.yaml \
 *     ! filesink location=input.bin
 */
#include "gst/plugin/convert.h"
#include "gst/plugin/elements.h"
#include "gst/plugin/frame.h"
#include "gst/stage/source-meta.h"
#include "runtime/preprocess.h"
#include "runtime/stage.h"

enum {
  PROP_N_THREADS = 1
};

typedef struct {
  GstNpuConvert convert;
  NpuPreprocess *preprocess; /* NULL when the row is a conversion */
  GstVideoInfo info;
  gint n_threads; /* atomic */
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
  self->preprocess = npu_preprocess_new(&stage->row->payload.processcvu, &output,
                                        n_threads ? n_threads : g_get_num_processors(), error);
  return self->preprocess != NULL;
}

static void close_preprocess(GstNpuStage *stage) {
  g_clear_pointer(&((GstNpuProcessCvu *)stage)->preprocess, npu_preprocess_free);
  PARENT->close(stage);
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

/* A block remembers what was last written to it, so that a letterbox's border is written once. */
static gboolean write_tensor(GstNpuProcessCvu *self, const GstVideoFrame *frame, NpuWireBuffer *out,
                             GError **error) {
  const SimaPluginStageSpec *row = GST_NPU_STAGE(self)->row;
  NpuPreprocessMeta *previous = npu_buffer_get_user_data(out->block);
  NpuRect crop = npu_frame_get_crop(frame, &self->info);
  NpuPreprocessMeta meta;
  NpuImage image;

  npu_frame_to_image(frame, &image);
  if (!npu_preprocess_run(self->preprocess, &image, &crop,
                          out->segments[row->logical_outputs[0].physical_index], 0, previous, &meta,
                          error))
    return FALSE;
  if (previous)
    *previous = meta;
  else
    npu_buffer_set_user_data(out->block, g_memdup2(&meta, sizeof meta), g_free);

  move_origin(&meta, npu_frame_get_picture(frame, &self->info));
  npu_source_meta_add(out->buffer, frame->buffer, &meta);
  return TRUE;
}

static GstFlowReturn preprocess(GstNpuStage *stage, NpuStageInput *taken, GstBuffer **output,
                                GError **error) {
  GstNpuProcessCvu *self = (GstNpuProcessCvu *)stage;

  if (!self->preprocess)
    return PARENT->process(stage, taken, output, error);

  g_autoptr(NpuStageInput) input = taken;
  NpuWireBuffer out;
  GstVideoFrame frame;
  GstFlowReturn flow = gst_npu_stage_acquire(stage, input, &out, error);
  if (flow != GST_FLOW_OK)
    return flow;

  g_autoptr(GstBuffer) tensor = out.buffer;
  GstClockTime started = gst_util_get_timestamp();
  if (!npu_frame_map(&frame, &self->info, input->buffer, GST_MAP_READ, error))
    return GST_FLOW_ERROR;

  gboolean written = write_tensor(self, &frame, &out, error);
  gst_video_frame_unmap(&frame);
  if (!written)
    return GST_FLOW_ERROR;
  gst_npu_stage_count_frame(stage, started);
  *output = g_steal_pointer(&tensor);
  return GST_FLOW_OK;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  g_atomic_int_set(&((GstNpuProcessCvu *)object)->n_threads, (gint)g_value_get_uint(value));
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  g_value_set_uint(value, (guint)g_atomic_int_get(&((GstNpuProcessCvu *)object)->n_threads));
}

static void gst_npu_process_cvu_class_init(GstNpuProcessCvuClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstNpuStageClass *stage_class = GST_NPU_STAGE_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  stage_class->can_run = can_run;
  stage_class->open = open_preprocess;
  stage_class->close = close_preprocess;
  stage_class->negotiate = negotiate;
  stage_class->process = preprocess;
  gst_npu_stage_class_describe(stage_class, NPU_VIDEO_CAPS "; " NPU_TENSOR_SINK_CAPS,
                               NPU_TENSOR_CAPS, "NPU preprocessor",
                               "Resizes, converts, normalises, quantises and tiles in one pass");
  g_object_class_install_property(
      object_class, PROP_N_THREADS,
      g_param_spec_uint("n-threads", "Threads",
                        "Threads that share each frame's preprocessing (0: one for each core)", 0,
                        64, 1,
                        G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY));
}

static void gst_npu_process_cvu_init(GstNpuProcessCvu *self) {
  self->n_threads = 1;
}
