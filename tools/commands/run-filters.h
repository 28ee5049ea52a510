/* Which detections the later models of "run" operate on. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

/* The values of the two options: NULL, one for all the later models, or one for each. */
typedef struct {
  gchar **labels;
  gchar **sizes;
} RunFilters;

/* Reports wrong usage. */
gboolean run_filters_check(const RunFilters *self, guint n_plans);

/* Fails if a label is one that no earlier plan can give. */
gboolean run_filters_check_labels(const RunFilters *self, NpuPlan *const *plans, guint n_plans,
                                  GError **error);

/* The properties for the npuinfer of the plan @index, which is not the first.
 * Returns: (transfer full) */
GstStructure *run_filters_get_properties(const RunFilters *self, guint index);
