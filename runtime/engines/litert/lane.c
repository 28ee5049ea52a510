#include "litert/lane.h"

#include <stdatomic.h>
#include <unistd.h>

#include "common/makers.h"

/* For an output whose size only the run tells. Pages that it does not reach cost nothing. */
#define LEAST_ROOM ((gsize)64 << 20)

/* One of the model's inputs or outputs. */
typedef struct {
  const NpuEngineTensor *tensor;
  sima_ev_tensor_desc desc; /* with the shape that it has now */
  LiteRtTensorType type;
  gboolean takes_host_memory;
  LiteRtBuffer *spare; /* of LiteRT's own, for when the request's memory will not do */
  gpointer room;       /* or the lane's own, for an output that is free to grow */
  gsize room_size;
  gint binding; /* its place in the request, or -1 */
} Port;

struct NpuLiteRtLane {
  LiteRtEnvironment *environment;
  LiteRtCompiledModel *compiled;
  guint n_inputs, n_ports;
  Port *ports; /* the inputs, then the outputs */
  LiteRtBuffer **buffers;
  LiteRtLayout *layouts; /* the outputs' */
  gboolean shaped, has_free_outputs;
  atomic_bool interrupted;
};

static gint element_type(guint32 dtype) {
  static const struct {
    sima_ev_dtype ours;
    gint theirs;
  } types[] = {{SIMA_EV_DTYPE_FP32, 1},    {SIMA_EV_DTYPE_INT32, 2}, {SIMA_EV_DTYPE_UINT8, 3},
               {SIMA_EV_DTYPE_INT64, 4},   {SIMA_EV_DTYPE_BOOL, 6},  {SIMA_EV_DTYPE_INT16, 7},
               {SIMA_EV_DTYPE_INT8, 9},    {SIMA_EV_DTYPE_FP16, 10}, {SIMA_EV_DTYPE_UINT32, 16},
               {SIMA_EV_DTYPE_UINT16, 17}, {SIMA_EV_DTYPE_BF16, 19}};
  for (guint i = 0; i < G_N_ELEMENTS(types); i++)
    if (types[i].ours == dtype)
      return types[i].theirs;
  return 0;
}

static gboolean is_free(const Port *port) {
  return port->tensor->desc.storage.nbytes == 0;
}

static bool is_interrupted(gpointer lane) {
  return ((NpuLiteRtLane *)lane)->interrupted;
}

void npu_litert_lane_set_interrupted(NpuLiteRtLane *lane, gboolean interrupted) {
  lane->interrupted = interrupted;
}

NpuLiteRtLane *npu_litert_lane_new(LiteRtEnvironment *environment, LiteRtCompiledModel *compiled,
                                   const NpuModelInfo *info) {
  guint n_inputs = npu_model_info_get_n_tensors(info, NPU_INPUT);
  guint n_ports = n_inputs + npu_model_info_get_n_tensors(info, NPU_OUTPUT);
  NpuLiteRtLane *lane = g_new(NpuLiteRtLane, 1);
  *lane = (NpuLiteRtLane){environment,
                          compiled,
                          n_inputs,
                          n_ports,
                          g_new0(Port, n_ports),
                          g_new0(LiteRtBuffer *, n_ports),
                          g_new0(LiteRtLayout, n_ports - n_inputs)};
  for (guint i = 0; i < n_ports; i++) {
    Port *port = &lane->ports[i];
    port->tensor = i < n_inputs ? npu_model_info_get_tensor(info, NPU_INPUT, i)
                                : npu_model_info_get_tensor(info, NPU_OUTPUT, i - n_inputs);
    port->desc.dtype = port->tensor->desc.dtype;
    port->type.element = element_type(port->desc.dtype);
    lane->has_free_outputs |= i >= n_inputs && is_free(port);
  }
  npu_litert.SetCompiledModelCancellationFunction(compiled, lane, is_interrupted);
  return lane;
}

static void drop_spares(NpuLiteRtLane *lane) {
  for (guint i = 0; i < lane->n_ports; i++)
    g_clear_pointer(&lane->ports[i].spare, npu_litert.DestroyTensorBuffer);
}

void npu_litert_lane_free(NpuLiteRtLane *lane) {
  drop_spares(lane);
  npu_litert.DestroyCompiledModel(lane->compiled);
  for (guint i = 0; i < lane->n_ports; i++)
    free(lane->ports[i].room);
  g_free(lane->layouts);
  g_free(lane->buffers);
  g_free(lane->ports);
  g_free(lane);
}

/* The compiled model keeps the result. */
static LiteRtRequirements *get_requirements(const NpuLiteRtLane *lane, guint index,
                                            GError **error) {
  LiteRtRequirements *needs = NULL;
  if (index < lane->n_inputs)
    npu_litert_call(error, GetCompiledModelInputBufferRequirements, lane->compiled, 0, index,
                    &needs);
  else
    npu_litert_call(error, GetCompiledModelOutputBufferRequirements, lane->compiled, 0,
                    index - lane->n_inputs, &needs);
  return needs;
}

