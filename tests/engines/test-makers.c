/* What the OpenVINO and LiteRT engines must do beyond the conformance suite. */
#include <npu/engine.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/support.h"

#define LENGTH 1024

static const gchar *const engines[] = {"openvino", "litert"};

static NpuModel *open_fixture(const gchar *name, const gchar *engine) {
  g_autofree gchar *path = test_fixture_path(name);
  g_autoptr(GError) error = NULL;
  NpuModel *model = npu_model_new(path, engine, NULL, NULL, 0, &error);
  assert_no_error(error);
  /* One lane, so that each request meets what the one before it left. */
  ck_assert(npu_model_set_cores(model, NPU_CORES_GLOBAL, NULL, 0, NULL));
  return model;
}

static void infer(NpuModel *model, const sima_ev_tensor_desc *inputs,
                  sima_ev_tensor_desc *outputs) {
  g_autoptr(GError) error = NULL;
  if (npu_model_is_launched(model) || npu_model_launch(model, &error))
    npu_model_infer(model, inputs, npu_model_get_n_tensors(model, NPU_INPUT), outputs,
                    npu_model_get_n_tensors(model, NPU_OUTPUT), &error);
  assert_no_error(error);
}

static sima_ev_tensor_desc wrap(gfloat *data, gsize count, guint rank, const gint64 *sizes) {
  sima_ev_tensor_desc desc;
  ck_assert(npu_tensor_wrap(&desc, data, count * sizeof *data, SIMA_EV_DTYPE_FP32, rank, sizes,
                            NULL, NULL));
  return desc;
}

