/* The inside of a lane, for the ways of running requests on it. */
#pragma once

#include "runtime/model/request.h"

typedef struct {
  NpuBuffer *staging;
  sima_ev_tensor_desc given; /* the part of the caller's tensor that is being run */
  gboolean staged;
} NpuLaneSlot;

struct NpuLane {
  NpuEngineRequest call; /* first, so that deliver() finds the lane */
  const NpuEngine *engine;
  gpointer copy;
  GArray *slots, *bindings; /* one of each for each tensor */
  GHashTable *converters;   /* by the two formats' keys */
  GString *key;
  NpuRequest *request;
  NpuLaneCost *cost;
};

/* Makes room for @request's tensors. */
void npu_lane_begin(NpuLane *lane, NpuRequest *request, guint64 serial, NpuLaneCost *cost);
/* Points binding @index at the lane's own memory. */
gboolean npu_lane_stage(NpuLane *lane, guint index, GError **error);
/* Copies a tensor; unless the two have the @same bytes, it converts. */
gboolean npu_lane_transfer(NpuLane *lane, const sima_ev_tensor_desc *from,
                           const sima_ev_tensor_desc *to, gboolean same, GError **error);
gboolean npu_lane_call_engine(NpuLane *lane, GError **error);
