/* Turning a caller's descriptors into a job. */
#include "runtime/model/model.h"

/* A tensor whose axes have no meanings is in the order that the model shows. */
static void assume_axes(sima_ev_tensor_desc *desc, const sima_ev_tensor_desc *shown) {
  static const guint8 unnamed[SIMA_EV_MAX_RANK];
  if (desc->physical_kind != SIMA_EV_LAYOUT_STRIDED || desc->logical.rank != shown->logical.rank ||
      memcmp(desc->logical.axis_semantics, unnamed, desc->logical.rank) != 0)
    return;
  memcpy(desc->logical.axis_semantics, shown->logical.axis_semantics, desc->logical.rank);
  memcpy(desc->physical.strided.axis_semantics, shown->logical.axis_semantics, desc->logical.rank);
}

static gboolean fit_tensor(NpuRequest *request, NpuRequestTensor *tensor,
                           const NpuEngineTensor *own, const NpuEngineTensor *shown,
                           NpuDirection direction, gboolean internal, GError **error) {
  sima_ev_tensor_desc *offered = &tensor->offered;
  gboolean shape_only = internal && offered->dtype == SIMA_EV_DTYPE_INVALID;
  if (!shape_only && !npu_form_validate(offered, error))
    return FALSE;
  if (direction == NPU_INPUT && npu_form_is_free(offered))
    return npu_fail(error, NPU_ERROR_INVALID, "an input cannot have a free size");
  npu_form_keep_parameters(offered, request->owned);

  tensor->name = own->name;
  tensor->any_shape = own->any_shape;
  tensor->delivered = shape_only || own->any_shape || npu_form_is_free(offered);
  if (tensor->delivered) {
    tensor->fit.native = own->desc;
    return TRUE;
  }
  sima_ev_tensor_desc given = *offered;
  if (!internal)
    assume_axes(&given, &shown->desc);
  if (!npu_form_fit(&own->desc, &given, direction, &tensor->fit, error))
    return FALSE;
  tensor->fit.batched &= tensor->fit.repeated || (own->desc.logical.sizes[0] == NPU_FREE_SIZE &&
                                                  !npu_form_is_empty(offered));
  return TRUE;
}

static gint64 batch_of(const NpuRequestTensor *tensor) {
  return tensor->fit.batched ? tensor->fit.given.logical.sizes[0] : 1;
}

/* A model of batch 1 runs once for each item; an input that has no batch goes with every item. */
static gboolean plan_repeats(NpuRequest *request, gint64 n_items, GError **error) {
  gboolean fed = FALSE;
  for (guint i = 0; i < request->n_inputs + request->n_outputs; i++) {
    NpuRequestTensor *tensor = &request->tensors[i];
    gboolean is_input = i < request->n_inputs;
    if (batch_of(tensor) != n_items && (!is_input || batch_of(tensor) != 1))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "the request has a batch of %" G_GINT64_FORMAT ", but \"%s\" does not",
                      n_items, tensor->name);
    tensor->fit.batched = batch_of(tensor) == n_items;
    fed |= is_input && tensor->fit.batched;
  }
  if (!fed)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the outputs have a batch of %" G_GINT64_FORMAT ", but no input has", n_items);
  request->n_items = n_items;
  request->repeated = TRUE;
  return TRUE;
}

static gboolean plan_batch(NpuRequest *request, NpuCoreMode mode, GError **error) {
  gint64 shared = batch_of(&request->tensors[0]);
  for (guint i = 0; i < request->n_inputs + request->n_outputs; i++) {
    const NpuRequestTensor *tensor = &request->tensors[i];
    if (tensor->fit.repeated)
      return plan_repeats(request, batch_of(tensor), error);
    if (batch_of(tensor) != shared)
      shared = 1;
  }
  request->n_items = mode == NPU_CORES_MULTI ? shared : 1;
  return TRUE;
}

/* A batch past the model's limit is run one item at a time, as by a model of batch 1. */
static void limit_batch(const NpuModel *model, const NpuRequest *request, NpuEngineTensor *own) {
  const sima_ev_strided_desc *offered = &request->tensors[0].offered.logical;
  sima_ev_strided_desc shape = own->desc.logical;

  if (offered->rank == 0 || offered->sizes[0] <= model->batch_limit || shape.rank == 0 ||
      shape.sizes[0] != NPU_FREE_SIZE)
    return;
  shape.sizes[0] = 1;
  npu_tensor_set_shape(&own->desc, shape.rank, shape.sizes, NULL);
}

