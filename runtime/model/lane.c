/* Running one request on a lane. */
#include "runtime/model/lane.h"
#include "runtime/model/padding.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"

/* Requests of ever new shapes must not grow a lane without bound. */
#define MAX_CONVERTERS 256

static void clear_slot(gpointer data) {
  NpuLaneSlot *slot = data;
  g_clear_pointer(&slot->staging, npu_buffer_unref);
}

static void free_key(gpointer key) {
  g_string_free(key, TRUE);
}

NpuLane *npu_lane_new(const NpuEngine *engine, gpointer copy, guint index) {
  NpuLane *lane = g_new(NpuLane, 1);
  *lane = (NpuLane){
      .call.lane = index,
      .engine = engine,
      .copy = copy,
      .slots = g_array_new(FALSE, TRUE, sizeof(NpuLaneSlot)),
      .bindings = g_array_new(FALSE, FALSE, sizeof(NpuEngineBinding)),
      .converters = g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal,
                                          free_key, (GDestroyNotify)npu_converter_free),
      .key = g_string_new(""),
  };
  g_array_set_clear_func(lane->slots, clear_slot);
  return lane;
}

void npu_lane_free(NpuLane *lane) {
  g_array_unref(lane->slots);
  g_array_unref(lane->bindings);
  g_hash_table_unref(lane->converters);
  free_key(lane->key);
  g_free(lane);
}

gboolean npu_lane_transfer(NpuLane *lane, const sima_ev_tensor_desc *from,
                           const sima_ev_tensor_desc *to, gboolean same, GError **error) {
  lane->cost->converted++;
  if (same) {
    if (!npu_form_is_empty(from))
      memcpy(npu_tensor_data(to), npu_tensor_data(from),
             MIN(from->storage.nbytes, to->storage.nbytes));
    return TRUE;
  }
  g_string_truncate(lane->key, 0);
  npu_form_append_key(lane->key, from);
  npu_form_append_key(lane->key, to);
  NpuConverter *converter = g_hash_table_lookup(lane->converters, lane->key);
  if (!converter) {
    converter = npu_converter_new(from, to, SIMA_EV_ROUND_DEFAULT, 0, error);
    if (!converter)
      return FALSE;
    if (g_hash_table_size(lane->converters) == MAX_CONVERTERS)
      g_hash_table_remove_all(lane->converters);
    g_hash_table_insert(lane->converters, g_string_new_len(lane->key->str, (gssize)lane->key->len),
                        converter);
  }
  npu_converter_run(converter, npu_tensor_data(from), npu_tensor_data(to));
  return TRUE;
}

/* Gives an output with free sizes the shape that came out. */
static gboolean take_shape(sima_ev_tensor_desc *given, const sima_ev_tensor_desc *made,
                           GError **error) {
  guint64 room = given->storage.nbytes;
  memcpy(given->logical.axis_semantics, made->logical.axis_semantics, SIMA_EV_MAX_RANK);
  if (!npu_tensor_set_shape(given, made->logical.rank, made->logical.sizes, error))
    return FALSE;
  if (given->storage.nbytes <= room)
    return TRUE;
  g_autofree gchar *text = npu_tensor_describe(given);
  return npu_fail(error, NPU_ERROR_LIMIT,
                  "%s takes %" G_GUINT64_FORMAT " bytes, but %" G_GUINT64_FORMAT " were offered",
                  text, given->storage.nbytes, room);
}

static gboolean reserve(NpuLaneSlot *slot, sima_ev_storage_desc *storage, GError **error) {
  gsize have = slot->staging ? npu_buffer_get_size(slot->staging) : 0;
  if (!slot->staging || have < storage->nbytes) {
    /* Sequences grow a little at a time. */
    gsize next = MAX(MAX(storage->nbytes, 1), MIN(have + have / 2, NPU_MAX_TENSOR_BYTES));
    clear_slot(slot);
    slot->staging = npu_buffer_new(NPU_MEMORY_HOST, next, error);
  }
  if (slot->staging)
    storage->addr = (guintptr)npu_buffer_get_data(slot->staging);
  return slot->staging != NULL;
}

