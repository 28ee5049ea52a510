/* Runs a plan's preprocessing and model on single pictures, with no pipeline. */
#pragma once

#include <npu/model.h>
#include <npu/plan.h>

#include "runtime/decode/decoder.h"
#include "tools/guess/pictures.h"

/* The stages of a plan that takes one picture through one model, and perhaps a decoder. */
typedef struct {
  const SimaPluginStageSpec *preprocess, *infer, *decode;
} NpuStages;

/* What the model made of one picture. */
typedef struct {
  NpuPreprocessMeta meta;
  gconstpointer segments[SIMA_EV_MAX_IO]; /* for each of the decoder's inputs */
  GPtrArray *buffers;
  gsize size; /* of those */
} NpuOutputs;

/* FALSE for a plan of another form. */
gboolean npu_stages_find(NpuStages *self, const NpuPlan *plan);

/* Returns: (transfer full) (nullable) */
NpuDecoder *npu_stages_new_decoder(const NpuStages *self);

/* @model is launched, and is that of the stages.
 * Returns: (transfer full) (nullable) */
NpuOutputs *npu_outputs_compute(const NpuStages *stages, NpuModel *model, const NpuPicture *picture,
                                GError **error);
/* Whether the plan's model loads, but fails on a picture of the planned size. */
gboolean npu_plan_fails_to_run(const NpuPlan *plan);

NpuOutputs *npu_outputs_ref(NpuOutputs *self);
void npu_outputs_unref(NpuOutputs *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuOutputs, npu_outputs_unref)
