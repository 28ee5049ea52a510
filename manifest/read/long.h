/* The long form: what its files share. */
#pragma once

#include "manifest/read/model.h"
#include "manifest/table/kinds.h"

/* A stage as written. */
typedef struct {
  NpuReader *reader;
  const NpuNode *node;
  const gchar *id;
  const NpuKernelKind *kernel;
  const gchar *previous;    /* the id of the stage above it, or NULL */
  SimaPluginStageSpec *row; /* once it has begun */
  NpuModelSection model;    /* of an infer stage */
  /* With a preprocess section, one of these two is set. */
  const NpuNode *picture; /* the input that it feeds */
  const gchar *bypassed;  /* the conversion whose output it writes itself */
} NpuLongStage;

/* Splits "STAGE" or "STAGE.NAME", the text of @node. @name is then NULL for the first. */
gboolean npu_read_reference(const NpuNode *node, const gchar **stage, const gchar **name);

/* The node of what feeds @entry, an input; or NULL. */
const NpuNode *npu_long_input_source(const NpuNode *entry);

/* Whether the stage reads every output of the one above it, as it does by default. */
gboolean npu_long_stage_follows(const NpuLongStage *self);

/* Whether @output goes back into @source's model. A later stage reads it only if it names it. */
gboolean npu_long_is_state(const SimaPluginStageSpec *source, const gchar *output);

/* The "preprocess" and "decode" sections, when they stand beside the stages. */

/* Chooses how the section joins the @count stages, and adds its stage if that comes first. */
gboolean npu_long_join_preprocess(NpuLongStage *stages, guint count);
/* Adds the stage that does the work of @bypassed, which has just ended. */
gboolean npu_long_add_fused_preprocess(const NpuLongStage *bypassed);
/* Begins a decode stage that reads the last stage's tensors. NULL on a fault. */
SimaPluginStageSpec *npu_long_begin_decode(NpuReader *reader, const NpuNode *section);

/* Each hands one of the stage's keys to the builder. */
gboolean npu_long_read_segments(NpuLongStage *self, NpuDirection direction);
gboolean npu_long_read_inputs(NpuLongStage *self);
gboolean npu_long_read_outputs(NpuLongStage *self);
gboolean npu_long_read_order(NpuLongStage *self);
