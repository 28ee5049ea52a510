/* A GStreamer pipeline driven by plain calls. Frames are pushed into its element named "in" and
 * pulled from its appsink named "out"; it may lack either. One thread may push while one pulls. */
#pragma once

#include <gst/gst.h>

typedef struct Pipe Pipe;

/* @description is a launch line of our own: users' text is set as properties, never parsed. */
Pipe *pipe_new(const gchar *description, GError **error);
void pipe_free(Pipe *self);

/* Returns: (transfer none) */
GstElement *pipe_get(Pipe *self, const gchar *name);

gboolean pipe_start(Pipe *self, GError **error);
gboolean pipe_is_live(const Pipe *self);

/* Waits for room. @buffer: (transfer full) */
gboolean pipe_push(Pipe *self, GstCaps *caps, GstBuffer *buffer, GError **error);

/* Waits for a frame. NULL with no error is the end, or that @give_up (nullable) ended the wait. */
GstSample *pipe_pull(Pipe *self, const _Atomic gboolean *give_up, GError **error);
/* The same, but it is an error if none comes within @patience, which may be GST_CLOCK_TIME_NONE. */
GstSample *pipe_pull_within(Pipe *self, GstClockTime patience, const _Atomic gboolean *give_up,
                            GError **error);

/* Pushes a frame, and pulls what becomes of it. */
GstSample *pipe_convert(Pipe *self, GstSample *sample, GError **error);

/* Ends the input; pipe_finish() also waits until all of it, a frame at least, is written. */
void pipe_end(Pipe *self);
gboolean pipe_finish(Pipe *self, GError **error);

/* Drops what is in flight, and makes a waiting push return. */
void pipe_stop(Pipe *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipe, pipe_free)
