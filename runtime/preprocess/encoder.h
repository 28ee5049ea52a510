/* Turns levels into the output's values: normalised, then quantised or cast. */
#pragma once

#include <npu/stage-payload.h>

#include "runtime/kernels/preprocess.h"
#include "runtime/preprocess/canvas.h"

/* A channel's table has the 256 levels, then the border's value. */
#define NPU_PAD_ENTRY 256

typedef struct {
  const NpuCanvas *canvas;
  gsize element;
  guint8 tables[3][(NPU_PAD_ENTRY + 1) * sizeof(gint64)];
  /* Whether the row kernel writes the layers itself. If not, it writes rows of levels for
   * npu_encoder_write(). */
  gboolean direct;
  NpuStore store;
  /* Where a pixel's values all lie in its first word: each level's share of that word. */
  gboolean has_words;
  guint64 words[3][256];
} NpuEncoder;

/* @canvas outlives @self, which does not move. */
gboolean npu_encoder_init(NpuEncoder *self, const SimaPluginProcessCvuStagePayload *payload,
                          const sima_ev_tensor_desc *output, const NpuCanvas *canvas,
                          GError **error);

/* Writes @n pixels of @layer. Their padding is zero before, and after. NPU_ENCODER_SLACK more
 * bytes may be zeroed. */
#define NPU_ENCODER_SLACK sizeof(guint64)
void npu_encoder_write(const NpuEncoder *self, const NpuLayer *layer, guint8 *const levels[3],
                       guint8 *out, gint n);
void npu_encoder_write_border(const NpuEncoder *self, const NpuLayer *layer, guint8 *out, gsize n);
