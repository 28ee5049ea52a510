/* Tensor stages on bytes from files: conversions, segments, several pads and required meta. */
#include <npu/binding.h>

#include "tests/elements/rig.h"

#define SMALL "dtype: int8, shape: [1, 3, 3, 2], axes: NHWC, scale: 0.5"
#define FLOATS "dtype: float32, shape: [1, 3, 3, 2], axes: NHWC"
#define TILED SMALL ", layout: compact, tile: [2, 2, 2]"

/* The values 1 to 18, and the same in compact tiles of 2x2x2. */
static const gint8 codes[18] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18};
static const gfloat reals[18] = {0.5f, 1,    1.5f, 2,    2.5f, 3,    3.5f, 4,    4.5f,
                                 5,    5.5f, 6,    6.5f, 7,    7.5f, 8,    8.5f, 9};
static const gint8 tiles[4][16] = {
    {1, 2, 3, 4, 7, 8, 9, 10}, {5, 6, 11, 12}, {13, 14, 15, 16}, {17, 18}};

static gchar *long_form(const gchar *stages) {
  g_autofree gchar *text = g_strconcat("version: 1\nname: test\nstages:\n", stages, NULL);

  return test_write_file("long.yaml", text, -1);
}

static gchar *one_stage(const gchar *kernel, const gchar *from, const gchar *to) {
  g_autofree gchar *stage = g_strdup_printf(
      "- {id: only, kernel: %s, inputs: [{name: x, %s}], outputs: [{name: y, %s}]}\n", kernel, from,
      to);

  return long_form(stage);
}

static gchar *write_repeated(const gchar *name, gconstpointer frame, gsize size, guint count) {
  g_autoptr(GByteArray) bytes = g_byte_array_new();

  for (guint i = 0; i < count; i++)
    g_byte_array_append(bytes, frame, size);
  return test_write_file(name, bytes->len ? (gconstpointer)bytes->data : "", bytes->len);
}

static void assert_repeated(const gchar *path, gconstpointer frame, gsize size, guint count) {
  g_autofree gchar *bytes = NULL;
  gsize length;

  ck_assert(g_file_get_contents(path, &bytes, &length, NULL));
  ck_assert_uint_eq(length, size * count);
  for (guint i = 0; i < count; i++)
    ck_assert_mem_eq(bytes + i * size, frame, size);
}

static const struct {
  const gchar *element, *kernel, *from, *to;
  gconstpointer in, out;
  gsize in_size, out_size;
} conversions[] = {
    {"npuquant", "quant", FLOATS, SMALL, reals, codes, sizeof reals, sizeof codes},
    {"nputess", "tess", SMALL, TILED, codes, tiles, sizeof codes, sizeof tiles},
    {"npuquanttess", "quanttess", FLOATS, TILED, reals, tiles, sizeof reals, sizeof tiles},
    {"npuquanttess", "quant", FLOATS, SMALL, reals, codes, sizeof reals, sizeof codes},
    {"npudequant", "dequant", SMALL, FLOATS, codes, reals, sizeof codes, sizeof reals},
    {"npudetessdequant", "detessdequant", TILED, FLOATS, tiles, reals, sizeof tiles, sizeof reals},
    {"npuprocesscvu", "detess", TILED, SMALL, tiles, codes, sizeof tiles, sizeof codes},
    {"npuprocesscvu", "quanttess", FLOATS, TILED, reals, tiles, sizeof reals, sizeof tiles},
};

/* So many frames that filesink, which hoards small buffers, would exhaust a small pool. */
START_TEST(converts_a_file_in_any_chunks) {
  const gsize blocks[] = {7, conversions[_i].in_size, 4096};
  g_autofree gchar *manifest =
      one_stage(conversions[_i].kernel, conversions[_i].from, conversions[_i].to);
  g_autofree gchar *input =
      write_repeated("in.bin", conversions[_i].in, conversions[_i].in_size, 5000);
  g_autofree gchar *output = test_tmp_path("out.bin");

  for (gsize i = 0; i < G_N_ELEMENTS(blocks); i++) {
    ck_assert_pstr_eq(
        rig_launch("filesrc location=%s blocksize=%zu ! %s manifest=%s ! filesink location=%s",
                   input, blocks[i], conversions[_i].element, manifest, output),
        NULL);
    assert_repeated(output, conversions[_i].out, conversions[_i].out_size, 5000);
  }
}
END_TEST

/* 0x3f00 is 0.5 as a bfloat16. */
START_TEST(an_element_runs_every_row_that_the_checker_gives_it) {
  static const gchar *const elements[] = {"npuquant", "npudequant", "npuquanttess",
                                          "npudetessdequant", "npuprocesscvu"};
  g_autofree gchar *row = g_strdup_printf("- {kernel: cast, element: %s, inputs: [{name: x, dtype: "
                                          "float32, shape: [1]}], outputs: [{dtype: bf16}]}\n",
                                          elements[_i]);
  g_autofree gchar *manifest = long_form(row);
  g_autofree gchar *input = write_repeated("in.bin", reals, sizeof(gfloat), 1);
  g_autofree gchar *output = test_tmp_path("out.bin");

  ck_assert_pstr_eq(rig_launch("filesrc location=%s ! %s manifest=%s ! filesink location=%s", input,
                               elements[_i], manifest, output),
                    NULL);
  assert_repeated(output, &(guint16){0x3f00}, 2, 1);
}
END_TEST

