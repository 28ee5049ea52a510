/* Faults in tables: compiled-in ones, by damaging a good table, and written ones, at their places.
 */
#include "tests/manifest/plans.h"

/* A writable copy of samples/board.yaml's table. */
typedef struct {
  NpuStageTable table;
  SimaPluginStageSpec stages[3];
  /* Of the last stage. */
  SimaPluginLogicalInput inputs[2];
  SimaPluginInputBinding bindings[2];
  SimaPluginLogicalTensor outputs[2];
  SimaPluginPhysicalBuffer views[1];
  SimaPluginPhysicalBuffer segments[2];
  SimaPluginOutputRoute order[2];
} Copy;

static void copy_table(Copy *copy, const NpuStageTable *table) {
  SimaPluginStageSpec *last = &copy->stages[2];

  copy->table = *table;
  copy->table.stages = memcpy(copy->stages, table->stages, sizeof copy->stages);
  last->logical_inputs = memcpy(copy->inputs, last->logical_inputs, sizeof copy->inputs);
  last->input_bindings = memcpy(copy->bindings, last->input_bindings, sizeof copy->bindings);
  last->logical_outputs = memcpy(copy->outputs, last->logical_outputs, sizeof copy->outputs);
  last->physical_inputs = memcpy(copy->views, last->physical_inputs, sizeof copy->views);
  last->physical_outputs = memcpy(copy->segments, last->physical_outputs, sizeof copy->segments);
  last->output_order = memcpy(copy->order, last->output_order, sizeof copy->order);
}

/* Returns what the message must hold, or NULL past the last damage. */
static const gchar *damage(Copy *copy, guint which) {
  static const gchar *const fields[] = {"preproc_colour"};
  SimaPluginStageSpec *last = &copy->stages[2];
  SimaPluginStageSpec first = copy->stages[0];

#define DAMAGE(change, message)                                                                    \
  if (which-- == 0)                                                                                \
  return ((change), (message))
  DAMAGE(copy->table.abi_version++, "version 2");
  DAMAGE(copy->table.stage_size -= 8, "gst-npu codegen");
  DAMAGE(copy->table.stages_len = 0, "no stages");
  DAMAGE(last->logical_stage_id = "mla", "same id");
  DAMAGE(last->kernel_kind = "fft", "no kernel \"fft\"");
  DAMAGE(last->kernel_kind = "quanttess", "npudetessdequant cannot run");
  DAMAGE(last->payload_kind = SIMA_PLUGIN_STAGE_PAYLOAD_QUANT, "payload kind");
  DAMAGE(last->name_table = NULL, "name_table is NULL");
  DAMAGE(last->logical_inputs_len = 33, "the limit is 32");
  DAMAGE(last->input_bindings_len = 1, "2 inputs but 1 bindings");
  DAMAGE(copy->inputs[0].name = 99, "not in the name table");
  DAMAGE(copy->inputs[0].physical_index = 1, "no segment 1");
  DAMAGE(copy->inputs[0].quant = NULL, "quantised");
  DAMAGE(copy->inputs[0].desc.quant.scale = 3, "different quantisations");
  DAMAGE(copy->inputs[0].desc.storage.addr = 64, "no address");
  DAMAGE(copy->inputs[1].desc.storage.storage_offset_bytes++, "out of bounds");
  DAMAGE(copy->bindings[0].source_slot = 1, "no output in slot 1");
  DAMAGE(copy->bindings[0].source_stage = 0, "no stage \"boxes\"");
  DAMAGE(copy->bindings[1].sink_pad = 2, "pad");
  DAMAGE(copy->views[0].source_offset = 16, "out of bounds");
  DAMAGE(copy->views[0].source_index = -1, "not a view");
  DAMAGE(copy->outputs[1].physical_index = 0, "overlap output \"boxes\"");
  DAMAGE(copy->outputs[1].output_slot = 0, "slot 0 is taken");
  DAMAGE(copy->outputs[1].quant_index = 5, "no output_quant 5");
  DAMAGE(copy->segments[0].size_bytes++, "not marked as zeroed");
  DAMAGE(copy->order[0] = copy->order[1], "\"boxes\" twice");
  DAMAGE((last->required_preprocess_meta_fields = fields,
          last->required_preprocess_meta_fields_len = 1),
         "no field \"preproc_colour\"");
  DAMAGE((copy->stages[0] = copy->stages[1], copy->stages[1] = first), "must come first");
#undef DAMAGE
  return NULL;
}

START_TEST(damaged_tables_are_refused) {
  g_autoptr(NpuPlan) good = plan_sample("board");

  for (guint i = 0;; i++) {
    g_autoptr(GError) error = NULL;
    g_autoptr(NpuPlan) plan = NULL;
    const gchar *expected;
    Copy copy;

    copy_table(&copy, npu_plan_get_table(good));
    expected = damage(&copy, i);
    plan = npu_plan_new_static(&copy.table, &error);
    ck_assert_msg(!plan == !!expected, "damage %u", i);
    if (!expected)
      break;
    assert_contains(error->message, expected);
  }
}
END_TEST

