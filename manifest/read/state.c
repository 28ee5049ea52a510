/* A model's state: the outputs that go back to its inputs. */
#include "manifest/read/model.h"

#include "manifest/yaml/words.h"
#include "runtime/stage/row.h"

gboolean npu_read_state(const NpuNode *list, SimaPluginProcessMlaStagePayload *payload) {
  if (!npu_node_check_count(list, SIMA_EV_MAX_IO))
    return FALSE;
  if (npu_node_count(list) == 0)
    return TRUE;

  NpuStateLink *links = npu_arena_alloc(list->document->arena, npu_node_count(list), sizeof *links);
  payload->state = links;
  for (guint i = 0; i < npu_node_count(list); i++) {
    const NpuNode *entry = npu_node_item(list, i);

    if (entry->kind != NPU_NODE_MAP)
      return npu_node_fail(entry, "must name an output and the input that it goes back to\n"
                                  "hint: write \"state: [{output: stateN, input: state}]\"");
    if (!npu_node_check_keys(entry, NPU_KEYS("output", "input"), NULL) ||
        !npu_node_text(npu_node_require(entry, "output", "NAME"), &links[i].output) ||
        !npu_node_text(npu_node_require(entry, "input", "NAME"), &links[i].input))
      return FALSE;
    if (npu_state_find_input(payload, links[i].input))
      return npu_node_fail(npu_node_get(entry, "input"), "is fed by an earlier entry too");
    payload->state_len++;
  }
  return TRUE;
}

static gboolean check_name(const NpuNode *entry, const gchar *side, const NpuEnds *ends) {
  const NpuNode *name = npu_node_get(entry, side);
  const gchar *names[SIMA_EV_MAX_IO + 1] = {NULL};

  for (guint i = 0; i < ends->count; i++)
    names[i] = ends->ends[i].name;
  if (g_strv_contains(names, name->text))
    return TRUE;

  g_autofree gchar *hint = npu_text_suggest(name->text, names);
  return npu_node_fail(name, "is \"%s\", but the model has no such %s%s", name->text, side, hint);
}

gboolean npu_state_check_names(const NpuModelSection *self, NpuDirection side,
                               const NpuEnds *ends) {
  const NpuNode *list = npu_node_get(self->node, "state");
  gboolean sound = TRUE;

  for (guint i = 0; i < self->payload.state_len; i++)
    sound &= check_name(npu_node_item(list, i), side == NPU_INPUT ? "input" : "output", ends);
  return sound;
}
