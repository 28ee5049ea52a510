#include "gst/plugin/loans.h"

/* For each input. A pool has 32 blocks or more, unless the user has bounded it. */
#define MAX_LOANS 8

struct NpuLoans {
  gint counts[SIMA_EV_MAX_IO]; /* atomic */
};

/* It holds the memory and not its buffer, which would hold the source frame too. */
typedef struct {
  NpuLoans *loans;
  guint input;
  GstMapInfo map;
} Loan;

NpuLoans *npu_loans_new(void) {
  return g_atomic_rc_box_new0(NpuLoans);
}

void npu_loans_unref(NpuLoans *self) {
  g_atomic_rc_box_release(self);
}

static void give_back(gpointer data) {
  Loan *loan = data;
  GstMemory *memory = loan->map.memory; /* GStreamer 1.28's unmap clears the map */

  gst_memory_unmap(memory, &loan->map);
  gst_memory_unref(memory);
  g_atomic_int_add(&loan->loans->counts[loan->input], -1);
  npu_loans_unref(loan->loans);
  g_free(loan);
}

GBytes *npu_loans_lend(NpuLoans *self, const NpuInputFrame *frame, const SimaPluginStageSpec *row,
                       guint input) {
  guint physical_index = row->logical_inputs[input].physical_index;
  GstMapInfo map;

  if (g_atomic_int_get(&self->counts[input]) >= MAX_LOANS ||
      !gst_memory_map(frame->maps[physical_index].memory, &map, GST_MAP_READ))
    return NULL;

  gsize skip = (const guint8 *)frame->segments[physical_index] - frame->maps[physical_index].data;
  gst_memory_ref(map.memory);
  g_atomic_int_inc(&self->counts[input]);
  return g_bytes_new_with_free_func(
      map.data + skip, map.size - skip, give_back,
      g_memdup2(&(Loan){g_atomic_rc_box_acquire(self), input, map}, sizeof(Loan)));
}
