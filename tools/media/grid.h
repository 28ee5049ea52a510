/* A live picture with the latest frame of each of several streams, made by a compositor. */
#pragma once

#include "tools/media/feed.h"

typedef struct Grid Grid;

/* @func gets the picture up to 30 times a second, on a thread of the grid's. */
Grid *grid_new(guint n_tiles, FeedFunc func, gpointer data, GError **error);

/* Never waits. Fails if the grid or its @func has failed. */
gboolean grid_put(Grid *self, guint index, GstSample *sample, GError **error);

/* Waits until the last frames that were put have been given to @func. */
void grid_free(Grid *self);
