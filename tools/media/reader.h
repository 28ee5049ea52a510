/* Decodes one input into upright frames. Errors give the cause, without the input's name. */
#pragma once

#include <gst/gst.h>

#include "tools/media/input.h"

typedef struct Reader Reader;

/* A read that waits, for a camera or a network, ends once @give_up (nullable) is true. */
Reader *reader_new(const Input *input, const _Atomic gboolean *give_up, GError **error);
void reader_free(Reader *self);

/* NULL with no error is the end. A live source drops the frames that are not taken in time. */
GstSample *reader_next(Reader *self, GError **error);

gboolean reader_is_live(const Reader *self);

/* GST_CLOCK_TIME_NONE if it is not known. */
GstClockTime reader_get_duration(Reader *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)
