/* A request's tensors, fitted to the engine, and running them on a lane. */
#pragma once

#include "runtime/model/form.h"

typedef struct {
  const gchar *name;
  sima_ev_tensor_desc offered; /* as the caller gave it, but for free sizes that a run has fixed */
  NpuFit fit;
  /* The engine delivers this output. @fit.native is then the model's own description. */
  gboolean delivered;
  gboolean any_shape;
  gboolean padded; /* a stage's list, which the engine delivers and the lane fills up */
} NpuRequestTensor;

typedef struct {
  NpuRequestTensor *tensors; /* the inputs, then the outputs */
  guint n_inputs, n_outputs;
  gint64 n_items;    /* how many items it can be taken apart into; 1 if it cannot */
  gboolean repeated; /* the engine takes one item at a time */
  gint64 n_stacked;  /* how many of its items may join those of other requests; 0 if none */
  /* Of an output with no type it keeps a copy, and not just the shape. */
  gboolean keeps_outputs;
  GPtrArray *owned; /* memory that the descriptors point to */
  GPtrArray *held;  /* NpuBuffers; may be NULL */
} NpuRequest;

void npu_request_clear(NpuRequest *request);
/* Whether the two have items of the same form for the engine. */
gboolean npu_request_stacks_with(const NpuRequest *a, const NpuRequest *b);
/* These bracket the CPU's access to the buffers that @request holds. */
gboolean npu_request_begin_access(const NpuRequest *request, GError **error);
gboolean npu_request_end_access(const NpuRequest *request, GError **error);

/* Staging buffers and converters, kept from one request to the next. For one thread at a time. */
typedef struct NpuLane NpuLane;

NpuLane *npu_lane_new(const NpuEngine *engine, gpointer copy, guint index);
void npu_lane_free(NpuLane *lane);

typedef struct {
  gint64 engine_us;
  guint converted;
} NpuLaneCost;

/* Runs @count of the request's items, from @first, and adds to @cost. The engine's requests are
 * numbered from @serial. */
gboolean npu_lane_run(NpuLane *lane, NpuRequest *request, gint64 first, gint64 count,
                      guint64 serial, NpuLaneCost *cost, GError **error);
/* Runs the stacked items of all @requests as one batch of @n_items, which has room for them. */
gboolean npu_lane_run_stacked(NpuLane *lane, const GPtrArray *requests, gint64 n_items,
                              guint64 serial, NpuLaneCost *cost, GError **error);
