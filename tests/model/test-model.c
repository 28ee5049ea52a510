/* Finding engines, and what a model says of itself. */
#include <npu/engine.h>
#include <unistd.h>

#include "tests/model/helpers.h"

static void assert_quant(const sima_ev_tensor_desc *desc, gfloat scale, gint32 zero_point) {
  ck_assert_int_eq(desc->quant.scheme, SIMA_EV_QUANT_PER_TENSOR_AFFINE);
  ck_assert_float_eq(desc->quant.scale, scale);
  ck_assert_int_eq(desc->quant.zero_point, zero_point);
}

START_TEST(engines_and_devices_are_listed_with_their_faults) {
  use_spy();
  g_autoptr(GPtrArray) devices = npu_list_devices();
  ck_assert_uint_eq(devices->len, 3);
  const NpuDevice *old = devices->pdata[0], *second = devices->pdata[2];
  ck_assert(g_str_equal(old->engine, "old") && !old->name);
  assert_contains(old->description, "built for version 0 of the engine interface");
  ck_assert(second->id == 2 && g_str_equal(second->engine, "spy"));
  ck_assert_str_eq(second->name, "second");
}
END_TEST

START_TEST(a_missing_engine_or_device_lists_what_there_is) {
  use_spy();
  assert_fails(try_model(NULL, "tensorrt", "", &error), NPU_ERROR_NOT_FOUND,
               "no engine \"tensorrt\"; installed: old, spy");
  assert_fails(npu_model_new(NULL, "spy", "npu", NULL, 0, &error), NPU_ERROR_NOT_FOUND,
               "no device \"npu\"; present: first, second");
  assert_fails(try_model("identity.onnx", NULL, "", &error), NPU_ERROR_UNSUPPORTED,
               "identity.onnx: no engine reads");
  assert_fails(try_model(NULL, NULL, "", &error), NPU_ERROR_INVALID, "no model file");
  g_autoptr(NpuModel) model = npu_model_new(NULL, "spy", "SECOND", NULL, 0, NULL);
  ck_assert_str_eq(npu_model_get_device(model), "second");
  ck_assert_uint_eq(npu_model_get_id(model), 0);
}
END_TEST

START_TEST(the_newest_library_in_the_first_folder_is_chosen) {
  g_autofree gchar *folder = test_tmp_path("");
  g_autofree gchar *path = g_strconcat("/nowhere::", folder, NULL);
  g_setenv("NPU_LIBRARY_PATH", path, TRUE);
  assert_fails(npu_engine_open_library("libmaker.so", "libmaker.so.1", &error), NPU_ERROR_NOT_FOUND,
               "libmaker.so is not in /nowhere, ");
  g_free(test_write_file("libmaker.so.1.9", "damaged", -1));
  g_free(test_write_file("libmaker.so.1.10", "damaged", -1));
  g_free(test_write_file("libmaker.so.debug", "damaged", -1));
  assert_fails(npu_engine_open_library("libmaker.so", "libmaker.so.1", &error),
               NPU_ERROR_UNSUPPORTED, "libmaker.so.1.10");
  assert_ok(npu_engine_open_library("libm.so", "libm.so.6", &error));
}
END_TEST

START_TEST(a_library_that_cannot_be_used_gives_one_error) {
  g_autofree gchar *folder = test_tmp_path("");
  g_free(test_write_file("libonnxruntime.so.1.32.0", "damaged", -1));
  g_setenv("NPU_LIBRARY_PATH", folder, TRUE);
  assert_fails(try_model("identity.onnx", "onnxruntime", "", &error), NPU_ERROR_UNSUPPORTED,
               "identity.onnx: engine \"onnxruntime\" cannot start: cannot load ");
}
END_TEST

START_TEST(a_model_describes_itself_before_launch) {
  g_autoptr(NpuModel) first = new_model("identity.onnx", NULL, "");
  g_autoptr(NpuModel) model = new_model("detector.onnx", NULL, "");
  ck_assert(npu_model_get_id(first) == 0 && npu_model_get_id(model) == 1);
  ck_assert(g_str_has_suffix(npu_model_get_path(model), "/detector.onnx"));
  ck_assert_str_eq(npu_model_get_engine(model), "onnxruntime");
  ck_assert_str_eq(npu_model_get_device(model), "cpu");
  ck_assert_str_eq(npu_model_get_metadata(model, "task"), "detect");
  ck_assert_ptr_null(npu_model_get_metadata(model, "author"));
  ck_assert_uint_eq(npu_model_get_n_tensors(model, NPU_INPUT), 1);
  ck_assert_str_eq(npu_model_get_tensor_name(model, NPU_OUTPUT, 0), "output0");
  ck_assert_int_eq(npu_model_find_tensor(model, NPU_INPUT, "images"), 0);
  ck_assert_int_eq(npu_model_find_tensor(model, NPU_OUTPUT, "images"), -1);
  assert_form(npu_model_get_tensor(model, NPU_INPUT, 0), "float32 [1,3,64,64] NCHW");
  ck_assert_uint_eq(npu_model_get_tensor(model, NPU_OUTPUT, 0)->storage.nbytes, 448);
  ck_assert_ptr_null(npu_model_get_tensor(model, NPU_OUTPUT, 1));
  ck_assert(!npu_model_is_launched(model) && npu_model_get_depth(model) == 0);
  ck_assert_str_eq(g_getenv("ORT_DISABLE_TELEMETRY"), "1");
}
END_TEST

