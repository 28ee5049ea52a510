#include "gst/plugin/label-query.h"

#define QUERY_NAME "npu-label"

static GstPadProbeReturn answer(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);
  const GPtrArray *labels = data;

  if (GST_QUERY_TYPE(query) != GST_QUERY_CUSTOM ||
      !gst_structure_has_name(gst_query_get_structure(query), QUERY_NAME))
    return GST_PAD_PROBE_OK;

  GstStructure *fields = gst_query_writable_structure(query);
  const gchar *label = gst_structure_get_string(fields, "label");
  gboolean known = FALSE, any_case = FALSE;
  gst_structure_get_boolean(fields, "any-case", &any_case);
  for (guint i = 0; !known && i < labels->len; i++)
    known = (any_case ? g_ascii_strcasecmp : strcmp)(labels->pdata[i], label) == 0;
  gst_structure_set(fields, "known", G_TYPE_BOOLEAN, known, NULL);
  return known ? GST_PAD_PROBE_HANDLED : GST_PAD_PROBE_OK;
}

void npu_label_query_offer(GstPad *pad, const SimaPluginBoxDecodeStagePayload *decode) {
  GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
  gulong earlier = GPOINTER_TO_SIZE(g_object_get_data(G_OBJECT(pad), QUERY_NAME));

  gboolean names_places = g_strcmp0(decode->decode_type, "classification") != 0;
  for (guint i = 0; names_places && i < decode->labels_len; i++)
    g_ptr_array_add(labels, g_strdup(decode->labels[i]));
  for (guint i = 0; names_places && decode->labels_len == 0 && i < (guint)decode->num_classes; i++)
    g_ptr_array_add(labels, g_strdup_printf("%u", i));
  if (earlier)
    gst_pad_remove_probe(pad, earlier);

  gulong probe = gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PUSH,
                                   answer, labels, (GDestroyNotify)g_ptr_array_unref);
  g_object_set_data(G_OBJECT(pad), QUERY_NAME, GSIZE_TO_POINTER(probe));
}

gboolean npu_label_query_may_come(GstPad *pad, const gchar *label, gboolean any_case) {
  g_autoptr(GstQuery) query = gst_query_new_custom(
      GST_QUERY_CUSTOM, gst_structure_new(QUERY_NAME, "label", G_TYPE_STRING, label, "any-case",
                                          G_TYPE_BOOLEAN, any_case, NULL));
  gboolean known = TRUE;

  gst_pad_peer_query(pad, query);
  gst_structure_get_boolean(gst_query_get_structure(query), "known", &known);
  return known;
}
