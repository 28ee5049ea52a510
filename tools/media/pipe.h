/* A GStreamer pipeline driven by plain calls. Frames are pushed into its element named "in", and
 * pulled from its appsink named "out"; it may lack either. One thread may push while one pulls. */
#pragma once

#include <gst/gst.h>

#include "tools/media/input.h"

typedef struct Pipe Pipe;

/* @description is a launch line of our own. Users' text is set as properties, and never parsed. */
Pipe *pipe_new(const gchar *description, GError **error);

/* One that is started, and gives the frames of @input. */
Pipe *pipe_new_reader(const Input *input, GError **error);
void pipe_free(Pipe *self);

/* Returns: (transfer none) */
GstElement *pipe_get(Pipe *self, const gchar *name);

gboolean pipe_start(Pipe *self, GError **error);

/* Drops what is in flight, and makes a waiting push return. */
void pipe_stop(Pipe *self);

/* Fails if an element has posted an error. An element named "source" fails alone, so its error is
 * taken separately. So is its last warning, which says why a camera is absent. */
gboolean pipe_check(Pipe *self, GError **error);
GError *pipe_take_source_error(Pipe *self, gboolean or_warning);

/* Waits for room. @buffer: (transfer full) */
gboolean pipe_push(Pipe *self, GstCaps *caps, GstBuffer *buffer, GError **error);
void pipe_push_end(Pipe *self);

/* Waits for a frame. NULL with no error is the end. */
GstSample *pipe_pull(Pipe *self, GError **error);

/* Ends the frames that were pushed, and waits until all of them are written. */
gboolean pipe_finish(Pipe *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipe, pipe_free)
