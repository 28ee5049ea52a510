/* Turns levels into the output's values: normalised, then quantised or cast. */
#pragma once

#include <npu/stage-payload.h>

#include "runtime/kernels/preprocess.h"
#include "runtime/preprocess/canvas.h"

/* A channel's table has the 256 levels, then the border's value. */
#define NPU_PAD_ENTRY 256

typedef struct {
  const NpuPreprocessKernels *kernels;
  gsize element;
  gboolean floats;
  gfloat scales[3], biases[3];
  NpuNormalize planar[3], packed;
  guint8 tables[3][(NPU_PAD_ENTRY + 1) * sizeof(gint64)];
  gboolean flips; /* every table is level ^ @flip */
  guint8 flip;
} NpuEncoder;

gboolean npu_encoder_init(NpuEncoder *self, const NpuPreprocessKernels *kernels,
                          const SimaPluginProcessCvuStagePayload *payload,
                          const sima_ev_tensor_desc *output, GError **error);

/* Whether the layer's pixels have no padding. The functions below never write padding. */
gboolean npu_encoder_fills_pixels(const NpuEncoder *self, const NpuLayer *layer);

/* Writes up to NPU_CHUNK pixels of @layer from the levels of all channels, which it may change. */
void npu_encoder_write(const NpuEncoder *self, const NpuLayer *layer, guint8 *const levels[3],
                       guint8 *out, gint n);
void npu_encoder_write_border(const NpuEncoder *self, const NpuLayer *layer, guint8 *out, gsize n);
