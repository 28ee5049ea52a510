#include "benchmarks/preprocess/element.h"

#include "benchmarks/harness.h"
#include "benchmarks/preprocess/gstreamer.h"

struct Element {
  SimaPluginLogicalTensor output;
  SimaPluginQuantSpec quant;
  SimaPluginPhysicalBuffer segment;
  SimaPluginStageSpec row;
  NpuStageTable table;
  NpuRect frame;
  GstHarness *harness;
};

static void fill_table(Element *self, const Work *work, const sima_ev_tensor_desc *desc) {
  static const gchar *const names[] = {"images", "input"};
  static const SimaPluginOutputRoute route = {.segment_name = 1};
  const sima_ev_quant_desc *quant = &self->output.desc.quant;
  self->output = (SimaPluginLogicalTensor){
      .engine_name = NPU_NO_NAME, .quant_index = work->floats ? -1 : 0, .desc = *desc};
  self->quant = (SimaPluginQuantSpec){SIMA_PLUGIN_QUANT_PER_TENSOR, 0, &quant->scale, 1,
                                      &quant->zero_point,           1};
  self->segment =
      (SimaPluginPhysicalBuffer){.name = 1, .size_bytes = desc->storage.nbytes, .source_index = -1};
  self->row = (SimaPluginStageSpec){
      "preprocess",
      "preprocess",
      "npuprocesscvu",
      "preproc",
      names,
      G_N_ELEMENTS(names),
      .physical_outputs = &self->segment,
      .physical_outputs_len = 1,
      .logical_outputs = &self->output,
      .logical_outputs_len = 1,
      .output_order = &route,
      .output_order_len = 1,
      .output_quant = &self->quant,
      .output_quant_len = work->floats ? 0 : 1,
      .payload_kind = SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU,
      .payload.processcvu = work->payload,
  };
  self->table = (NpuStageTable){NPU_STAGE_ABI_VERSION, sizeof self->row, "bench", &self->row, 1};
}

Element *element_new(const Work *work, const sima_ev_tensor_desc *desc) {
  Element *self = g_new0(Element, 1);
  fill_table(self, work, desc);
  self->harness = harness_new_for_table(&self->table);
  self->frame = (NpuRect){0, 0, work->frames->format.width, work->frames->format.height};
  feed_caps(self->harness, work, self->frame);
  return self;
}

void element_free(Element *self) {
  gst_harness_teardown(self->harness);
  g_free(self);
}

void element_run(Element *self, const NpuImage *frame, guint8 *tensor) {
  g_autoptr(GstBuffer) buffer = feed_frame(self->harness, frame, self->frame);
  if (tensor)
    gst_buffer_extract(buffer, 0, tensor, self->segment.size_bytes);
}
