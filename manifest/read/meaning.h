/* Settling what a head's numbers mean, where its manifest and its shapes do not say. */
#pragma once

#include <npu/model.h>

#include "manifest/read/reader.h"
#include "runtime/decode/decoder.h"

/* meaning.c */

/* Asks the graph and then the model itself about what @decoder, made for @row, leaves open. States
 * the answers in @payload, and notes where they came from. Sets @learnt if there were any. Fails
 * if the model's values contradict the decoder. */
gboolean npu_find_meaning(NpuReader *reader, const SimaPluginStageSpec *row, NpuModel *model,
                          const NpuDecoder *decoder, SimaPluginBoxDecodeStagePayload *payload,
                          gboolean *learnt, GError **error);

/* last-operators.c */

/* What the operators that write output @name of the file at @path make of the scores at @place;
 * AUTO if they do not tell, or the file is not ONNX. */
NpuScores npu_read_last_operators(const gchar *path, const gchar *name, const NpuScorePlace *place);

/* trial.c: a model, run on pictures of our own. */

#define NPU_TRIAL_PICTURES 3

typedef struct NpuTrial NpuTrial;

/* For the model of @infer, which @preprocess feeds. @model is that stage's, as the planner has it.
 * NULL if the model cannot be run here, or its outputs would not be its own. */
NpuTrial *npu_trial_new(const SimaPluginStageSpec *preprocess, const SimaPluginStageSpec *infer,
                        NpuModel *model);
void npu_trial_free(NpuTrial *self);

/* The start of each of @infer's outputs' segments, for one picture; NULL if the run fails. */
const gconstpointer *npu_trial_run(NpuTrial *self, guint picture);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuTrial, npu_trial_free)

/* Fills in the range and the colours that @payload, of the type "image", leaves open. */
void npu_find_picture_form(NpuReader *reader, const SimaPluginStageSpec *row,
                           SimaPluginBoxDecodeStagePayload *payload);
