#include "benchmarks/decode/element.h"

#include <gst/check/gstharness.h>
#include <npu/gst.h>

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
  GstBuffer *heads = scene_wrap(self->scene, turn);
  g_autoptr(GstBuffer) boxes = gst_harness_push(self->harness, heads) == GST_FLOW_OK
                                   ? gst_harness_try_pull(self->harness)
                                   : NULL;
  guint32 count = 0;

  if (!boxes || !gst_buffer_extract(boxes, 0, &count, sizeof count) || count == 0)
    g_error("npuboxdecode gave no boxes; GST_DEBUG=2 says why");
}

static void element_free(gpointer data) {
  gst_harness_teardown(((Element *)data)->harness);
  g_free(data);
}

BenchCase *bench_add_decode_element(BenchGroup *group, const Scene *scene) {
  Element *self = g_new0(Element, 1);
  g_autoptr(GError) error = NULL;

  self->scene = scene;
  fill_table(self);
  g_autoptr(NpuPlan) plan = npu_plan_new_static(&self->table, &error);
  bench_check(error);
  g_autoptr(GstElement) element = gst_element_factory_make("npuboxdecode", NULL);
  if (!element)
    g_error("npuboxdecode is not on GST_PLUGIN_PATH; use ./dev bench");
  g_autoptr(GstContext) context = npu_gst_context_new(plan);
  gst_element_set_context(gst_object_ref_sink(element), context);
  self->harness = gst_harness_new_with_element(element, "sink", "src");
  gst_harness_set_src_caps_str(self->harness, "application/octet-stream");
  return bench_add(group, BENCH_OURS, "npuboxdecode", run_element, self, element_free);
}
