/* Opening Rockchip's library, making its contexts, and putting its errors into words. */
#pragma once

#include <npu/engine.h>

#include "rknn/api.h"

/* How a model's file starts. */
#define NPU_RKNN_MAGIC "RKNN"

#define NPU_RKNN_FIELD(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
  NPU_RKNN_CALLS(NPU_RKNN_FIELD)
  NPU_RKNN_MEMORY_CALLS(NPU_RKNN_FIELD)
} NpuRknn;

/* Filled once a device has been listed. */
extern NpuRknn npu_rknn;

gboolean npu_rknn_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error);
/* Fails if the library lacks the calls for native tensors. */
gboolean npu_rknn_find_memory_calls(GError **error);

gboolean npu_rknn_check(int status, const gchar *call, GError **error);
#define npu_rknn_call(error, name, ...)                                                            \
  npu_rknn_check(npu_rknn.name(__VA_ARGS__), "rknn_" #name, error)

/* Loads the model at @path (nullable). The context keeps nothing of the file. */
gboolean npu_rknn_open_model(const gchar *path, RknnContext *context, GError **error);

/* How many cores take a mask of their own; 0 on a chip with one core. It changes the context's
 * mask. */
guint npu_rknn_count_cores(RknnContext context);