/* A row of @value that ends where reading would fault. */
static sima_ev_tensor_desc new_row(gfloat value) {
  gsize page = sysconf(_SC_PAGESIZE);
  guint8 *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ck_assert(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  gfloat *row = (gfloat *)(pages + page) - LENGTH;
  for (guint i = 0; i < LENGTH; i++)
    row[i] = value;
  return wrap(row, LENGTH, 2, (const gint64[]){1, LENGTH});
}

static gfloat last_of(const sima_ev_tensor_desc *row) {
  return ((gfloat *)(guintptr)row->storage.addr)[LENGTH - 1];
}

START_TEST(tensors_go_by_the_signatures_names) {
  g_autoptr(NpuModel) model = open_fixture("pair.tflite", engines[_i]);
  sima_ev_tensor_desc inputs[2], outputs[] = {new_row(0), new_row(0)};
  inputs[npu_model_find_tensor(model, NPU_INPUT, "a")] = new_row(7);
  inputs[npu_model_find_tensor(model, NPU_INPUT, "b")] = new_row(2);
  infer(model, inputs, outputs);
  ck_assert_float_eq(last_of(&outputs[npu_model_find_tensor(model, NPU_OUTPUT, "sum")]), 9);
  ck_assert_float_eq(last_of(&outputs[npu_model_find_tensor(model, NPU_OUTPUT, "difference")]), 5);
}
END_TEST

START_TEST(an_unwanted_output_is_not_written_to_old_memory) {
  g_autoptr(NpuModel) both = open_fixture("pair.tflite", engines[_i]);
  g_autoptr(NpuModel) one = open_fixture("pair.tflite", engines[_i]);
  ck_assert(npu_model_select_outputs(one, (const gchar *const[]){"difference", NULL}, NULL));
  sima_ev_tensor_desc old[] = {new_row(0), new_row(0)}, difference = new_row(0);
  infer(both, (sima_ev_tensor_desc[]){new_row(1), new_row(1)}, old);
  infer(one, (sima_ev_tensor_desc[]){new_row(10), new_row(30)}, &difference);
  ck_assert_float_eq(last_of(&difference), 20);
  ck_assert_float_eq(last_of(&old[0]), 2);
  ck_assert_float_eq(last_of(&old[1]), 0);
}
END_TEST

START_TEST(scales_along_an_axis_come_from_the_file) {
  g_autoptr(NpuModel) model = open_fixture("per-axis.tflite", engines[_i]);
  const sima_ev_quant_desc *quant = &npu_model_get_tensor(model, NPU_INPUT, 0)->quant;
  ck_assert(quant->scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE && quant->quant_axis == 1);
  gfloat values[] = {-3.5f, 40}, results[2];
  sima_ev_tensor_desc input = wrap(values, 2, 2, (const gint64[]){1, 2});
  sima_ev_tensor_desc output = wrap(results, 2, 2, (const gint64[]){1, 2});
  infer(model, &input, &output);
  ck_assert_mem_eq(results, values, sizeof values);
}
END_TEST

/* The reader of TFLite files is ours, and both engines use it. */
START_TEST(damaged_files_are_read_or_refused) {
  g_autofree gchar *path = test_fixture_path("pair.tflite"), *bytes = NULL;
  gsize size;
  ck_assert(g_file_get_contents(path, &bytes, &size, NULL));
  gsize last_tensor = (gchar *)memmem(bytes, size, "Call:1", strlen("Call:1")) - bytes;
  for (gsize i = 0; i < 2 * size; i++) {
    g_autofree guint8 *copy = g_memdup2(bytes, size);
    copy[i / 2] ^= 0xff;
    g_autofree gchar *name = g_strdup_printf("%zu.tflite", i);
    g_autofree gchar *damaged = test_write_file(name, copy, (gssize)(i % 2 ? size : i / 2));
    g_autoptr(GError) error = NULL;
    g_autoptr(NpuModel) model = npu_model_new(damaged, "litert", NULL, NULL, 0, &error);
    ck_assert(model || g_str_has_prefix(error->message, damaged));
    /* A file that is cut before its last tensor cannot be described. */
    ck_assert(!model || i % 2 || i / 2 > last_tensor);
  }
}
END_TEST

START_TEST(openvino_gives_inner_tensors) {
  g_autoptr(NpuModel) model = open_fixture("detector.onnx", "openvino");
  g_autoptr(GError) error = NULL;
  if (npu_model_select_outputs(model, (const gchar *const[]){"scores", "boxes", NULL}, &error))
    npu_model_resolve_outputs(model, &error);
  assert_no_error(error);
  static gfloat image[3 * 64 * 64], scores[3 * 16], boxes[4 * 16];
  sima_ev_tensor_desc input = wrap(image, G_N_ELEMENTS(image), 4, (const gint64[]){1, 3, 64, 64});
  sima_ev_tensor_desc outputs[] = {
      wrap(scores, G_N_ELEMENTS(scores), 4, (const gint64[]){1, 3, 4, 4}),
      wrap(boxes, G_N_ELEMENTS(boxes), 4, (const gint64[]){1, 4, 4, 4})};
  image[0] = 256;
  infer(model, &input, outputs);
  ck_assert_float_eq(scores[0], 1);
  ck_assert_float_eq(boxes[1], 24);
}
END_TEST

START_TEST(openvino_gives_shapes_that_depend_on_the_data) {
  g_autoptr(NpuModel) model = open_fixture("nonzero.onnx", "openvino");
  const guint counts[] = {2, 8, 0, 3};
  for (guint turn = 0; turn < G_N_ELEMENTS(counts); turn++) {
    gfloat values[8] = {0};
    gint64 places[8];
    for (guint i = 0; i < counts[turn]; i++)
      values[7 - i] = 1;
    sima_ev_tensor_desc input = wrap(values, 8, 1, (const gint64[]){8});
    sima_ev_tensor_desc output;
    ck_assert(npu_tensor_wrap(&output, places, sizeof places, SIMA_EV_DTYPE_INT64, 2,
                              (const gint64[]){1, NPU_FREE_SIZE}, NULL, NULL));
    infer(model, &input, &output);
    ck_assert_int_eq(output.logical.sizes[1], counts[turn]);
    ck_assert(counts[turn] == 0 || places[0] == 8 - counts[turn]);
  }
}
END_TEST

int main(void) {
  /* Starting an engine here would start threads, which the forked tests would then lack. */
  g_auto(GStrv) openvino = npu_engine_find_libraries("libopenvino_c.so*");
  g_auto(GStrv) litert = npu_engine_find_libraries("libLiteRt.so*");
  if (!*openvino || !*litert) {
    puts("SKIP: needs OpenVINO and LiteRT on NPU_LIBRARY_PATH");
    return 77;
  }
  TCase *tcase = tcase_create("makers");
  tcase_set_timeout(tcase, 120);
  tcase_add_loop_test(tcase, tensors_go_by_the_signatures_names, 0, 2);
  tcase_add_loop_test(tcase, an_unwanted_output_is_not_written_to_old_memory, 0, 2);
  tcase_add_loop_test(tcase, scales_along_an_axis_come_from_the_file, 0, 2);
  tcase_add_test(tcase, damaged_files_are_read_or_refused);
  tcase_add_test(tcase, openvino_gives_inner_tensors);
  tcase_add_test(tcase, openvino_gives_shapes_that_depend_on_the_data);
  return test_run("makers", tcase);
}
