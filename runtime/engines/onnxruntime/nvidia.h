/* What ONNX Runtime's providers for NVIDIA's GPUs need. */
#pragma once

#include <glib.h>

gboolean npu_nvidia_has_gpu(void);

/* Loads NVIDIA's libraries from where the system's loader would not look: our own search path, and
 * the wheels that pip has put beside the ONNX Runtime library at @onnxruntime. */
void npu_nvidia_load_libraries(const gchar *onnxruntime);
