/* Shows annotated frames on the screen, no faster than they were filmed. */
#pragma once

#include "tools/media/feed.h"

typedef struct Window Window;

Window *window_new(GError **error);
void window_free(Window *self);

gboolean window_show(Window *self, const FeedFrame *frame, GError **error);

/* Whether the user has closed it. */
gboolean window_is_closed(const Window *self);

/* If the last frame was an image, keeps it up: until the window is closed or Ctrl-C is pressed when
 * a person is at the terminal, and otherwise for its second. */
void window_linger(Window *self);
