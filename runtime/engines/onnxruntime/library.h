/* ONNX Runtime's library and its one environment, which last as long as the process. */
#pragma once

#include <npu/engine.h>

#include "onnxruntime/api.h"

typedef struct {
  NpuOrtApi api;
  const gchar *version;
  const gchar *path; /* of the library */
  OrtEnv *env;
  OrtMemoryInfo *host_memory;
} NpuOrt;

/* Valid once npu_ort_open() has succeeded. */
extern NpuOrt npu_ort;

gboolean npu_ort_open(GError **error);

/* Turns a status, which it frees, into an error. */
gboolean npu_ort_check(OrtStatus *status, GError **error);

#define npu_ort_call(error, name, ...) npu_ort_check(npu_ort.api.name(__VA_ARGS__), (error))

/* Between these two calls, the warnings and errors that ONNX Runtime logs on this thread are kept.
 * The second adds them to @error, if that is set. */
void npu_ort_start_listening(void);
void npu_ort_stop_listening(GError **error);

/* Fails if, since this thread last asked, the OpenVINO provider has moved a model from the NPU to
 * the CPU. It says so only in the log. */
gboolean npu_ort_check_stayed(GError **error);
