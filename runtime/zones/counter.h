/* Turns tracks into events and counts at lines and zones; docs/zones.md has the rules and the form
 * of both. It uses only the public result API. For one thread at a time. */
#pragma once

#include <npu/result.h>

typedef struct NpuCounter NpuCounter;

typedef struct {
  gint width, height;
  gdouble elapsed; /* seconds since the frame before */
  gdouble max_age; /* seconds after its last detection at which a track that is missing has ended */
} NpuCounterFrame;

/* @shapes: (element-type NpuShape) */
NpuCounter *npu_counter_new(GPtrArray *shapes);
void npu_counter_free(NpuCounter *self);

/* Takes the next frame's @result, which is not sealed, and adds the values "zones" and, if there
 * are any, "events". Those of an earlier counter stay. */
void npu_counter_step(NpuCounter *self, NpuResult *result, const NpuCounterFrame *frame);

/* Ends every track. The events of that come with the next frame, and the counts run on. */
void npu_counter_end_tracks(NpuCounter *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuCounter, npu_counter_free)
