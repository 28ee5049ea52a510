/* Keeping what ONNX Runtime's providers compile. */
#pragma once

#include "onnxruntime/devices.h"

/* The folder for one compiled model, whose name covers the model and its weights, the options, the
 * device, and the releases of ONNX Runtime, the plugin and @backend (a nullable path). NULL if
 * there is to be no cache. */
gchar *npu_ort_cache_find(const NpuEngineConfig *config, const NpuOrtDevice *device,
                          const gchar *backend);

/* A session from the compiled model in @folder, or else from the configured file, whose compiled
 * form is then kept there. */
gboolean npu_ort_cache_create_session(const gchar *folder, const NpuEngineConfig *config,
                                      const OrtSessionOptions *options, OrtSession **session,
                                      GError **error);

/* For a compiled model that must not be used again. */
void npu_ort_cache_forget(const gchar *folder);
