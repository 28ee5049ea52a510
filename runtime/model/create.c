/* Creating a model: choosing its engine and device, and taking its options. */
#include "runtime/model/model.h"
#include "runtime/model/modules.h"
#include "runtime/stage/row.h"

static gint compare_options(gconstpointer a, gconstpointer b) {
  return strcmp(((const NpuOption *)a)->key, ((const NpuOption *)b)->key);
}

/* Keeps the engine's options, sorted so that their order does not prevent sharing. */
static gboolean take_options(NpuModel *model, const NpuEngineConfig *config, GError **error) {
  NpuOption *options = npu_model_keep(model, g_new(NpuOption, config->n_options + 1));
  for (guint i = 0; i < config->n_options; i++) {
    const NpuOption *option = &config->options[i];
    if (!option->key || !option->value)
      return npu_fail(error, NPU_ERROR_INVALID, "option %u needs a key and a value", i);
    options[i] = (NpuOption){npu_model_keep(model, g_strdup(option->key)),
                             npu_model_keep(model, g_strdup(option->value))};
  }
  qsort(options, config->n_options, sizeof *options, compare_options);

  const gchar *mode = NULL, *cores = NULL;
  for (guint i = 0; i < config->n_options; i++) {
    if (i + 1 < config->n_options && compare_options(&options[i], &options[i + 1]) == 0)
      return npu_fail(error, NPU_ERROR_INVALID, "option \"%s\" is given twice", options[i].key);
    if (g_str_equal(options[i].key, "core-mode"))
      mode = options[i].value;
    else if (g_str_equal(options[i].key, "cores") && !(model->engine->flags & NPU_ENGINE_HAS_CORES))
      cores = options[i].value;
    else if (!g_str_equal(options[i].key, "fallback"))
      options[model->config.n_options++] = options[i];
  }
  model->config.options = options;
  static const gchar *const fallbacks[] = {"warn", "forbid", NULL};
  return npu_options_get_choice(config, "fallback", fallbacks, &model->forbids_fallback, error) &&
         npu_cores_parse(&model->cores, mode, cores, error);
}

static gboolean choose_engine(NpuModel *model, const gchar *engine, GError **error) {
  const gchar *path = model->config.path;
  if (!engine && !path)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "there is no model file and no engine to run\n"
                    "hint: name a model, or use the engine \"emulator\"");
  if (!engine && !g_file_test(path, G_FILE_TEST_EXISTS))
    return npu_fail(error, NPU_ERROR_NOT_FOUND, "there is no such file");
  model->engine = npu_engine_find(engine, path, error);
  return model->engine != NULL;
}

static gboolean choose_device(NpuModel *model, const gchar *device, GError **error) {
  model->config.device = npu_model_keep(model, npu_find_device(model->engine, device, error));
  if (model->config.device && !device && model->engine->imply_device) {
    const gchar *implied = model->engine->imply_device(&model->config);
    if (implied)
      model->config.device = implied;
  }
  return model->config.device != NULL;
}

static void copy_contract(NpuModel *model, const NpuEngineConfig *config) {
  model->contract = npu_model_info_new();
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    const NpuEngineContract *from = &config->contract[side];
    for (guint i = 0; i < from->n_tensors; i++)
      npu_model_info_add_tensor(model->contract, side, &from->tensors[i]);
    if (model->engine->flags & NPU_ENGINE_TAKES_CONTRACT)
      model->config.contract[side] = (NpuEngineContract){
          npu_model_info_at(model->contract, side, 0), from->n_tensors, from->frame_bytes};
  }
}

static gboolean set_up(NpuModel *model, const gchar *engine, const NpuEngineConfig *config,
                       GError **error) {
  model->config.path = npu_model_keep(model, g_strdup(config->path));
  if (!choose_engine(model, engine, error) || !take_options(model, config, error) ||
      !choose_device(model, config->device, error))
    return FALSE;
  model->config.core_mode = model->cores.mode;
  if (config->contract[NPU_OUTPUT].n_tensors == 0)
    return npu_model_describe(model, NULL, error);
  copy_contract(model, config);
  return npu_model_take_contract(model, error);
}

