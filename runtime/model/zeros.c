/* Running a model on zeros: to learn its outputs' shapes, its speed, or that it works. */
#include "runtime/model/zeros.h"

#include "runtime/model/copies.h"
#include "runtime/model/model.h"
#include "runtime/model/stale.h"
#include "runtime/model/sync.h"

/* One request's tensors, in the engine's own form. */
typedef struct {
  sima_ev_tensor_desc *descs[2];
  GPtrArray *buffers;
  NpuJob *job;
} Zeros;

static void clear_zeros(Zeros *zeros) {
  g_free(zeros->descs[NPU_INPUT]);
  g_free(zeros->descs[NPU_OUTPUT]);
  g_clear_pointer(&zeros->buffers, g_ptr_array_unref);
  g_clear_pointer(&zeros->job, npu_job_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Zeros, clear_zeros)

static gboolean check_inputs_fixed(const NpuModel *model, GError **error) {
  for (guint i = 0; i < model->shown->tensors[NPU_INPUT]->len; i++) {
    const NpuEngineTensor *input = npu_model_info_at(model->shown, NPU_INPUT, i);
    if (!npu_form_is_free(&input->desc))
      continue;
    g_autofree gchar *text = npu_tensor_describe(&input->desc);
    return npu_fail(error, NPU_ERROR_STATE, "input \"%s\" is %s: its shape must be fixed first",
                    input->name, text);
  }
  return TRUE;
}

static gboolean add_tensor(Zeros *zeros, const NpuModel *model, NpuDirection side, guint index,
                           GError **error) {
  sima_ev_tensor_desc *desc = &zeros->descs[side][index];
  NpuFit fit;
  if (!npu_form_fit(&npu_model_info_at(model->own, side, index)->desc,
                    &npu_model_info_at(model->shown, side, index)->desc, side, &fit, error))
    return FALSE;
  *desc = fit.native;
  fit.native.logical.sizes[0] = fit.given.logical.sizes[0];
  if (fit.repeated &&
      !npu_tensor_set_shape(desc, fit.native.logical.rank, fit.native.logical.sizes, error))
    return FALSE;
  NpuBuffer *buffer = npu_buffer_new(NPU_MEMORY_HOST, MAX(desc->storage.nbytes, 1), error);
  if (!buffer)
    return FALSE;
  g_ptr_array_add(zeros->buffers, buffer);
  desc->storage.addr = (guintptr)npu_buffer_get_data(buffer);
  desc->storage.addr_space = SIMA_EV_ADDR_HOST;
  return TRUE;
}

/* An output of unknown shape is left with no type, which asks only for its shape. */
static gboolean init_zeros(Zeros *zeros, const NpuModel *model, gboolean shapes_only,
                           GError **error) {
  zeros->buffers = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    zeros->descs[side] = g_new0(sima_ev_tensor_desc, model->own->tensors[side]->len);
    for (guint i = 0; i < model->own->tensors[side]->len; i++) {
      gboolean unknown = (shapes_only && side == NPU_OUTPUT) ||
                         npu_form_is_free(&npu_model_info_at(model->shown, side, i)->desc);
      if (!unknown && !add_tensor(zeros, model, side, i, error))
        return FALSE;
    }
  }
  return TRUE;
}

static gboolean renew_job(Zeros *zeros, const NpuModel *model, NpuClient *client, GError **error) {
  g_clear_pointer(&zeros->job, npu_job_unref);
  zeros->job = npu_model_make_job(model, client, zeros->descs[NPU_INPUT],
                                  model->own->tensors[NPU_INPUT]->len, zeros->descs[NPU_OUTPUT],
                                  model->own->tensors[NPU_OUTPUT]->len, TRUE, error);
  for (guint i = 0; zeros->job && i < zeros->buffers->len; i++)
    npu_job_hold_buffer(zeros->job, zeros->buffers->pdata[i]);
  return zeros->job != NULL;
}

