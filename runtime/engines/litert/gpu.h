/* What one of LiteRT's GPU accelerators would run on. */
#pragma once

#include <glib.h>

typedef enum {
  NPU_GPU_NONE,
  NPU_GPU_SOFTWARE, /* a rasteriser on the CPU, such as Mesa's lavapipe */
  NPU_GPU_HARDWARE,
} NpuGpuKind;

/* The best that the accelerator in the library at @path can have. */
NpuGpuKind npu_litert_find_gpu(const gchar *path);
