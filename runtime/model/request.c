#include "runtime/model/request.h"

void npu_request_clear(NpuRequest *request) {
  g_clear_pointer(&request->tensors, g_free);
  g_clear_pointer(&request->owned, g_ptr_array_unref);
  g_clear_pointer(&request->held, g_ptr_array_unref);
}

gboolean npu_request_stacks_with(const NpuRequest *a, const NpuRequest *b) {
  if (a->n_inputs != b->n_inputs || a->n_outputs != b->n_outputs)
    return FALSE;
  for (guint i = 0; i < a->n_inputs + a->n_outputs; i++) {
    const sima_ev_strided_desc *x = &a->tensors[i].fit.native.logical;
    const sima_ev_strided_desc *y = &b->tensors[i].fit.native.logical;
    if (!g_str_equal(a->tensors[i].name, b->tensors[i].name) || x->rank != y->rank ||
        memcmp(x->sizes + 1, y->sizes + 1, (x->rank - 1) * sizeof *x->sizes) != 0)
      return FALSE;
  }
  return TRUE;
}

static gboolean for_each_held(const NpuRequest *request, gboolean (*func)(NpuBuffer *, GError **),
                              GError **error) {
  for (guint i = 0; request->held && i < request->held->len; i++)
    if (!func(request->held->pdata[i], error))
      return FALSE;
  return TRUE;
}

gboolean npu_request_begin_access(const NpuRequest *request, GError **error) {
  return for_each_held(request, npu_buffer_begin_access, error);
}

gboolean npu_request_end_access(const NpuRequest *request, GError **error) {
  return for_each_held(request, npu_buffer_end_access, error);
}
