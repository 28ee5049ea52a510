/* A few frames from all over the user's inputs, kept in memory. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

#include "tools/media/input.h"

typedef struct {
  const Input *input;
  GstSample *picture; /* RGB */
} Sample;

/* Up to @count, evenly spread. An input that cannot be read is reported and left out.
 * Returns: (element-type Sample) (nullable) */
GArray *samples_take(const GPtrArray *inputs, guint count, GError **error);

/* A few pictures for a trial, from those of @inputs that can be read again afterwards.
 * Returns: (element-type NpuPicture) */
GPtrArray *samples_peek(const GPtrArray *inputs);

/* cli_load_plan_for(), with such pictures if @path is a model. */
NpuPlan *samples_load_plan(const gchar *path, const GPtrArray *inputs, GError **error);

/* The picture with its left and right swapped. */
GstSample *sample_mirror(const Sample *self);
