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

/* Whether @inputs must come one after another, to make one video or a slide show. */
gboolean outputs_need_sequence(const OutputNames *names, const GPtrArray *inputs);

/* With several slots, a window or a single video holds a grid of them. */
Outputs *outputs_new(const OutputNames *names, GPtrArray *inputs, guint n_slots, FileClaims *claims,
                     GError **error);

/* Removes the files that are not finished, but for those of live inputs. */
void outputs_free(Outputs *self);

/* These three may be called from each slot's thread at once. */
gboolean outputs_write(Outputs *self, guint slot, const FeedFrame *frame, GError **error);
gboolean outputs_end_input(Outputs *self, const Input *input, GError **error);
gboolean outputs_window_is_closed(const Outputs *self);

gboolean outputs_finish(Outputs *self, GError **error);

/* As window_linger(), if a window shows an image. */
void outputs_linger(Outputs *self);
