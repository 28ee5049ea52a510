/* Encodes frames into a video file, or one frame into an image file. */
#pragma once

#include "tools/media/feed.h"

typedef struct Encoder Encoder;

/* What @path's extension names. */
gboolean encoder_writes_video(const gchar *path);
gboolean encoder_writes_image(const gchar *path);

/* @preset is one of x264's, or NULL for the default. A @live recording is written so that it plays
 * up to its last second however the process ends, and it is never removed. */
Encoder *encoder_new(const gchar *path, const gchar *preset, gboolean live);

/* Removes the file, unless it was finished or is live. */
void encoder_free(Encoder *self);

/* The first frame opens the file, unless this has done so. */
gboolean encoder_open(Encoder *self, GError **error);

/* A video's first frame sets its size, and later ones are fitted in. An image lasts a second. */
gboolean encoder_write(Encoder *self, const FeedFrame *frame, GError **error);

/* Closes a video. Writes nothing if there were no frames. */
gboolean encoder_finish(Encoder *self, GError **error);
