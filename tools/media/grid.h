/* One picture that has the latest annotated frame of each of several streams. */
#pragma once

#include "tools/media/feed.h"

typedef struct Grid Grid;

/* @func gets the picture, as a live frame, when it has changed and at most 30 times a second. It is
 * never called twice at once. */
Grid *grid_new(guint n_tiles, FeedFunc func, gpointer data);
void grid_free(Grid *self);

/* From one thread for each tile. A frame that is not live first waits for its time. */
gboolean grid_put(Grid *self, guint index, const FeedFrame *frame, GError **error);
