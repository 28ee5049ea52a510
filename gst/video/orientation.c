/* The elements never turn a frame themselves: videoflip leaves the tag as it was (seen in 1.22), so
 * they would turn an upright picture again. */
#include "gst/video/orientation.h"

#include <gst/video/video.h>

#define WARNED "npu-warned-of-orientation"

static gboolean pipeline_can_turn(GstElement *element) {
  g_autoptr(GstObject) top = gst_object_ref(element);

  for (GstObject *parent; (parent = gst_object_get_parent(top)); top = parent)
    gst_object_unref(top);

  g_autoptr(GstElement) flip =
      GST_IS_BIN(top) ? gst_bin_get_by_interface(GST_BIN(top), GST_TYPE_VIDEO_DIRECTION) : NULL;
  return flip != NULL;
}

static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer element) {
  GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
  g_autofree gchar *orientation = NULL;
  GstTagList *tags;

  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START)
    g_object_set_data(G_OBJECT(pad), WARNED, NULL);
  if (GST_EVENT_TYPE(event) != GST_EVENT_TAG || g_object_get_data(G_OBJECT(pad), WARNED))
    return GST_PAD_PROBE_OK;

  gst_event_parse_tag(event, &tags);
  if (gst_tag_list_get_string(tags, GST_TAG_IMAGE_ORIENTATION, &orientation) &&
      !g_str_equal(orientation, "rotate-0") && !pipeline_can_turn(element)) {
    g_object_set_data(G_OBJECT(pad), WARNED, pad);
    GST_ELEMENT_WARNING(element, STREAM, FORMAT,
                        ("the video is tagged \"%s\", but the model sees it as it is stored\n"
                         "hint: put \"videoflip video-direction=auto\" before the model",
                         orientation),
                        (NULL));
  }
  return GST_PAD_PROBE_OK;
}

void npu_orientation_watch(GstElement *element) {
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "sink");

  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, element, NULL);
}