START_TEST(states_both_sizes_of_a_wrong_file) {
  static const guint sizes[] = {0, 71, 73, 150};
  g_autofree gchar *manifest = one_stage("quanttess", FLOATS, TILED);
  g_autofree gchar *input = write_repeated("in.bin", "x", 1, sizes[_i]);
  g_autofree gchar *expected =
      g_strdup_printf("got %u bytes, but one frame is 72 bytes", sizes[_i]);
  g_autofree gchar *error =
      rig_launch("filesrc location=%s ! npuquanttess manifest=%s ! fakesink", input, manifest);

  ck_assert_ptr_nonnull(error);
  assert_contains(error, expected);
}
END_TEST

#define TWO_INTO_ONE(second)                                                                       \
  "- {id: left, kernel: quant, inputs: [{name: x, " FLOATS "}], outputs: [{name: q, " SMALL        \
  "}]}\n"                                                                                          \
  "- {id: right, kernel: quanttess, inputs: [{name: x, " FLOATS "}], outputs: [{name: t, " TILED   \
  "}]}\n"                                                                                          \
  "- id: join\n"                                                                                   \
  "  kernel: detessdequant\n"                                                                      \
  "  inputs: [{from: left.q}, {from: right.t" second "}]\n"                                        \
  "  outputs: [{name: a, " FLOATS "}, {name: b, " FLOATS "}]\n"                                    \
  "  output-order: [b, a]\n"

/* With no queue after the tee, and with two sources of their own. */
START_TEST(joins_two_earlier_stages) {
  g_autofree gchar *manifest = long_form(TWO_INTO_ONE(""));
  g_autofree gchar *input = write_repeated("in.bin", reals, sizeof reals, 300);
  g_autofree gchar *output = test_tmp_path("out.bin");
  g_autofree gchar *second = _i ? g_strdup_printf("filesrc location=%s", input) : g_strdup("t.");

  ck_assert_pstr_eq(
      rig_launch(
          "filesrc location=%s ! tee name=t ! npuquant manifest=%s ! npudetessdequant name=join ! "
          "filesink location=%s %s ! npuquanttess name=right manifest=%s ! join.sink_1",
          input, manifest, output, second, manifest),
      NULL);
  assert_repeated(output, reals, sizeof reals, 600);
}
END_TEST

START_TEST(needs_a_pad_unless_its_input_is_optional) {
  g_autofree gchar *manifest = long_form(_i ? TWO_INTO_ONE(", optional: true") : TWO_INTO_ONE(""));
  g_autofree gchar *input = write_repeated("in.bin", reals, sizeof reals, 1);
  g_autofree gchar *output = test_tmp_path("out.bin");
  g_autofree gchar *error = rig_launch(
      "filesrc location=%s ! npuquant manifest=%s ! npudetessdequant ! filesink location=%s", input,
      manifest, output);
  gfloat zeros_then_reals[36] = {0};

  memcpy(zeros_then_reals + 18, reals, sizeof reals);
  if (_i) {
    ck_assert_pstr_eq(error, NULL);
    assert_repeated(output, zeros_then_reals, sizeof zeros_then_reals, 1);
  } else {
    ck_assert_ptr_nonnull(error);
    assert_contains(error, "sink_1");
  }
}
END_TEST

START_TEST(asks_for_a_stage_id_when_rows_tie) {
  g_autofree gchar *manifest = long_form(
      "- {id: one, kernel: quant, inputs: [{name: x, " FLOATS "}], outputs: [{" SMALL "}]}\n"
      "- {id: two, kernel: quant, inputs: [{name: x, " FLOATS "}], outputs: [{" SMALL "}]}\n");
  g_autofree gchar *input = write_repeated("in.bin", reals, sizeof reals, 1);
  g_autofree gchar *error =
      rig_launch("filesrc location=%s ! npuquant manifest=%s ! fakesink", input, manifest);

  ck_assert_ptr_nonnull(error);
  assert_contains(error, "\"one\" (npuquant), \"two\" (npuquant)");
  ck_assert_pstr_eq(rig_launch("filesrc location=%s ! npuquant stage-id=two manifest=%s ! fakesink",
                               input, manifest),
                    NULL);
}
END_TEST

