/* Encodes annotated frames into a video file. */
#pragma once

#include "tools/media/feed.h"

typedef struct VideoFile VideoFile;

/* Whether @path's extension names a container. */
gboolean video_file_supports(const gchar *path);

/* @preset is one of x264's, or NULL for the default. A @live recording is written so that it plays
 * up to its last second however the process ends, and it is never removed. */
VideoFile *video_file_new(const gchar *path, const gchar *preset, gboolean live, GError **error);

/* Removes the file, unless it was finished or is live. */
void video_file_free(VideoFile *self);

/* The first frame sets the size, and later ones are fitted into it. An image lasts a second. */
gboolean video_file_write(VideoFile *self, const FeedFrame *frame, GError **error);

/* Writes nothing if there were no frames. */
gboolean video_file_finish(VideoFile *self, GError **error);
