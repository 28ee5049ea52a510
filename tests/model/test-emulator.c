#include <time.h>
#include <unistd.h>

#include "runtime/tensor/tensor.h"
#include "tests/model/helpers.h"

/* The detector's input and its two inner heads, as an accelerator would have them. */
static const gchar *const names[] = {"images", "boxes", "scores"};
static sima_ev_tensor_desc contract[3];
static NpuBuffer *buffers[3];
static sima_ev_tensor_desc tensors[3];

static void set_up(void) {
  static const gint64 sizes[][4] = {{1, 64, 64, 3}, {1, 4, 4, 4}, {1, 4, 4, 3}};
  const NpuLayout layouts[] = {{NPU_LAYOUT_COMPACT, {0, 16, 32}},
                               {NPU_LAYOUT_PIXEL_PADDED},
                               {NPU_LAYOUT_BLOCKED, {0, 2, 4}}};
  for (guint i = 0; i < 3; i++) {
    assert_ok(npu_tensor_init(&contract[i], SIMA_EV_DTYPE_INT8, 4, sizes[i], "NHWC", &error) &&
              npu_tensor_set_layout(&contract[i], &layouts[i], &error));
    set_quant(&contract[i], i == 1 ? 0.5f : 1.0f / 200, i == 1 ? 0 : -100);
  }
}

static NpuModel *launch_stage(const gchar *file, const gchar *engine, const gchar *options) {
  NpuModel *model;
  assert_ok((model = try_stage(file, engine, options, names, contract, &error)) &&
            npu_model_launch(model, &error));
  for (guint i = 0; i < 3; i++) {
    g_clear_pointer(&buffers[i], npu_buffer_unref);
    assert_ok(buffers[i] = npu_model_new_buffer(model, i > 0, i / 2, NULL, NPU_MEMORY_HOST,
                                                &tensors[i], &error));
    ck_assert(npu_tensor_same_format(&tensors[i], &contract[i]));
  }
  return model;
}

static gboolean run(NpuModel *model, GError **error) {
  return npu_model_infer(model, tensors, 1, tensors + 1, 2, error);
}

/* "boxes" is [1,4,4,4] in either order, so only the graph can tell that it must be transposed. */
START_TEST(a_float_model_runs_behind_a_tiled_int8_contract) {
  const gchar *engine = _i % 2 ? "onnxruntime" : "emulator";
  g_autoptr(NpuModel) model =
      launch_stage(_i / 2 ? "detector-batch.onnx" : "detector.onnx", engine, "");
  /* Green fills the second cell of the first row: the right half of the first tile. */
  gint8 *tiles = npu_buffer_get_data(buffers[0]);
  memset(tiles, -100, npu_buffer_get_size(buffers[0]));
  for (guint i = 0; i < 16 * 16; i++)
    tiles[(i / 16 * 32 + 16 + i % 16) * 3 + 1] = 100;
  assert_ok(run(model, &error));

  const gint8(*boxes)[16] = npu_buffer_get_data(buffers[1]);
  const gint8(*scores)[16] = npu_buffer_get_data(buffers[2]);
  for (guint cell = 0; cell < 16; cell++) {
    ck_assert_mem_eq(boxes[cell], ((gint8[]){16 + cell % 4 * 32, 16 + cell / 4 * 32, 32, 32}), 4);
    ck_assert_mem_eq(scores[cell], ((gint8[]){-100, cell == 1 ? 100 : -100, -100}), 3);
  }
  NpuModelStats stats;
  npu_model_get_stats(model, &stats);
  ck_assert_uint_eq(stats.converted, _i % 2 ? 3 : 0);
}
END_TEST

START_TEST(a_contract_is_checked_against_the_model) {
  assert_fails(try_stage("detector.onnx", "emulator", "", NAMES("pixels", "boxes", "scores"),
                         contract, &error),
               NPU_ERROR_INVALID, "no input \"pixels\"; it has \"images\"");
  assert_fails(try_stage("detector.onnx", "emulator", "", NAMES("images", "boxes", "output0"),
                         contract, &error),
               NPU_ERROR_INVALID, "the stage's output \"output0\": the model has float32 [1,7,16]");
  assert_fails(try_stage("detector.onnx", "emulator", "backend.speed=1", names, contract, &error),
               NPU_ERROR_INVALID, "engine \"onnxruntime\" has no option \"speed\"");
  g_autoptr(NpuModel) model =
      try_stage("detector.onnx", "emulator", "", NAMES("images", "head", "scores"), contract, NULL);
  assert_fails(npu_model_launch(model, &error), NPU_ERROR_INVALID, "[1,7,4,4]");
}
END_TEST

