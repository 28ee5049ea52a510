/* Stands in for runtime/model/{libraries,modules}.c and manifest/fetch.c, so that no input can load
 * a module or reach the network. Beside the emulator there is one engine, which describes ONNX and
 * TFLite files with our own readers, and runs nothing. */
#include "common/onnx/onnx.h"
#include "manifest/fetch.h"
#include "runtime/base/private.h"
#include "runtime/decode/decoder.h"
#include "runtime/engines/common/tflite.h"
#include "runtime/model/modules.h"

static gboolean list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  add("cpu", "Nothing", data);
  return TRUE;
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  if (!config->path)
    return npu_fail(error, NPU_ERROR_INVALID, "no model is named");
  if (npu_tflite_recognise(config->path))
    return npu_tflite_describe(config->path, info, error);

  return npu_onnx_describe_file(config->path, config->outputs, info, error);
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  /* Loading is for a caller that asks, or the planner would start threads for each input. */
  if (npu_options_get(config, "load"))
    return g_malloc(1);
  g_set_error(error, NPU_ERROR, NPU_ERROR_ENGINE, "this engine loads nothing");
  return NULL;
}

static gboolean run(gpointer copy, const NpuEngineRequest *request, GError **error) {
  return npu_fail(error, NPU_ERROR_ENGINE, "this engine runs nothing");
}

const NpuEngine *npu_engine_find(const gchar *name, const gchar *path, GError **error) {
  static const NpuEngine reader = {
      NPU_ENGINE_ABI_VERSION, "onnxruntime", .list_devices = list_devices,
      .describe = describe,   .load = load,  .run = run,
      .unload = g_free};

  if (!name || g_str_equal(name, reader.name))
    return &reader;
  if (g_str_equal(name, "emulator"))
    return npu_engine_get();
  g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "there is no engine \"%s\"", name);
  return NULL;
}

const NpuEngine *npu_engine_recognise(const gchar *path) {
  return npu_onnx_recognise(path) || npu_tflite_recognise(path) ? npu_engine_find(NULL, path, NULL)
                                                                : NULL;
}

GPtrArray *npu_engine_list_files(const NpuEngine *engine, const gchar *path, GError **error) {
  if (engine && engine->list_files)
    return engine->list_files(path, error);
  return npu_onnx_recognise(path) ? npu_onnx_list_files(path, error) : g_ptr_array_new();
}

gchar *npu_find_device(const NpuEngine *engine, const gchar *name, GError **error) {
  return g_strdup(engine == npu_engine_get() ? "emulated" : "cpu");
}

GPtrArray *npu_list_devices(void) {
  return g_ptr_array_new();
}

gpointer npu_engine_open_library(const gchar *name, const gchar *soname, GError **error) {
  g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "this program opens no library");
  return NULL;
}

gchar *npu_fetch(const gchar *url, const gchar *sha256, NpuFetchLimits limits, GError **error) {
  g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED, "this program downloads nothing");
  return NULL;
}

gchar *npu_file_sha256(const gchar *path) {
  return NULL;
}

gboolean npu_decoder_load_module(const gchar *type, GError **error) {
  return TRUE;
}
