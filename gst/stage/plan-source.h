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
  gboolean running;  /* between start and stop, when a new manifest is a swap */
  GPtrArray *models; /* those of the last swap, kept loaded for the stages to join */
  gint swapped;      /* atomic; the element clears it when it acts on the new plan */
} NpuPlanSource;

void npu_plan_source_install_properties(GObjectClass *klass);

/* Both return FALSE for another property. */
gboolean npu_plan_source_set_property(NpuPlanSource *source, GstElement *element, guint id,
                                      const GValue *value);
gboolean npu_plan_source_get_property(NpuPlanSource *source, GstElement *element, guint id,
                                      GValue *value);

void npu_plan_source_clear(NpuPlanSource *source);

/* From start to stop, setting a manifest or a plan loads it and its models on the caller's thread.
 * If that fails, the element posts a warning and nothing changes. Start reads the manifest. */
gboolean npu_plan_source_start(NpuPlanSource *source, GstElement *element, GError **error);
void npu_plan_source_stop(NpuPlanSource *source, GstElement *element);

/* Forgets what was read from the manifest. */
void npu_plan_source_unload(NpuPlanSource *source, GstElement *element);

/* The element's own plan, else @upstream (which may be NULL), else the context's.
 * Returns: (transfer full) */
NpuPlan *npu_plan_source_resolve(NpuPlanSource *source, GstElement *element, NpuPlan *upstream,
                                 GError **error);

/* The sticky event that takes a plan downstream, with the stage that sent it and its source video,
 * which may be NULL. */
GstEvent *npu_plan_event_new(NpuPlan *plan, const gchar *stage_id, const GstCaps *video);
gboolean npu_event_is_plan(GstEvent *event);
void npu_plan_event_parse(GstEvent *event, NpuPlan **plan, const gchar **stage_id, GstCaps **video);
