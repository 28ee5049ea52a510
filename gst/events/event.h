/* Reading the events of a result, which any program may have set. */
#pragma once

#include <npu/result.h>

/* @result may be NULL. A value "events" of another type than aa{sv} holds none. */
static inline gsize npu_events_count(const NpuResult *result) {
  GVariant *events = result ? npu_result_get_value(result, "events") : NULL;

  return events && g_variant_is_of_type(events, G_VARIANT_TYPE("aa{sv}"))
             ? g_variant_n_children(events)
             : 0;
}

/* Returns: (transfer full) */
static inline GVariant *npu_events_get(const NpuResult *result, gsize index) {
  return g_variant_get_child_value(npu_result_get_value(result, "events"), index);
}

/* "" if @event has no such text. It lasts as long as @event. */
static inline const gchar *npu_event_get_text(GVariant *event, const gchar *key) {
  const gchar *text = "";

  g_variant_lookup(event, key, "&s", &text);
  return text;
}