/* Two lines, and a stage "a" that writes "x": float32 [1,2,2,3], 48 bytes. */
#define FIRST                                                                                      \
  "stages:\n- {id: a, kernel: cast, inputs: [{name: x, shape: [1,2,2,3], axes: NHWC}]}\n"
#define RAW                                                                                        \
  "stages:\n- {id: a, kernel: cast, inputs: [{name: x, shape: [32]}], outputs: [{dtype: int8}]}\n" \
  "- {kernel: cast, inputs: [\n  {name: x, from: a.x, dtype: int8, shape: [16]},\n"

static const struct {
  const gchar *text, *message;
} written[] = {
    {FIRST "- {kernel: cast, inputs: [aa.x]}", "3:27: stages[1].inputs[0] names the stage \"aa\""},
    {FIRST "- {kernel: cast, inputs: [a.xx]}", "3:27: stage \"a\" has no output \"xx\""},
    {FIRST "- {id: a, kernel: cast}", "3:8: stages[1].id repeats the id"},
    {FIRST "- {kernel: quantess}", "did you mean \"quanttess\"?"},
    {FIRST "- {kernel: cast, element: nputess}", "3:27: nputess cannot run the kernel cast"},
    {FIRST "- {kernel: cast, color: rgb}", "3:18: unknown key \"color\" in stages[1]"},
    {FIRST "- {kernel: cast, required-meta: [preproc_orginal_width]}",
     "\"preproc_original_width\"?"},
    {FIRST "- {kernel: cast, output-order: [y]}", "3:33: stage \"cast\" has no output \"y\""},
    {FIRST "- {id: b, kernel: cast, inputs: [c]}\n- {id: c, kernel: cast}", "cycle: b -> c -> b"},
    {FIRST "- {id: b, kernel: cast, inputs: [b]}", "cycle: b -> b"},
    {FIRST "- {kernel: cast, inputs: [{from: a.x, dtype: int8}]}",
     "3:27: stage \"cast\", input \"x\": mismatched ends: it reads int8 [1,2,2,3]"},
    {FIRST "- {kernel: cast, inputs: [{from: a.x, offset: 4}]}", "out of bounds"},
    {FIRST "- {kernel: cast, output-segments: [{name: x, size: 47}]}",
     "48 bytes at offset 0 are out of bounds: segment \"x\" has 47"},
    {FIRST "- {kernel: cast, output-segments: [{name: y, size: 8}]}",
     "3:36: stage \"cast\", segment \"y\": no output"},
    {FIRST "- {kernel: cast, inputs: [a.x, {from: a.x, name: y}],\n"
           "   outputs: [{segment: s}, {segment: s, offset: 44}]}",
     "4:28: stage \"cast\", output \"y\": bytes 44 to 92 overlap output \"x\", at 0 to 48"},
    {RAW "  {name: y, from: a.x, offset: 8, dtype: int8, shape: [16]}]}",
     "5:3: stage \"cast\", input \"y\": bytes 8 to 24 overlap input \"x\", at 0 to 16"},
    {RAW "  {name: y, from: a.x, dtype: bfloat16, shape: [8]}]}", "bytes 0 to 16 overlap input"},
    {FIRST "- {kernel: quant}", "quant has nothing to quantise"},
    {FIRST "- {kernel: quant, outputs: [{scale: 1, tile: [1,1,3]}]}", "hint: use quanttess"},
    {FIRST "- {kernel: quant, outputs: [{scale: 0}]}", "3:29: "},
    {FIRST "- {kernel: quant, outputs: [{scale: [1,2]}]}", "3:29: "},
    {FIRST "- {kernel: quant, multipliers: [3], outputs: [{scale: 0.5}]}", "reciprocal"},
    {FIRST "- {kernel: cast, outputs: [{shape: [5]}]}", "3:28: stage \"cast\", output \"x\""},
    {FIRST "- {kernel: cast, outputs: [{size: 40}]}", "is 40, but this shape and layout take 48"},
    {FIRST "- {kernel: cast, outputs: [{shape: [65536, 65536, 65536]}]}", "3:28: "},
    {FIRST "- {kernel: cast, inputs: [{from: a.x, sink-pad: 1}]}", "nothing uses the pad before"},
    {FIRST "- {kernel: infer, path: absent.onnx}", "3:25: there is no model file"},
    {FIRST "- {kernel: boxdecode, type: yolox}",
     "3:3: stages[1] needs the size of the model's picture"},
    {"stages: [{kernel: cast}]", "has no inputs"},
    {"stages: [{kernel: preproc}]", "has no output"},
};

START_TEST(written_faults_have_places) {
  g_autofree gchar *message = refuse_text(written[_i].text);

  assert_contains(message, written[_i].message);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("checker");

  tcase_add_test(tcase, damaged_tables_are_refused);
  tcase_add_loop_test(tcase, written_faults_have_places, 0, G_N_ELEMENTS(written));
  return test_run("checker", tcase);
}