START_TEST(with_no_contract_it_has_the_models_own_tensors) {
  g_autoptr(NpuModel) model = new_model("detector.onnx", "emulator", "");
  ck_assert_str_eq(npu_model_get_metadata(model, "task"), "detect");
  assert_ok(npu_model_select_outputs(model, NAMES("head"), &error) &&
            npu_model_resolve_outputs(model, &error) && npu_model_launch(model, &error));
  assert_form(npu_model_get_tensor(model, NPU_OUTPUT, 0), "float32 [1,7,4,4] NCHW");
  static gfloat image[3 * 64 * 64], head[7][4][4];
  sima_ev_tensor_desc input = WRAP(image, FP32, NULL, 1, 3, 64, 64);
  sima_ev_tensor_desc output = WRAP(head, FP32, NULL, 1, 7, 4, 4);
  assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
  ck_assert_float_eq(head[0][0][3], 56);
}
END_TEST

START_TEST(with_nothing_behind_it_gives_zeros) {
  g_autoptr(NpuModel) model =
      launch_stage(_i ? "detector.onnx" : NULL, "emulator", _i ? "backend=none" : "");
  static const guint8 zeros[256];
  memset(npu_buffer_get_data(buffers[1]), 1, sizeof zeros);
  assert_ok(run(model, &error));
  ck_assert_mem_eq(npu_buffer_get_data(buffers[1]), zeros, sizeof zeros);
}
END_TEST

START_TEST(a_dump_is_replayed_in_output_order_and_in_a_loop) {
  guint8 dump[3][2][256];
  for (guint i = 0; i < 6; i++)
    memset(dump[i / 2][i % 2], i, 256);
  g_autofree gchar *path = test_write_file("dump", dump, sizeof dump);
  g_autofree gchar *options = g_strconcat("replay=", path, NULL);
  g_autoptr(NpuModel) model = launch_stage(NULL, "emulator", options);
  for (guint i = 0; i < 5; i++) {
    assert_ok(run(model, &error));
    ck_assert_mem_eq(npu_buffer_get_data(buffers[2]), dump[i % 3][0], 256);
    ck_assert_mem_eq(npu_buffer_get_data(buffers[1]), dump[i % 3][1], 256);
  }
  ck_assert_int_eq(truncate(path, 700), 0);
  assert_fails(run(model, &error), NPU_ERROR_IO, "cut short");
  assert_fails(try_stage(NULL, "emulator", options, names, contract, &error), NPU_ERROR_INVALID,
               "has 700 bytes, which is not a whole number of frames of 512 bytes");
}
END_TEST

static gdouble processor_seconds(void) {
  return (gdouble)clock() / CLOCKS_PER_SEC;
}

/* A busy machine can only make these slower, which they allow. */
START_TEST(it_sleeps_for_one_request_at_a_time) {
  g_autoptr(NpuModel) model = launch_stage(NULL, "emulator", "latency-ms=12.5 queue-depth=3");
  ck_assert_uint_eq(npu_model_get_depth(model), 6);
  NpuModelStats stats;
  gdouble before = processor_seconds();
  assert_ok(npu_model_speed_run(model, 24, &stats, &error));
  ck_assert_double_lt(processor_seconds() - before, 0.15);
  ck_assert_uint_eq(stats.completed, 24);
  ck_assert_double_le(stats.rate, 80);
  ck_assert(stats.engine_mean >= 0.0125 && stats.latency_mean >= stats.engine_mean);
  ck_assert(stats.latency_median >= 0.0125 && stats.latency_p99 >= stats.latency_median &&
            stats.latency_max == stats.latency_p99);
}
END_TEST

