/* The heads of a described decoder. The decoder checks them against the model. */
#include "manifest/read/decode.h"

enum {
  MAX_OUTPUTS = 8, /* of one head: there are no more strides */
  MAX_PARTS = 64,
};

/* A factor of 0 would be taken for the default. */
static gboolean check_factors(const NpuNode *options, const NpuHeadPart *part) {
  const gchar *const keys[] = {"variance", "scale", "power"};
  const gfloat values[] = {part->variance, part->scale, part->power};

  for (guint i = 0; i < G_N_ELEMENTS(keys); i++) {
    if (npu_node_get(options, keys[i]) && values[i] == 0)
      return npu_node_fail(npu_node_get(options, keys[i]),
                           "must not be 0\nhint: remove the key, which makes it 1");
  }
  return TRUE;
}

/* "corners", "classes: 80" or "size: {activation: exp}". */
static gboolean read_part(const NpuNode *node, NpuHeadPart *part) {
  const NpuField *kind = npu_field_find(npu_head_part_fields, "kind");

  if (node->kind != NPU_NODE_MAP)
    return npu_read_field(node, kind, part);
  if (node->length != 1)
    return npu_node_fail(node, "must be one part\nhint: start each part with \"- \", and put its "
                               "keys under it, as in \"- size: {units: cells}\"");

  const NpuNode *options = node->items[0];
  if (!npu_read_field(options->key, kind, part))
    return FALSE;
  if (options->kind == NPU_NODE_SCALAR)
    return npu_read_field(options, npu_field_find(npu_head_part_fields, "channels"), part);
  return npu_node_check_keys(options, npu_field_keys(node->document, npu_head_part_fields), NULL) &&
         npu_read_fields(options, npu_head_part_fields, part) && check_factors(options, part);
}

static gboolean read_head(const NpuNode *node, NpuHeadSpec *spec) {
  NpuArena *arena = node->document->arena;

  if (!npu_node_check_keys(node, NPU_KEYS("output", "holds"), NULL))
    return FALSE;

  const NpuNode *output = npu_node_get(node, "output");
  const NpuNode *holds = npu_node_require(node, "holds", "[corners, score, class-id]");
  if (!holds || !npu_node_check_count(holds, MAX_PARTS) ||
      (output && !npu_node_check_count(output, MAX_OUTPUTS)))
    return FALSE;

  const gchar **names = npu_arena_alloc(arena, npu_node_count(output), sizeof *names);
  NpuHeadPart *parts = npu_arena_alloc(arena, npu_node_count(holds), sizeof *parts);
  gboolean sound = TRUE;
  *spec = (NpuHeadSpec){names, npu_node_count(output), parts, npu_node_count(holds)};
  for (guint i = 0; i < spec->outputs_len; i++)
    sound &= npu_node_text(npu_node_item(output, i), &names[i]);
  for (guint i = 0; i < spec->parts_len; i++)
    sound &= read_part(npu_node_item(holds, i), &parts[i]);
  return sound;
}

gboolean npu_read_heads(const NpuNode *node, SimaPluginBoxDecodeStagePayload *payload) {
  guint count = npu_node_count(node), faults = node->document->n_faults;

  if (!npu_node_check_count(node, SIMA_EV_MAX_IO))
    return FALSE;

  NpuHeadSpec *specs = npu_arena_alloc(node->document->arena, count, sizeof *specs);
  for (guint i = 0; i < count; i++)
    read_head(npu_node_item(node, i), &specs[i]);
  payload->heads = specs;
  payload->heads_len = count;
  return faults == node->document->n_faults;
}
