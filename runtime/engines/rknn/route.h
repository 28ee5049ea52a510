/* The two ways in which a lane's tensors reach the NPU and come back. */
#pragma once

#include "rknn/ports.h"

typedef struct {
  /* A lane's state, which keeps @context and @ports but owns neither. */
  gpointer (*open)(RknnContext context, const NpuRknnPorts *ports, GError **error);
  gboolean (*run)(gpointer lane, const NpuEngineRequest *request, GError **error);
  void (*close)(gpointer lane);
} NpuRknnRoute;

/* The library copies and reorders dense tensors. */
extern const NpuRknnRoute npu_rknn_copying_route;
/* The NPU reads and writes its own layouts, in place where the tensors are in dma-bufs. */
extern const NpuRknnRoute npu_rknn_native_route;
