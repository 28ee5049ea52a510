/* The options of the engine, of ONNX Runtime's sessions, and of its providers. */
#pragma once

#include <npu/engine.h>

/* Options that start so are the session's. */
#define NPU_ORT_CONFIG_PREFIX "config."

/* Whether an option goes to the device's provider. */
gboolean npu_ort_is_provider_option(const gchar *key);

NpuOptionKind npu_ort_get_option_kind(const NpuEngineConfig *config, const NpuOption *option);

/* @provider is the short name of the device's provider, such as "cpu" or "qnn". */
gboolean npu_ort_check_options(const NpuEngineConfig *config, const gchar *provider,
                               GError **error);
