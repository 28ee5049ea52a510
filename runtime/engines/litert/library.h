/* LiteRT's library, and the devices that its accelerator libraries reach. */
#pragma once

#include <npu/engine.h>

#include "litert/api.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NPU_LITERT_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);

typedef struct {
  NPU_LITERT_CALLS(NPU_LITERT_MEMBER)
  const gchar *version; /* of its ABI */
} NpuLiteRt;

/* Valid once npu_litert_open() has succeeded. */
extern NpuLiteRt npu_litert;

gboolean npu_litert_open(GError **error);

/* Turns the status of @call into an error. */
gboolean npu_litert_check(int status, const gchar *call, GError **error);

#define npu_litert_call(error, name, ...)                                                          \
  npu_litert_check(npu_litert.name(__VA_ARGS__), #name, (error))

gboolean npu_litert_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error);

/* LITERT_CPU, LITERT_GPU or LITERT_NPU. */
gint npu_litert_get_hardware(const gchar *device);

/* A silent environment with the CPU and the configured device. */
LiteRtEnvironment *npu_litert_new_environment(const NpuEngineConfig *config, GError **error);
