/* Keeps an engine busy with jobs: async-loop MODEL <inputs.bin >outputs.bin
 *
 * The model has one input and one output, whose frames are read and written in its own form. While
 * the engine runs some slots, this thread drains and refills the others. */
#include <npu/model.h>
#include <stdio.h>

typedef struct {
  NpuBuffer *buffers[2]; /* by NpuDirection */
  sima_ev_tensor_desc descs[2];
  NpuJob *job;
} Slot;

static void clear_slot(gpointer data) {
  Slot *slot = data;
  g_clear_pointer(&slot->job, npu_job_unref);
  g_clear_pointer(&slot->buffers[NPU_INPUT], npu_buffer_unref);
  g_clear_pointer(&slot->buffers[NPU_OUTPUT], npu_buffer_unref);
}

static gboolean fail(GError **error, const gchar *message) {
  g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, message);
  return FALSE;
}

/* Starts a job, unless the input has ended. */
static gboolean fill(Slot *slot, NpuModel *model, GError **error) {
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++)
    if (!slot->buffers[side] &&
        !(slot->buffers[side] = npu_model_new_buffer(model, side, 0, NULL, NPU_MEMORY_HOST,
                                                     &slot->descs[side], error)))
      return FALSE;
  gsize size = npu_buffer_get_size(slot->buffers[NPU_INPUT]);
  gsize got = fread(npu_buffer_get_data(slot->buffers[NPU_INPUT]), 1, size, stdin);
  if (got < size)
    return (got == 0 && !ferror(stdin)) || fail(error, "the input stops in the middle of a frame");

  slot->job = npu_job_new(model, &slot->descs[NPU_INPUT], 1, &slot->descs[NPU_OUTPUT], 1, error);
  if (!slot->job)
    return FALSE;
  /* The job keeps its memory, so this program may give up on it at any time. */
  npu_job_hold_buffer(slot->job, slot->buffers[NPU_INPUT]);
  npu_job_hold_buffer(slot->job, slot->buffers[NPU_OUTPUT]);
  npu_job_set_deadline(slot->job, g_get_monotonic_time() + G_TIME_SPAN_MINUTE);
  return npu_job_submit(slot->job, NPU_FOREVER, error);
}

static gboolean drain(Slot *slot, GError **error) {
  g_autoptr(NpuJob) job = g_steal_pointer(&slot->job);
  const NpuBuffer *output = slot->buffers[NPU_OUTPUT];
  return npu_job_finish(job, error) &&
         ((fwrite(npu_buffer_get_data(output), npu_buffer_get_size(output), 1, stdout) == 1 &&
           fflush(stdout) == 0) ||
          fail(error, "cannot write the output"));
}

static gboolean run(const gchar *path, GError **error) {
  g_autoptr(NpuModel) model = npu_model_new(path, NULL, NULL, NULL, 0, error);
  if (!model || !npu_model_resolve_outputs(model, error) || !npu_model_launch(model, error))
    return FALSE;
  guint depth = npu_model_get_depth(model);
  g_autoptr(GArray) slots = g_array_new(FALSE, TRUE, sizeof(Slot));
  g_array_set_clear_func(slots, clear_slot);
  g_array_set_size(slots, depth);

  for (guint turn = 0, n_idle = 0; n_idle < depth; turn = (turn + 1) % depth) {
    Slot *slot = &g_array_index(slots, Slot, turn);
    if ((slot->job && !drain(slot, error)) || !fill(slot, model, error))
      return FALSE;
    n_idle = slot->job ? 0 : n_idle + 1;
  }

  NpuModelStats stats;
  npu_model_get_stats(model, &stats);
  g_printerr("%" G_GUINT64_FORMAT " frames, %.1f a second, median latency %.2f ms\n",
             stats.completed, stats.rate, stats.latency_median * 1000);
  return TRUE;
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;
  if (argc != 2) {
    g_printerr("usage: async-loop MODEL <inputs.bin >outputs.bin\n");
    return 2;
  }
  if (run(argv[1], &error))
    return 0;
  g_printerr("%s\n", error->message);
  return 1;
}
