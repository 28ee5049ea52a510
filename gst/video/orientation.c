#include "gst/video/orientation.h"

static gboolean turns_frames(GstObject *element) {
  GstVideoOrientationMethod method = GST_VIDEO_ORIENTATION_IDENTITY;

  if (GST_IS_VIDEO_DIRECTION(element))
    g_object_get(element, "video-direction", &method, NULL);
  return method != GST_VIDEO_ORIENTATION_IDENTITY;
}

/* The tag alone does not tell. Early releases of videoflip leave it in place, and later ones
 * rewrite it only when their direction is "auto". A direction that the user has set is taken to be
 * right. */
static gboolean is_turned_upstream(GstPad *sinkpad, gpointer unused) {
  g_autoptr(GstPad) peer = gst_pad_get_peer(sinkpad);
  g_autoptr(GstObject) parent = peer ? gst_object_get_parent(GST_OBJECT(peer)) : NULL;

  return parent && (turns_frames(parent) || gst_pad_forward(peer, is_turned_upstream, NULL));
}

void npu_orientation_read_tags(NpuOrientation *self, GstPad *pad, GstEvent *event) {
  GstVideoOrientationMethod turn = GST_VIDEO_ORIENTATION_IDENTITY;
  GstTagList *tags;

  gst_event_parse_tag(event, &tags);

  gboolean tagged = gst_video_orientation_from_tag(tags, &turn);
  if (turn != GST_VIDEO_ORIENTATION_IDENTITY && is_turned_upstream(pad, NULL))
    turn = GST_VIDEO_ORIENTATION_IDENTITY;
  if (gst_tag_list_get_scope(tags) == GST_TAG_SCOPE_GLOBAL) {
    self->global = turn;
  } else {
    self->has_stream_tag = tagged;
    self->turn = turn;
  }
  if (!self->has_stream_tag)
    self->turn = self->global;
}
