/* What the files that make a pack share. */
#pragma once

#include "manifest/pack/pack.h"
#include "runtime/kv/summary.h"
#include "tools/pack/draft.h"

typedef struct {
  NpuPackModel facts; /* whose sections are set last */
  NpuKvSummary cache;
  NpuPackLlm llm;
  GPtrArray *sections;
  gboolean has_manifest;
} NpuModelDraft;

struct NpuPackDraft {
  NpuArena *arena;
  GPtrArray *models;    /* of NpuModelDraft */
  GPtrArray *folders;   /* that files came from; the Nth becomes "files-N" */
  GPtrArray *sources;   /* their paths */
  GHashTable *contents; /* of GBytes, by path in the pack */
  gboolean any_device;
};

/* Adds the file at @path as a section of @model. Returns it, or NULL. */
NpuPackSection *npu_pack_draft_add_file(NpuPackDraft *self, NpuModelDraft *model,
                                        NpuSectionType type, const gchar *path, GError **error);

/* A list of @text alone, or an empty one for NULL. */
const gchar *const *npu_pack_list_one(NpuArena *arena, const gchar *text);

/* Fills in what @model says of itself: @section's tensors, and @draft's facts if it has none. */
void npu_pack_describe_model(NpuArena *arena, NpuModelDraft *draft, NpuPackSection *section,
                             const NpuModel *model);
/* The same for the model of a processmla row, whose engine need not be installed. */
void npu_pack_describe_stage(NpuArena *arena, NpuModelDraft *draft, NpuPackSection *section,
                             const SimaPluginStageSpec *row);

/* Completes @draft's facts, once all is added and set. */
gboolean npu_pack_finish_model(NpuArena *arena, NpuModelDraft *draft, GError **error);
