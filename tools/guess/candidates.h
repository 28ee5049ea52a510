/* The types of decoder whose shapes fit a model's outputs. */
#pragma once

#include "tools/guess/exporters.h"
#include "tools/guess/verdict.h"

typedef struct {
  const gchar *type;
  const gchar *why;
  guint fit;            /* higher is better */
  gboolean distinctive; /* its shapes and names are reason enough, if nothing rules it out */
  gboolean class_ids;   /* its rows carry the numbers of their classes */

  /* Once it has been tried. */
  NpuPlan *plan;
  NpuVerdict verdict;
} NpuCandidateType;

/* For the outputs of @plan, which ends in tensors. Only types for the stated task are listed.
 * Returns: (element-type NpuCandidateType): best first */
GArray *npu_candidates_list(NpuDraft *draft, const NpuExported *exported, const NpuPlan *plan);