static gboolean set_shape(sima_ev_tensor_desc *desc, const LiteRtLayout *layout, GError **error) {
  gint64 sizes[SIMA_EV_MAX_RANK];
  for (guint i = 0; i < SIMA_EV_MAX_RANK; i++)
    sizes[i] = layout->sizes[i];
  return npu_tensor_set_shape(desc, layout->rank, sizes, error);
}

static gboolean set_layout(NpuLiteRtLane *lane, guint index, const LiteRtLayout *layout,
                           GError **error) {
  Port *port = &lane->ports[index];
  port->type.layout = *layout;
  LiteRtRequirements *needs = get_requirements(lane, index, error);
  gint kind = 0, n_strides = 0;
  const guint32 *strides;
  if (!needs || !set_shape(&port->desc, layout, error) ||
      !npu_litert_call(error, GetTensorBufferRequirementsSupportedTensorBufferType, needs, 0,
                       &kind) ||
      !npu_litert_call(error, GetTensorBufferRequirementsStrides, needs, &n_strides, &strides))
    return FALSE;
  port->takes_host_memory = kind == LITERT_BUFFER_HOST;
  /* A lone stride of zero stands for none. */
  if (n_strides > 1 || (n_strides == 1 && strides[0] != 0))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "the device wants \"%s\" with padded rows",
                    port->tensor->name);
  return TRUE;
}

static gboolean has_shapes(const NpuLiteRtLane *lane, const NpuEngineRequest *request) {
  for (const Port *port = lane->ports; port < lane->ports + lane->n_inputs; port++)
    if (memcmp(port->desc.logical.sizes, request->inputs[port->binding].desc.logical.sizes,
               port->desc.logical.rank * sizeof(gint64)) != 0)
      return FALSE;
  return lane->shaped;
}

/* Gives the model the request's input shapes, and learns what it then needs and makes. */
static gboolean reshape(NpuLiteRtLane *lane, const NpuEngineRequest *request, GError **error) {
  g_autofree LiteRtLayout *layouts = g_new0(LiteRtLayout, lane->n_ports + 1);
  lane->shaped = FALSE;
  drop_spares(lane);
  for (guint i = 0; i < lane->n_inputs; i++) {
    const Port *port = &lane->ports[i];
    const sima_ev_strided_desc *shape = &request->inputs[port->binding].desc.logical;
    layouts[i].rank = shape->rank;
    for (guint axis = 0; axis < shape->rank; axis++)
      layouts[i].sizes[axis] = (gint32)shape->sizes[axis];
    if (memcmp(shape->sizes, port->tensor->desc.logical.sizes, shape->rank * sizeof(gint64)) != 0 &&
        !npu_litert_call(error, CompiledModelResizeInputTensor, lane->compiled, 0, i,
                         layouts[i].sizes, shape->rank))
      return FALSE;
  }
  if (!npu_litert_call(error, GetCompiledModelOutputTensorLayouts, lane->compiled, 0,
                       lane->n_ports - lane->n_inputs, layouts + lane->n_inputs, true))
    return FALSE;
  for (guint i = 0; i < lane->n_ports; i++)
    if (!set_layout(lane, i, &layouts[i], error))
      return FALSE;
  lane->shaped = TRUE;
  return TRUE;
}

/* Whether reading a little too far stays in the page of the last byte. */
static gboolean can_overread(const sima_ev_tensor_desc *desc) {
  guint64 page = sysconf(_SC_PAGESIZE), last = desc->storage.addr + desc->storage.nbytes - 1;
  return last / page == (last + NPU_LITERT_OVERREAD) / page;
}

static gboolean attach_room(NpuLiteRtLane *lane, guint index, gsize wanted, GError **error) {
  Port *port = &lane->ports[index];
  if (port->room_size < wanted) {
    g_clear_pointer(&port->room, free);
    port->room_size = posix_memalign(&port->room, NPU_LITERT_ALIGNMENT, wanted) == 0 ? wanted : 0;
  }
  if (!port->room)
    return npu_fail(error, NPU_ERROR_LIMIT, "there is no memory for output \"%s\"",
                    port->tensor->name);
  return npu_litert_call(error, CreateTensorBufferFromHostMemory, &port->type, port->room,
                         port->room_size, NULL, &lane->buffers[index]);
}

