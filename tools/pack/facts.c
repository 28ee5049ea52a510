/* What a pack's index says of a model, as the model tells it. */
#include "tools/pack/draft-private.h"

#include <string.h>

#include "manifest/yaml/text.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

#define UNKNOWN "unknown"

const gchar *const *npu_pack_list_one(NpuArena *arena, const gchar *text) {
  const gchar *list[] = {npu_arena_text(arena, text), NULL};

  return npu_arena_copy(arena, list, sizeof list);
}

static NpuPackTensor *new_tensor(NpuArena *arena, const gchar *name, NpuDirection direction,
                                 const sima_ev_tensor_desc *desc) {
  NpuPackTensor tensor = {npu_arena_take(arena, npu_text_printable(name)), direction, desc->dtype,
                          desc->logical.rank, .nbytes = desc->storage.nbytes};

  memcpy(tensor.sizes, desc->logical.sizes, sizeof tensor.sizes);
  return npu_arena_copy(arena, &tensor, sizeof tensor);
}

static void find_cache(NpuModelDraft *draft, const NpuModel *model) {
  const NpuKvSummary *cache = &draft->cache;

  if (!npu_kv_summarise(model, &draft->cache))
    return;
  draft->llm = (NpuPackLlm){.max_batch_size = MAX(cache->batch, 1),
                            .max_seq_len = cache->length,
                            .cache_dtype = cache->dtype,
                            .cache_layers = cache->layers,
                            .cache_heads = cache->heads,
                            .cache_head_size = cache->head_size};
  draft->facts.llm = &draft->llm;
}

void npu_pack_describe_model(NpuArena *arena, NpuModelDraft *draft, NpuPackSection *section,
                             const NpuModel *model) {
  GPtrArray *tensors = g_ptr_array_new();

  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < npu_model_get_n_tensors(model, side); i++)
      g_ptr_array_add(tensors, new_tensor(arena, npu_model_get_tensor_name(model, side, i), side,
                                          npu_model_get_tensor(model, side, i)));
  }
  section->tensors = npu_pack_close_list(arena, tensors);
  if (draft->facts.engine)
    return;
  draft->facts.engine = npu_arena_text(arena, npu_model_get_engine(model));
  draft->facts.devices = npu_pack_list_one(arena, npu_model_get_device(model));
  draft->facts.core_mode = npu_model_get_core_mode(model);
  find_cache(draft, model);
}

/* The model of @row, on its engine's first device if its own is absent. */
static NpuModel *open_stage(const SimaPluginStageSpec *row) {
  NpuModel *model = npu_model_new_for_stage(row, NULL);
  SimaPluginStageSpec plain = *row;
  SimaPluginProcessMlaStagePayload *payload = &plain.payload.processmla;

  if (model || !payload->device)
    return model;
  payload->device = NULL;
  while (payload->options_len > 0 && !g_str_equal(payload->options->key, "core-mode")) {
    payload->options++;
    payload->options_len--;
  }
  payload->options_len = MIN(payload->options_len, 1);
  return npu_model_new_for_stage(&plain, NULL);
}

void npu_pack_describe_stage(NpuArena *arena, NpuModelDraft *draft, NpuPackSection *section,
                             const SimaPluginStageSpec *row) {
  const SimaPluginProcessMlaStagePayload *payload = &row->payload.processmla;
  g_autoptr(NpuModel) model = open_stage(row);
  gboolean is_first = !draft->facts.engine;

  if (model) {
    npu_pack_describe_model(arena, draft, section, model);
    if (is_first && payload->device)
      draft->facts.devices = npu_pack_list_one(arena, payload->device);
    return;
  }

  GPtrArray *tensors = g_ptr_array_new();
  for (guint i = 0; i < row->logical_inputs_len; i++)
    g_ptr_array_add(tensors, new_tensor(arena, npu_stage_name(row, row->logical_inputs[i].name),
                                        NPU_INPUT, &row->logical_inputs[i].desc));
  for (guint i = 0; i < row->logical_outputs_len; i++)
    g_ptr_array_add(tensors, new_tensor(arena, npu_stage_name(row, row->logical_outputs[i].name),
                                        NPU_OUTPUT, &row->logical_outputs[i].desc));
  section->tensors = npu_pack_close_list(arena, tensors);
  if (is_first) {
    draft->facts.engine = npu_arena_text(arena, payload->engine ? payload->engine : UNKNOWN);
    draft->facts.devices = npu_pack_list_one(arena, payload->device);
  }
}

gboolean npu_pack_finish_model(NpuArena *arena, NpuModelDraft *draft, GError **error) {
  NpuPackModel *facts = &draft->facts;
  NpuPackLlm *llm = &draft->llm;

  facts->engine = facts->engine ? facts->engine : UNKNOWN;
  if (!facts->architecture)
    facts->architecture = facts->llm ? "decoder" : UNKNOWN;
  for (guint i = 0; i < draft->sections->len; i++) {
    NpuPackSection *section = draft->sections->pdata[i];

    if (section->type == NPU_SECTION_MODEL || section->type == NPU_SECTION_WEIGHTS)
      section->devices = facts->devices;
  }
  facts->sections = npu_pack_close_list(arena, g_ptr_array_copy(draft->sections, NULL, NULL));
  return g_uint64_checked_mul(&llm->cache_bytes, draft->cache.token_bytes,
                              (guint64)llm->max_batch_size * llm->max_seq_len) ||
         npu_fail(error, NPU_ERROR_LIMIT, "the cache of \"%s\" is too large", facts->name);
}

/* In the order of @keys. */