START_TEST(its_memory_holds_the_queue) {
  /* A request is 64 * 64 * 3 + 2 * 256 bytes. */
  npu_model_unref(launch_stage(NULL, "emulator", "queue-depth=2 memory-size=25600"));
  assert_fails(
      try_stage(NULL, "emulator", "queue-depth=2 memory-size=25599", names, contract, &error),
      NPU_ERROR_LIMIT, "has 25599 bytes of memory, and needs 25600");
}
END_TEST

START_TEST(it_fails_or_vanishes_when_asked) {
  static const gchar *const cases[][3] = {{"fail-after=2", "..x...", "failed request"},
                                          {"fail-every=3", "..x..x", "failed request"},
                                          {"vanish-after=4", "....xx", "has vanished"}};
  g_autoptr(NpuModel) model = launch_stage(NULL, "emulator", cases[_i][0]);
  for (const gchar *fate = cases[_i][1]; *fate; fate++) {
    if (*fate == '.')
      assert_ok(run(model, &error));
    else
      assert_fails(run(model, &error), _i < 2 ? NPU_ERROR_ENGINE : NPU_ERROR_NOT_FOUND,
                   cases[_i][2]);
  }
}
END_TEST

START_TEST(a_stall_lasts_until_the_job_is_stopped) {
  g_autoptr(NpuModel) model = launch_stage(NULL, "emulator", "stall-after=1");
  assert_ok(run(model, &error));
  g_autoptr(NpuJob) job = npu_job_new(model, tensors, 1, tensors + 1, 2, NULL);
  assert_ok(npu_job_submit(job, 0, &error));
  ck_assert(!npu_job_wait(job, 50000));
  assert_ok(npu_model_dispose(model, NPU_FOREVER, &error));
  assert_fails(npu_job_finish(job, &error), NPU_ERROR_CANCELLED, "cancelled");
}
END_TEST

START_TEST(a_timed_stall_ends_by_itself) {
  g_autoptr(NpuModel) model = launch_stage(NULL, "emulator", "stall-after=0 stall-ms=30");
  gint64 start = g_get_monotonic_time();
  assert_ok(run(model, &error) && run(model, &error));
  ck_assert_int_ge(g_get_monotonic_time() - start, 30000);
}
END_TEST

START_TEST(bad_options_are_errors) {
  static const gchar *const cases[][2] = {
      {"latency=1", "has no option \"latency\"\nhint: it takes latency-ms, "},
      {"latency-ms=1,5", "not a number from 0"},
      {"latency-ms=nan", "not a number from 0"},
      {"queue-depth=0", "not a whole number from 1 to 64"},
      {"fail-after=-1", "not a whole number"},
      {"backend=emulator", "its own backend"},
      {"backend=onnxruntime replay=dump", "not both"},
  };
  for (guint i = 0; i < G_N_ELEMENTS(cases); i++)
    assert_fails(try_stage(NULL, "emulator", cases[i][0], names, contract, &error),
                 NPU_ERROR_INVALID, cases[i][1]);
  assert_fails(try_stage(NULL, "emulator", "replay=absent", names, contract, &error),
               NPU_ERROR_NOT_FOUND, "\"absent\" is not a readable file");
  assert_fails(try_model(NULL, "emulator", "", &error), NPU_ERROR_INVALID, "model file or a stage");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("emulator");
  tcase_add_checked_fixture(tcase, set_up, NULL);
  if (have_onnxruntime()) {
    tcase_add_loop_test(tcase, a_float_model_runs_behind_a_tiled_int8_contract, 0, 4);
    tcase_add_test(tcase, a_contract_is_checked_against_the_model);
    tcase_add_test(tcase, with_no_contract_it_has_the_models_own_tensors);
  }
  tcase_add_loop_test(tcase, with_nothing_behind_it_gives_zeros, 0, 2);
  tcase_add_test(tcase, a_dump_is_replayed_in_output_order_and_in_a_loop);
  tcase_add_test(tcase, it_sleeps_for_one_request_at_a_time);
  tcase_add_test(tcase, its_memory_holds_the_queue);
  tcase_add_loop_test(tcase, it_fails_or_vanishes_when_asked, 0, 3);
  tcase_add_test(tcase, a_stall_lasts_until_the_job_is_stopped);
  tcase_add_test(tcase, a_timed_stall_ends_by_itself);
  tcase_add_test(tcase, bad_options_are_errors);
  return test_run("emulator", tcase);
}
