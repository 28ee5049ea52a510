/* Reading the rows of a checked stage table. */
#pragma once

#include <npu/stage-abi.h>

#include "runtime/base/private.h"

#define NPU_MAX_RATE 768000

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

/* Whether it turns sound into tensors. */
gboolean npu_stage_is_window(const SimaPluginStageSpec *stage);

/* The table's first stage that reads video or sound, or NULL if it starts from tensors. */
const SimaPluginStageSpec *npu_stage_find_entry(const NpuStageTable *table);

/* The index of the logical tensor of that name, or -1. */
gint npu_stage_index_input(const SimaPluginStageSpec *stage, const gchar *name);
gint npu_stage_index_output(const SimaPluginStageSpec *stage, const gchar *name);

/* The model's state that has this input, or this output; or NULL. */
const NpuStateLink *npu_state_find_input(const SimaPluginProcessMlaStagePayload *model,
                                         const gchar *name);
const NpuStateLink *npu_state_find_output(const SimaPluginProcessMlaStagePayload *model,
                                          const gchar *name);

/* How a preprocess or a conversion rounds; NULL for other stages. */
const SimaPluginQuantLikeStagePayload *npu_stage_quant_payload(const SimaPluginStageSpec *stage);

/* One more than the highest sink pad; a preprocess has one. */
guint npu_stage_count_pads(const SimaPluginStageSpec *stage);

/* The stage that feeds @pad, or NULL if that is fed from outside the table. */
const SimaPluginStageSpec *npu_stage_find_source(const NpuStageTable *table,
                                                 const SimaPluginStageSpec *stage, guint pad);