/* A GstBuffer holds sixteen memories. */
START_TEST(publishes_more_outputs_than_a_buffer_has_memories) {
  g_autoptr(GString) inputs = g_string_new(NULL), outputs = g_string_new(NULL);

  for (guint i = 0; i < 20; i++) {
    g_string_append_printf(inputs, "{name: x%u, " FLOATS "}, ", i);
    g_string_append_printf(outputs, "{name: y%u, " SMALL "}, ", i);
  }

  g_autofree gchar *stage = g_strdup_printf("- {kernel: quant, inputs: [%s], outputs: [%s]}\n",
                                            inputs->str, outputs->str);
  g_autofree gchar *manifest = long_form(stage);
  g_autofree gchar *input = write_repeated("in.bin", reals, sizeof reals, 40);
  g_autofree gchar *output = test_tmp_path("out.bin");
  ck_assert_pstr_eq(rig_launch("filesrc location=%s ! npuquant manifest=%s ! filesink location=%s",
                               input, manifest, output),
                    NULL);
  assert_repeated(output, codes, sizeof codes, 40);
}
END_TEST

START_TEST(resolves_dense_and_packed_bindings) {
  g_autofree gchar *manifest = long_form(
      "- kernel: quanttess\n"
      "  inputs: [{name: a, " FLOATS "}, {name: b, " FLOATS "}, {name: c, " FLOATS "}]\n"
      "  output-segments: [{name: both, size: 128}]\n"
      "  outputs: [{name: alone, " SMALL "}, {name: tiles, segment: both, offset: 0, " TILED "},\n"
      "            {name: beside, cm-name: cm, segment: both, offset: 80, " SMALL "}]\n"
      "  output-order: [beside, alone, tiles]\n");
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPlan) plan = npu_plan_load(manifest, &error);
  NpuCvuOutputBinding binding = NPU_CVU_OUTPUT_BINDING_INIT;

  assert_no_error(error);
  binding.output_slot = 2;
  ck_assert_uint_eq(npu_output_binding_get_physical_index(&binding), 2);

  npu_stage_get_output_binding(npu_plan_get_table(plan)->stages, 0, &binding);
  ck_assert_int_eq(binding.contract_kind, NPU_CONTRACT_PACKED);
  ck_assert_int_eq(binding.logical_output_index, 2);
  ck_assert_int_eq(binding.byte_offset, 80);
  ck_assert_uint_eq(binding.size_bytes, 18);
  ck_assert_str_eq(binding.dispatcher_name, "beside");
  ck_assert_str_eq(binding.cm_output_name, "cm");
  ck_assert_str_eq(binding.segment_name, "both");
  ck_assert_str_eq(binding.dtype, "int8");
  ck_assert_str_eq(binding.layout, "NHWC");
  ck_assert(binding.shape_len == 4 && binding.shape[3] == 2);
  npu_stage_get_output_binding(npu_plan_get_table(plan)->stages, 1, &binding);
  ck_assert_int_eq(binding.contract_kind, NPU_CONTRACT_DENSE);
  npu_stage_get_output_binding(npu_plan_get_table(plan)->stages, 2, &binding);
  ck_assert_int_eq(binding.contract_kind, NPU_CONTRACT_PACKED);
  ck_assert_uint_eq(binding.size_bytes, 64);
}
END_TEST

/* A red 128x64 frame fills the two middle rows of cells. */
START_TEST(replays_a_dump_given_the_size_of_its_frames) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autofree gchar *dump = test_tmp_path("input.bin"), *output = test_tmp_path("out.jsonl");
  g_autofree gchar *text = NULL;

  ck_assert_pstr_eq(
      rig_launch("videotestsrc pattern=red num-buffers=2 ! video/x-raw,width=128,height=64 ! "
                 "npuprocesscvu manifest=%s ! filesink location=%s",
                 manifest, dump),
      NULL);

  g_autofree gchar *error =
      rig_launch("filesrc location=%s ! npuprocessmla manifest=%s ! npuboxdecode %s ! npujson ! "
                 "filesink location=%s",
                 dump, manifest, _i ? "source-width=128 source-height=64" : "", output);
  if (!_i) {
    ck_assert_ptr_nonnull(error);
    assert_contains(error, "preproc_original_width");
    return;
  }
  ck_assert_pstr_eq(error, NULL);
  ck_assert(g_file_get_contents(output, &text, NULL, NULL));
  assert_contains(text, "\"frame\": 1");
  assert_contains(text, "[96, 32, 32, 32]");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("tensors");

  tcase_add_loop_test(tcase, converts_a_file_in_any_chunks, 0, G_N_ELEMENTS(conversions));
  tcase_add_loop_test(tcase, an_element_runs_every_row_that_the_checker_gives_it, 0, 5);
  tcase_add_loop_test(tcase, states_both_sizes_of_a_wrong_file, 0, 4);
  tcase_add_loop_test(tcase, joins_two_earlier_stages, 0, 2);
  tcase_add_loop_test(tcase, needs_a_pad_unless_its_input_is_optional, 0, 2);
  tcase_add_test(tcase, asks_for_a_stage_id_when_rows_tie);
  tcase_add_test(tcase, publishes_more_outputs_than_a_buffer_has_memories);
  tcase_add_test(tcase, resolves_dense_and_packed_bindings);
  tcase_add_loop_test(tcase, replays_a_dump_given_the_size_of_its_frames, 0, 2);
  return rig_run("tensors", tcase);
}
