#include "hailo/streams.h"

#include "common/makers.h"

struct NpuHailoStreams {
  const NpuHailoNetwork *network;
  HailoGroup *group; /* NULL once it is shut down */
  /* By NpuDirection: in the order that HailoRT made them, and in that of the ports. */
  HailoStream *made[2][HAILO_MAX_STREAMS], *of_port[2][HAILO_MAX_STREAMS];
  size_t n_made[2];
  gpointer spare[HAILO_MAX_STREAMS]; /* for outputs that a request gives no memory for */
};

static gint find_port(const NpuHailoStreams *streams, NpuDirection side, const gchar *name,
                      GError **error) {
  gint index = npu_hailo_network_find(streams->network, side, name);

  if (index < 0)
    g_set_error(error, NPU_ERROR, NPU_ERROR_ENGINE, "the device has a stream \"%.*s\" too many",
                HAILO_NAME_SIZE, name);
  return index;
}

static gboolean create(NpuHailoStreams *streams, NpuDirection side, guint queue_size,
                       guint timeout_ms, GError **error) {
  HailoStreamParams params[HAILO_MAX_STREAMS];
  size_t count = G_N_ELEMENTS(params);
  HailoGroup *group = streams->group;

  if (side == NPU_INPUT ? !npu_hailo_call(error, make_input_vstream_params, group, false,
                                          HAILO_AUTOMATIC, params, &count)
                        : !npu_hailo_call(error, make_output_vstream_params, group, false,
                                          HAILO_AUTOMATIC, params, &count))
    return FALSE;
  if (count != streams->network->n_ports[side])
    return npu_fail(error, NPU_ERROR_ENGINE, "the device has %zu %ss, but the file has %u", count,
                    npu_maker_name_side(side), streams->network->n_ports[side]);
  for (size_t i = 0; i < count; i++) {
    gint index = find_port(streams, side, params[i].name, error);

    if (index < 0)
      return FALSE;
    params[i].format = streams->network->ports[side][index].format;
    params[i].timeout_ms = timeout_ms;
    params[i].queue_size = queue_size;
  }
  if (side == NPU_INPUT
          ? !npu_hailo_call(error, create_input_vstreams, group, params, count, streams->made[side])
          : !npu_hailo_call(error, create_output_vstreams, group, params, count,
                            streams->made[side]))
    return FALSE;
  streams->n_made[side] = count;
  return TRUE;
}

/* HailoRT does not return the streams in the order that they were asked for. */
static gboolean match(NpuHailoStreams *streams, NpuDirection side, GError **error) {
  for (size_t i = 0; i < streams->n_made[side]; i++) {
    HailoStream *stream = streams->made[side][i];
    HailoStreamInfo info;

    if (side == NPU_INPUT ? !npu_hailo_call(error, get_input_vstream_info, stream, &info)
                          : !npu_hailo_call(error, get_output_vstream_info, stream, &info))
      return FALSE;
    gint index = find_port(streams, side, info.name, error);
    if (index < 0)
      return FALSE;
    streams->of_port[side][index] = stream;
  }
  return TRUE;
}

NpuHailoStreams *npu_hailo_streams_open(const NpuHailoNetwork *network, guint queue_size,
                                        guint timeout_ms, GError **error) {
  g_autoptr(NpuHailoStreams) streams = g_new0(NpuHailoStreams, 1);

  streams->network = network;
  streams->group = npu_hailo_network_configure(network, error);
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    if (!streams->group || !create(streams, side, queue_size, timeout_ms, error) ||
        !match(streams, side, error))
      return NULL;
  }
  return g_steal_pointer(&streams);
}

void npu_hailo_streams_abort(NpuHailoStreams *streams) {
  if (streams->group)
    npu_hailo.shutdown_network_group(g_steal_pointer(&streams->group));
}

void npu_hailo_streams_free(NpuHailoStreams *streams) {
  npu_hailo_streams_abort(streams);
  if (streams->n_made[NPU_INPUT] > 0)
    npu_hailo.release_input_vstreams(streams->made[NPU_INPUT], streams->n_made[NPU_INPUT]);
  if (streams->n_made[NPU_OUTPUT] > 0)
    npu_hailo.release_output_vstreams(streams->made[NPU_OUTPUT], streams->n_made[NPU_OUTPUT]);
  for (guint i = 0; i < HAILO_MAX_STREAMS; i++)
    g_free(streams->spare[i]);
  g_free(streams);
}

gboolean npu_hailo_streams_write(NpuHailoStreams *streams, const NpuEngineRequest *request,
                                 GError **error) {
  for (guint i = 0; i < streams->network->n_ports[NPU_INPUT]; i++) {
    const NpuHailoPort *port = &streams->network->ports[NPU_INPUT][i];
    gint index = npu_maker_find_binding(request->inputs, request->n_inputs, port->name);

    if (!npu_hailo_call(error, vstream_write_raw_buffer, streams->of_port[NPU_INPUT][i],
                        npu_tensor_data(&request->inputs[index].desc), port->desc.storage.nbytes))
      return FALSE;
  }
  return TRUE;
}

/* An output that is not wanted is read too, or it would hold up the next frame. */
gboolean npu_hailo_streams_read(NpuHailoStreams *streams, const NpuEngineRequest *request,
                                GError **error) {
  for (guint i = 0; i < streams->network->n_ports[NPU_OUTPUT]; i++) {
    const NpuHailoPort *port = &streams->network->ports[NPU_OUTPUT][i];
    gint index = npu_maker_find_binding(request->outputs, request->n_outputs, port->name);
    sima_ev_tensor_desc made = port->desc;

    made.storage.addr = index < 0 ? 0 : request->outputs[index].desc.storage.addr;
    if (!made.storage.addr && !streams->spare[i])
      streams->spare[i] = g_malloc0(made.storage.nbytes);
    if (!made.storage.addr)
      made.storage.addr = (guintptr)streams->spare[i];
    if (!npu_hailo_call(error, vstream_read_raw_buffer, streams->of_port[NPU_OUTPUT][i],
                        npu_tensor_data(&made), made.storage.nbytes) ||
        (index >= 0 && !npu_maker_hand_over(request, index, &made, error)))
      return FALSE;
  }
  return TRUE;
}
