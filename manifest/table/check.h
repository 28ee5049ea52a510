/* Checks a stage table, whether planned or compiled in. Nothing in it is trusted but that its
 * pointers and lengths agree. */
#pragma once

#include <npu/stage-abi.h>

#define NPU_MAX_STAGES 256

/* Where in a row a fault lies. */
typedef enum {
  NPU_PART_STAGE,
  NPU_PART_INPUT,
  NPU_PART_OUTPUT,
  NPU_PART_INPUT_SEGMENT,
  NPU_PART_OUTPUT_SEGMENT,
  NPU_PART_ORDER,
  NPU_PART_META,
} NpuPart;

/* @message names the stage, and may end in a hint. @stage is NULL for a fault of the table. */
typedef void (*NpuFaultFunc)(const SimaPluginStageSpec *stage, NpuPart part, guint index,
                             const gchar *message, gpointer data);

/* Calls @func for each fault. Returns whether there was none. */
gboolean npu_table_check(const NpuStageTable *table, NpuFaultFunc func, gpointer data);
