/* What both forms plan. Every plan here also makes the round trip through its long form. */
#include <npu/model.h>

#include "runtime/tensor/tensor.h"
#include "tests/manifest/plans.h"

static void assert_kernels(const NpuPlan *plan, const gchar *expected) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  g_autoptr(GString) kernels = g_string_new(NULL);

  for (guint i = 0; i < table->stages_len; i++)
    g_string_append_printf(kernels, "%s%s", i > 0 ? " " : "", table->stages[i].kernel_kind);
  ck_assert_str_eq(kernels->str, expected);
}

static void assert_tensor(const sima_ev_tensor_desc *desc, const gchar *expected) {
  g_autofree gchar *text = npu_tensor_to_string(desc);

  ck_assert_str_eq(text, expected);
}

START_TEST(board_has_its_sizes) {
  g_autoptr(NpuPlan) plan = plan_sample("board");
  const SimaPluginStageSpec *unpack = get_stage(plan, "unpack");

  ck_assert_uint_eq(get_stage(plan, "pack")->physical_outputs[0].size_bytes, 3072);
  ck_assert_int_eq(get_stage(plan, "mla")->physical_outputs[0].device_kind,
                   SIMA_PLUGIN_DEVICE_KIND_MLA);
  ck_assert_uint_eq(unpack->physical_inputs_len, 1);
  ck_assert_int_eq(unpack->logical_inputs[1].desc.storage.storage_offset_bytes, 1024);
  ck_assert_uint_eq(unpack->logical_inputs[1].desc.storage.nbytes, 512);
  assert_tensor(&unpack->logical_outputs[1].desc, "float32 [1,4,4,3] NHWC dense");
  ck_assert_uint_eq(unpack->output_order[0].output_slot, 1);
}
END_TEST

START_TEST(graph_is_sorted_and_bound) {
  g_autoptr(NpuPlan) plan = plan_sample("graph");
  const SimaPluginStageSpec *join = get_stage(plan, "join");
  const gint64 sizes[] = {GINT64_TO_LE(G_GINT64_CONSTANT(-9007199254740993)), GINT64_TO_LE(640)};

  assert_kernels(plan, "preproc detessdequant cast");
  for (guint i = 0; i < 4; i++) {
    ck_assert_uint_eq(join->input_bindings[i].sink_pad, MIN(i, 2));
    ck_assert_int_eq(join->input_bindings[i].required, i == 0);
  }
  ck_assert_int_eq(join->physical_inputs[0].source_offset, 32);
  ck_assert_int_eq(join->logical_inputs[1].desc.storage.storage_offset_bytes, 0);
  ck_assert_mem_eq(join->logical_inputs[2].value, sizes, sizeof sizes);
  ck_assert_mem_eq(join->logical_inputs[3].value, "\x00\x38\x00\x38\x00\x38", 6);
  ck_assert_str_eq(npu_stage_name(join, join->output_order[0].cm_output_name), "cm0");
  ck_assert_str_eq(join->required_preprocess_meta_fields[0], "preproc_original_width");
  ck_assert_uint_eq(get_stage(plan, "right")->physical_outputs[0].memory_flags,
                    SIMA_PLUGIN_MEMORY_ZEROED);
}
END_TEST

START_TEST(decode_keys_reach_the_payload) {
  g_autoptr(NpuPlan) plan = plan_sample("detector");
  const SimaPluginBoxDecodeStagePayload *decode = &get_stage(plan, "decode")->payload.boxdecode;
  const gfloat thresholds[] = {-1, -1, -1, 0.75F, -1};
  const guint keep[] = {2, 0};

  assert_kernels(plan, "preproc infer boxdecode");
  ck_assert(decode->threshold == 0.3F && decode->nms_iou == 0.45F && decode->top_k == 100);
  ck_assert(decode->canvas_width == 64 && decode->num_classes == 5 && decode->agnostic_nms);
  ck_assert_uint_eq(decode->keep_classes_len, G_N_ELEMENTS(keep));
  ck_assert(decode->keep_classes[0] == keep[0] && decode->keep_classes[1] == keep[1]);
  for (gsize i = 0; i < G_N_ELEMENTS(thresholds); i++)
    ck_assert_float_eq(decode->class_thresholds[i], thresholds[i]);
}
END_TEST

