/* ONNX Runtime's library and its one environment, which last as long as the process. */
#pragma once

#include <npu/engine.h>

#include "onnxruntime/api.h"

typedef struct {
  NpuOrtApi api;
  const gchar *version;
  OrtEnv *env;
  OrtMemoryInfo *host_memory;
} NpuOrt;

/* Valid once npu_ort_open() has succeeded. */
extern NpuOrt npu_ort;

gboolean npu_ort_open(GError **error);

/* Turns a status, which it frees, into an error. */
gboolean npu_ort_check(OrtStatus *status, GError **error);

#define npu_ort_call(error, name, ...) npu_ort_check(npu_ort.api.name(__VA_ARGS__), (error))

/* A session for the configured file, cut at the configured outputs. */
gboolean npu_ort_create_session(const NpuEngineConfig *config, OrtSessionOptions *options,
                                OrtSession **session, GError **error);
