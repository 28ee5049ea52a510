/* Makes the real elements that a site describes. */
#pragma once

#include <gst/gst.h>

#include "tools/site/element.h"

/* Returns: (transfer full) (nullable) */
GstElement *serve_element_new(const SiteElement *spec, GError **error);

/* Gives @element a bus whose every message goes to @handler, on the thread that posts it. */
void serve_element_watch(GstElement *element, GstBusSyncHandler handler, gpointer data);
