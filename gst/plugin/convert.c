/* npuquant, nputess, npuquanttess, npudequant, npudetessdequant: tensor conversions.
 *
 *   gst-launch-1.0 filesrc location=heads.bin ! npudetessdequant manifest=board.yaml \
 *     ! filesink location=heads.f32
 *
 * They differ only in the rows that they run, by npu_element_runs(). A fused one also runs any part
 * of its conversion, so that one launch line serves a board with tiles and one without. */
#include "gst/plugin/convert.h"

#include "gst/plugin/elements.h"
#include "runtime/stage/row.h"

G_DEFINE_ABSTRACT_TYPE(GstNpuConvert, gst_npu_convert, GST_TYPE_NPU_STAGE)

static gboolean open_converters(GstNpuStage *stage, GError **error) {
  GstNpuConvert *self = (GstNpuConvert *)stage;
  const SimaPluginQuantLikeStagePayload *payload = npu_stage_quant_payload(stage->row);

  for (guint i = 0; i < stage->row->logical_outputs_len; i++) {
    sima_ev_tensor_desc from = npu_stage_input_desc(stage->row, i, NULL);
    sima_ev_tensor_desc to = npu_stage_output_desc(stage->row, i, NULL);

    self->converters[i] =
        npu_converter_new(&from, &to, payload->rounding,
                          payload->multipliers_len ? payload->multipliers[i] : 0, error);
    if (!self->converters[i])
      return FALSE;
  }
  return TRUE;
}

static void close_converters(GstNpuStage *stage) {
  GstNpuConvert *self = (GstNpuConvert *)stage;

  for (guint i = 0; i < SIMA_EV_MAX_IO; i++)
    g_clear_pointer(&self->converters[i], npu_converter_free);
}

static GstFlowReturn convert(GstNpuStage *stage, NpuInputFrame *taken, GstBuffer **output,
                             GError **error) {
  GstNpuConvert *self = (GstNpuConvert *)stage;
  const SimaPluginStageSpec *row = stage->row;
  g_autoptr(NpuInputFrame) input = taken;
  NpuOutputFrame out;
  GstFlowReturn flow = gst_npu_stage_acquire(stage, input, &out, error);

  if (flow != GST_FLOW_OK)
    return flow;

  GstClockTime started = gst_util_get_timestamp();
  for (guint i = 0; i < row->logical_outputs_len; i++)
    npu_converter_run(self->converters[i], npu_input_frame_get_segment(input, row, i),
                      out.segments[row->logical_outputs[i].physical_index]);
  gst_npu_stage_count_frame(stage, started);
  *output = out.buffer;
  return GST_FLOW_OK;
}

static void gst_npu_convert_class_init(GstNpuConvertClass *klass) {
  klass->parent_class.open = open_converters;
  klass->parent_class.close = close_converters;
  klass->parent_class.process = convert;
}

static void gst_npu_convert_init(GstNpuConvert *self) {
}

typedef struct {
  const gchar *name, *type_name, *long_name, *description;
} Conversion;

static const Conversion conversions[] = {
    {"npuquant", "GstNpuQuant", "NPU quantiser", "Quantises tensors"},
    {"nputess", "GstNpuTess", "NPU tessellator", "Lays tensors out in a device's tiles"},
    {"npuquanttess", "GstNpuQuantTess", "NPU quantiser and tessellator",
     "Turns float tensors into a device's input, in one pass"},
    {"npudequant", "GstNpuDequant", "NPU dequantiser", "Turns quantised tensors into floats"},
    {"npudetessdequant", "GstNpuDetessDequant", "NPU detessellator and dequantiser",
     "Turns a device's output into dense float tensors, in one pass"},
};

static void conversion_class_init(gpointer klass, gpointer data) {
  const Conversion *conversion = data;

  gst_npu_stage_class_describe(klass, NPU_TENSOR_SINK_CAPS, NPU_TENSOR_SRC_CAPS,
                               conversion->long_name, conversion->description);
}

gboolean gst_npu_register_conversions(GstPlugin *plugin) {
  for (gsize i = 0; i < G_N_ELEMENTS(conversions); i++) {
    GTypeInfo info = {
        .class_size = sizeof(GstNpuConvertClass),
        .class_init = conversion_class_init,
        .class_data = &conversions[i],
        .instance_size = sizeof(GstNpuConvert),
    };
    GType type =
        g_type_register_static(gst_npu_convert_get_type(), conversions[i].type_name, &info, 0);

    if (!gst_npu_register(plugin, conversions[i].name, type))
      return FALSE;
  }
  return TRUE;
}
