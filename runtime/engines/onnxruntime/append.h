/* Adding a provider, with its options, to a session's options. */
#pragma once

#include "onnxruntime/library.h"

#define NPU_ORT_MAX_SETTINGS 64

/* A provider's options, as its calls take them. The strings are borrowed. */
typedef struct {
  const gchar *keys[NPU_ORT_MAX_SETTINGS], *values[NPU_ORT_MAX_SETTINGS];
  guint count;
} NpuOrtSettings;

/* NULL if it is not set. */
const gchar *npu_ort_settings_get(const NpuOrtSettings *settings, const gchar *key);
/* The first value for a key holds. There must be room. */
void npu_ort_settings_suggest(NpuOrtSettings *settings, const gchar *key, const gchar *value);

/* For a provider that is built in. @name is its short name, such as "cuda", and @provider its own,
 * such as "CUDAExecutionProvider". This loads the provider's libraries. */
gboolean npu_ort_append_built_in(OrtSessionOptions *options, const gchar *name,
                                 const gchar *provider, const NpuOrtSettings *settings,
                                 GError **error);
