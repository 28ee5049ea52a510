/* Finds the outputs that a recurrent model wants back as inputs. */
#pragma once

#include "tools/guess/draft.h"

/* Fills in the draft's state, after its picture has been found. FALSE if it has none. */
gboolean npu_draft_find_state(NpuDraft *self);
