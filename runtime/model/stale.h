/* Outputs whose stated sizes cannot be trusted. When a file's inputs are made free after its
 * export, its outputs go on stating the sizes that they had. */
#pragma once

#include <npu/engine.h>

/* Marks the outputs that show no sign of a freedom that the inputs have. */
void npu_stale_mark(NpuModelInfo *info);

/* Whether @output is marked in a way that matters when the inputs have a batch of @batch. */
gboolean npu_stale_matters(const NpuEngineTensor *output, gint64 batch);

/* Makes a marked output's doubtful sizes free, and removes the mark. */
void npu_stale_free_sizes(NpuEngineTensor *output);