/* A model of batch 1 is probed with one item, whatever its stage's batch. */
static void drop_repeats(Zeros *zeros, const NpuModel *model) {
  for (guint i = 0; i < model->own->tensors[NPU_INPUT]->len; i++) {
    sima_ev_tensor_desc *desc = &zeros->descs[NPU_INPUT][i];
    if (npu_model_info_at(model->own, NPU_INPUT, i)->desc.logical.sizes[0] == 1 &&
        desc->logical.sizes[0] > 1)
      npu_form_slice(desc, 0, 1, NULL);
  }
}

/* An empty axis has a size that depends on the data, so it stays free. */
static gboolean learn_empty_output(NpuModel *model, guint index, const sima_ev_tensor_desc *made,
                                   GError **error) {
  sima_ev_strided_desc shape = made->logical;
  for (guint axis = 0; axis < shape.rank; axis++)
    shape.sizes[axis] = shape.sizes[axis] ? shape.sizes[axis] : NPU_FREE_SIZE;
  return npu_tensor_set_shape(&npu_model_info_at(model->shown, NPU_OUTPUT, index)->desc, shape.rank,
                              shape.sizes, error);
}

static gboolean learn_output(NpuModel *model, guint index, const sima_ev_tensor_desc *made,
                             gint64 free_batch, GError **error) {
  NpuEngineTensor *own = npu_model_info_at(model->own, NPU_OUTPUT, index);
  if (!npu_form_is_free(&own->desc))
    return TRUE;
  if (npu_form_is_empty(made))
    return model->contract || own->any_shape || learn_empty_output(model, index, made, error);
  gboolean keeps_batch =
      made->logical.rank > 0 && (own->any_shape ? made->logical.sizes[0] == free_batch
                                                : own->desc.logical.sizes[0] == NPU_FREE_SIZE);
  sima_ev_quant_desc quant = own->desc.quant;
  own->desc = *made;
  own->desc.quant = made->quant.scheme == SIMA_EV_QUANT_NONE ? made->quant : quant;
  own->any_shape = FALSE;
  if (!npu_model_info_read_quant(model->own, own, error))
    return FALSE;
  if (!model->contract)
    *npu_model_info_at(model->shown, NPU_OUTPUT, index) = *own;
  sima_ev_strided_desc shape = made->logical;
  shape.sizes[0] = NPU_FREE_SIZE;
  return !keeps_batch || npu_tensor_set_shape(&own->desc, shape.rank, shape.sizes, error);
}

gboolean npu_model_probe(NpuModel *model, NpuQueue *queue, GError **error) {
  g_autoptr(NpuClient) client = npu_client_new(queue, 0, model->own);
  g_auto(Zeros) zeros = {0};
  gboolean ok = init_zeros(&zeros, model, TRUE, error);
  if (ok)
    drop_repeats(&zeros, model);
  ok = ok && renew_job(&zeros, model, client, error) && npu_job_run(zeros.job, error);
  npu_client_close(client, 0, NULL);
  if (!ok)
    return FALSE;

  gboolean has_free_batch =
      model->own->tensors[NPU_INPUT]->len > 0 &&
      npu_model_info_at(model->own, NPU_INPUT, 0)->desc.logical.sizes[0] == NPU_FREE_SIZE;
  gint64 free_batch = has_free_batch ? zeros.descs[NPU_INPUT][0].logical.sizes[0] : 0;
  for (guint i = 0; i < model->own->tensors[NPU_OUTPUT]->len; i++)
    if (!learn_output(model, i, npu_job_get_output(zeros.job, i), free_batch, error))
      return FALSE;
  return TRUE;
}

/* Leaves the sizes that may be stale for a run to find. Returns whether there are any. */
static gboolean doubt_outputs(NpuModel *model) {
  gboolean any = FALSE;
  if (model->contract || !check_inputs_fixed(model, NULL))
    return FALSE;
  for (guint i = 0; i < model->own->tensors[NPU_OUTPUT]->len; i++) {
    NpuEngineTensor *output = npu_model_info_at(model->own, NPU_OUTPUT, i);
    const NpuEngineTensor *input = npu_model_info_get_tensor(model->shown, NPU_INPUT, 0);
    if (input && npu_stale_matters(output, input->desc.logical.sizes[0])) {
      npu_stale_free_sizes(output);
      any = TRUE;
    }
  }
  return any;
}

