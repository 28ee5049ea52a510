/* Takes an input's upright frames one by one, for a command that keeps some of them. Errors give
 * the cause, without the input's name. */
#pragma once

#include "tools/media/input.h"
#include "tools/media/pipe.h"

typedef struct Reader Reader;

/* A read that waits, for a camera or a network, ends when @give_up (nullable) is true. */
Reader *reader_new(const Input *input, const _Atomic gboolean *give_up, GError **error);
void reader_free(Reader *self);

/* NULL with no error is the end. */
GstSample *reader_next(Reader *self, GError **error);

gboolean reader_is_live(const Reader *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)
