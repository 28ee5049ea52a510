/* Where gst-npu run's frames go: JSON Lines, annotated files and the screen. */
#pragma once

#include "tools/media/claims.h"
#include "tools/media/feed.h"

typedef struct Outputs Outputs;

typedef struct {
  const gchar *json;      /* or NULL */
  const gchar *annotated; /* or NULL */
  const gchar *preset;    /* of the video encoder, or NULL */
  gboolean show;
} OutputNames;

typedef enum {
  OUTPUT_NONE,
  OUTPUT_VIDEO,  /* all inputs, one after another or in a grid */
  OUTPUT_IMAGE,  /* one frame */
  OUTPUT_FOLDER, /* a file for each input, of its name */
} OutputKind;

OutputKind outputs_find_kind(const gchar *path);

/* Whether @inputs must come one after another, to make one video or a slide show. */
gboolean outputs_need_sequence(const OutputNames *names, const GPtrArray *inputs);

/* Fails at once if a file cannot be written, or is among @claims. */
Outputs *outputs_new(const OutputNames *names, GPtrArray *inputs, guint n_slots, FileClaims *claims,
                     GError **error);

/* Removes the files that are not finished, but for those of live inputs. A last image lingers. */
void outputs_free(Outputs *self);

/* Each slot's thread may call these two at once. FALSE with no error: the window was closed. */
gboolean outputs_write(Outputs *self, guint slot, const FeedFrame *frame, GError **error);
gboolean outputs_end_input(Outputs *self, const Input *input, GError **error);

gboolean outputs_finish(Outputs *self, GError **error);