gboolean npu_model_resolve_outputs(NpuModel *model, GError **error) {
  gboolean any_free = FALSE;
  for (guint i = 0; i < model->shown->tensors[NPU_OUTPUT]->len; i++)
    any_free |= npu_form_is_free(&npu_model_info_at(model->shown, NPU_OUTPUT, i)->desc);
  if (!npu_model_check_adjustable(model, error))
    return FALSE;
  any_free |= doubt_outputs(model);
  if (!any_free)
    return TRUE;
  NpuQueue *queue = check_inputs_fixed(model, error)
                        ? npu_copies_join(model->engine, &model->config, &model->cores, TRUE, error)
                        : NULL;
  gboolean ok = queue && npu_model_probe(model, queue, error);
  if (queue)
    npu_copies_leave(queue, FALSE);
  return ok || npu_model_blame(model, error);
}

gboolean npu_model_try(NpuModel *model, gint64 timeout_us, GError **error) {
  g_autoptr(NpuClient) client = npu_model_get_client(model, error);
  g_autofree NpuStats *counts = g_new0(NpuStats, 1);
  g_auto(Zeros) zeros = {0};
  if (!client || !check_inputs_fixed(model, error) || !init_zeros(&zeros, model, FALSE, error) ||
      !renew_job(&zeros, model, client, error))
    return FALSE;
  zeros.job->stats = counts;
  zeros.job->is_trial = TRUE;
  npu_job_allow_early_end(zeros.job);
  npu_job_set_deadline(zeros.job, npu_time_after(timeout_us));
  return (npu_job_submit(zeros.job, NPU_FOREVER, error) && npu_job_finish(zeros.job, error)) ||
         npu_model_blame(model, error);
}

/* Keeps every slot's job in flight until @n_requests have been submitted, then waits for all. */
static gboolean run_many(const NpuModel *model, NpuClient *client, Zeros *slots, guint n_slots,
                         guint64 n_requests, NpuStats *counts, GError **error) {
  for (guint64 i = 0; i < n_requests + n_slots; i++) {
    Zeros *slot = &slots[i % n_slots];
    if (slot->job && !npu_job_finish(slot->job, error))
      return FALSE;
    if (i >= n_requests)
      continue;
    if (!renew_job(slot, model, client, error))
      return FALSE;
    slot->job->stats = counts;
    if (!npu_job_submit(slot->job, NPU_FOREVER, error))
      return FALSE;
  }
  return TRUE;
}

gboolean npu_model_speed_run(NpuModel *model, guint n_requests, NpuModelStats *stats,
                             GError **error) {
  g_autoptr(NpuClient) client = npu_model_get_client(model, error);
  if (!client || !check_inputs_fixed(model, error))
    return FALSE;
  guint n_slots = MAX(npu_model_get_depth(model), 1);
  Zeros *slots = g_new0(Zeros, n_slots);
  g_autofree NpuStats *counts = g_new0(NpuStats, 2);
  gboolean ok = TRUE;
  for (guint i = 0; ok && i < n_slots; i++)
    ok = init_zeros(&slots[i], model, FALSE, error);
  /* The first request on each lane is slow: the engine finds its memory. */
  ok = ok && run_many(model, client, slots, n_slots, n_slots, &counts[0], error) &&
       run_many(model, client, slots, n_slots, n_requests, &counts[1], error);
  for (guint i = 0; i < n_slots; i++) {
    /* After a failure, the others must not outlive @counts. */
    if (slots[i].job) {
      npu_job_cancel(slots[i].job);
      npu_job_wait(slots[i].job, NPU_FOREVER);
    }
    clear_zeros(&slots[i]);
  }
  g_free(slots);
  if (ok)
    npu_stats_summarise(&counts[1], stats);
  return ok;
}
