#include "tools/serve/status.h"

#include <json-glib/json-glib.h>

#include "gst/events/event.h"
#include "manifest/yaml/text.h"

static GVariant *describe_camera(const gchar *name, const CameraStatus *status) {
  g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);

  g_variant_dict_insert(&fields, "name", "s", name);
  g_variant_dict_insert(&fields, "state", "s", status->state);
  g_variant_dict_insert(&fields, "cause", "ms", status->cause);
  g_variant_dict_insert(&fields, "frame_rate", "d", status->frame_rate);
  g_variant_dict_insert(&fields, "inference_rate", "d", status->inference_rate);
  g_variant_dict_insert(&fields, "frames", "t", status->frames);
  g_variant_dict_insert(&fields, "dropped", "t", status->dropped);
  g_variant_dict_insert(&fields, "restarts", "t", status->restarts);
  g_variant_dict_insert_value(&fields, "zones",
                              status->zones ? status->zones : g_variant_new("a{sv}", NULL));
  return g_variant_dict_end(&fields);
}

static GVariant *describe_broker(GstElement *broker) {
  static const gchar *const counts[] = {"sent", "queued", "dropped"};
  g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
  g_autoptr(GstStructure) stats = NULL;

  g_object_get(broker, "stats", &stats, NULL);
  g_variant_dict_insert(&fields, "connected", "b",
                        g_value_get_boolean(gst_structure_get_value(stats, "connected")));
  for (guint i = 0; i < G_N_ELEMENTS(counts); i++)
    g_variant_dict_insert(&fields, counts[i], "t",
                          g_value_get_uint64(gst_structure_get_value(stats, counts[i])));
  return g_variant_dict_end(&fields);
}

static gint compare_newest_first(gconstpointer a, gconstpointer b) {
  return strcmp(npu_event_get_text(*(GVariant *const *)b, "utc"),
                npu_event_get_text(*(GVariant *const *)a, "utc"));
}

gchar *status_to_json(const Running *running) {
  g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
  g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
  GVariantBuilder cameras;

  g_variant_builder_init(&cameras, G_VARIANT_TYPE("aa{sv}"));
  for (guint i = 0; i < running->cameras->len; i++) {
    Camera *camera = running->cameras->pdata[i];
    g_auto(CameraStatus) status = camera_get_status(camera);

    g_variant_builder_add_value(&cameras,
                                describe_camera(camera_get_config(camera)->name, &status));
    for (guint k = status.recent->len; k-- > 0;)
      g_ptr_array_add(events, g_variant_ref(status.recent->pdata[k]));
  }
  g_ptr_array_sort(events, compare_newest_first);
  g_variant_dict_insert_value(&fields, "cameras", g_variant_builder_end(&cameras));
  g_variant_dict_insert_value(&fields, "events",
                              g_variant_new_array(G_VARIANT_TYPE_VARDICT,
                                                  (GVariant **)events->pdata,
                                                  MIN(events->len, CAMERA_RECENT_EVENTS)));
  g_variant_dict_insert(&fields, "reload_failed", "b", running->reload_failed);
  if (running->broker)
    g_variant_dict_insert_value(&fields, "mqtt", describe_broker(running->broker));

  g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_dict_end(&fields));
  return json_gvariant_serialize_data(all, NULL);
}

gboolean status_check_health(const Running *running, GString *report) {
  g_autoptr(GVariant) broker =
      running->broker ? g_variant_ref_sink(describe_broker(running->broker)) : NULL;
  gboolean connected = TRUE;

  for (guint i = 0; i < running->cameras->len; i++) {
    g_auto(CameraStatus) status = camera_get_status(running->cameras->pdata[i]);
    g_autofree gchar *name =
        npu_text_printable(camera_get_config(running->cameras->pdata[i])->name);
    g_autofree gchar *cause =
        npu_text_printable(status.cause ? g_strdelimit(status.cause, "\n", ' ') : NULL);

    if (!g_str_equal(status.state, "running"))
      g_string_append_printf(report, "camera %s: %s%s%s\n", name, status.state, *cause ? ": " : "",
                             cause);
    if (running->site->snapshots && status.recent->len > 0 &&
        !*npu_event_get_text(status.recent->pdata[status.recent->len - 1], "snapshot"))
      g_string_append_printf(report, "camera %s: its last snapshot was not saved\n", name);
  }
  if (broker && g_variant_lookup(broker, "connected", "b", &connected) && !connected)
    g_string_append(report, "mqtt: not connected\n");

  gboolean healthy = report->len == 0;
  if (healthy)
    g_string_append(report, "ok\n");
  if (running->reload_failed)
    g_string_append(report, "note: the site's file is wrong, so an older one is running\n");
  return healthy;
}

/* A request never names a file, and pictures from before a change of "redact" cannot be had. */
gchar *status_find_snapshot(const Running *running, const gchar *camera, const gchar *id) {
  Camera *found = running_find_camera(running, camera);

  if (!found || !running->site->snapshots)
    return NULL;

  g_auto(CameraStatus) status = camera_get_status(found);
  for (guint i = 0; i < status.recent->len; i++) {
    const gchar *name = npu_event_get_text(status.recent->pdata[i], "snapshot");

    if (*name && g_strcmp0(npu_event_get_text(status.recent->pdata[i], "id"), id) == 0)
      return g_build_filename(site_element_get(running->site->snapshots, "folder"), name, NULL);
  }
  return NULL;
}
