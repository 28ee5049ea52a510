/* What the files of the table checker share. */
#pragma once

#include "manifest/table/check.h"

typedef struct {
  const NpuStageTable *table;
  const SimaPluginStageSpec *stage; /* the row in hand */
  NpuFaultFunc func;
  gpointer data;
  guint faults;
} NpuChecker;

/* Returns FALSE. */
gboolean npu_check_fail(NpuChecker *self, NpuPart part, guint index, const gchar *format, ...)
    G_GNUC_PRINTF(4, 5);

/* These rely on every row's arrays, indices and descriptors being sound. */
void npu_check_memory(NpuChecker *self);
void npu_check_bindings(NpuChecker *self);
void npu_check_kernel(NpuChecker *self);
