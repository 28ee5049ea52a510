/* Running a model on one of ONNX Runtime's providers. */
#pragma once

#include "onnxruntime/devices.h"

/* Adds @device's provider to @options, and makes the session. @fallback gets what stays on the CPU.
 */
gboolean npu_ort_create_provider_session(const NpuEngineConfig *config, const NpuOrtDevice *device,
                                         OrtSessionOptions *options, OrtSession **session,
                                         gchar **fallback, GError **error);
