/* Decodes one input into upright frames. Errors give the cause, without the input's name. */
#pragma once

#include <gst/gst.h>

#include "tools/media/input.h"

typedef struct Reader Reader;

/* Which sources drop the frames that are not taken in time. */
typedef enum {
  READER_DROP_IF_LIVE,
  READER_DROP_NEVER,
  READER_DROP_ALWAYS,
} ReaderDrop;

/* A read that waits, for a camera or a network, ends when @give_up (nullable) is true or a signal
 * comes. A reader that can be ended so reconnects to an RTSP camera that it loses. */
Reader *reader_new(const Input *input, const _Atomic gboolean *give_up, GError **error);
Reader *reader_new_full(const Input *input, ReaderDrop drop, const _Atomic gboolean *give_up,
                        GError **error);
void reader_free(Reader *self);

/* NULL with no error is the end. */
GstSample *reader_next(Reader *self, GError **error);

/* The last frame's time in its input, which runs on while a camera is lost. */
GstClockTime reader_get_time(const Reader *self);

guint64 reader_count_dropped(const Reader *self);

gboolean reader_is_live(const Reader *self);

/* GST_CLOCK_TIME_NONE if it is not known, as before the first frame. */
GstClockTime reader_get_duration(const Reader *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)
