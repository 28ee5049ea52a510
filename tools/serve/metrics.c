#include "tools/serve/metrics.h"

typedef struct {
  const gchar *name, *help; /* a name that ends in _total is a counter, and any other a gauge */
} Metric;

static const struct {
  Metric metric;
  gsize offset; /* of a guint64 in CameraStatus */
} camera_counters[] = {
    {{"frames_total", "Frames that have been analysed."}, offsetof(CameraStatus, frames)},
    {{"inferred_frames_total", "Those of them that a model saw."},
     offsetof(CameraStatus, inferred)},
    {{"dropped_frames_total", "Frames dropped because the model was busy."},
     offsetof(CameraStatus, dropped)},
    {{"camera_restarts_total", "Starts of the pipeline after a failure."},
     offsetof(CameraStatus, restarts)},
    {{"events_total", "Events of every type."}, offsetof(CameraStatus, events)},
    {{"snapshots_total", "Snapshots saved."}, offsetof(CameraStatus, snapshots)},
    {{"lost_snapshots_total", "Snapshots that could not be saved."},
     offsetof(CameraStatus, lost_snapshots)},
};

static const struct {
  Metric metric;
  const gchar *kind, *counts[2];
} shape_metrics[] = {
    {{"crossings_total", "Crossings of a line."}, "line", {"left", "right"}},
    {{"zone_entries_total", "Objects that have entered a zone."}, "zone", {"entered"}},
    {{"zone_occupancy", "Objects in a zone now."}, "zone", {"inside"}},
};

static const struct {
  Metric metric;
  const gchar *field;
} broker_metrics[] = {
    {{"mqtt_queued_messages", "Messages that the broker has yet to acknowledge."}, "queued"},
    {{"mqtt_sent_messages_total", "Messages that the broker has acknowledged."}, "sent"},
    {{"mqtt_dropped_messages_total", "Messages that are lost."}, "dropped"},
    {{"mqtt_dropped_events_total", "Those of them that were events."}, "dropped-events"},
    {{"mqtt_connections_total", "Connections made to the broker."}, "connections"},
};

static void declare(GString *out, const Metric *metric) {
  g_string_append_printf(out, "# HELP gst_npu_%s %s\n# TYPE gst_npu_%s %s\n", metric->name,
                         metric->help, metric->name,
                         g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge");
}

/* @labels has names and values by turns, up to a NULL name. */
static void add_sample(GString *out, const Metric *metric, const gchar *const *labels,
                       guint64 value) {
  g_string_append_printf(out, "gst_npu_%s", metric->name);
  for (guint i = 0; labels && labels[i]; i += 2) {
    g_autoptr(GString) text = g_string_new(labels[i + 1]);

    g_string_replace(text, "\\", "\\\\", 0);
    g_string_replace(text, "\"", "\\\"", 0);
    g_string_replace(text, "\n", "\\n", 0);
    g_string_append_printf(out, "%c%s=\"%s\"", i == 0 ? '{' : ',', labels[i], text->str);
  }
  g_string_append_printf(out, "%s %" G_GUINT64_FORMAT "\n", labels ? "}" : "", value);
}

static void add_lone(GString *out, const Metric *metric, guint64 value) {
  declare(out, metric);
  add_sample(out, metric, NULL, value);
}

static void add_shapes(GString *out, guint row, const gchar *camera, GVariant *zones) {
  const gchar *const *keys = shape_metrics[row].counts;

  for (gsize i = 0; zones && i < g_variant_n_children(zones); i++) {
    g_autoptr(GVariant) shape = NULL;
    const gchar *name, *label;
    guint64 count;

    g_variant_get_child(zones, i, "{&sv}", &name, &shape);
    for (guint k = 0; k < 2 && keys[k]; k++) {
      g_autoptr(GVariant) counts = g_variant_lookup_value(shape, keys[k], NULL);

      for (gsize n = 0; counts && n < g_variant_n_children(counts); n++) {
        g_variant_get_child(counts, n, "{&st}", &label, &count);
        add_sample(out, &shape_metrics[row].metric,
                   (const gchar *[]){"camera", camera, shape_metrics[row].kind, name, "label",
                                     label, keys[1] ? "to" : NULL, keys[k], NULL},
                   count);
      }
    }
  }
}

static const gchar *get_name(const Running *running, guint index) {
  return camera_get_config(running->cameras->pdata[index])->name;
}

static void add_cameras(GString *out, const Running *running) {
  static const Metric up = {"camera_up", "Whether the camera's frames are being analysed."};
  guint count = running->cameras->len;
  g_autofree CameraStatus *statuses = g_new(CameraStatus, count);

  declare(out, &up);
  for (guint i = 0; i < count; i++) {
    statuses[i] = camera_get_status(running->cameras->pdata[i]);
    add_sample(out, &up, (const gchar *[]){"camera", get_name(running, i), NULL},
               g_str_equal(statuses[i].state, "running"));
  }
  for (guint row = 0; row < G_N_ELEMENTS(camera_counters); row++) {
    declare(out, &camera_counters[row].metric);
    for (guint i = 0; i < count; i++)
      add_sample(out, &camera_counters[row].metric,
                 (const gchar *[]){"camera", get_name(running, i), NULL},
                 G_STRUCT_MEMBER(guint64, &statuses[i], camera_counters[row].offset));
  }
  for (guint row = 0; row < G_N_ELEMENTS(shape_metrics); row++) {
    declare(out, &shape_metrics[row].metric);
    for (guint i = 0; i < count; i++)
      add_shapes(out, row, get_name(running, i), statuses[i].zones);
  }
  for (guint i = 0; i < count; i++)
    camera_status_clear(&statuses[i]);
}

static void add_broker(GString *out, GstElement *broker) {
  g_autoptr(GstStructure) stats = NULL;

  g_object_get(broker, "stats", &stats, NULL);
  add_lone(out, &(Metric){"mqtt_connected", "Whether the broker is connected."},
           g_value_get_boolean(gst_structure_get_value(stats, "connected")));
  for (guint row = 0; row < G_N_ELEMENTS(broker_metrics); row++)
    add_lone(out, &broker_metrics[row].metric,
             g_value_get_uint64(gst_structure_get_value(stats, broker_metrics[row].field)));
}

gchar *metrics_to_text(const Running *running) {
  GString *out = g_string_new(NULL);

  add_cameras(out, running);
  if (running->broker)
    add_broker(out, running->broker);
  add_lone(out, &(Metric){"reloads_total", "Times that the site's file was read again."},
           running->n_reloads);
  add_lone(out, &(Metric){"last_reload_successful", "Whether the file was right the last time."},
           !running->reload_failed);
  return g_string_free(out, FALSE);
}
