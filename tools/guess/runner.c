#include "tools/guess/runner.h"

#include <string.h>

#include "runtime/preprocess/preprocess.h"
#include "runtime/stage/row.h"

#define PROBE_SIDE 64

/* The model's output that becomes the decoder's input @head, or -1. */
static gint find_output(const NpuStages *self, guint head) {
  const gchar *name = npu_stage_name(self->decode, self->decode->logical_inputs[head].name);

  return npu_stage_index_output(self->infer, name);
}

static gboolean is_state(const SimaPluginStageSpec *infer, guint input) {
  return npu_state_find_input(&infer->payload.processmla,
                              npu_stage_name(infer, infer->logical_inputs[input].name)) != NULL;
}

gboolean npu_stages_find(NpuStages *self, const NpuPlan *plan) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  guint models = 0, pictures = 0;

  *self = (NpuStages){0};
  for (guint i = 0; i < table->stages_len; i++) {
    const SimaPluginStageSpec *stage = &table->stages[i];

    if (npu_stage_is_preprocess(stage)) {
      self->preprocess = stage;
    } else if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA) {
      self->infer = stage;
      models++;
    } else if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE) {
      self->decode = stage;
    }
  }
  if (!self->preprocess || models != 1)
    return FALSE;
  for (guint i = 0; self->decode && i < self->decode->logical_inputs_len; i++) {
    if (find_output(self, i) < 0)
      return FALSE;
  }
  for (guint i = 0; i < self->infer->logical_inputs_len; i++)
    pictures += self->infer->logical_inputs[i].value_len == 0 && !is_state(self->infer, i);
  return pictures == 1;
}

NpuDecoder *npu_stages_new_decoder(const NpuStages *self) {
  const SimaPluginStageSpec *stage = self->decode;
  sima_ev_tensor_desc heads[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];

  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    heads[i] = npu_stage_input_desc(stage, i, NULL);
    names[i] = npu_stage_name(stage, stage->logical_inputs[i].name);
  }
  return npu_decoder_new(&stage->payload.boxdecode, heads, names, stage->logical_inputs_len, NULL);
}

static void clear_outputs(gpointer self) {
  g_ptr_array_unref(((NpuOutputs *)self)->buffers);
}

NpuOutputs *npu_outputs_ref(NpuOutputs *self) {
  return g_rc_box_acquire(self);
}

void npu_outputs_unref(NpuOutputs *self) {
  g_rc_box_release_full(self, clear_outputs);
}

/* Gives @desc a segment of zeros, which @self keeps. */
static gpointer add_segment(NpuOutputs *self, sima_ev_tensor_desc *desc, GError **error) {
  gsize size = desc->storage.storage_offset_bytes + desc->storage.nbytes;
  NpuBuffer *buffer = npu_buffer_new(NPU_MEMORY_HOST, MAX(size, 1), error);

  if (!buffer)
    return NULL;
  g_ptr_array_add(self->buffers, buffer);
  self->size += size;
  desc->storage.addr = (guintptr)npu_buffer_get_data(buffer);
  desc->storage.addr_space = SIMA_EV_ADDR_HOST;
  desc->storage.alignment_bytes = 0;
  return memset(npu_buffer_get_data(buffer), 0, size);
}

static gboolean write_input(NpuOutputs *self, const SimaPluginStageSpec *stage,
                            const NpuPicture *picture, sima_ev_tensor_desc *desc, GError **error) {
  const NpuImage image = {
      .format = {NPU_PIXEL_RGB, picture->width, picture->height, .par_n = 1, .par_d = 1},
      .planes = {picture->pixels},
      .strides = {(gssize)3 * picture->width},
  };
  g_autoptr(NpuPreprocess) preprocess =
      npu_preprocess_new(&stage->payload.processcvu, desc, 1, error);
  gpointer segment = preprocess ? add_segment(self, desc, error) : NULL;

  return segment &&
         npu_preprocess_run(preprocess, &image, NULL, segment, 0, NULL, &self->meta, error);
}

/* The runtime makes any conversion that a stage between these three would. */
NpuOutputs *npu_outputs_compute(const NpuStages *stages, NpuModel *model, const NpuPicture *picture,
                                GError **error) {
  const SimaPluginStageSpec *infer = stages->infer;
  g_autoptr(NpuOutputs) self = g_rc_box_new0(NpuOutputs);
  sima_ev_tensor_desc inputs[SIMA_EV_MAX_IO], outputs[SIMA_EV_MAX_IO];
  sima_ev_tensor_desc input = npu_stage_output_desc(stages->preprocess, 0, NULL);

  self->buffers = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  if (!write_input(self, stages->preprocess, picture, &input, error))
    return NULL;
  for (guint i = 0; i < infer->logical_inputs_len; i++) {
    const SimaPluginLogicalInput *constant = &infer->logical_inputs[i];

    inputs[i] = constant->value_len ? npu_stage_input_desc(infer, i, constant->value) : input;
    inputs[i].storage.alignment_bytes = 0;
    if (constant->value_len)
      inputs[i].storage.storage_offset_bytes = 0;
    /* Each picture is the first of a stream. */
    if (!constant->value_len && is_state(infer, i)) {
      inputs[i] = npu_stage_input_desc(infer, i, NULL);
      if (!add_segment(self, &inputs[i], error))
        return NULL;
    }
  }
  for (guint i = 0; i < infer->logical_outputs_len; i++)
    outputs[i] = npu_stage_output_desc(infer, i, NULL);
  for (guint i = 0; stages->decode && i < stages->decode->logical_inputs_len; i++) {
    sima_ev_tensor_desc *output = &outputs[find_output(stages, i)];

    *output = npu_stage_input_desc(stages->decode, i, NULL);
    self->segments[i] = add_segment(self, output, error);
    if (!self->segments[i])
      return NULL;
  }
  for (guint i = 0; i < infer->logical_outputs_len; i++) {
    if (!outputs[i].storage.addr && !add_segment(self, &outputs[i], error))
      return NULL;
  }
  return npu_model_infer(model, inputs, infer->logical_inputs_len, outputs,
                         infer->logical_outputs_len, error)
             ? g_steal_pointer(&self)
             : NULL;
}

gboolean npu_plan_fails_to_run(const NpuPlan *plan) {
  NpuStages stages;
  g_autoptr(NpuModel) model =
      npu_stages_find(&stages, plan) ? npu_model_new_for_stage(stages.infer, NULL) : NULL;

  if (!model || !npu_model_launch(model, NULL))
    return FALSE;

  g_autofree NpuPicture *picture = npu_picture_new(PROBE_SIDE, PROBE_SIDE);
  g_autoptr(NpuOutputs) outputs = npu_outputs_compute(&stages, model, picture, NULL);
  return outputs == NULL;
}
