#include "tools/media/stage-times.h"

typedef struct {
  guint plan;
  const SimaPluginStageSpec *spec;
  guint64 frames, time;
} StageTime;

struct StageTimes {
  GPtrArray *plans;
  GArray *stages; /* StageTime, of every plan */
};

static StageTime *get_stage(const StageTimes *self, guint index) {
  return &g_array_index(self->stages, StageTime, index);
}

StageTimes *stage_times_new(NpuPlan *const *plans, guint n_plans) {
  StageTimes *self = g_new(StageTimes, 1);

  self->plans = g_ptr_array_new_with_free_func((GDestroyNotify)npu_plan_unref);
  self->stages = g_array_new(FALSE, FALSE, sizeof(StageTime));
  for (guint plan = 0; plan < n_plans; plan++) {
    const NpuStageTable *table = npu_plan_get_table(plans[plan]);

    g_ptr_array_add(self->plans, npu_plan_ref(plans[plan]));
    for (guint i = 0; i < table->stages_len; i++)
      g_array_append_vals(self->stages, &(StageTime){plan, &table->stages[i]}, 1);
  }
  return self;
}

void stage_times_free(StageTimes *self) {
  g_ptr_array_unref(self->plans);
  g_array_unref(self->stages);
  g_free(self);
}

void stage_times_read(StageTimes *self, guint plan, GstElement *infer) {
  g_autoptr(GstStructure) stats = NULL;

  g_object_get(infer, "stats", &stats, NULL);
  for (guint i = 0; i < self->stages->len; i++) {
    StageTime *stage = get_stage(self, i);
    const GValue *own = gst_structure_get_value(stats, stage->spec->logical_stage_id);

    if (stage->plan == plan && own)
      gst_structure_get(gst_value_get_structure(own), "frames", G_TYPE_UINT64, &stage->frames,
                        "time", G_TYPE_UINT64, &stage->time, NULL);
  }
}

void stage_times_add(StageTimes *self, const StageTimes *other) {
  for (guint i = 0; i < self->stages->len; i++) {
    get_stage(self, i)->frames += get_stage(other, i)->frames;
    get_stage(self, i)->time += get_stage(other, i)->time;
  }
}

/* A later model's stages run once for each detection, so their sum is spread over the frames. */
static gdouble get_mean(const StageTime *stage, guint64 n_frames) {
  guint64 frames = stage->plan > 0 ? n_frames : stage->frames;

  return frames ? (gdouble)stage->time / GST_SECOND / frames : 0;
}

gdouble stage_times_get_mean(const StageTimes *self, const gchar *id, guint64 n_frames) {
  for (guint i = 0; i < self->stages->len; i++) {
    if (g_str_equal(get_stage(self, i)->spec->logical_stage_id, id))
      return get_mean(get_stage(self, i), n_frames);
  }
  return 0;
}

gchar *stage_times_describe(const StageTimes *self, guint64 n_frames) {
  GString *text = g_string_new(NULL);
  gboolean several = self->plans->len > 1;

  for (guint i = 0; i < self->stages->len; i++) {
    const StageTime *stage = get_stage(self, i);
    const NpuStageTable *table = npu_plan_get_table(self->plans->pdata[stage->plan]);

    g_string_append_printf(text, "  %-14s %9.3f ms  %s%s%s\n", stage->spec->logical_stage_id,
                           1e3 * get_mean(stage, n_frames), stage->spec->plugin_kind,
                           several ? ", " : "", several ? table->name : "");
  }
  return g_string_free(text, FALSE);
}
