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
  NpuBuffer *defaults;
} NpuStageInput;

/* What the inputs on pads that nothing feeds read: their constant values, or else zeros.
 * @defaults is NULL if there are none. Fails if one of them is required. */
gboolean npu_stage_input_make_defaults(const SimaPluginStageSpec *row, NpuInlet *const *inlets,
                                       NpuBuffer **defaults, GError **error);

/* Takes the ready buffer of each of @inlets, which are indexed by pad. */
NpuStageInput *npu_stage_input_new(const SimaPluginStageSpec *row, NpuInlet *const *inlets,
                                   NpuBuffer *defaults, GError **error);
void npu_stage_input_free(NpuStageInput *self);

/* The start of the segment that holds a logical input. */
gconstpointer npu_stage_input_segment(const NpuStageInput *self, const SimaPluginStageSpec *row,
                                      guint logical_index);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuStageInput, npu_stage_input_free)