static gboolean fit_side(const NpuModel *model, const NpuModelInfo *own, NpuRequest *request,
                         NpuDirection direction, const sima_ev_tensor_desc *descs, guint count,
                         gboolean internal, GError **error) {
  if (count != own->tensors[direction]->len) {
    g_autofree gchar *list = npu_model_info_list(own, direction);
    return npu_fail(error, NPU_ERROR_INVALID, "the request has %u %ss, but the model has %u: %s",
                    count, npu_direction_name(direction), own->tensors[direction]->len, list);
  }
  NpuRequestTensor *tensors = request->tensors + (direction == NPU_INPUT ? 0 : request->n_inputs);
  for (guint i = 0; i < count; i++) {
    NpuEngineTensor tensor = *npu_model_info_at(own, direction, i);
    tensors[i].offered = descs[i];
    tensors[i].padded =
        npu_model_pads(model, direction, i) && descs[i].dtype != SIMA_EV_DTYPE_INVALID;
    if (model->batch_limit)
      limit_batch(model, request, &tensor);
    if (!fit_tensor(request, &tensors[i], &tensor, npu_model_info_at(model->shown, direction, i),
                    direction, internal, error)) {
      g_prefix_error(error, "%s \"%s\": ", npu_direction_name(direction), tensor.name);
      return FALSE;
    }
  }
  return TRUE;
}

NpuJob *npu_model_make_job(const NpuModel *model, NpuClient *client,
                           const sima_ev_tensor_desc *inputs, guint n_inputs,
                           const sima_ev_tensor_desc *outputs, guint n_outputs, gboolean internal,
                           GError **error) {
  const NpuModelInfo *own = npu_client_get_info(client);
  NpuRequest request = {
      .n_inputs = own->tensors[NPU_INPUT]->len,
      .n_outputs = own->tensors[NPU_OUTPUT]->len,
      .owned = g_ptr_array_new_with_free_func(g_free),
  };
  request.tensors = g_new0(NpuRequestTensor, request.n_inputs + request.n_outputs);
  if (fit_side(model, own, &request, NPU_INPUT, inputs, n_inputs, internal, error) &&
      fit_side(model, own, &request, NPU_OUTPUT, outputs, n_outputs, internal, error) &&
      plan_batch(&request, model->cores.mode, error))
    return npu_client_new_job(client, &request);
  npu_request_clear(&request);
  return NULL;
}

NpuJob *npu_job_new(NpuModel *model, const sima_ev_tensor_desc *inputs, guint n_inputs,
                    const sima_ev_tensor_desc *outputs, guint n_outputs, GError **error) {
  g_autoptr(NpuClient) client = npu_model_get_client(model, error);
  return client
             ? npu_model_make_job(model, client, inputs, n_inputs, outputs, n_outputs, FALSE, error)
             : NULL;
}

gboolean npu_model_infer(NpuModel *model, const sima_ev_tensor_desc *inputs, guint n_inputs,
                         sima_ev_tensor_desc *outputs, guint n_outputs, GError **error) {
  g_autoptr(NpuJob) job = npu_job_new(model, inputs, n_inputs, outputs, n_outputs, error);
  if (!job || !npu_job_run(job, error))
    return FALSE;
  for (guint i = 0; i < n_outputs; i++) {
    sima_ev_quant_desc quant = outputs[i].quant; /* the job's points into the job */
    if (!npu_form_is_free(&outputs[i]))
      continue;
    outputs[i] = *npu_job_get_output(job, i);
    outputs[i].quant = quant;
  }
  return TRUE;
}

NpuJob *npu_model_run_open(NpuModel *model, const sima_ev_tensor_desc *inputs,
                           const sima_ev_tensor_desc *outputs, GError **error) {
  g_autoptr(NpuClient) client = npu_model_get_client(model, error);
  g_autoptr(NpuJob) job = NULL;
  if (client)
    job = npu_model_make_job(model, client, inputs, npu_model_get_n_tensors(model, NPU_INPUT),
                             outputs, npu_model_get_n_tensors(model, NPU_OUTPUT), TRUE, error);
  if (!job)
    return NULL;
  job->request.keeps_outputs = TRUE;
  return npu_job_run(job, error) ? g_steal_pointer(&job) : NULL;
}
