/* A model's inputs and outputs: from the library's attributes to our descriptors. */
#pragma once

#include "rknn/library.h"

typedef struct {
  gboolean native;   /* in the NPU's own layouts and memory */
  gboolean as_float; /* pictures are given as floats, not as bytes */
} NpuRknnSettings;

typedef struct {
  RknnAttribute attribute; /* as the library is to be told it */
  sima_ev_tensor_desc desc;
  gboolean raw_pixels;
} NpuRknnPort;

typedef struct {
  NpuRknnPort *ports[2]; /* by NpuDirection, in the library's order */
  guint n_ports[2];
} NpuRknnPorts;

/* @ports must be cleared even after a failure. */
gboolean npu_rknn_ports_read(NpuRknnPorts *ports, RknnContext context,
                             const NpuRknnSettings *settings, GError **error);
void npu_rknn_ports_clear(NpuRknnPorts *ports);

/* The request's binding for a port, or NULL for an output that is not wanted. */
const NpuEngineBinding *npu_rknn_port_find_binding(const NpuRknnPort *port, NpuDirection direction,
                                                   const NpuEngineRequest *request);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NpuRknnPorts, npu_rknn_ports_clear)
