#include "config.h"

#include "gst/plugin/elements.h"

static const struct {
  const gchar *name;
  GType (*get_type)(void);
} elements[] = {
#if HAVE_SOURCE
    {"npusrc", gst_npu_src_get_type},
    {"npusnapshot", gst_npu_snapshot_get_type},
#endif
    {"npuprocesscvu", gst_npu_process_cvu_get_type},
    {"npuwindow", gst_npu_window_get_type},
    {"npuprocessmla", gst_npu_process_mla_get_type},
    {"npuboxdecode", gst_npu_box_decode_get_type},
    {"npuinfer", gst_npu_infer_get_type},
    {"nputrack", gst_npu_track_get_type},
    {"npuzones", gst_npu_zones_get_type},
    {"npujson", gst_npu_json_get_type},
#if HAVE_MQTT
    {"npumqttsink", gst_npu_mqtt_sink_get_type},
#endif
#if HAVE_PANGO
    {"npuoverlay", gst_npu_overlay_get_type},
#endif
};

static gboolean plugin_init(GstPlugin *plugin) {
  for (gsize i = 0; i < G_N_ELEMENTS(elements); i++) {
    if (!gst_npu_register(plugin, elements[i].name, elements[i].get_type()))
      return FALSE;
  }
  return gst_npu_register_conversions(plugin);
}

#pragma GCC visibility push(default)
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, npu, "NPU inference from one manifest",
                  plugin_init, PACKAGE_VERSION, "Apache 2.0", PACKAGE, "Unknown package origin")
#pragma GCC visibility pop
