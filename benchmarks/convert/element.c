#include "benchmarks/convert/element.h"

#include "benchmarks/harness.h"

#define MAX_TENSORS 6

/* The names' indices. Tensors are numbered, and an output has its input's name. */
enum {
  INPUT_SEGMENT = MAX_TENSORS,
  OUTPUT_SEGMENT
};

struct ConvertElement {
  SimaPluginLogicalInput inputs[MAX_TENSORS];
  SimaPluginInputBinding bindings[MAX_TENSORS];
  SimaPluginLogicalTensor outputs[MAX_TENSORS];
  SimaPluginOutputRoute routes[MAX_TENSORS];
  SimaPluginQuantSpec input_quant[MAX_TENSORS], output_quant[MAX_TENSORS];
  gfloat multipliers[MAX_TENSORS];
  SimaPluginPhysicalBuffer from, to;
  SimaPluginStageSpec row;
  NpuStageTable table;
  GstHarness *harness;
};

static SimaPluginQuantSpec quant_of(const sima_ev_tensor_desc *desc) {
  return (SimaPluginQuantSpec){SIMA_PLUGIN_QUANT_PER_TENSOR, 0, &desc->quant.scale, 1,
                               &desc->quant.zero_point,      1};
}

static void add_tensor(ConvertElement *self, guint i, const sima_ev_tensor_desc *from,
                       const sima_ev_tensor_desc *to) {
  self->inputs[i] = (SimaPluginLogicalInput){i, NPU_NO_NAME, 0, *from,
                                             from->quant.scheme ? &self->input_quant[i] : NULL};
  self->outputs[i] =
      (SimaPluginLogicalTensor){i, NPU_NO_NAME, 0, i, to->quant.scheme ? (gint)i : -1, *to};
  self->input_quant[i] = quant_of(&self->inputs[i].desc);
  self->output_quant[i] = quant_of(&self->outputs[i].desc);
  self->bindings[i] = (SimaPluginInputBinding){i, NPU_NO_NAME, .required = TRUE};
  self->routes[i] = (SimaPluginOutputRoute){i, i, OUTPUT_SEGMENT};
  self->from.size_bytes += from->storage.nbytes;
  self->to.size_bytes += to->storage.nbytes;
}

static void describe_row(ConvertElement *self, guint count) {
  static const gchar *const names[] = {"0", "1", "2", "3", "4", "5", "input", "output"};
  gboolean inwards = self->inputs[0].desc.dtype == SIMA_EV_DTYPE_FP32;
  gboolean quantised = self->inputs[0].quant || self->outputs[0].quant_index >= 0;

  self->row = (SimaPluginStageSpec){
      .element_name = "convert",
      .logical_stage_id = "convert",
      .plugin_kind = inwards ? "npuquanttess" : "npudetessdequant",
      .kernel_kind = inwards ? (quantised ? "quanttess" : "casttess")
                             : (quantised ? "detessdequant" : "detesscast"),
      .name_table = names,
      .name_table_len = G_N_ELEMENTS(names),
      .logical_inputs = self->inputs,
      .logical_inputs_len = count,
      .input_bindings = self->bindings,
      .input_bindings_len = count,
      .physical_inputs = &self->from,
      .physical_inputs_len = 1,
      .physical_outputs = &self->to,
      .physical_outputs_len = 1,
      .logical_outputs = self->outputs,
      .logical_outputs_len = count,
      .output_order = self->routes,
      .output_order_len = count,
      .output_quant = self->output_quant,
      .output_quant_len = quantised && inwards ? count : 0,
      .payload_kind =
          inwards ? SIMA_PLUGIN_STAGE_PAYLOAD_QUANTTESS : SIMA_PLUGIN_STAGE_PAYLOAD_DETESSDEQUANT,
      .payload.quant = {SIMA_EV_ROUND_DEFAULT, self->multipliers,
                        self->multipliers[0] != 0 ? count : 0},
  };
  self->table =
      (NpuStageTable){NPU_STAGE_ABI_VERSION, sizeof self->row, "benchmark", &self->row, 1};
}

ConvertElement *convert_element_new(const sima_ev_tensor_desc *from, const sima_ev_tensor_desc *to,
                                    guint count, gfloat multiplier) {
  ConvertElement *self = g_new0(ConvertElement, 1);

  g_assert(count <= MAX_TENSORS);
  self->from = (SimaPluginPhysicalBuffer){INPUT_SEGMENT, .source_index = -1};
  self->to = (SimaPluginPhysicalBuffer){OUTPUT_SEGMENT, .device_kind = SIMA_PLUGIN_DEVICE_KIND_CPU,
                                        .source_index = -1};
  for (guint i = 0; i < count; i++) {
    add_tensor(self, i, &from[i], &to[i]);
    self->multipliers[i] = multiplier;
  }
  describe_row(self, count);

  self->harness = harness_new_for_table(&self->table);
  gst_harness_set_src_caps_str(self->harness, "application/octet-stream");
  return self;
}

void convert_element_free(ConvertElement *self) {
  gst_harness_teardown(self->harness);
  g_free(self);
}

const gchar *convert_element_get_name(const ConvertElement *self) {
  return self->row.plugin_kind;
}

void convert_element_run(ConvertElement *self, const guint8 *input, const guint8 *wanted) {
  g_autoptr(GstBuffer) output =
      harness_pass(self->harness, harness_wrap(input, self->from.size_bytes));

  if (wanted && gst_buffer_memcmp(output, 0, wanted, self->to.size_bytes) != 0)
    g_error("%s and the converter disagree", self->row.plugin_kind);
}
