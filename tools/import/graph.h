/* Follows the nodes of a SiMa pack's JSON, from the model's inputs to the accelerator and from
 * there to the model's outputs. */
#pragma once

#include "manifest/yaml/document.h"
#include "tools/import/flow.h"

#define NPU_MPK_MAX_STAGES 1024

/* A run of bytes between stages: one tensor, or several that were packed. */
typedef struct {
  const gchar *name;
  guint64 size;
  guint n_flows;
  NpuFlow *flows; /* whose places are their stages' NpuNode */
  gboolean is_read;
} NpuMpkNode;

typedef struct {
  guint count;
  NpuMpkNode *nodes[SIMA_EV_MAX_IO];
} NpuMpkNodes;

typedef struct {
  NpuMpkNodes inputs, device_inputs, device_outputs, outputs;
  const NpuNode *device; /* the accelerator's stage */
} NpuMpkGraph;

/* Faults are recorded in @document, whose arena keeps all that @graph points to. */
gboolean npu_mpk_read_graph(NpuDocument *document, NpuMpkGraph *graph);