START_TEST(scales_come_from_metadata_or_edge_nodes) {
  g_autoptr(NpuModel) tagged = new_model("identity-uint8.onnx", NULL, "");
  assert_quant(npu_model_get_tensor(tagged, NPU_OUTPUT, 0), 0.5f, 128);
  g_autoptr(NpuModel) edged = new_model("quantised.onnx", NULL, "");
  assert_quant(npu_model_get_tensor(edged, NPU_INPUT, 0), 0.5f, -3);
  assert_quant(npu_model_get_tensor(edged, NPU_OUTPUT, 0), 0.25f, 128);

  g_autoptr(NpuModel) per_axis = new_model("per-axis.onnx", NULL, "");
  const sima_ev_quant_desc *quant = &npu_model_get_tensor(per_axis, NPU_INPUT, 0)->quant;
  ck_assert(quant->scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE && quant->quant_axis == 1);
  const gfloat *scales = (gpointer)(guintptr)quant->scale_addr;
  const gint32 *zero_points = (gpointer)(guintptr)quant->zero_point_addr;
  ck_assert(scales[0] == 0.5f && scales[1] == 2 && zero_points[0] == 1 && zero_points[1] == -1);
}
END_TEST

START_TEST(free_axes_are_marked_and_can_be_fixed) {
  g_autoptr(NpuModel) model = new_model("pool.onnx", NULL, "");
  assert_form(npu_model_get_tensor(model, NPU_INPUT, 0), "float32 [?,3,?,?] NCHW");
  ck_assert_str_eq(npu_model_get_axis_name(model, NPU_INPUT, 0, 2), "height");
  ck_assert_ptr_null(npu_model_get_axis_name(model, NPU_INPUT, 0, 1));
  assert_fails(npu_model_resolve_outputs(model, &error), NPU_ERROR_STATE, "must be fixed first");
  assert_fails(npu_model_set_input_shape(model, 0, SIZES(1, 4, 8, 8), &error), NPU_ERROR_INVALID,
               "axis 1 cannot be 4");
  assert_fails(npu_model_set_input_shape(model, 0, SIZES(3, 8, 8), &error), NPU_ERROR_INVALID,
               "4 axes, not 3");
  assert_fails(npu_model_set_input_shape(model, 0, SIZES(G_MAXINT64, 3, 8, 8), &error),
               NPU_ERROR_LIMIT, "4 GiB");
  assert_ok(npu_model_set_input_shape(model, 0, SIZES(2, 3, 8, 12), &error));
  assert_form(npu_model_get_tensor(model, NPU_OUTPUT, 0), "float32 [2,3,?,?] NCHW");
  assert_ok(npu_model_resolve_outputs(model, &error));
  assert_form(npu_model_get_tensor(model, NPU_OUTPUT, 0), "float32 [2,3,4,6] NCHW");

  g_autoptr(NpuModel) unknowable = new_model("nonzero.onnx", NULL, "");
  assert_ok(npu_model_resolve_outputs(unknowable, &error));
  assert_form(npu_model_get_tensor(unknowable, NPU_OUTPUT, 0), "int64 [1,?]");
}
END_TEST

START_TEST(inner_tensors_become_outputs) {
  g_autoptr(NpuModel) model = new_model("detector.onnx", NULL, "");
  assert_fails(npu_model_select_outputs(model, NAMES("scores", "logits"), &error),
               NPU_ERROR_INVALID, "no output or inner tensor \"logits\"");
  assert_fails(npu_model_select_outputs(model, NAMES("scores", "scores"), &error),
               NPU_ERROR_INVALID, "named twice");
  ck_assert_str_eq(npu_model_get_tensor_name(model, NPU_OUTPUT, 0), "output0");
  assert_ok(npu_model_select_outputs(model, NAMES("scores", "output0", "boxes"), &error) &&
            npu_model_resolve_outputs(model, &error));
  assert_form(npu_model_get_tensor(model, NPU_OUTPUT, 0), "float32 [1,3,4,4] NCHW");
  assert_form(npu_model_get_tensor(model, NPU_OUTPUT, 1), "float32 [1,7,16]");
  assert_form(npu_model_get_tensor(model, NPU_OUTPUT, 2), "float32 [1,4,4,4] NCHW");
}
END_TEST

