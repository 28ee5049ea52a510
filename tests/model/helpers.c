#include "tests/model/helpers.h"

#include <dlfcn.h>
#include <npu/engine.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/model/form.h"

gboolean have_onnxruntime(void) {
  int status = 1;
  fflush(stdout);
  pid_t child = fork();
  if (child == 0)
    _exit(!npu_engine_open_library("libonnxruntime.so", "libonnxruntime.so.1", NULL));
  waitpid(child, &status, 0);
  if (status != 0)
    g_print("SKIP: tests that need ONNX Runtime's library, which is absent\n");
  return status == 0;
}

Spy *use_spy(void) {
  g_setenv("NPU_MODULE_PATH", SPY_FOLDER, TRUE);
  gpointer module = dlopen(SPY_FOLDER "/libnpu-engine-spy.so", RTLD_NOW);
  ck_assert_ptr_nonnull(module);
  return dlsym(module, "spy");
}

void spy_wait_for(Spy *spy, const guint *counter, guint count) {
  pthread_mutex_lock(&spy->lock);
  while (*counter < count)
    pthread_cond_wait(&spy->changed, &spy->lock);
  pthread_mutex_unlock(&spy->lock);
}

void spy_allow(Spy *spy, guint n_runs) {
  pthread_mutex_lock(&spy->lock);
  spy->tickets += n_runs;
  pthread_cond_broadcast(&spy->changed);
  pthread_mutex_unlock(&spy->lock);
}

static SimaPluginProcessMlaStagePayload parse(const gchar *file, const gchar *engine,
                                              const gchar *text, GPtrArray *owner) {
  gchar *path = !file || strchr(file, '/') ? g_strdup(file) : test_fixture_path(file);
  gchar *words = g_strdup(text), *rest = words;
  NpuOption *options = g_new(NpuOption, strlen(text) + 1);
  guint count = 0;
  while (rest && *rest) {
    gchar *word = strsep(&rest, " ");
    options[count].key = strsep(&word, "=");
    options[count++].value = word;
  }
  g_ptr_array_add(owner, path);
  g_ptr_array_add(owner, words);
  g_ptr_array_add(owner, options);
  return (SimaPluginProcessMlaStagePayload){path, engine, NULL, options, count};
}

NpuModel *try_model(const gchar *file, const gchar *engine, const gchar *options, GError **error) {
  g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
  SimaPluginProcessMlaStagePayload payload = parse(file, engine, options, owner);
  return npu_model_new(payload.model_path, engine, NULL, payload.options, payload.options_len,
                       error);
}

NpuModel *new_model(const gchar *file, const gchar *engine, const gchar *options) {
  NpuModel *model;
  assert_ok(model = try_model(file, engine, options, &error));
  return model;
}

NpuModel *launch_model(const gchar *file, const gchar *engine, const gchar *options) {
  NpuModel *model = new_model(file, engine, options);
  assert_ok(npu_model_launch(model, &error));
  return model;
}

NpuModel *try_stage(const gchar *file, const gchar *engine, const gchar *options,
                    const gchar *const *names, const sima_ev_tensor_desc descs[3], GError **error) {
  g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
  const SimaPluginLogicalInput input = {0, NPU_NO_NAME, 0, descs[0]};
  const SimaPluginLogicalTensor outputs[] = {{1, NPU_NO_NAME, 0, 0, -1, descs[1]},
                                             {2, NPU_NO_NAME, 1, 1, -1, descs[2]}};
  const SimaPluginPhysicalBuffer segments[] = {{0, 0, descs[0].storage.nbytes},
                                               {1, 0, descs[1].storage.nbytes},
                                               {2, 1, descs[2].storage.nbytes}};
  const SimaPluginOutputRoute order[] = {{1, 2, 2}, {0, 1, 1}};
  const SimaPluginStageSpec stage = {
      .logical_stage_id = "infer",
      .name_table = names,
      .name_table_len = 3,
      .logical_inputs = &input,
      .logical_inputs_len = 1,
      .physical_inputs = segments,
      .physical_inputs_len = 1,
      .physical_outputs = segments + 1,
      .physical_outputs_len = 2,
      .logical_outputs = outputs,
      .logical_outputs_len = 2,
      .output_order = order,
      .output_order_len = 2,
      .payload_kind = SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA,
      .payload.processmla = parse(file, engine, options, owner),
  };
  return npu_model_new_for_stage(&stage, error);
}

sima_ev_tensor_desc wrap_bytes(gpointer data, gsize nbytes, sima_ev_dtype dtype, const gchar *axes,
                               guint rank, const gint64 *sizes) {
  sima_ev_tensor_desc desc;
  assert_ok(npu_tensor_wrap(&desc, data, nbytes, dtype, rank, sizes, axes, &error));
  return desc;
}

void set_quant(sima_ev_tensor_desc *desc, gfloat scale, gint32 zero_point) {
  desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, scale, zero_point};
}

void assert_form(const sima_ev_tensor_desc *desc, const gchar *text) {
  g_autofree gchar *form = npu_tensor_describe(desc);
  ck_assert_str_eq(form, text);
}
