/* A table as a Graphviz graph: a box for each stage, and an arrow for each tensor. */
#include "tools/emit/emit.h"

#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

/* For a quoted label, where "\" starts an escape and "&" an entity. */
static void put_text(GString *out, const gchar *text) {
  g_autofree gchar *valid = g_utf8_make_valid(text, -1);

  for (const gchar *at = valid; *at; at++) {
    if (*at == '"' || *at == '\\')
      g_string_append_printf(out, "\\%c", *at);
    else if (*at == '&')
      g_string_append(out, "&amp;");
    else
      g_string_append_c(out, g_ascii_iscntrl(*at) ? ' ' : *at);
  }
}

static void put_tensor(GString *out, const gchar *name, const sima_ev_tensor_desc *desc) {
  g_autofree gchar *format = npu_tensor_to_string(desc);

  put_text(out, name);
  g_string_append(out, "\\n");
  put_text(out, format);
}

static void put_box(GString *out, const SimaPluginStageSpec *stage, guint index) {
  g_autofree gchar *detail = NULL;

  if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE)
    detail = g_strdup(stage->payload.boxdecode.decode_type);
  else if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA &&
           stage->payload.processmla.model_path)
    detail = g_path_get_basename(stage->payload.processmla.model_path);
  g_string_append_printf(out, "  stage%u [label=\"", index);
  put_text(out, stage->logical_stage_id);
  g_string_append_printf(out, "\\n%s: ", stage->plugin_kind);
  put_text(out, detail ? detail : stage->kernel_kind);
  g_string_append(out, "\"];\n");
}

static void put_inputs(GString *out, const NpuStageTable *table, guint index) {
  const SimaPluginStageSpec *stage = &table->stages[index];

  if (npu_stage_is_preprocess(stage))
    g_string_append_printf(out, "  video [shape=plaintext];\n  video -> stage%u;\n", index);
  if (npu_stage_is_window(stage))
    g_string_append_printf(out, "  sound [shape=plaintext];\n  sound -> stage%u;\n", index);
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    const SimaPluginInputBinding *binding = &stage->input_bindings[i];
    const SimaPluginStageSpec *source = npu_stage_find_source(table, stage, binding->sink_pad);
    sima_ev_tensor_desc desc = npu_stage_input_desc(stage, i, NULL);

    if (source)
      g_string_append_printf(out, "  stage%td", source - table->stages);
    else
      g_string_append_printf(out, "  in%u_%u [shape=plaintext, label=\"%s\"];\n  in%u_%u", index, i,
                             stage->logical_inputs[i].value_len > 0 ? "constant" : "bytes", index,
                             i);
    g_string_append_printf(out, " -> stage%u [style=%s, label=\" ", index,
                           binding->required ? "solid" : "dashed");
    put_tensor(out, npu_stage_name(stage, stage->logical_inputs[i].name), &desc);
    g_string_append(out, "\"];\n");
  }
}

static gboolean is_read(const NpuStageTable *table, const SimaPluginStageSpec *stage, guint slot) {
  for (const SimaPluginStageSpec *later = stage; later < table->stages + table->stages_len;
       later++) {
    for (guint i = 0; i < later->input_bindings_len; i++) {
      const SimaPluginInputBinding *binding = &later->input_bindings[i];

      if (binding->source_slot == slot &&
          g_strcmp0(npu_stage_name(later, binding->source_stage), stage->logical_stage_id) == 0)
        return TRUE;
    }
  }
  return FALSE;
}

static void put_ends(GString *out, const NpuStageTable *table, guint index) {
  const SimaPluginStageSpec *stage = &table->stages[index];

  if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE)
    g_string_append_printf(out, "  results [shape=plaintext];\n  stage%u -> results;\n", index);
  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    sima_ev_tensor_desc desc = npu_stage_output_desc(stage, i, NULL);

    if (is_read(table, stage, stage->logical_outputs[i].output_slot))
      continue;
    g_string_append_printf(out, "  out%u_%u [shape=plaintext, label=\"", index, i);
    put_tensor(out, npu_stage_name(stage, stage->logical_outputs[i].name), &desc);
    g_string_append_printf(out, "\"];\n  stage%u -> out%u_%u;\n", index, index, i);
  }
}

gchar *npu_plan_draw(const NpuPlan *plan) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  GString *out = g_string_new("digraph plan {\n  rankdir=LR;\n  labelloc=t;\n  label=\"");

  put_text(out, table->name);
  g_string_append(out, "\";\n  node [shape=box, style=rounded];\n  edge [fontsize=10];\n");
  for (guint i = 0; i < table->stages_len; i++) {
    put_box(out, &table->stages[i], i);
    put_inputs(out, table, i);
    put_ends(out, table, i);
  }
  return g_string_free(g_string_append(out, "}\n"), FALSE);
}