#define BOARD                                                                                      \
  "stages:\n"                                                                                      \
  "- {kernel: quanttess, inputs: [{name: x, shape: [1,64,64,3], axes: NHWC}],\n"                   \
  "   outputs: [{scale: 0.004, zero-point: -128, tile: [64,13,3]}]}\n"                             \
  "- {kernel: infer, outputs: [{name: raw, dtype: int8, shape: [1,128]}]}\n"                       \
  "- {kernel: dequant, inputs: [{name: head, from: infer.raw, offset: 16, dtype: int8,\n"          \
  "   shape: [1,7,16], scale: 0.5}]}\n"                                                            \
  "preprocess: {color: bgr}\ndecode: {type: yolov8, num-classes: 3}\n"

START_TEST(sections_join_stages) {
  g_autoptr(NpuPlan) fused = plan_text(BOARD);
  g_autoptr(NpuPlan) apart = plan_text(BOARD "fuse: none");
  const NpuStageTable *table = npu_plan_get_table(fused);
  const SimaPluginStageSpec *decode = get_stage(fused, "decode");

  ck_assert_ptr_eq(npu_stage_find_source(table, get_stage(fused, "infer"), 0),
                   get_stage(fused, "preprocess"));
  ck_assert_ptr_eq(npu_stage_find_source(table, decode, 0), get_stage(fused, "infer"));
  ck_assert_int_eq(decode->logical_inputs[0].desc.storage.storage_offset_bytes, 16);
  assert_kernels(apart, "preproc quanttess infer dequant boxdecode");
  table = npu_plan_get_table(apart);
  for (guint i = 1; i < table->stages_len; i++)
    ck_assert_ptr_eq(npu_stage_find_source(table, &table->stages[i], 0), &table->stages[i - 1]);
}
END_TEST

#define CONTRACT                                                                                   \
  "model:\n  path: detector.onnx\n  engine: emulator\n"                                            \
  "  inputs: [{dtype: int8, axes: NHWC, scale: 0.004, zero-point: -128, tile: [64,13,3]}]\n"
#define INNER "  outputs: [{name: head, dtype: bf16, axes: NHWC, layout: blocked}]\n"
#define WHOLE "  outputs: [{name: output0, dtype: int8, scale: 0.5}]\n"
#define DECODE "decode: {type: yolov8}\n"

static const struct {
  const gchar *text, *kernels, *input, *output; /* the model's first of each */
} planned[] = {
    {"model: {path: detector.onnx}\n" DECODE, "preproc infer boxdecode",
     "float32 [1,3,64,64] NCHW dense", "float32 [1,7,16] dense"},
    {"model: {path: detector-batch.onnx, inputs: [{shape: [4,3,-1,-1]}]}", "preproc infer",
     "float32 [4,3,64,64] NCHW dense", "float32 [4,7,16] dense"},
    {"model: {path: detector.onnx}\npreprocess: none", "infer"},
    {"model: {path: identity-fp16.onnx}", "cast infer cast"},
    {"model: {path: quantised.onnx}", "quant infer dequant",
     "int8 [1,8] dense scale 0.5 zero-point -3", "uint8 [1,8] dense scale 0.25 zero-point 128"},
    {"model: {path: per-axis.onnx}", "quant infer"},
    {"model: {path: identity-uint8.onnx}", "preproc infer dequant"},
    {"model: {path: pool.onnx, inputs: [{name: input, shape: [1,3,20,30]}]}", "preproc infer"},
    {"model: {path: append.onnx, inputs: [{name: past, shape: [1,3], value: [7,8,9]},\n"
     "  {name: new, shape: [1,2]}]}",
     "infer", NULL, "int64 [1,5] dense"},
    {CONTRACT WHOLE DECODE, "preproc infer boxdecode",
     "int8 [1,64,64,3] NHWC compact-1x64x13x3 scale 0.004 zero-point -128"},
    {CONTRACT WHOLE DECODE "fuse: none", "preproc quanttess infer dequant boxdecode"},
    {CONTRACT WHOLE DECODE "fuse: output", "preproc quanttess infer boxdecode"},
    {CONTRACT INNER, "preproc infer detesscast", NULL, "bfloat16 [1,4,4,7] NHWC blocked-1x4x4x7"},
    {CONTRACT INNER "preprocess: none", "quanttess infer detesscast"},
    {"stages:\n- {kernel: preproc, outputs: [{shape: [1,3,64,64]}]}\n"
     "- {kernel: infer, path: detector.onnx}\n- {kernel: boxdecode, type: yolov8}",
     "preproc infer boxdecode", NULL, "float32 [1,7,16] dense"},
};

