/* What to cover in each frame of a stream. When in doubt it covers more. */
#pragma once

#include "gst/overlay/cover.h"

typedef struct {
  NpuCoverStyle style;
  gchar **labels;    /* NULL for all */
  gboolean in_doubt; /* one of those may be misspelt, so all are covered */

  NpuResult *seen;               /* in the last frame that a model saw, or NULL */
  GstClockTime seen_at, last_at; /* the times of that frame and of the latest */
  guint64 n_skipped;             /* frames since then */
  GPtrArray *holders;            /* the labels inside whose boxes a later model searches */
} NpuRedactor;

/* @result is NULL if the frame has none. */
void npu_redactor_cover(NpuRedactor *self, const NpuCanvas *canvas, NpuResult *result,
                        GstClockTime time);

/* Whether objects with @label are covered. */
gboolean npu_redactor_hides(const NpuRedactor *self, const gchar *label);

/* The frames to come do not follow those so far. */
void npu_redactor_forget(NpuRedactor *self);
void npu_redactor_clear(NpuRedactor *self);
