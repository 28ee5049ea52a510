/* Opening HailoRT, sharing its device, and putting its errors into words. */
#pragma once

#include <npu/engine.h>

#include "hailo/api.h"

#define NPU_HAILO_FIELD(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
  NPU_HAILO_CALLS(NPU_HAILO_FIELD)
} NpuHailo;

/* Filled once a device has been listed. */
extern NpuHailo npu_hailo;

gboolean npu_hailo_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error);

gboolean npu_hailo_check(int status, const gchar *call, GError **error);
#define npu_hailo_call(error, name, ...)                                                           \
  npu_hailo_check(npu_hailo.name(__VA_ARGS__), "hailo_" #name, error)

/* A chip can be opened only once, so the models of a process share it, and HailoRT's scheduler
 * lets them take turns. It is closed when the last of them releases it. */
gboolean npu_hailo_acquire_device(GError **error);
void npu_hailo_release_device(void);

/* Puts a network on the acquired device. */
HailoGroup *npu_hailo_configure(HailoFile *file, GError **error);