/* Turns @made into a copy in the lane's memory, with as many rows as @given. */
static gboolean pad(NpuLaneSlot *slot, const sima_ev_tensor_desc *given, sima_ev_tensor_desc *made,
                    GError **error) {
  const sima_ev_tensor_desc list = *made;
  if (!npu_list_plan_padding(&list, &given->logical, made, error) ||
      !reserve(slot, &made->storage, error))
    return FALSE;
  made->storage.storage_offset_bytes = 0;
  npu_list_pad(&list, made);
  return TRUE;
}

static gboolean receive(NpuLane *lane, guint index, sima_ev_tensor_desc made, GError **error) {
  NpuRequestTensor *tensor = &lane->request->tensors[index];
  NpuLaneSlot *slot = &g_array_index(lane->slots, NpuLaneSlot, index);
  const sima_ev_tensor_desc *own = &tensor->fit.native;
  sima_ev_tensor_desc *given = tensor->delivered ? &tensor->offered : &slot->given;
  if (made.logical.rank == (tensor->any_shape ? 4 : own->logical.rank)) {
    memcpy(made.logical.axis_semantics, own->logical.axis_semantics, SIMA_EV_MAX_RANK);
    made.physical.strided = made.logical;
  }
  if (made.quant.scheme == SIMA_EV_QUANT_NONE && !npu_dtype_is_float(made.dtype))
    made.quant = own->quant;

  if (given->dtype == SIMA_EV_DTYPE_INVALID) {
    *given = made;
    given->storage.storage_offset_bytes = given->storage.alignment_bytes = 0;
    given->storage.addr = 0;
    if (lane->request->keeps_outputs) {
      gpointer kept = g_memdup2(npu_tensor_data(&made), made.storage.nbytes);
      g_ptr_array_add(lane->request->owned, kept);
      given->storage.addr = (guintptr)kept;
    }
    return TRUE;
  }
  NpuFit fit;
  if ((tensor->padded && !pad(slot, given, &made, error)) ||
      (npu_form_is_free(given) && !take_shape(given, &made, error)) ||
      !npu_form_fit(&made, given, NPU_OUTPUT, &fit, error))
    return FALSE;
  if (fit.repeated)
    return npu_fail(error, NPU_ERROR_INVALID, "the model gave one item, not a batch");
  fit.native.storage.addr = (guintptr)npu_tensor_data(&made);
  return npu_lane_transfer(lane, &fit.native, &fit.given, fit.same, error);
}

static gboolean deliver(const NpuEngineRequest *call, guint index, const sima_ev_tensor_desc *made,
                        GError **error) {
  NpuLane *lane = (NpuLane *)call;
  const NpuRequestTensor *tensor = &lane->request->tensors[call->n_inputs + index];
  if (receive(lane, call->n_inputs + index, *made, error))
    return TRUE;
  g_prefix_error(error, "output \"%s\": ", tensor->name);
  return FALSE;
}

static void find_fd(const NpuRequest *request, NpuEngineBinding *binding) {
  for (guint i = 0; request->held && i < request->held->len; i++) {
    const NpuBuffer *buffer = request->held->pdata[i];
    guint64 offset = binding->desc.storage.addr - (guintptr)npu_buffer_get_data(buffer);
    if (offset < npu_buffer_get_size(buffer)) {
      binding->fd = npu_buffer_get_fd(buffer);
      binding->fd_offset = offset;
    }
  }
}

gboolean npu_lane_stage(NpuLane *lane, guint index, GError **error) {
  return reserve(&g_array_index(lane->slots, NpuLaneSlot, index),
                 &g_array_index(lane->bindings, NpuEngineBinding, index).desc.storage, error);
}

