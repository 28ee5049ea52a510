#include <math.h>

#include "tests/model/conformance.h"

#define N_PATTERNS 3
#define N_REQUESTS (2 * N_PATTERNS)
#define TOLERANCE 0.02f /* of an output's greatest value */

typedef struct {
  sima_ev_tensor_desc *tensors[2]; /* by NpuDirection, in the engine's own form */
  GPtrArray *buffers;
  NpuJob *job;
} Request;

/* Dense floats of @own's shape. @owner keeps them. */
static sima_ev_tensor_desc new_floats(const sima_ev_tensor_desc *own, GPtrArray *owner) {
  sima_ev_tensor_desc floats = {.dtype = SIMA_EV_DTYPE_FP32, .logical = own->logical};

  assert_ok(npu_tensor_set_shape(&floats, own->logical.rank, own->logical.sizes, &error));
  g_ptr_array_add(owner, g_malloc(floats.storage.nbytes));
  floats.storage.addr = (guintptr)owner->pdata[owner->len - 1];
  return floats;
}

/* Wide integers are left zero, since they may be indices. */
static void fill(const sima_ev_tensor_desc *input, guint pattern) {
  g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
  gboolean real = npu_dtype_is_float(input->dtype) || input->quant.scheme != SIMA_EV_QUANT_NONE;

  if (!real && input->dtype != SIMA_EV_DTYPE_UINT8)
    return;
  sima_ev_tensor_desc floats = new_floats(input, owner);
  gfloat *values = owner->pdata[0];
  for (gsize i = 0; i < floats.storage.nbytes / sizeof *values; i++)
    values[i] = (gfloat)((i * (pattern + 1) / 7 + 80UL * pattern) % 256) / (real ? 255.f : 1);
  assert_ok(npu_tensor_convert(&floats, input, &error));
}

static void submit(NpuModel *model, Request *request, guint pattern) {
  g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  guint counts[2];

  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    counts[side] = npu_model_get_n_tensors(model, side);
    request->tensors[side] = g_new0(sima_ev_tensor_desc, counts[side]);
    for (guint i = 0; i < counts[side]; i++) {
      NpuBuffer *buffer;

      assert_ok(buffer = npu_model_new_buffer(model, side, i, NULL, NPU_MEMORY_HOST,
                                              &request->tensors[side][i], &error));
      g_ptr_array_add(buffers, buffer);
      if (side == NPU_INPUT)
        fill(&request->tensors[side][i], pattern);
    }
  }
  assert_ok(request->job = npu_job_new(model, request->tensors[NPU_INPUT], counts[NPU_INPUT],
                                       request->tensors[NPU_OUTPUT], counts[NPU_OUTPUT], &error));
  request->buffers = g_steal_pointer(&buffers);
  assert_ok(npu_job_submit(request->job, NPU_FOREVER, &error));
}

static void compare(const NpuModel *model, guint index, const Request *alone,
                    const Request *together) {
  g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
  const Request *requests[] = {alone, together};
  gsize count = 0;
  gfloat greatest = 0;

  for (guint i = 0; i < G_N_ELEMENTS(requests); i++) {
    const sima_ev_tensor_desc *output = &requests[i]->tensors[NPU_OUTPUT][index];
    sima_ev_tensor_desc floats = new_floats(output, owner);

    assert_ok(npu_tensor_convert(output, &floats, &error));
    count = floats.storage.nbytes / sizeof(gfloat);
  }
  /* A device's list of boxes is filled only so far: at the least, with a count for each class. */
  if (g_strcmp0(npu_model_get_metadata(model, "decode.type"), "hailo-nms") == 0)
    count = MIN(count, (gsize)alone->tensors[NPU_OUTPUT][index].logical.sizes[1]);

  const gfloat *expected = owner->pdata[0], *found = owner->pdata[1];
  for (gsize i = 0; i < count; i++)
    greatest = isfinite(expected[i]) ? MAX(greatest, fabsf(expected[i])) : greatest;
  for (gsize i = 0; i < count; i++) {
    if (isfinite(expected[i]))
      g_assert_cmpfloat(fabsf(found[i] - expected[i]), <=, TOLERANCE * greatest);
  }
}

void check_any_model(NpuModel *launched) {
  Request requests[N_PATTERNS + N_REQUESTS];

  for (guint i = 0; i < G_N_ELEMENTS(requests); i++) {
    submit(launched, &requests[i], i % N_PATTERNS);
    if (i < N_PATTERNS)
      assert_ok(npu_job_finish(requests[i].job, &error));
  }
  for (guint i = N_PATTERNS; i < G_N_ELEMENTS(requests); i++) {
    assert_ok(npu_job_finish(requests[i].job, &error));
    for (guint output = 0; output < npu_model_get_n_tensors(launched, NPU_OUTPUT); output++)
      compare(launched, output, &requests[i % N_PATTERNS], &requests[i]);
  }
  for (guint i = 0; i < G_N_ELEMENTS(requests); i++) {
    npu_job_unref(requests[i].job);
    g_ptr_array_unref(requests[i].buffers);
    g_free(requests[i].tensors[NPU_INPUT]);
    g_free(requests[i].tensors[NPU_OUTPUT]);
  }
}
