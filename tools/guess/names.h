/* Finds names for a model's classes. */
#pragma once

#include "tools/guess/choice.h"

/* For a draft that has the chosen type, and no labels yet. */
void npu_draft_find_labels(NpuDraft *self, const NpuExported *exported, const NpuChoice *choice);
