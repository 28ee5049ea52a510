#include "tools/media/stage-times.h"

GArray *stage_times_new(NpuPlan *const *plans, guint n_plans) {
  GArray *times = g_array_new(FALSE, FALSE, sizeof(StageTime));

  for (guint plan = 0; plan < n_plans; plan++) {
    const NpuStageTable *table = npu_plan_get_table(plans[plan]);

    for (guint i = 0; i < table->stages_len; i++)
      g_array_append_vals(times, &(StageTime){plan, table, &table->stages[i]}, 1);
  }
  return times;
}

void stage_times_add(GArray *times, guint plan, GstElement *infer) {
  g_autoptr(GstStructure) stats = NULL;

  g_object_get(infer, "stats", &stats, NULL);
  for (guint i = 0; i < times->len; i++) {
    StageTime *stage = &g_array_index(times, StageTime, i);
    const GValue *own = gst_structure_get_value(stats, stage->spec->logical_stage_id);
    guint64 frames = 0, time = 0;

    if (stage->plan == plan && own)
      gst_structure_get(gst_value_get_structure(own), "frames", G_TYPE_UINT64, &frames, "time",
                        G_TYPE_UINT64, &time, NULL);
    stage->frames += frames;
    stage->time += time;
  }
}

/* A later model's stages run once for each detection, so their sum is spread over the frames. */
gdouble stage_time_get_mean(const StageTime *stage, guint64 n_frames) {
  guint64 frames = stage->plan > 0 ? n_frames : stage->frames;

  return frames ? (gdouble)stage->time / GST_SECOND / frames : 0;
}

gchar *stage_times_describe(const GArray *times, guint64 n_frames) {
  GString *text = g_string_new(NULL);
  gboolean several = g_array_index(times, StageTime, times->len - 1).plan > 0;

  for (guint i = 0; i < times->len; i++) {
    const StageTime *stage = &g_array_index(times, StageTime, i);

    g_string_append_printf(text, "  %-14s %9.3f ms  %s%s%s\n", stage->spec->logical_stage_id,
                           1e3 * stage_time_get_mean(stage, n_frames), stage->spec->plugin_kind,
                           several ? ", " : "", several ? stage->table->name : "");
  }
  return g_string_free(text, FALSE);
}
