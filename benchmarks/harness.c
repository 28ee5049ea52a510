#include "benchmarks/harness.h"

#include <npu/plan.h>

#include "benchmarks/bench.h"

GstHarness *harness_new_for_table(const NpuStageTable *table) {
  const gchar *kind = table->stages[0].plugin_kind;
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPlan) plan = npu_plan_new_static(table, &error);
  g_autoptr(GstElement) element = gst_element_factory_make(kind, NULL);

  bench_check(error);
  if (!element)
    g_error("%s is not on GST_PLUGIN_PATH; use ./dev bench", kind);
  g_object_set(gst_object_ref_sink(element), "plan", plan, NULL);
  return gst_harness_new_with_element(element, "sink", "src");
}

GstBuffer *harness_wrap(gconstpointer data, gsize size) {
  return gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, (gpointer)data, size, 0, size, NULL,
                                     NULL);
}

GstBuffer *harness_pass(GstHarness *harness, GstBuffer *input) {
  GstBuffer *output =
      gst_harness_push(harness, input) == GST_FLOW_OK ? gst_harness_try_pull(harness) : NULL;

  if (!output)
    g_error("%s gave no buffer; GST_DEBUG=2 says why", GST_ELEMENT_NAME(harness->element));
  return output;
}