NpuModel *npu_model_new_for_config(const gchar *engine, const NpuEngineConfig *config,
                                   GError **error) {
  static atomic_uint next_id;
  g_autoptr(NpuModel) model = g_new0(NpuModel, 1);
  atomic_init(&model->refs, 1);
  pthread_mutex_init(&model->lock, NULL);
  model->owned = g_ptr_array_new_with_free_func(g_free);
  if (!set_up(model, engine, config, error)) {
    npu_model_blame(model, error);
    return NULL;
  }
  model->id = atomic_fetch_add(&next_id, 1);
  return g_steal_pointer(&model);
}

NpuModel *npu_model_new(const gchar *path, const gchar *engine, const gchar *device,
                        const NpuOption *options, guint n_options, GError **error) {
  return npu_model_new_for_config(engine, &(NpuEngineConfig){path, device, options, n_options},
                                  error);
}

static const gchar *engine_name(const SimaPluginStageSpec *stage, guint name, guint in_model) {
  return npu_stage_name(stage, in_model == NPU_NO_NAME ? name : in_model);
}

static NpuEngineContract read_inputs(const SimaPluginStageSpec *stage, NpuEngineTensor *tensors) {
  guint64 end = 0;
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    const SimaPluginLogicalInput *input = &stage->logical_inputs[i];
    tensors[i].name = engine_name(stage, input->name, input->engine_name);
    tensors[i].desc = npu_stage_input_desc(stage, i, NULL);
  }
  for (guint segment = 0; segment < stage->physical_inputs_len; segment++) {
    for (guint i = 0; i < stage->logical_inputs_len; i++)
      if (stage->logical_inputs[i].physical_index == segment)
        tensors[i].desc.storage.storage_offset_bytes += (gint64)end;
    end += stage->physical_inputs[segment].size_bytes;
  }
  return (NpuEngineContract){tensors, stage->logical_inputs_len, end};
}

static NpuEngineContract read_outputs(const SimaPluginStageSpec *stage, NpuEngineTensor *tensors) {
  g_autofree gint64 *starts = g_new0(gint64, stage->physical_outputs_len);
  g_autofree gboolean *placed = g_new0(gboolean, stage->physical_outputs_len);
  guint64 end = 0;
  for (guint i = 0; i < stage->output_order_len; i++) {
    guint segment = npu_stage_find_slot(stage, stage->output_order[i].output_slot)->physical_index;
    if (placed[segment])
      continue;
    placed[segment] = TRUE;
    starts[segment] = (gint64)end;
    end += stage->physical_outputs[segment].size_bytes;
  }
  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    const SimaPluginLogicalTensor *output = &stage->logical_outputs[i];
    tensors[i].name = engine_name(stage, output->name, output->engine_name);
    tensors[i].desc = npu_stage_output_desc(stage, i, NULL);
    tensors[i].flags = output->varies ? NPU_TENSOR_VARIES : 0;
    tensors[i].desc.storage.storage_offset_bytes += starts[output->physical_index];
  }
  return (NpuEngineContract){tensors, stage->logical_outputs_len, end};
}

NpuModel *npu_model_new_for_stage(const SimaPluginStageSpec *stage, GError **error) {
  if (stage->payload_kind != SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA ||
      stage->logical_outputs_len == 0) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "stage \"%s\" does not run a model",
                stage->logical_stage_id);
    return NULL;
  }
  const SimaPluginProcessMlaStagePayload *payload = &stage->payload.processmla;
  g_autofree NpuEngineTensor *inputs = g_new0(NpuEngineTensor, stage->logical_inputs_len);
  g_autofree NpuEngineTensor *outputs = g_new0(NpuEngineTensor, stage->logical_outputs_len);
  NpuEngineConfig config = {payload->model_path, payload->device, payload->options,
                            payload->options_len,
                            .contract = {read_inputs(stage, inputs), read_outputs(stage, outputs)}};
  return npu_model_new_for_config(payload->engine, &config, error);
}