static gboolean bind(NpuLane *lane, guint index, gint64 first, gint64 count, GError **error) {
  const NpuRequest *request = lane->request;
  const NpuRequestTensor *tensor = &request->tensors[index];
  NpuLaneSlot *slot = &g_array_index(lane->slots, NpuLaneSlot, index);
  NpuEngineBinding *binding = &g_array_index(lane->bindings, NpuEngineBinding, index);
  *binding = (NpuEngineBinding){tensor->name, tensor->fit.native, .fd = -1};
  slot->given = tensor->fit.given;
  slot->staged = FALSE;
  if (tensor->delivered)
    return TRUE;
  if (count < request->n_items && tensor->fit.batched &&
      (!npu_form_slice(&slot->given, first, count, error) ||
       !npu_form_slice(&binding->desc, 0, count, error)))
    return FALSE;
  if (tensor->padded) {
    slot->given.quant = tensor->offered.quant; /* the engine may deliver another type */
    binding->desc.storage.addr = 0;
    return TRUE;
  }

  gsize alignment = MAX(lane->engine->alignment, npu_dtype_size(binding->desc.dtype));
  slot->staged =
      !tensor->fit.same || !slot->given.storage.addr || slot->given.storage.addr % alignment != 0;
  if (!slot->staged) {
    binding->desc.storage.addr = slot->given.storage.addr;
    find_fd(request, binding);
    return TRUE;
  }
  if (!npu_lane_stage(lane, index, error))
    return FALSE;
  return index >= request->n_inputs ||
         npu_lane_transfer(lane, &slot->given, &binding->desc, tensor->fit.same, error);
}

gboolean npu_lane_call_engine(NpuLane *lane, GError **error) {
  gint64 start = g_get_monotonic_time();
  if (!lane->engine->run(lane->copy, &lane->call, error))
    return FALSE;
  lane->cost->engine_us += g_get_monotonic_time() - start;
  return TRUE;
}

/* The CPU's access is open before and after, for the tensors that are staged. */
static gboolean call_with_held_buffers(NpuLane *lane, GError **error) {
  if (!(lane->engine->flags & NPU_ENGINE_IMPORTS_MEMORY))
    return npu_lane_call_engine(lane, error);

  gboolean ok = npu_request_end_access(lane->request, error) && npu_lane_call_engine(lane, error);
  return npu_request_begin_access(lane->request, ok ? error : NULL) && ok;
}

static gboolean run_once(NpuLane *lane, gint64 first, gint64 count, GError **error) {
  const NpuRequest *request = lane->request;
  guint n_tensors = request->n_inputs + request->n_outputs;
  for (guint i = 0; i < n_tensors; i++)
    if (!bind(lane, i, first, count, error))
      return FALSE;

  if (!call_with_held_buffers(lane, error))
    return FALSE;

  for (guint i = request->n_inputs; i < n_tensors; i++) {
    const NpuLaneSlot *slot = &g_array_index(lane->slots, NpuLaneSlot, i);
    if (slot->staged && !npu_lane_transfer(lane, &lane->call.inputs[i].desc, &slot->given,
                                           request->tensors[i].fit.same, error))
      return FALSE;
  }
  return TRUE;
}

void npu_lane_begin(NpuLane *lane, NpuRequest *request, guint64 serial, NpuLaneCost *cost) {
  guint n_tensors = request->n_inputs + request->n_outputs;
  g_array_set_size(lane->slots, MAX(lane->slots->len, n_tensors));
  g_array_set_size(lane->bindings, n_tensors);
  const NpuEngineBinding *bindings = (const NpuEngineBinding *)lane->bindings->data;
  lane->call = (NpuEngineRequest){
      lane->call.lane,    serial, bindings, request->n_inputs, bindings + request->n_inputs,
      request->n_outputs, deliver};
  lane->request = request;
  lane->cost = cost;
}

gboolean npu_lane_run(NpuLane *lane, NpuRequest *request, gint64 first, gint64 count,
                      guint64 serial, NpuLaneCost *cost, GError **error) {
  npu_lane_begin(lane, request, serial, cost);

  gint64 step = request->repeated ? 1 : count;
  gboolean ok = npu_request_begin_access(request, error);
  for (gint64 item = first; ok && item < first + count; item += step, lane->call.serial++)
    ok = run_once(lane, item, step, error);
  return npu_request_end_access(request, ok ? error : NULL) && ok;
}
