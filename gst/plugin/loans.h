/* Lends a stage's input memory to results, which then hold a model's outputs uncopied. A result may
 * be kept for any time, so only a few blocks of the model's pool are ever out. */
#pragma once

#include "gst/stage/memory.h"

typedef struct NpuLoans NpuLoans;

NpuLoans *npu_loans_new(void);
void npu_loans_unref(NpuLoans *self);

/* The segment of a logical input of @row, from its start. NULL if enough is out already. */
GBytes *npu_loans_lend(NpuLoans *self, const NpuInputFrame *frame, const SimaPluginStageSpec *row,
                       guint input);
