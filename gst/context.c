#include <npu/gst.h>

/* A table's name is any text, so it is not a field's name: the plans are in one array. */

GstContext *npu_gst_context_new(NpuPlan *plan) {
  GstContext *context = gst_context_new(NPU_GST_CONTEXT_TYPE, TRUE);

  npu_gst_context_add_plan(context, plan);
  return context;
}

void npu_gst_context_add_plan(GstContext *context, NpuPlan *plan) {
  g_return_if_fail(plan);
  g_return_if_fail(gst_context_has_context_type(context, NPU_GST_CONTEXT_TYPE));
  g_return_if_fail(gst_context_is_writable(context));

  GstStructure *structure = gst_context_writable_structure(context);
  const GValue *old = gst_structure_get_value(structure, "plans");
  const gchar *name = npu_plan_get_table(plan)->name;
  GValue plans = G_VALUE_INIT;
  GValue added = G_VALUE_INIT;

  g_value_init(&plans, GST_TYPE_ARRAY);
  for (guint i = 0; old && i < gst_value_array_get_size(old); i++) {
    const GValue *other = gst_value_array_get_value(old, i);

    if (g_strcmp0(npu_plan_get_table(g_value_get_boxed(other))->name, name) != 0)
      gst_value_array_append_value(&plans, other);
  }
  g_value_set_boxed(g_value_init(&added, NPU_TYPE_PLAN), plan);
  gst_value_array_append_and_take_value(&plans, &added);
  gst_structure_take_value(structure, "plans", &plans);
}
