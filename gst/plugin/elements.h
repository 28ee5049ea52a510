/* The plugin's element types. */
#pragma once

#include <gst/gst.h>

GType gst_npu_src_get_type(void);
GType gst_npu_process_cvu_get_type(void);
GType gst_npu_window_get_type(void);
GType gst_npu_process_mla_get_type(void);
GType gst_npu_box_decode_get_type(void);
GType gst_npu_infer_get_type(void);
GType gst_npu_track_get_type(void);
GType gst_npu_zones_get_type(void);
GType gst_npu_json_get_type(void);
GType gst_npu_mqtt_sink_get_type(void);
GType gst_npu_snapshot_get_type(void);
GType gst_npu_overlay_get_type(void);

/* Registers an element, and a debug category of the same name. */
static inline gboolean gst_npu_register(GstPlugin *plugin, const gchar *name, GType type) {
  GstDebugCategory *category = NULL;

  GST_DEBUG_CATEGORY_INIT(category, name, 0, "An element of gst-npu");
  return gst_element_register(plugin, name, GST_RANK_NONE, type);
}

/* Registers npuquant, nputess, npuquanttess, npudequant and npudetessdequant. */
gboolean gst_npu_register_conversions(GstPlugin *plugin);
