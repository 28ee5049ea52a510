/* For elements that keep state for each stream. */
#pragma once

#include <gst/gst.h>

/* Whether @event, on its way into @pad, starts another stream. A pad that is linked again repeats
 * the start of the same one. */
static inline gboolean npu_event_starts_stream(GstEvent *event, GstPad *pad) {
  if (GST_EVENT_TYPE(event) != GST_EVENT_STREAM_START)
    return FALSE;

  g_autofree gchar *before = gst_pad_get_stream_id(pad);
  const gchar *id;

  gst_event_parse_stream_start(event, &id);
  return g_strcmp0(id, before) != 0;
}
