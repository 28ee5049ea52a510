/* The keys of a decoder. */
#pragma once

#include "manifest/read/labels.h"

typedef struct {
  const NpuNode *node;
  SimaPluginBoxDecodeStagePayload payload;
  GArray *labels; /* of NpuLabels */
  gboolean sound; /* whether it can be matched to heads */
} NpuDecodeSection;

/* Reads what does not depend on the model. */
void npu_decode_section_read(NpuDecodeSection *self, const NpuNode *node);
void npu_decode_section_clear(NpuDecodeSection *self);

/* Matches the section to the inputs of @row, the stage in hand, and fills its payload. @canvas is
 * the shape of the model's picture; it and @model may be NULL. @model may be launched, for a trial.
 */
gboolean npu_decode_section_plan(NpuDecodeSection *self, NpuReader *reader,
                                 SimaPluginStageSpec *row, const sima_ev_strided_desc *canvas,
                                 NpuModel *model);

/* Makes @row require the preprocess meta by which results are mapped back to the frame. */
void npu_decode_require_mapping(SimaPluginStageSpec *row);

/* A list of numbers, or a file of them. */
gboolean npu_read_priors(const NpuNode *node, SimaPluginBoxDecodeStagePayload *payload);

/* The list under "heads". */
gboolean npu_read_heads(const NpuNode *node, SimaPluginBoxDecodeStagePayload *payload);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NpuDecodeSection, npu_decode_section_clear)

/* Reads "keep" and "thresholds" of @section, once @payload has its labels and its class count. */
void npu_read_class_keys(const NpuNode *section, SimaPluginBoxDecodeStagePayload *payload);
