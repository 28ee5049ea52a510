/* Giving a model's files to ONNX Runtime. */
#pragma once

#include "onnxruntime/library.h"

/* A session for the configured file, cut at the configured outputs. It has its own copy of the
 * weights. */
gboolean npu_ort_create_session(const NpuEngineConfig *config, const OrtSessionOptions *options,
                                OrtSession **session, GError **error);
