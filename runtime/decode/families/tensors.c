/* The outputs as they are, for the application to read. */
#include "runtime/decode/family.h"

static NpuResult *run(NpuDecoder *self, GError **error) {
  g_autoptr(NpuResult) result = npu_result_new();

  for (guint i = 0; i < self->n_heads; i++) {
    if (!npu_attach_head(self, &self->heads[i], result, error))
      return NULL;
  }
  return g_steal_pointer(&result);
}

static NpuRating match(NpuDecoder *self, guint reading) {
  for (guint i = 0; i < self->n_heads; i++)
    self->heads[i].claimed = TRUE;
  self->plan.run = run;
  self->plan.unread = TRUE;
  return NPU_FIT_CERTAIN;
}

const NpuFamily npu_tensors_families[] = {
    {"tensors", "any outputs", match, 1, .unlisted = TRUE, .boxless = TRUE},
    {NULL},
};
