/* A set of files, by identity and not by name, that a run must not write. */
#pragma once

#include <npu/plan.h>

typedef GHashTable FileClaims;

FileClaims *file_claims_new(void);

/* Notes that @path, which need not exist yet, is in use as @role, such as "an input". */
void file_claims_add(FileClaims *self, const gchar *path, const gchar *role);
/* The same for a manifest with its models, and for a list of Input. */
void file_claims_add_plan(FileClaims *self, const gchar *manifest, const NpuPlan *plan);
void file_claims_add_inputs(FileClaims *self, const GPtrArray *inputs);

/* Claims @path as an output, unless it is in use. */
gboolean file_claims_add_output(FileClaims *self, const gchar *path, GError **error);
