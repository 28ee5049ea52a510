/* Finds the range of the pixels that a model takes, from its input and from how its graph starts.
 */
#pragma once

#include "tools/guess/draft.h"

/* Changes the draft's levels, and perhaps its colour, where the model shows what it wants. */
void npu_draft_read_levels(NpuDraft *self);
