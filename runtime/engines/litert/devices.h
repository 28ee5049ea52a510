/* LiteRT's devices: the CPU, a GPU, the vendors' NPUs, and external delegates. */
#pragma once

#include "litert/library.h"

gboolean npu_litert_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error);

/* What LiteRT takes the device for: LITERT_CPU, LITERT_GPU or LITERT_NPU. */
gint npu_litert_get_hardware(const gchar *device);

/* An environment for the configured device. */
LiteRtEnvironment *npu_litert_new_environment(const NpuEngineConfig *config, GError **error);
