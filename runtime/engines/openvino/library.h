/* OpenVINO's library and its one core, which last as long as the process. */
#pragma once

#include <npu/engine.h>

#include "openvino/api.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NPU_OV_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);

typedef struct {
  NPU_OV_CALLS(NPU_OV_MEMBER)
  gchar *version;
  ov_core_t *core;
} NpuOv;

/* Valid once npu_ov_open() has succeeded. */
extern NpuOv npu_ov;

gboolean npu_ov_open(GError **error);

/* Turns a status into an error. */
gboolean npu_ov_check(int status, GError **error);

#define npu_ov_call(error, name, ...) npu_ov_check(npu_ov.name(__VA_ARGS__), (error))

/* Between OpenVINO's element types and ours; 0 where there is no match. */
sima_ev_dtype npu_dtype_from_ov(guint type);
guint npu_dtype_to_ov(guint32 dtype);

gboolean npu_ov_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error);
