/* Reading the rows of a checked stage table. */
#pragma once

#include <npu/stage-abi.h>

#include "runtime/base/private.h"

/* NULL for NPU_NO_NAME. */
const gchar *npu_stage_name(const SimaPluginStageSpec *stage, guint index);

/* A logical tensor's descriptor, ready for use: the per-axis addresses point into the table, and
 * storage.addr is @segment, the start of its physical buffer (or NULL). */
sima_ev_tensor_desc npu_stage_input_desc(const SimaPluginStageSpec *stage, guint index,
                                         gconstpointer segment);
sima_ev_tensor_desc npu_stage_output_desc(const SimaPluginStageSpec *stage, guint index,
                                          gconstpointer segment);

/* The stage with that logical id, or NULL. */
const SimaPluginStageSpec *npu_stage_find(const NpuStageTable *table, const gchar *id);

/* The logical output in @slot, or NULL. */
const SimaPluginLogicalTensor *npu_stage_find_slot(const SimaPluginStageSpec *stage, guint slot);

/* Whether the stage turns video into a tensor. */
gboolean npu_stage_is_preprocess(const SimaPluginStageSpec *stage);

/* How a preprocess or a conversion rounds; NULL for other stages. */
const SimaPluginQuantLikeStagePayload *npu_stage_quant_payload(const SimaPluginStageSpec *stage);

/* One more than the highest sink pad; a preprocess has one. */
guint npu_stage_count_pads(const SimaPluginStageSpec *stage);

/* The stage that feeds @pad, or NULL if that is fed from outside the table. */
const SimaPluginStageSpec *npu_stage_find_source(const NpuStageTable *table,
                                                 const SimaPluginStageSpec *stage, guint pad);
