/* Running the items of several requests as one batch, in the lane's own memory. */
#include "runtime/model/lane.h"

static gboolean set_batch(sima_ev_tensor_desc *desc, gint64 n_items, GError **error) {
  sima_ev_strided_desc shape = desc->logical;
  if (shape.sizes[0] == n_items)
    return TRUE;
  shape.sizes[0] = n_items;
  return npu_tensor_set_shape(desc, shape.rank, shape.sizes, error);
}

/* Moves @request's items in one direction, to or from the batch's items from @first on. */
static gboolean move_items(NpuLane *lane, const NpuRequest *request, NpuDirection direction,
                           gint64 first, GError **error) {
  gboolean in = direction == NPU_INPUT;
  guint end = request->n_inputs + (in ? 0 : request->n_outputs);
  gboolean ok = npu_request_begin_access(request, error);
  for (guint i = in ? 0 : request->n_inputs; ok && i < end; i++) {
    const NpuFit *fit = &request->tensors[i].fit;
    sima_ev_tensor_desc given = fit->given, stacked = lane->call.inputs[i].desc;
    stacked.quant = fit->native.quant;
    memcpy(stacked.logical.axis_semantics, fit->native.logical.axis_semantics, SIMA_EV_MAX_RANK);
    if (stacked.physical_kind == SIMA_EV_LAYOUT_STRIDED)
      memcpy(stacked.physical.strided.axis_semantics, stacked.logical.axis_semantics,
             SIMA_EV_MAX_RANK);
    ok = npu_form_slice(&given, 0, request->n_stacked, error) &&
         npu_form_slice(&stacked, first, request->n_stacked, error) &&
         npu_lane_transfer(lane, in ? &given : &stacked, in ? &stacked : &given, fit->same, error);
  }
  return npu_request_end_access(request, ok ? error : NULL) && ok;
}

static gboolean move_all(NpuLane *lane, const GPtrArray *requests, NpuDirection direction,
                         GError **error) {
  gint64 first = 0;
  for (guint i = 0; i < requests->len; i++) {
    const NpuRequest *request = requests->pdata[i];
    if (!move_items(lane, request, direction, first, error))
      return FALSE;
    first += request->n_stacked;
  }
  return TRUE;
}

gboolean npu_lane_run_stacked(NpuLane *lane, const GPtrArray *requests, gint64 n_items,
                              guint64 serial, NpuLaneCost *cost, GError **error) {
  NpuRequest *leader = requests->pdata[0];
  npu_lane_begin(lane, leader, serial, cost);
  for (guint i = 0; i < leader->n_inputs + leader->n_outputs; i++) {
    NpuEngineBinding *binding = &g_array_index(lane->bindings, NpuEngineBinding, i);
    *binding = (NpuEngineBinding){leader->tensors[i].name, leader->tensors[i].fit.native, .fd = -1};
    if (!set_batch(&binding->desc, n_items, error) || !npu_lane_stage(lane, i, error))
      return FALSE;
  }
  return move_all(lane, requests, NPU_INPUT, error) && npu_lane_call_engine(lane, error) &&
         move_all(lane, requests, NPU_OUTPUT, error);
}
