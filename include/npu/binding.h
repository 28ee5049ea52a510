/* A stage's outputs, resolved once before frames flow. */
#pragma once

#include <npu/stage-abi.h>

G_BEGIN_DECLS

typedef enum {
  NPU_CONTRACT_DENSE,  /* the bytes follow from the shape and the type */
  NPU_CONTRACT_PACKED, /* they do not: tiles, padding, or a shared segment */
} NpuContractKind;

/* The pointers are into the stage's table, or static. */
typedef struct {
  gint output_slot;
  gint logical_output_index;    /* -1: the slot */
  gint physical_output_index;   /* -1: the logical index */
  gint64 byte_offset;           /* within the segment */
  const gchar *dispatcher_name; /* to the engine or kernel */
  const gchar *cm_output_name;  /* in the configuration */
  const gchar *segment_name;
  NpuContractKind contract_kind;
  const gint64 *shape; /* the logical one, as are the type and the layout */
  guint shape_len;
  guint64 size_bytes; /* 0: not stated, which only a dense output may be */
  const gchar *dtype;
  gchar layout[SIMA_EV_MAX_RANK + 1]; /* a letter of "NCDHW?" for each axis */
} NpuCvuOutputBinding;

#define NPU_CVU_OUTPUT_BINDING_INIT                                                                \
  { 0, -1, -1, 0, NULL, NULL, NULL, NPU_CONTRACT_DENSE, NULL, 0, 0, NULL, "" }

/* Resolves the output at @position, below output_order_len, of a stage in a plan. */
NPU_API void npu_stage_get_output_binding(const SimaPluginStageSpec *stage, guint position,
                                          NpuCvuOutputBinding *binding);

/* The two indices, after their fallbacks. */
NPU_API guint npu_output_binding_get_logical_index(const NpuCvuOutputBinding *binding);
NPU_API guint npu_output_binding_get_physical_index(const NpuCvuOutputBinding *binding);

G_END_DECLS
