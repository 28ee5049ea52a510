#include "onnxruntime/append.h"

#define SETTINGS(s) (s)->keys, (s)->values, (s)->count

const gchar *npu_ort_settings_get(const NpuOrtSettings *settings, const gchar *key) {
  for (guint i = 0; i < settings->count; i++)
    if (g_str_equal(settings->keys[i], key))
      return settings->values[i];
  return NULL;
}

void npu_ort_settings_suggest(NpuOrtSettings *settings, const gchar *key, const gchar *value) {
  if (npu_ort_settings_get(settings, key))
    return;
  g_assert(settings->count < NPU_ORT_MAX_SETTINGS);
  settings->keys[settings->count] = key;
  settings->values[settings->count++] = value;
}

static gboolean append_cuda(OrtSessionOptions *options, const NpuOrtSettings *settings,
                            GError **error) {
  OrtCUDAProviderOptionsV2 *cuda = NULL;
  gboolean ok = npu_ort_call(error, CreateCUDAProviderOptions, &cuda) &&
                npu_ort_call(error, UpdateCUDAProviderOptions, cuda, SETTINGS(settings)) &&
                npu_ort_call(error, SessionOptionsAppendExecutionProvider_CUDA_V2, options, cuda);
  npu_ort.api.ReleaseCUDAProviderOptions(cuda);
  return ok;
}

/* What TensorRT cannot run goes to CUDA, on the same GPU. */
static gboolean append_tensorrt(OrtSessionOptions *options, const NpuOrtSettings *settings,
                                GError **error) {
  OrtTensorRTProviderOptionsV2 *tensorrt = NULL;
  const gchar *gpu = npu_ort_settings_get(settings, "device_id");
  NpuOrtSettings cuda = {{"device_id"}, {gpu ? gpu : "0"}, 1};
  gboolean ok =
      npu_ort_call(error, CreateTensorRTProviderOptions, &tensorrt) &&
      npu_ort_call(error, UpdateTensorRTProviderOptions, tensorrt, SETTINGS(settings)) &&
      npu_ort_call(error, SessionOptionsAppendExecutionProvider_TensorRT_V2, options, tensorrt);
  npu_ort.api.ReleaseTensorRTProviderOptions(tensorrt);
  return ok && append_cuda(options, &cuda, error);
}

gboolean npu_ort_append_built_in(OrtSessionOptions *options, const gchar *name,
                                 const gchar *provider, const NpuOrtSettings *settings,
                                 GError **error) {
  /* The spellings that every release knows. */
  static const gchar *const spellings[] = {"CoreML", "OpenVINO", "QNN", "VitisAI",
                                           "WebGPU", "XNNPACK",  NULL};
  if (g_str_equal(name, "cuda"))
    return append_cuda(options, settings, error);
  if (g_str_equal(name, "tensorrt"))
    return append_tensorrt(options, settings, error);
  const gchar *const *spelling = spellings;
  while (*spelling && g_ascii_strcasecmp(*spelling, name) != 0)
    spelling++;
  return npu_ort_call(error, SessionOptionsAppendExecutionProvider, options,
                      *spelling ? *spelling : provider, SETTINGS(settings));
}
