/* A subject in a whole pipeline, which reads a seekable file of numbered frames. Whatever reaches
 * the element "sink" is checked: each frame's results, and that it is the next of its segment. */
#pragma once

#include "tests/elements/subjects.h"

#define STREAM_FRAMES 120

typedef struct {
  const Subject *subject;
  GstElement *pipeline, *parse, *sink;

  /* Guarded by @lock. All start again at a flush, or a new stream. */
  GMutex lock;
  GCond changed;
  guint first;    /* the segment's first frame */
  guint next;     /* the frame after the last that came */
  guint n_frames; /* that came */
  gboolean ended;
} Stream;

/* @tail follows the subject, and names an element "sink". */
Stream *stream_new(const Subject *subject, const gchar *options, const gchar *tail);

/* Checks that NULL is reached. */
void stream_free(Stream *stream);

/* Waits for the state, and so for a preroll. */
void stream_set_state(Stream *stream, GstState state);

void stream_seek(Stream *stream, guint index);

/* Waits until @count frames have come, or EOS. */
void stream_wait(Stream *stream, guint count);

/* Waits for EOS, and checks that the last frame came and that no error did. */
void stream_finish(Stream *stream);

/* Waits for an error, and gives it. */
GError *stream_pop_error(Stream *stream);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_free)
