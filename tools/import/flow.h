/* One tensor's way through a SiMa pack's host stages, folded into a single conversion.
 *
 * Each call applies one more stage. An error's message reads on from "stage X ". */
#pragma once

#include <npu/tensor-abi.h>

#include "runtime/tensor/tensor.h"

/* Where bytes enter the host's stages: an input of the model, or an output of the accelerator. */
typedef struct {
  const gchar *name;
  guint64 size;
  gboolean from_device;
} NpuMpkOrigin;

typedef struct {
  guint rank;
  gint64 sizes[SIMA_EV_MAX_RANK];
} NpuMpkShape;

typedef struct {
  const NpuMpkOrigin *origin;
  const gchar *name;
  gconstpointer place;      /* the caller's tag for the last stage */
  sima_ev_tensor_desc from; /* a window into the origin */
  sima_ev_tensor_desc to;   /* what the stages so far make of it */
  gboolean typed;           /* a stage has stated the type; until then only its size is known */
  gboolean rounded;         /* values have lost precision, so no further conversion can be fused */
  gboolean tiled;
  gfloat multiplier;
  sima_ev_round_mode rounding;
} NpuFlow;

/* A pack's multipliers and zero points: one, or one for each channel. The arrays outlive flows. */
typedef struct {
  guint count;
  gfloat multiplier; /* the first */
  const gfloat *scales;
  const gint32 *zero_points;
} NpuMpkQuant;

/* Starts with @size bytes at @offset of @origin. */
gboolean npu_flow_init(NpuFlow *self, const NpuMpkOrigin *origin, guint64 offset, guint64 size,
                       GError **error);

/* Whether it is still a plain run of its origin's bytes. */
gboolean npu_flow_is_untouched(const NpuFlow *self);

/* Takes what the next stage says that it reads. @dtype is INVALID if it does not say. */
gboolean npu_flow_expect(NpuFlow *self, const NpuMpkShape *shape, sima_ev_dtype dtype,
                         GError **error);

gboolean npu_flow_reshape(NpuFlow *self, const NpuMpkShape *shape, GError **error);
gboolean npu_flow_slice(NpuFlow *self, const NpuMpkShape *begin, const NpuMpkShape *end,
                        GError **error);
gboolean npu_flow_cast(NpuFlow *self, sima_ev_dtype dtype, GError **error);
gboolean npu_flow_quantize(NpuFlow *self, sima_ev_dtype dtype, const NpuMpkQuant *quant,
                           sima_ev_round_mode rounding, GError **error);
gboolean npu_flow_dequantize(NpuFlow *self, const NpuMpkQuant *quant, GError **error);
gboolean npu_flow_tessellate(NpuFlow *self, const NpuLayout *layout, GError **error);
gboolean npu_flow_detessellate(NpuFlow *self, const NpuMpkShape *frame, sima_ev_dtype dtype,
                               const NpuLayout *layout, GError **error);
