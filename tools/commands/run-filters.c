#include "tools/commands/run-filters.h"

#include "runtime/base/private.h"
#include "tools/cli.h"

#define MAX_LISTED 12

static const gchar *get_value(gchar *const *values, guint index) {
  return !values ? NULL : values[1] ? values[index - 1] : values[0];
}

static gboolean check_count(const gchar *option, gchar **values, guint n_later) {
  guint count = values ? g_strv_length(values) : 0;

  if (count == 0 || count == n_later || (count == 1 && n_later > 0))
    return TRUE;
  if (n_later == 0)
    cli_usage_error("%s chooses the detections that a second model runs on, and there is none; "
                    "decode.keep chooses the classes to report",
                    option);
  else
    cli_usage_error("%s is given %u times; give it once, or once for each manifest after the first",
                    option, count);
  return FALSE;
}

gboolean run_filters_check(const RunFilters *self, guint n_plans) {
  for (gchar **size = self->sizes; size && *size; size++) {
    if (!g_ascii_string_to_unsigned(*size, 10, 0, G_MAXUINT16, NULL, NULL)) {
      cli_usage_error("--min-size takes a whole number of pixels up to %u, not \"%s\"", G_MAXUINT16,
                      *size);
      return FALSE;
    }
  }
  return check_count("--filter-labels", self->labels, n_plans - 1) &&
         check_count("--min-size", self->sizes, n_plans - 1);
}

/* A detector with no labels makes up its own, so nothing can be ruled out then. */
static gboolean check_label(const gchar *label, NpuPlan *const *earlier, guint count,
                            GError **error) {
  const SimaPluginBoxDecodeStagePayload *first = plan_get_decode(earlier[0]);
  g_autoptr(GString) some = g_string_new(NULL);

  if (first->labels_len == 0)
    return TRUE;
  for (guint i = 0; i < count; i++) {
    const SimaPluginBoxDecodeStagePayload *decode = plan_get_decode(earlier[i]);

    for (guint j = 0; j < decode->labels_len; j++) {
      if (g_str_equal(decode->labels[j], label))
        return TRUE;
    }
  }
  for (guint i = 0; i < MIN(first->labels_len, MAX_LISTED); i++)
    g_string_append_printf(some, "%s%s", i ? ", " : "", first->labels[i]);
  return npu_fail(
      error, NPU_ERROR_INVALID,
      "--filter-labels: no earlier model has the label \"%s\"\nhint: the first has %s%s", label,
      some->str, first->labels_len > MAX_LISTED ? " and more" : "");
}

gboolean run_filters_check_labels(const RunFilters *self, NpuPlan *const *plans, guint n_plans,
                                  GError **error) {
  for (guint i = 1; self->labels && i < n_plans; i++) {
    g_auto(GStrv) labels = g_strsplit(get_value(self->labels, i), ",", -1);

    for (gchar **label = labels; *label; label++) {
      if (!check_label(g_strstrip(*label), plans, i, error))
        return FALSE;
    }
  }
  return TRUE;
}

GstStructure *run_filters_get_properties(const RunFilters *self, guint index) {
  GstStructure *properties = gst_structure_new_empty("properties");

  if (self->labels)
    gst_structure_set(properties, "filter-labels", G_TYPE_STRING, get_value(self->labels, index),
                      NULL);
  if (self->sizes) {
    /* GStreamer would read a leading zero as octal. */
    g_autofree gchar *size =
        g_strdup_printf("%u", (guint)g_ascii_strtoull(get_value(self->sizes, index), NULL, 10));

    gst_structure_set(properties, "min-size", G_TYPE_STRING, size, NULL);
  }
  return properties;
}
