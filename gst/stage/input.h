/* One frame's input to a stage: a buffer from each pad, mapped. */
#pragma once

#include "gst/stage/inlet.h"

typedef struct {
  GstBuffer *buffer;                      /* from the pad "sink": tensors, or a video frame */
  gconstpointer segments[SIMA_EV_MAX_IO]; /* by physical index */
  gboolean skipped;                       /* on some pad; there are no segments then */
  /*< private >*/
  GstMapInfo maps[SIMA_EV_MAX_IO];
  guint n_maps;
  NpuBuffer *zeros;
} NpuStageInput;

/* Takes the ready buffer of each of @inlets, which are indexed by pad. The inputs of a pad that has
 * none read from @zeros. */
NpuStageInput *npu_stage_input_new(const SimaPluginStageSpec *row, NpuInlet *const *inlets,
                                   NpuBuffer *zeros, GError **error);
void npu_stage_input_free(NpuStageInput *self);

/* The start of the segment that holds a logical input. */
gconstpointer npu_stage_input_segment(const NpuStageInput *self, const SimaPluginStageSpec *row,
                                      guint logical_index);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuStageInput, npu_stage_input_free)
