#include "tools/serve/elements.h"

GstElement *serve_element_new(const SiteElement *spec, GError **error) {
  GstElement *made = gst_element_factory_make(spec->factory, NULL);
  g_autoptr(GstElement) element = made ? gst_object_ref_sink(made) : NULL;

  if (!element) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "the site needs the element %s, which this installation lacks\n"
                "hint: docs/install.md lists the libraries for the optional parts",
                spec->factory);
    return NULL;
  }
  for (guint i = 0; i < spec->properties->len; i += 2) {
    const gchar *name = spec->properties->pdata[i], *value = spec->properties->pdata[i + 1];
    GParamSpec *pspec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);

    if (!pspec) {
      g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                  "the element %s has no \"%s\", so the plugin is not this command's own\n"
                  "hint: check GST_PLUGIN_PATH, or install gst-npu again",
                  spec->factory, name);
      return NULL;
    }
    /* The plan is the one that was checked, whatever has become of its files. */
    if (g_str_equal(name, "manifest"))
      g_object_set(element, "plan", spec->plan, NULL);
    else if (pspec->value_type == G_TYPE_STRING)
      g_object_set(element, name, value, NULL);
    else
      gst_util_set_object_arg(G_OBJECT(element), name, value);
  }
  return g_steal_pointer(&element);
}

/* A bus that nobody polls needs no file descriptors. */
void serve_element_watch(GstElement *element, GstBusSyncHandler handler, gpointer data) {
  g_autoptr(GstBus) bus = gst_object_ref_sink(g_object_new(GST_TYPE_BUS, "enable-async", 0, NULL));

  gst_bus_set_sync_handler(bus, handler, data, NULL);
  gst_element_set_bus(element, bus);
}
