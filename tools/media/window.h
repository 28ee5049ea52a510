/* Shows frames on the screen. */
#pragma once

#include "tools/media/pipe.h"

Pipe *window_new(GError **error);

/* A frame for a window that is closed is dropped. */
gboolean window_show(Pipe *window, GstSample *sample, GError **error);

/* Whether the user has closed it. */
gboolean window_is_closed(Pipe *window);

/* Keeps a last image up: until the window is closed or Ctrl-C is pressed when a person is at the
 * terminal, and otherwise for a second. */
void window_linger(Pipe *window);
