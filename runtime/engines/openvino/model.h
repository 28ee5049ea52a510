/* Reading ONNX, TFLite and IR files for OpenVINO. */
#pragma once

#include "runtime/engines/openvino/library.h"

guint npu_ov_rate_file(const gchar *path);

/* Adds the tensors in the order in which OpenVINO numbers them. */
gboolean npu_ov_describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error);

ov_model_t *npu_ov_read_model(const NpuEngineConfig *config, GError **error);

/* Adds the tensors as OpenVINO sees them: it knows their types and shapes, but no scales. */
gboolean npu_ov_describe_ports(const ov_model_t *model, NpuModelInfo *info, GError **error);
