/* For elements that keep state for each stream. */
#pragma once

#include <gst/gst.h>

/* Whether @event starts a stream other than @stream_id, which may be NULL. A pad that is linked
 * again repeats the start of the same one. */
static inline gboolean npu_event_starts_other_stream(GstEvent *event, const gchar *stream_id) {
  const gchar *id = stream_id;

  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START)
    gst_event_parse_stream_start(event, &id);
  return g_strcmp0(id, stream_id) != 0;
}

/* The same, for an event on its way into @pad. */
static inline gboolean npu_event_starts_stream(GstEvent *event, GstPad *pad) {
  g_autofree gchar *before = gst_pad_get_stream_id(pad);

  return npu_event_starts_other_stream(event, before);
}