static gboolean attach(NpuLiteRtLane *lane, guint index, const sima_ev_tensor_desc *given,
                       GError **error) {
  Port *port = &lane->ports[index];
  gboolean input = index < lane->n_inputs;
  gsize size = port->desc.storage.nbytes;
  if (given && given->storage.addr && given->storage.nbytes == size && port->takes_host_memory &&
      (!input || can_overread(given)))
    return npu_litert_call(error, CreateTensorBufferFromHostMemory, &port->type,
                           npu_tensor_data(given), size, NULL, &lane->buffers[index]);
  if (!input && is_free(port) && port->takes_host_memory)
    return attach_room(lane, index, MAX(MAX(size, LEAST_ROOM), given ? given->storage.nbytes : 0),
                       error);

  if (!port->spare) {
    LiteRtRequirements *needs = get_requirements(lane, index, error);
    if (!needs || !npu_litert_call(error, CreateManagedTensorBufferFromRequirements,
                                   lane->environment, &port->type, needs, &port->spare))
      return FALSE;
  }
  lane->buffers[index] = port->spare;
  gpointer memory;
  if (!input || !given)
    return TRUE;
  if (!npu_litert_call(error, LockTensorBuffer, port->spare, &memory, LITERT_LOCK_WRITE))
    return FALSE;
  memcpy(memory, npu_tensor_data(given), MIN(size, given->storage.nbytes));
  return npu_litert_call(error, UnlockTensorBuffer, port->spare);
}

static gboolean collect(const NpuLiteRtLane *lane, guint index, const NpuEngineRequest *request,
                        GError **error) {
  const Port *port = &lane->ports[index];
  gpointer memory;
  if (port->binding < 0)
    return TRUE;
  if (!npu_litert_call(error, LockTensorBuffer, lane->buffers[index], &memory, LITERT_LOCK_READ))
    return FALSE;
  sima_ev_tensor_desc made = port->desc;
  made.storage.addr = (guintptr)memory;
  gboolean ok =
      (!is_free(port) || set_shape(&made, &lane->layouts[index - lane->n_inputs], error)) &&
      npu_maker_hand_over(request, port->binding, &made, error);
  return npu_litert_call(ok ? error : NULL, UnlockTensorBuffer, lane->buffers[index]) && ok;
}

static gboolean run(NpuLiteRtLane *lane, const NpuEngineRequest *request, GError **error) {
  for (guint i = 0; i < lane->n_ports; i++) {
    Port *port = &lane->ports[i];
    const gchar *name = port->tensor->name;
    port->binding = i < lane->n_inputs
                        ? npu_maker_find_binding(request->inputs, request->n_inputs, name)
                        : npu_maker_find_binding(request->outputs, request->n_outputs, name);
    if (i < lane->n_inputs && port->binding < 0)
      return npu_fail(error, NPU_ERROR_STATE, "the file has changed since it was described");
  }
  gboolean ok = has_shapes(lane, request) || reshape(lane, request, error);
  for (guint i = 0; ok && i < lane->n_ports; i++) {
    const NpuEngineBinding *given = i < lane->n_inputs ? request->inputs : request->outputs;
    gint binding = lane->ports[i].binding;
    ok = attach(lane, i, binding < 0 ? NULL : &given[binding].desc, error);
  }
  ok = ok &&
       npu_litert_call(error, RunCompiledModel, lane->compiled, 0, lane->n_inputs, lane->buffers,
                       lane->n_ports - lane->n_inputs, lane->buffers + lane->n_inputs);
  if (ok && lane->has_free_outputs)
    ok = npu_litert_call(error, GetCompiledModelOutputTensorLayouts, lane->compiled, 0,
                         lane->n_ports - lane->n_inputs, lane->layouts, false);
  for (guint i = lane->n_inputs; ok && i < lane->n_ports; i++)
    ok = collect(lane, i, request, error);
  return ok;
}

/* A status says little; the interpreter's own words say which operator failed. */
static void explain(const NpuLiteRtLane *lane, GError **error) {
  gchar *said = NULL;
  if (error && npu_litert.CompiledModelGetErrorMessages(lane->compiled, &said) == 0 && said &&
      *said) {
    g_autofree gchar *text = g_utf8_make_valid(said, -1), *before = (*error)->message;
    (*error)->message = g_strconcat(before, ": ", g_strstrip(g_strdelimit(text, "\n", ' ')), NULL);
  }
  free(said);
  npu_litert.CompiledModelClearErrors(lane->compiled);
}

gboolean npu_litert_lane_run(NpuLiteRtLane *lane, const NpuEngineRequest *request, GError **error) {
  gboolean ok = run(lane, request, error);
  for (guint i = 0; i < lane->n_ports; i++) {
    LiteRtBuffer *buffer = g_steal_pointer(&lane->buffers[i]);
    if (buffer && buffer != lane->ports[i].spare)
      npu_litert.DestroyTensorBuffer(buffer);
  }
  if (!ok)
    explain(lane, error);
  return ok;
}
