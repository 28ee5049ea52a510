#include "common/makers.h"
#include "rknn/route.h"

typedef struct {
  RknnContext context;
  const NpuRknnPorts *ports;
  RknnInput *inputs;
  RknnOutput *outputs;
  gpointer *spare; /* for each output that a request gives no memory for; made when first needed */
} Lane;

static gpointer open_lane(RknnContext context, const NpuRknnPorts *ports, GError **error) {
  Lane *lane = g_new(Lane, 1);

  *lane = (Lane){context, ports, g_new0(RknnInput, ports->n_ports[NPU_INPUT]),
                 g_new0(RknnOutput, ports->n_ports[NPU_OUTPUT]),
                 g_new0(gpointer, ports->n_ports[NPU_OUTPUT])};
  return lane;
}

static void close_lane(gpointer data) {
  Lane *lane = data;

  for (guint i = 0; i < lane->ports->n_ports[NPU_OUTPUT]; i++)
    g_free(lane->spare[i]);
  g_free(lane->spare);
  g_free(lane->outputs);
  g_free(lane->inputs);
  g_free(lane);
}

static gboolean set_inputs(Lane *lane, const NpuEngineRequest *request, GError **error) {
  guint count = lane->ports->n_ports[NPU_INPUT];

  for (guint i = 0; i < count; i++) {
    const NpuRknnPort *port = &lane->ports->ports[NPU_INPUT][i];

    lane->inputs[i] = (RknnInput){
        .index = i,
        .data = npu_tensor_data(&npu_rknn_port_find_binding(port, NPU_INPUT, request)->desc),
        .bytes = (guint32)port->desc.storage.nbytes,
        .type = port->attribute.type,
        .format = port->attribute.format,
    };
  }
  return npu_maker_begin_access(request->inputs, request->n_inputs, error) &&
         npu_rknn_call(error, inputs_set, lane->context, count, lane->inputs) &&
         npu_maker_end_access(request->inputs, request->n_inputs, error);
}

static gboolean get_outputs(Lane *lane, const NpuEngineRequest *request, GError **error) {
  guint count = lane->ports->n_ports[NPU_OUTPUT];

  for (guint i = 0; i < count; i++) {
    const NpuRknnPort *port = &lane->ports->ports[NPU_OUTPUT][i];
    const NpuEngineBinding *binding = npu_rknn_port_find_binding(port, NPU_OUTPUT, request);
    gboolean has_memory = binding && binding->desc.storage.addr;

    if (!has_memory && !lane->spare[i])
      lane->spare[i] = g_malloc(port->attribute.bytes);
    lane->outputs[i] = (RknnOutput){
        .preallocated = TRUE,
        .index = i,
        .data = has_memory ? npu_tensor_data(&binding->desc) : lane->spare[i],
        .bytes = port->attribute.bytes,
    };
  }
  return npu_maker_begin_access(request->outputs, request->n_outputs, error) &&
         npu_rknn_call(error, outputs_get, lane->context, count, lane->outputs, NULL) &&
         npu_rknn_call(error, outputs_release, lane->context, count, lane->outputs) &&
         npu_maker_end_access(request->outputs, request->n_outputs, error);
}

static gboolean run(gpointer data, const NpuEngineRequest *request, GError **error) {
  Lane *lane = data;

  if (!set_inputs(lane, request, error) || !npu_rknn_call(error, run, lane->context, NULL) ||
      !get_outputs(lane, request, error))
    return FALSE;
  for (guint i = 0; i < lane->ports->n_ports[NPU_OUTPUT]; i++) {
    const NpuRknnPort *port = &lane->ports->ports[NPU_OUTPUT][i];
    const NpuEngineBinding *binding = npu_rknn_port_find_binding(port, NPU_OUTPUT, request);
    sima_ev_tensor_desc made = port->desc;

    made.storage.addr = (guintptr)lane->spare[i];
    if (binding && !binding->desc.storage.addr &&
        !request->deliver(request, binding - request->outputs, &made, error))
      return FALSE;
  }
  return TRUE;
}

const NpuRknnRoute npu_rknn_copying_route = {open_lane, run, close_lane};
