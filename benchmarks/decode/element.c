#include "benchmarks/decode/element.h"

#include "benchmarks/harness.h"

/* The heads' names, then their segment's. */
static const gchar *const names[] = {"a", "b", "c", "d", "e", "f", "heads"};

typedef struct {
  const Scene *scene;
  SimaPluginLogicalInput inputs[SCENE_MAX_HEADS];
  SimaPluginInputBinding bindings[SCENE_MAX_HEADS];
  SimaPluginQuantSpec quants[SCENE_MAX_HEADS];
  SimaPluginPhysicalBuffer segment;
  SimaPluginStageSpec row;
  NpuStageTable table;
  GstHarness *harness;
} Element;

static void fill_table(Element *self) {
  const Scene *scene = self->scene;

  for (guint i = 0; i < scene->n_heads; i++) {
    const sima_ev_quant_desc *quant = &scene->descs[i].quant;
    self->quants[i] = (SimaPluginQuantSpec){.scales = &quant->scale,
                                            .scales_len = 1,
                                            .zero_points = &quant->zero_point,
                                            .zero_points_len = 1};
    self->inputs[i] = (SimaPluginLogicalInput){.name = i,
                                               .engine_name = NPU_NO_NAME,
                                               .desc = scene->descs[i],
                                               .quant = quant->scheme ? &self->quants[i] : NULL};
    self->bindings[i] =
        (SimaPluginInputBinding){.logical_input = i, .source_stage = NPU_NO_NAME, .required = TRUE};
  }
  self->segment = (SimaPluginPhysicalBuffer){
      .name = SCENE_MAX_HEADS, .size_bytes = scene->nbytes, .source_index = -1};
  self->row = (SimaPluginStageSpec){
      .element_name = "decode",
      .logical_stage_id = "decode",
      .plugin_kind = "npuboxdecode",
      .kernel_kind = "boxdecode",
      .name_table = names,
      .name_table_len = G_N_ELEMENTS(names),
      .logical_inputs = self->inputs,
      .logical_inputs_len = scene->n_heads,
      .input_bindings = self->bindings,
      .input_bindings_len = scene->n_heads,
      .physical_inputs = &self->segment,
      .physical_inputs_len = 1,
      .payload_kind = SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE,
      .payload.boxdecode = scene->payload,
  };
  self->table = (NpuStageTable){NPU_STAGE_ABI_VERSION, sizeof self->row, "bench", &self->row, 1};
}

static void run_element(gpointer data, guint turn) {
  const Element *self = data;
  g_autoptr(GstBuffer) boxes = harness_pass(self->harness, scene_wrap(self->scene, turn));
  guint32 count = 0;

  if (!gst_buffer_extract(boxes, 0, &count, sizeof count) || count == 0)
    g_error("npuboxdecode gave no boxes; GST_DEBUG=2 says why");
}

static void element_free(gpointer data) {
  gst_harness_teardown(((Element *)data)->harness);
  g_free(data);
}

BenchCase *bench_add_decode_element(BenchGroup *group, const Scene *scene) {
  Element *self = g_new0(Element, 1);

  self->scene = scene;
  fill_table(self);
  self->harness = harness_new_for_table(&self->table);
  gst_harness_set_src_caps_str(self->harness, "application/octet-stream");
  return bench_add(group, BENCH_OURS, "npuboxdecode", run_element, self, element_free);
}
