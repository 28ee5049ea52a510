/* Reading ONNX, TFLite and IR files for OpenVINO. */
#pragma once

#include "openvino/library.h"

guint npu_ov_rate_file(const gchar *path);
GPtrArray *npu_ov_list_files(const gchar *path, GError **error);

/* Adds the tensors in the order in which OpenVINO numbers them. */
gboolean npu_ov_describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error);

ov_model_t *npu_ov_read_model(const NpuEngineConfig *config, GError **error);

/* Adds the tensors as OpenVINO sees them: it knows their types and shapes, but no scales. */
gboolean npu_ov_describe_ports(const ov_model_t *model, NpuModelInfo *info, GError **error);
