/* Running a model while planning, in a way that its later users cannot notice. */
#include "manifest/read/meaning.h"

#include "runtime/engines/common/onnx/onnx.h"
#include "runtime/model/model.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

#define TIMEOUT_US (20 * G_TIME_SPAN_SECOND)

enum {
  SIDE = 64, /* of the pictures, which the stage's preprocess enlarges */
  BLOCK = 8,
};

struct NpuTrial {
  NpuModel *model;
  NpuPreprocess *preprocess;
  gpointer canvas;
  GPtrArray *memory; /* a job that outlasts its deadline keeps a reference */
  sima_ev_tensor_desc descs[2][SIMA_EV_MAX_IO]; /* in the model's order */
  gconstpointer segments[SIMA_EV_MAX_IO];       /* in the stage's */
};

void npu_trial_free(NpuTrial *self) {
  g_clear_pointer(&self->model, npu_model_unref);
  g_clear_pointer(&self->preprocess, npu_preprocess_free);
  g_ptr_array_unref(self->memory);
  g_free(self);
}

/* Gives @desc zeroed memory, and the place of the model's tensor @name. Returns its segment. */
static guint8 *add_tensor(NpuTrial *self, NpuDirection side, const gchar *name,
                          sima_ev_tensor_desc desc) {
  gint index = npu_model_find_tensor(self->model, side, name);
  gsize size = desc.storage.storage_offset_bytes + desc.storage.nbytes;
  NpuBuffer *buffer = index < 0 ? NULL : npu_buffer_new(NPU_MEMORY_HOST, size, NULL);

  if (!buffer)
    return NULL;
  g_ptr_array_add(self->memory, buffer);
  desc.storage.addr = (guintptr)npu_buffer_get_data(buffer);
  desc.storage.addr_space = SIMA_EV_ADDR_HOST;
  self->descs[side][index] = desc;
  return memset(npu_buffer_get_data(buffer), 0, size);
}

static const gchar *name_in_model(const SimaPluginStageSpec *stage, guint name, guint engine_name) {
  return npu_stage_name(stage, engine_name == NPU_NO_NAME ? name : engine_name);
}

/* The picture goes to the first input of its size. The others have their constants, or zeros. */
static gboolean add_inputs(NpuTrial *self, const SimaPluginStageSpec *infer,
                           const sima_ev_tensor_desc *canvas) {
  for (guint i = 0; i < infer->logical_inputs_len; i++) {
    const SimaPluginLogicalInput *input = &infer->logical_inputs[i];
    sima_ev_tensor_desc desc = npu_stage_input_desc(infer, i, NULL);
    gboolean is_picture = !self->canvas && infer->input_bindings[i].required &&
                          npu_tensor_count(&desc) == npu_tensor_count(canvas);
    guint8 *segment =
        add_tensor(self, NPU_INPUT, name_in_model(infer, input->name, input->engine_name),
                   is_picture ? *canvas : desc);

    if (!segment)
      return FALSE;
    if (is_picture)
      self->canvas = segment;
    else if (input->value_len)
      memcpy(segment + desc.storage.storage_offset_bytes, input->value,
             MIN(input->value_len, desc.storage.nbytes));
  }
  return self->canvas != NULL;
}

static gboolean add_outputs(NpuTrial *self, const SimaPluginStageSpec *infer) {
  for (guint i = 0; i < infer->logical_outputs_len; i++) {
    const SimaPluginLogicalTensor *output = &infer->logical_outputs[i];

    self->segments[i] =
        add_tensor(self, NPU_OUTPUT, name_in_model(infer, output->name, output->engine_name),
                   npu_stage_output_desc(infer, i, NULL));
    if (!self->segments[i])
      return FALSE;
  }
  return TRUE;
}

static gboolean replays(const SimaPluginProcessMlaStagePayload *payload) {
  for (guint i = 0; i < payload->options_len; i++) {
    if (g_str_equal(payload->options[i].key, "replay"))
      return TRUE;
  }
  return FALSE;
}

/* The planner's model of an emulated device is the original, which has none of its faults. An ONNX
 * graph keeps no state, so the pipeline can have the copy that was tried. */
NpuTrial *npu_trial_new(const SimaPluginStageSpec *preprocess, const SimaPluginStageSpec *infer,
                        NpuModel *model) {
  const SimaPluginProcessMlaStagePayload *payload = &infer->payload.processmla;
  gboolean emulated = model->engine->open_original != NULL;
  sima_ev_tensor_desc canvas = npu_stage_output_desc(preprocess, 0, NULL);

  if (model->engine->flags & NPU_ENGINE_NEEDS_NO_FILE || replays(payload))
    return NULL;

  g_autoptr(NpuTrial) self = g_new0(NpuTrial, 1);
  self->memory = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  self->model = emulated ? npu_model_ref(model) : npu_model_new_for_stage(infer, NULL);
  self->preprocess = npu_preprocess_new(&preprocess->payload.processcvu, &canvas, 1, NULL);
  if (!self->model || !self->preprocess || !add_inputs(self, infer, &canvas) ||
      !add_outputs(self, infer))
    return NULL;
  if (!npu_model_is_launched(self->model) &&
      !npu_model_launch_for_trial(self->model,
                                  !emulated && npu_onnx_recognise(payload->model_path)))
    return NULL;
  return g_steal_pointer(&self);
}

/* Blocks of many colours; then white; then black. */
static void draw(guint picture, guint8 pixels[SIDE][SIDE][3]) {
  for (guint y = 0; y < SIDE; y++) {
    for (guint x = 0; x < SIDE; x++) {
      guint32 colour = (y / BLOCK * SIDE + x / BLOCK + 1) * 2654435761u >> 8;

      for (guint i = 0; i < 3; i++)
        pixels[y][x][i] = picture == 0 ? (guint8)(colour >> 8 * i) : picture == 1 ? 255 : 0;
    }
  }
}

const gconstpointer *npu_trial_run(NpuTrial *self, guint picture) {
  guint8 pixels[SIDE][SIDE][3];
  NpuImage image = {{NPU_PIXEL_RGB, SIDE, SIDE, 1, 1}, {**pixels}, {sizeof *pixels}};
  NpuPreprocessMeta meta;

  draw(picture, pixels);
  if (!npu_preprocess_run(self->preprocess, &image, NULL, self->canvas, 0, NULL, &meta, NULL))
    return NULL;

  g_autoptr(NpuJob) job = npu_job_new(
      self->model, self->descs[NPU_INPUT], npu_model_get_n_tensors(self->model, NPU_INPUT),
      self->descs[NPU_OUTPUT], npu_model_get_n_tensors(self->model, NPU_OUTPUT), NULL);
  if (!job)
    return NULL;
  npu_job_set_callback(job, NULL, g_ptr_array_ref(self->memory), (GDestroyNotify)g_ptr_array_unref);
  npu_job_allow_early_end(job);
  npu_job_set_deadline(job, g_get_monotonic_time() + TIMEOUT_US);
  return npu_job_submit(job, TIMEOUT_US, NULL) && npu_job_finish(job, NULL) ? self->segments : NULL;
}