START_TEST(only_needed_stages_are_planned) {
  g_autoptr(NpuPlan) plan = plan_text(planned[_i].text);
  const SimaPluginStageSpec *infer = get_stage(plan, "infer");

  assert_kernels(plan, planned[_i].kernels);
  ck_assert(g_path_is_absolute(infer->payload.processmla.model_path));
  if (planned[_i].input)
    assert_tensor(&infer->logical_inputs[0].desc, planned[_i].input);
  if (planned[_i].output)
    assert_tensor(&infer->logical_outputs[0].desc, planned[_i].output);
}
END_TEST

static const struct {
  const gchar *text, *message;
} refused[] = {
    {"model: {path: detector.onnx, inputs: [{shape: [1,3,640,640]}]}",
     "1:47: model.inputs[0].shape gives the shape [1,3,640,640], but the model's input \"images\" "
     "is [1,3,64,64]"},
    {"model: {path: detector.onnx, inputs: [{name: image}]}", "did you mean \"images\"?"},
    {"model: {path: detector.onnx, inputs: [{dtype: int8}]}", "engine: emulator"},
    {"model: {path: detector.onnx, outputs: [head]}", "no such output"},
    {"model: {path: detector.onnx, engine: onxruntime}", "1:38: "},
    {"model: {path: detector.onnx, device: npu}", "1:38: "},
    {"model: {path: detector.onnx}\ndecode: {type: detr}", "2:16: "},
    {"model: {path: detector.onnx}\ndecode: {type: yolov8, num-classes: 80}", "2:37: "},
    {"model: {path: detector.onnx}\ndecode: {type: yolov8, keep: [gren]}", "mean \"green\"?"},
    {"model: {path: detector.onnx}\npreprocess: {color: gray}", "2:21: preprocess.color is gray"},
    {"model: {path: identity-uint8.onnx}\npreprocess: {range: [0, 1]}", "range: [-64, 63.5]"},
    {"model: {path: identity-fp16.onnx}\npreprocess: {}", "needs an input that is a picture"},
    {"model: {path: pool.onnx}", "leaves input \"input\" [1,3,?,?] with a free size"},
    {CONTRACT "  outputs: [{name: output0, dtype: int8}]", "has no \"scale\""},
    {CONTRACT "  outputs: [{name: absent}]", "absent"},
};

START_TEST(the_model_is_checked) {
  g_autofree gchar *message = refuse_text(refused[_i].text);

  assert_contains(message, refused[_i].message);
}
END_TEST

START_TEST(a_byte_input_keeps_its_levels) {
  g_autoptr(NpuPlan) plan =
      plan_text(_i == 0 ? "model: {path: identity-uint8.onnx}"
                        : "model: {path: identity-uint8.onnx, inputs: [{zero-point: "
                          "250}]}\npreprocess: {range: [0, 255]}");
  const gfloat *range = get_stage(plan, "preprocess")->payload.processcvu.range;

  ck_assert(range[0] == (_i == 0 ? -64 : -125) && range[1] == range[0] + 127.5F);
}
END_TEST

START_TEST(a_free_size_follows_the_frame) {
  g_autoptr(NpuPlan) fixed = plan_sample("detector");
  g_autoptr(NpuPlan) unchanged = npu_plan_for_frame(fixed, 100, 33, NULL);
  g_autoptr(NpuPlan) plan = plan_text("model: {path: pool.onnx}\npreprocess: {resize: none}");
  g_autoptr(NpuPlan) fitted = npu_plan_for_frame(plan, 100, 33, NULL);
  g_autoptr(NpuPlan) same = npu_plan_for_frame(fitted, 128, 64, NULL);
  const gint64 *sizes = get_stage(fitted, "infer")->logical_outputs[0].desc.logical.sizes;

  ck_assert_ptr_eq(unchanged, fixed);
  ck_assert_ptr_eq(same, fitted);
  assert_tensor(&get_stage(fitted, "preprocess")->logical_outputs[0].desc,
                "float32 [1,3,64,128] NCHW dense");
  ck_assert(sizes[2] == 32 && sizes[3] == 64);
}
END_TEST

