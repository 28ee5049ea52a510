/* What -o writes: frames with their results drawn on, as a video, an image or a folder of both. */
#pragma once

#include "tools/media/claims.h"
#include "tools/media/feed.h"

typedef struct Annotator Annotator;

typedef enum {
  ANNOTATE_UNKNOWN,
  ANNOTATE_VIDEO,  /* all inputs, one after another */
  ANNOTATE_IMAGE,  /* one frame */
  ANNOTATE_FOLDER, /* a file for each input, of its name */
} AnnotateKind;

AnnotateKind annotator_find_kind(const gchar *path);

/* Fails at once if @path cannot be written, or if a file to be written is among @claims. @preset is
 * as for video_file_new(). */
Annotator *annotator_new(const gchar *path, const gchar *preset, GPtrArray *inputs,
                         FileClaims *claims, GError **error);

/* Removes a file that is not finished, unless it is a live recording. */
void annotator_free(Annotator *self);

/* Each input of a folder may be written on a thread of its own. */
gboolean annotator_write(Annotator *self, const FeedFrame *frame, GError **error);

/* Finishes @input's own file in a folder; or with NULL, the one file of all inputs. */
gboolean annotator_finish(Annotator *self, const Input *input, GError **error);
