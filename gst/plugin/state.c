#include "gst/plugin/state.h"

#include "runtime/stage/row.h"
#include "runtime/tensor/converter.h"

/* An output may be stored differently from the input that it feeds. */
typedef struct {
  guint input, output_segment;
  NpuConverter *converter;
  NpuBuffer *memory;
} Link;

struct NpuState {
  Link links[SIMA_EV_MAX_IO];
  guint n_links;
  gboolean is_written;
};

static void clear(gpointer data) {
  NpuState *self = data;

  for (guint i = 0; i < self->n_links; i++) {
    g_clear_pointer(&self->links[i].converter, npu_converter_free);
    g_clear_pointer(&self->links[i].memory, npu_buffer_unref);
  }
}

NpuState *npu_state_ref(NpuState *self) {
  return g_atomic_rc_box_acquire(self);
}

void npu_state_unref(NpuState *self) {
  g_atomic_rc_box_release_full(self, clear);
}

static gboolean open_link(Link *link, const SimaPluginStageSpec *row, const NpuStateLink *names,
                          GError **error) {
  guint output = (guint)npu_stage_index_output(row, names->output);

  link->input = (guint)npu_stage_index_input(row, names->input);
  link->output_segment = row->logical_outputs[output].physical_index;

  sima_ev_tensor_desc from = npu_stage_output_desc(row, output, NULL);
  sima_ev_tensor_desc to = npu_stage_input_desc(row, link->input, NULL);
  link->converter = npu_converter_new(&from, &to, SIMA_EV_ROUND_DEFAULT, 0, error);
  if (link->converter)
    link->memory =
        npu_buffer_new(NPU_MEMORY_HOST, to.storage.storage_offset_bytes + to.storage.nbytes, error);
  return link->memory != NULL;
}

NpuState *npu_state_new(const SimaPluginStageSpec *row, GError **error) {
  NpuState *self = g_atomic_rc_box_new0(NpuState);

  self->n_links = row->payload.processmla.state_len;
  for (guint i = 0; self && i < self->n_links; i++) {
    if (!open_link(&self->links[i], row, &row->payload.processmla.state[i], error))
      g_clear_pointer(&self, npu_state_unref);
  }
  return self;
}

void npu_state_read(const NpuState *self, sima_ev_tensor_desc *inputs) {
  for (const Link *link = self->links; self->is_written && link < self->links + self->n_links;
       link++)
    inputs[link->input].storage.addr = (guintptr)npu_buffer_get_data(link->memory);
}

void npu_state_write(NpuState *self, const gpointer *segments) {
  for (const Link *link = self->links; link < self->links + self->n_links; link++)
    npu_converter_run(link->converter, segments[link->output_segment],
                      npu_buffer_get_data(link->memory));
  self->is_written = TRUE;
}