static const gchar *const spellings[] = {
    "a\nb\nc\n",
    "\357\273\277a\r\n\r\n b \r\nc",
    "a\rb\rc\r",
    "0 a\n2\tc\n1: b\n",
    "1,a\n2,b\n3,c\n",
    "id;name\n0;\"a\"\n1;b\n2;c\n",
    "a, b, c\n",
    "a,\r\nb, \r\nc\r\n",
    "\"a\",\n'b',\n\"c\",\n",
    "0: 'a',\n1: 'b',\n2: 'c'\n",
    "[\"a\",\"b\",\"c\"]",
    "[\r\n  'a', 'b',\r\n  'c'\r\n]\r\n",
    "# names\n\"a\"\nb\nc\n\n\n",
    "{0: 'a', 1: 'b', 2: \"c\"}",
    "{\"id2label\": {\"0\": \"a\", \"2\": \"c\", \"1\": \"b\"}}"};

static void assert_labels(guint classes, const gchar *source, guint id, const gchar *expected) {
  g_autofree gchar *text =
      g_strdup_printf("stages: [{kernel: boxdecode, type: classification, labels: '%s',\n"
                      "  canvas-width: 8, canvas-height: 8, inputs: [{name: x, shape: [1, %u]}]}]",
                      source, classes);
  g_autoptr(NpuPlan) plan = plan_text(text);

  ck_assert_str_eq(get_stage(plan, "boxdecode")->payload.boxdecode.labels[id], expected);
}

START_TEST(label_files_read_alike) {
  g_autofree gchar *path = test_write_file("labels.txt", spellings[_i], -1);

  assert_labels(3, path, 0, "a");
  assert_labels(3, path, 1, "b");
  assert_labels(3, path, 2, "c");
}
END_TEST

START_TEST(names_stay_names) {
  static const gchar wide[] = "\xff\xfe\x2b\x73\r\0\n\0b\0";
  g_autofree gchar *signs = test_write_file("signs.txt", "20 km/h\n30 km/h\n", -1);
  g_autofree gchar *fish = test_write_file("fish.txt", "tench, Tinca tinca\ngoldfish\n", -1);
  g_autofree gchar *gaps = test_write_file("gaps.txt", "0 a\n3 d e\n", -1);
  g_autofree gchar *cat = test_write_file("cat.txt", wide, sizeof wide - 1);

  assert_labels(2, signs, 1, "30 km/h");
  assert_labels(2, fish, 0, "tench, Tinca tinca");
  assert_labels(4, gaps, 3, "d e");
  assert_labels(4, gaps, 2, "2");
  assert_labels(2, cat, 0, "猫");
  assert_labels(80, "coco", 16, "dog");
  assert_labels(91, "coco", 18, "dog");
  assert_labels(90, "COCO", 89, "toothbrush");
  assert_labels(21, "voc", 15, "person");
  assert_labels(20, "voc", 0, "aeroplane");
}
END_TEST

static gboolean has_engine(void) {
  g_autofree gchar *path = test_fixture_path("detector.onnx");
  g_autoptr(NpuModel) model = npu_model_new(path, "onnxruntime", NULL, NULL, 0, NULL);

  if (!model)
    g_print("SKIP: planning against models needs ONNX Runtime\n");
  return model != NULL;
}

int main(void) {
  TCase *tcase = tcase_create("forms");

  tcase_add_test(tcase, board_has_its_sizes);
  tcase_add_test(tcase, graph_is_sorted_and_bound);
  tcase_add_test(tcase, decode_keys_reach_the_payload);
  tcase_add_test(tcase, sections_join_stages);
  tcase_add_loop_test(tcase, label_files_read_alike, 0, G_N_ELEMENTS(spellings));
  tcase_add_test(tcase, names_stay_names);
  if (has_engine()) {
    tcase_add_loop_test(tcase, only_needed_stages_are_planned, 0, G_N_ELEMENTS(planned));
    tcase_add_loop_test(tcase, the_model_is_checked, 0, G_N_ELEMENTS(refused));
    tcase_add_loop_test(tcase, a_byte_input_keeps_its_levels, 0, 2);
    tcase_add_test(tcase, a_free_size_follows_the_frame);
  }
  return test_run("forms", tcase);
}
