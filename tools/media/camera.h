/* Keeps an RTSP camera's connection up: says when it is lost, and decides when to try again. */
#pragma once

#include <gst/gst.h>

#include "tools/media/input.h"

/* Starts as zeros, but for the input. */
typedef struct {
  const Input *input;
  gint64 absent_since; /* on GLib's monotonic clock; 0 while it gives frames */
  gint64 pause;        /* before the last attempt */
  gint64 reported_at;
  gboolean seen; /* it has given a frame */
} Camera;

/* For uridecodebin's "source-setup": makes an rtspsrc start at once, and bounds its backlog. */
void camera_set_up_source(GstElement *bin, GstElement *source, gpointer unused);

/* How long the next frame may take, before the camera counts as lost. */
GstClockTime camera_get_patience(const Camera *self);

void camera_note_frame(Camera *self);

/* After a connection has ended, for @cause or NULL: waits for the next attempt. FALSE if there will
 * be none, because the wait was ended or the camera is given up. */
gboolean camera_wait_to_retry(Camera *self, const GError *cause, const _Atomic gboolean *give_up);