START_TEST(bad_files_and_options_give_one_clear_error) {
  g_autofree gchar *text = test_write_file("text.onnx", "<html>Not Found</html>", -1);
  g_autofree gchar *pointer = test_write_file("lfs.onnx", "version https://git-lfs.x/spec", -1);
  g_autofree gchar *empty = test_write_file("empty.onnx", "", -1), *folder = test_tmp_path("");
  assert_fails(try_model("absent.onnx", NULL, "", &error), NPU_ERROR_NOT_FOUND, "absent.onnx: ");
  assert_fails(try_model("absent.onnx", "onnxruntime", "", &error), NPU_ERROR_NOT_FOUND,
               "absent.onnx: cannot read");
  assert_fails(try_model(text, "onnxruntime", "", &error), NPU_ERROR_INVALID,
               "text.onnx: this is not an ONNX model");
  assert_fails(try_model(pointer, "onnxruntime", "", &error), NPU_ERROR_INVALID, "git lfs pull");
  assert_fails(try_model(empty, "onnxruntime", "", &error), NPU_ERROR_INVALID, "it is empty");
  assert_fails(try_model(folder, "onnxruntime", "", &error), NPU_ERROR_INVALID, "regular file");

  static const gchar *const options[][2] = {
      {"optimisation=all", "has no option \"optimisation\"\nhint: it takes optimization, "},
      {"optimization=most", "not one of all, extended, basic, none"},
      {"core-mode=dual", "not single, multi or global"},
      {"cores=1-0", "not a list of processors"},
      {"cores=0 cores=0", "given twice"},
  };
  for (guint i = 0; i < G_N_ELEMENTS(options); i++)
    assert_fails(try_model("identity.onnx", NULL, options[i][0], &error), NPU_ERROR_INVALID,
                 options[i][1]);

  g_autoptr(NpuModel) model = new_model("unknown-op.onnx", NULL, "");
  for (guint i = 0; i < 2; i++)
    assert_fails(npu_model_launch(model, &error), NPU_ERROR_ENGINE, "NoSuchOperator");
}
END_TEST

START_TEST(a_file_is_known_by_its_content) {
  g_autofree gchar *source = test_fixture_path("identity.onnx"), *link = test_tmp_path("0123abcd");
  ck_assert_int_eq(symlink(source, link), 0);
  g_autoptr(NpuModel) model =
      launch_model(link, NULL, "optimization=none config.session.disable_prepacking=1");
  ck_assert_str_eq(npu_model_get_engine(model), "onnxruntime");
}
END_TEST

START_TEST(calls_out_of_order_are_errors) {
  g_autoptr(NpuModel) model = new_model("identity-free.onnx", NULL, "");
  NpuModelStats stats;
  assert_fails(npu_model_infer(model, NULL, 0, NULL, 0, &error), NPU_ERROR_STATE,
               "not been launched");
  assert_ok(npu_model_launch(model, &error));
  assert_fails(npu_model_launch(model, &error), NPU_ERROR_STATE, "already been launched");
  assert_fails(npu_model_set_input_shape(model, 0, SIZES(1, 3, 2, 2), &error), NPU_ERROR_STATE,
               "already been launched");
  assert_fails(npu_model_set_cores(model, NPU_CORES_GLOBAL, NULL, 0, &error), NPU_ERROR_STATE,
               "already been launched");
  assert_fails(npu_model_speed_run(model, 1, &stats, &error), NPU_ERROR_STATE, "fixed first");
  assert_ok(npu_model_dispose(model, NPU_FOREVER, &error));
  assert_fails(npu_model_launch(model, &error), NPU_ERROR_STATE, "disposed of");
  assert_fails(npu_job_new(model, NULL, 0, NULL, 0, &error), NPU_ERROR_STATE, "disposed of");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("model");
  tcase_add_test(tcase, engines_and_devices_are_listed_with_their_faults);
  tcase_add_test(tcase, a_missing_engine_or_device_lists_what_there_is);
  tcase_add_test(tcase, the_newest_library_in_the_first_folder_is_chosen);
  tcase_add_test(tcase, a_library_that_cannot_be_used_gives_one_error);
  if (have_onnxruntime()) {
    tcase_add_test(tcase, a_model_describes_itself_before_launch);
    tcase_add_test(tcase, scales_come_from_metadata_or_edge_nodes);
    tcase_add_test(tcase, free_axes_are_marked_and_can_be_fixed);
    tcase_add_test(tcase, inner_tensors_become_outputs);
    tcase_add_test(tcase, bad_files_and_options_give_one_clear_error);
    tcase_add_test(tcase, a_file_is_known_by_its_content);
    tcase_add_test(tcase, calls_out_of_order_are_errors);
  }
  return test_run("model", tcase);
}
