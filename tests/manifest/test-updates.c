/* A model's files are replaced while it is in use. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/stat.h>

#include "manifest/load.h"
#include "runtime/stage/row.h"
#include "tests/model/helpers.h"

static gchar *copy_fixture(const gchar *name) {
  g_autofree gchar *source = test_fixture_path(name);
  g_autofree gchar *bytes = NULL;
  gsize size;

  assert_ok(g_file_get_contents(source, &bytes, &size, &error));
  return test_write_file(name, bytes, (gssize)size);
}

/* As "cp -p" does, with a file of the same size and age. */
static void copy_over(const gchar *path, gconstpointer bytes, gsize size) {
  struct stat before, after;

  ck_assert_int_eq(stat(path, &before), 0);
  do {
    assert_ok(g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0666,
                                       &error));
    utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0);
    stat(path, &after);
  } while (after.st_ctim.tv_nsec == before.st_ctim.tv_nsec);
}

/* The model negates the sum of its input and its weights. */
static gfloat get_first_weight(NpuModel *model) {
  gfloat zeros[4] = {0}, results[4];
  sima_ev_tensor_desc input = WRAP(zeros, FP32, NULL, 1, 4);
  sima_ev_tensor_desc output = WRAP(results, FP32, NULL, 1, 4);

  assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
  return -results[0];
}

START_TEST(new_weights_under_an_unchanged_graph_are_loaded) {
  const gfloat newer[] = {5, 6, 7, 8};
  g_autofree gchar *graph = copy_fixture("external.onnx");
  g_autofree gchar *weights = copy_fixture("external.weights");
  g_autoptr(NpuModel) old = launch_model(graph, NULL, "");

  if (_i == 0)
    copy_over(weights, newer, sizeof newer);
  else
    assert_ok(g_file_set_contents(weights, (const gchar *)newer, sizeof newer, &error));

  g_autoptr(NpuModel) new = launch_model(graph, NULL, "");
  ck_assert_float_eq(get_first_weight(new), 5);
  ck_assert_float_eq(get_first_weight(old), 1);
}
END_TEST

START_TEST(a_plan_lists_the_files_that_no_output_may_overwrite) {
  g_autofree gchar *graph = copy_fixture("external.onnx");
  g_autofree gchar *weights = copy_fixture("external.weights");
  g_autofree gchar *labels = test_write_file("names.txt", "a\nb\nc\nd\n", -1);
  g_autofree gchar *manifest = test_write_file("m.yaml",
                                               "model: {path: external.onnx}\npreprocess: none\n"
                                               "decode: {type: classification, labels: names.txt,\n"
                                               "  canvas-width: 1, canvas-height: 1}\n",
                                               -1);
  g_autoptr(NpuPlan) plan = NULL;

  assert_ok(plan = npu_plan_load(manifest, &error));
  for (const gchar *const *path = NAMES(manifest, graph, weights, labels); *path; path++)
    ck_assert_msg(g_strv_contains(npu_plan_get_files(plan), *path), "%s", *path);
}
END_TEST

static void assert_runs_at(NpuPlan *plan, guint width, gchar **path) {
  g_autoptr(NpuPlan) fitted = NULL;
  g_autoptr(NpuModel) model = NULL;

  assert_ok(fitted = npu_plan_for_frame(plan, width, 64, &error));
  const SimaPluginStageSpec *rows = npu_plan_get_table(fitted)->stages;
  ck_assert_str_eq(rows[2].payload.boxdecode.labels[0], "old");
  assert_ok((model = npu_model_new_for_stage(&rows[1], &error)) && npu_model_launch(model, &error));
  ck_assert_int_eq(npu_model_get_tensor(model, NPU_OUTPUT, 0)->logical.sizes[3], width / 2);
  *path = g_strdup(npu_model_get_path(model));
}

START_TEST(a_new_frame_size_keeps_the_model_and_labels_of_the_plan) {
  g_autofree gchar *graph = copy_fixture("pool.onnx");
  g_autofree gchar *labels = test_write_file("names.txt", "old\nb\nc\n", -1);
  g_autofree gchar *manifest =
      test_write_file("m.yaml",
                      "model: {path: pool.onnx}\npreprocess: {resize: none}\n"
                      "decode: {type: semantic, labels: names.txt}\n",
                      -1);
  g_autofree gchar *first = NULL, *second = NULL;
  NpuPlan *plan;

  assert_ok(plan = npu_plan_load(manifest, &error));
  assert_runs_at(plan, 64, &first);
  ck_assert_str_eq(first, graph);

  g_unlink(graph);
  copy_over(labels, "new\nb\nc\n", 8);
  assert_runs_at(plan, 128, &second);
  npu_plan_unref(plan);
  ck_assert(!g_file_test(second, G_FILE_TEST_EXISTS));
}
END_TEST

int main(void) {
  if (!have_onnxruntime())
    return 77;
  TCase *tcase = tcase_create("updates");
  tcase_add_loop_test(tcase, new_weights_under_an_unchanged_graph_are_loaded, 0, 2);
  tcase_add_test(tcase, a_plan_lists_the_files_that_no_output_may_overwrite);
  tcase_add_test(tcase, a_new_frame_size_keeps_the_model_and_labels_of_the_plan);
  return test_run("updates", tcase);
}
