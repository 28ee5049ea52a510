/* Chooses a model's decoder: the one that its file states, or else the one that a trial leaves. */
#pragma once

#include "tools/guess/exporters.h"
#include "tools/guess/verdict.h"

typedef struct {
  NpuPlan *plan;      /* (owned) NULL if no type was chosen */
  NpuVerdict verdict; /* of the chosen type */
  /* With no plan: why not, and the best of the types that may yet be right, or NULL. */
  const gchar *doubt, *candidate;
} NpuChoice;

/* Leaves @draft with the chosen type, or with none. @heads is its plan with no decoder.
 * @pictures: (element-type NpuPicture) (nullable): the user's */
NpuChoice npu_draft_choose_type(NpuDraft *draft, const NpuExported *exported, const NpuPlan *heads,
                                const GPtrArray *pictures);
