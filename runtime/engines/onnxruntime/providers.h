/* Running a model on one of ONNX Runtime's providers. */
#pragma once

#include "onnxruntime/library.h"

/* Options that start so are the session's. */
#define NPU_ORT_CONFIG_PREFIX "config."

/* On a device other than the CPU, an option that is not the engine's is the provider's. */
gboolean npu_ort_check_options(const NpuEngineConfig *config, GError **error);

/* How many requests to run at once on @device, given how many the CPU would. */
guint npu_ort_count_lanes(const gchar *device, guint on_cpu);

/* Adds the configured device's provider to @options. @fallback gets what stays on the CPU. */
gboolean npu_ort_create_provider_session(const NpuEngineConfig *config, OrtSessionOptions *options,
                                         OrtSession **session, gchar **fallback, GError **error);
