/* Inside the builder, for its own files. */
#pragma once

#include "manifest/arena.h"
#include "manifest/table/builder.h"

/* A segment of the stage in hand. */
typedef struct {
  const SimaPluginStageSpec *source; /* of a view */
  gboolean grows;
  guint64 end;     /* of its furthest tensor */
  guint64 covered; /* by its tensors */
} Space;

typedef struct {
  SimaPluginStageSpec row;
  SimaPluginLogicalInput inputs[SIMA_EV_MAX_IO];
  SimaPluginInputBinding bindings[SIMA_EV_MAX_IO];
  SimaPluginLogicalTensor outputs[SIMA_EV_MAX_IO];
  SimaPluginOutputRoute order[SIMA_EV_MAX_IO];
  SimaPluginQuantSpec output_quant[SIMA_EV_MAX_IO];
  guint cm_names[SIMA_EV_MAX_IO];
  /* By NpuDirection. */
  SimaPluginPhysicalBuffer segments[2][SIMA_EV_MAX_IO];
  Space spaces[2][SIMA_EV_MAX_IO];
} Draft;

typedef struct {
  gconstpointer of[NPU_PART_META + 1][SIMA_EV_MAX_IO];
} Origins;

struct NpuBuilder {
  NpuArena *arena;
  NpuStageTable table;
  SimaPluginStageSpec stages[NPU_MAX_STAGES];
  Origins *origins[NPU_MAX_STAGES];
  GPtrArray *notes;
  GPtrArray *names;
  Draft draft;
};

static inline void set_origin(NpuBuilder *self, NpuPart part, guint index, gconstpointer origin) {
  self->origins[self->table.stages_len]->of[part][index] = origin;
}

static inline gboolean has_room(guint count, guint limit, const gchar *what, GError **error) {
  return count < limit ||
         npu_fail(error, NPU_ERROR_LIMIT, "there are more than %u %s, the limit", limit, what);
}

static inline guint *count_segments(NpuBuilder *self, NpuDirection direction) {
  return direction == NPU_INPUT ? &self->draft.row.physical_inputs_len
                                : &self->draft.row.physical_outputs_len;
}

/* The index of @name in the name table of the stage in hand; NPU_NO_NAME for NULL. */
guint npu_builder_intern(NpuBuilder *self, const gchar *name);

/* These give NULL, and suggest the nearest name, if there is none. A segment is an output's. */
const SimaPluginStageSpec *npu_builder_find_stage(const NpuBuilder *self, const gchar *id,
                                                  GError **error);
const SimaPluginLogicalTensor *npu_stage_find_output(const SimaPluginStageSpec *stage,
                                                     const gchar *name, GError **error);
const SimaPluginPhysicalBuffer *npu_stage_find_segment(const SimaPluginStageSpec *stage,
                                                       const gchar *name, GError **error);

/* Puts @desc in a segment that no stage feeds. Returns the segment's index, or -1. */
gint npu_builder_place(NpuBuilder *self, NpuDirection direction, const NpuTensorDraft *draft,
                       sima_ev_tensor_desc *desc, GError **error);
/* Finds or makes the view that holds @output of @source. Returns its index, or -1. */
gint npu_builder_find_view(NpuBuilder *self, const NpuTensorDraft *draft,
                           const SimaPluginStageSpec *source, const SimaPluginLogicalTensor *output,
                           GError **error);
