#include "tools/import/import.h"

#include "manifest/yaml/text.h"
#include "manifest/yaml/value.h"
#include "tools/emit/emit.h"
#include "tools/emit/reprint.h"
#include "tools/import/rows.h"
#include "tools/import/source.h"

static const gchar *get_text(const NpuNode *node, const gchar *fallback) {
  return node && node->kind == NPU_NODE_SCALAR && *node->text ? node->text : fallback;
}

static void describe_bytes(GString *out, const gchar *title, const NpuMpkNodes *nodes) {
  guint64 total = 0;

  for (guint i = 0; i < nodes->count; i++)
    total += nodes->nodes[i]->size;
  npu_write_comment(out, "  %-10s %11" G_GUINT64_FORMAT " bytes a frame", title, total);
}

static void describe_ranges(GString *out, const NpuNode *inputs) {
  for (guint i = 0; i < inputs->length; i++) {
    const NpuNode *range = npu_node_get(inputs->items[i], "input_range");
    const gchar *low = get_text(npu_node_item(range, 0), NULL);
    const gchar *high = get_text(npu_node_item(range, 1), low);

    if (g_strcmp0(low, high) != 0)
      npu_write_comment(out, "Input \"%s\" was calibrated on values from %s to %s.",
                        npu_node_get(inputs->items[i], "name")->text, low ? low : "?", high);
  }
}

/* Says what the pack leaves open, or what is not kept exactly. */
static void describe_doubts(GString *out, const NpuMpkNodes *nodes) {
  for (guint i = 0; i < nodes->count; i++) {
    for (guint j = 0; j < nodes->nodes[i]->n_flows; j++) {
      const NpuFlow *flow = &nodes->nodes[i]->flows[j];
      gboolean shares = nodes->nodes[i]->n_flows > 1 || flow->from.storage.storage_offset_bytes > 0;

      if (!flow->typed)
        npu_write_comment(out, "No stage states the type of \"%s\": its bytes are passed on as is.",
                          flow->name);
      if (flow->to.quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE)
        npu_write_comment(out,
                          "\"%s\" is divided by each channel's scale, where the board multiplies: "
                          "a few values in a million differ by one.",
                          flow->name);
      if (shares && flow->from.logical.rank >= 4 && flow->from.logical.sizes[0] > 1)
        npu_write_comment(out, "The batch of \"%s\" is taken to lie whole in its shared segment.",
                          flow->name);
    }
  }
}

static gchar *write_manifest(const NpuNode *root, const NpuMpkGraph *graph, const NpuPlan *plan,
                             GError **error) {
  const NpuNode *program = npu_node_get(npu_node_get(graph->device, "resources"), "executable");
  g_autofree gchar *stages = npu_plan_expand(plan, NULL, error);

  if (!stages)
    return NULL;

  GString *out = g_string_new(NULL);
  npu_write_comment(out, "Imported from the SiMa model pack \"%s\" (SDK %s).",
                    npu_plan_get_table(plan)->name,
                    get_text(npu_node_get(root, "model_sdk_version"), "unknown"));
  g_string_append(out,
                  "#\n# The host's stages work on dumps:\n"
                  "#   filesrc location=inputs.f32 ! npuquanttess manifest=FILE ! filesink "
                  "location=device.in\n"
                  "#   filesrc location=device.out ! npudetessdequant manifest=FILE ! filesink "
                  "location=heads.f32\n#\n");
  describe_bytes(out, "inputs.f32", &graph->inputs);
  describe_bytes(out, "device.in", &graph->device_inputs);
  describe_bytes(out, "device.out", &graph->device_outputs);
  describe_bytes(out, "heads.f32", &graph->outputs);
  g_string_append(out, "#\n");
  npu_write_comment(out, "Only a board can run %s, so the infer stage names no model.",
                    get_text(program, "the program"));
  g_string_append(out, "# To replay a dump there, give it \"engine: emulator\" and \"options: "
                       "{replay: device.out}\".\n"
                       "# A pack holds no preprocessing and no decode type: docs/accelerators.md "
                       "shows how to add them.\n"
                       "# A scale is the reciprocal of the pack's multiplier.\n");
  describe_ranges(out, npu_node_get(root, "input_nodes"));
  describe_doubts(out, &graph->device_inputs);
  describe_doubts(out, &graph->outputs);
  g_string_append(out, stages);
  return g_string_free(out, FALSE);
}

/* The YAML reader takes JSON, and gives each fault its place; but its advice does not suit. */
static void reword(GError *error) {
  g_autoptr(GRegex) advice =
      g_regex_new("not valid YAML(.*?)(\nhint: .*)?$", G_REGEX_DOTALL, 0, NULL);
  g_autofree gchar *old = error->message;

  error->message = g_regex_replace(advice, old, -1, 0, "not valid JSON\\1", 0, NULL);
}

gchar *npu_mpk_import(const gchar *path, GError **error) {
  g_autofree gchar *name = NULL;
  g_autofree gchar *text = npu_mpk_read_source(path, &name, error);
  g_autoptr(NpuDocument) document = text ? npu_document_parse(name, ".", text) : NULL;
  g_autoptr(NpuPlan) plan = NULL;
  NpuMpkGraph graph;

  if (!document)
    return NULL;
  if (document->n_faults == 0 && npu_mpk_read_graph(document, &graph))
    plan = npu_mpk_plan(&graph, get_text(npu_node_get(document->root, "name"), "imported"));
  if (npu_document_finish(document, error) && plan)
    return write_manifest(document->root, &graph, plan, error);
  if (error && *error)
    reword(*error);
  return NULL;
}
