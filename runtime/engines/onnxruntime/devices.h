/* ONNX Runtime's devices: its providers, built in or in plugin libraries. */
#pragma once

#include "onnxruntime/library.h"

#define NPU_ORT_CPU_PROVIDER "CPUExecutionProvider"

typedef struct {
  gchar *name;             /* the provider's, in lower case and without "ExecutionProvider" */
  gchar *provider;         /* "QNNExecutionProvider" */
  guint hardware;          /* an OrtHardwareDeviceType */
  gboolean simulated;      /* Qualcomm's NPU, on a machine that has none */
  const OrtEpDevice *port; /* of a plugin; NULL for a provider that is built in */
  gchar *library;          /* the plugin's path */
} NpuOrtDevice;

gboolean npu_ort_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error);

/* A listed device other than "cpu", which lasts as long as the process. */
const NpuOrtDevice *npu_ort_find_device(const gchar *name);

/* "CPU", "GPU" or "NPU", for an OrtHardwareDeviceType. */
const gchar *npu_ort_name_hardware(guint hardware);
