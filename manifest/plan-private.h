/* Inside a plan, for the files of this folder. */
#pragma once

#include <npu/plan.h>

#include "manifest/snapshot.h"
#include "manifest/yaml/document.h"

/* The note on a conversion whose work another stage does. */
#define NPU_NOTE_FOR_DUMPS "runs on dumps only, not on video"

/* A manifest, and the frame to plan it for. */
typedef struct {
  const gchar *name;
  const gchar *folder;
  const gchar *text;
  guint frame_width, frame_height; /* 0 before there is a frame */
  gboolean any_device; /* a model whose device is absent is read on its engine's first */
  NpuTrust trust;
  /* These are set once a table is found to depend on the frame. */
  NpuSnapshot *snapshot;
  GHashTable *named_files; /* each text that names a file, and that file's path */
  const gchar *root;       /* NULL, or where the snapshot's files stand in for those */
} NpuPlanSource;

struct NpuPlan {
  const NpuStageTable *table;
  NpuArena *arena;  /* NULL for a static table, as is the next */
  GPtrArray *notes; /* a stage's id, a note on it, and so on */
  gchar **files;    /* see npu_plan_get_files() */
  /* Nonzero if the canvas is the frame's size rounded up to a multiple of this. @source is then
   * kept, with the canvas that the table is for. */
  guint canvas_multiple;
  NpuPlanSource source;
};
