/* Where an element's plan comes from: its properties, upstream, or the application's context. */
#pragma once

#include <npu/gst.h>

/* The properties "manifest", "plan" and "plan-name". An element's own start at the last value. */
enum {
  NPU_PROP_MANIFEST = 1,
  NPU_PROP_PLAN,
  NPU_PROP_PLAN_NAME,
  NPU_PROP_FIRST_FREE,
};

/* Guarded by the element's object lock. */
typedef struct {
  gchar *manifest;
  gchar *plan_name;
  NpuPlan *plan;     /* as set, or as loaded from @manifest */
  gboolean running;  /* in PAUSED or PLAYING, when a new manifest is a swap */
  GPtrArray *models; /* those of the last swap, kept loaded for the stages to join */
  gint swapped;      /* atomic; the element clears it when it acts on the new plan */
} NpuPlanSource;

void npu_plan_source_install_properties(GObjectClass *klass);

/* Both return FALSE for another property. Only the second is called under the object lock. */
gboolean npu_plan_source_set_property(NpuPlanSource *source, GstElement *element, guint id,
                                      const GValue *value);
gboolean npu_plan_source_get_property(const NpuPlanSource *source, guint id, GValue *value);

void npu_plan_source_clear(NpuPlanSource *source);

/* Reads the manifest on the way to PAUSED, and forgets it in NULL. From PAUSED up, setting a
 * manifest or a plan is a swap: the caller's thread loads and tries its models, and if that fails
 * the element posts a warning and nothing changes. */
gboolean npu_plan_source_change_state(NpuPlanSource *source, GstElement *element,
                                      GstStateChange transition, GError **error);

/* The element's own plan, else @upstream (which may be NULL), else the context's.
 * Returns: (transfer full) */
NpuPlan *npu_plan_source_resolve(NpuPlanSource *source, GstElement *element, NpuPlan *upstream,
                                 GError **error);
