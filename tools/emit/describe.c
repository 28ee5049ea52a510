#include "tools/emit/emit.h"

#include "manifest/load.h"
#include "manifest/plan-private.h"
#include "runtime/decode/decoder.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"
#include "tools/emit/write.h"

#define LONGEST_LIST 6
#define LINE_WIDTH 96

static void append_size(GString *out, guint64 bytes) {
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append_printf(out, "%" G_GUINT64_FORMAT " bytes", bytes);
  if (bytes >= 100000)
    g_string_append_printf(out, " (%s MB)",
                           g_ascii_formatd(text, sizeof text, "%.1f", (gdouble)bytes / 1e6));
}

static void append_settings(GString *out, const SimaPluginStageSpec *stage) {
  gsize width = 0;

  for (const NpuField *field = npu_payload_fields(stage); field->member; field++) {
    guint count = npu_field_count(field, &stage->payload);
    g_autoptr(GString) setting = NULL;

    if (!npu_field_is_worth_writing(field, &stage->payload) || g_str_equal(field->key, "heads"))
      continue;
    setting = g_string_new(NULL);
    g_string_printf(setting, "%s: ", field->key);
    if (count > LONGEST_LIST && field->type != NPU_FIELD_STRUCT)
      g_string_append_printf(setting, "%u entries", count);
    else
      npu_write_field(setting, field, &stage->payload);
    width = width > 0 && width + setting->len < LINE_WIDTH ? width : 0;
    if (width > 0)
      g_string_truncate(out, out->len - 1);
    g_string_append_printf(out, "%s%s\n", width > 0 ? ", " : "  ", setting->str);
    width += setting->len + 2;
  }
}

static void append_tensor(GString *out, const gchar *side, const gchar *name,
                          const sima_ev_tensor_desc *desc) {
  g_autofree gchar *format = npu_tensor_to_string(desc);

  g_string_append_printf(out, "  %-3s ", side);
  npu_write_text(out, name);
  g_string_append_printf(out, ": %s", format);
}

static void append_inputs(GString *out, const SimaPluginStageSpec *stage) {
  if (npu_stage_is_preprocess(stage))
    g_string_append(out, "  in  video\n");
  if (npu_stage_is_window(stage))
    g_string_append(out, "  in  sound\n");
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    const SimaPluginInputBinding *binding = &stage->input_bindings[i];
    const gchar *source = npu_stage_name(stage, binding->source_stage);
    sima_ev_tensor_desc desc = npu_stage_input_desc(stage, i, NULL);

    append_tensor(out, "in", npu_stage_name(stage, stage->logical_inputs[i].name), &desc);
    if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA &&
        npu_state_find_input(&stage->payload.processmla,
                             npu_stage_name(stage, stage->logical_inputs[i].name)))
      g_string_append(out, ", state");
    else if (stage->logical_inputs[i].value_len > 0)
      g_string_append(out, ", a constant");
    else if (source)
      g_string_append_printf(out, ", from %s", source);
    else
      g_string_append_printf(out, ", %" G_GUINT64_FORMAT " bytes from outside",
                             desc.storage.nbytes);
    if (binding->sink_pad > 0)
      g_string_append_printf(out, ", %spad sink_%u", binding->required ? "" : "optional ",
                             binding->sink_pad);
    g_string_append_c(out, '\n');
  }
}

static void append_outputs(GString *out, const NpuStageTable *table,
                           const SimaPluginStageSpec *stage) {
  for (guint i = 0; i < stage->output_order_len; i++) {
    const SimaPluginLogicalTensor *output =
        npu_stage_find_slot(stage, stage->output_order[i].output_slot);
    sima_ev_tensor_desc desc =
        npu_stage_output_desc(stage, (guint)(output - stage->logical_outputs), NULL);

    append_tensor(out, "out", npu_stage_name(stage, output->name), &desc);
    g_string_append_printf(out, ", %" G_GUINT64_FORMAT " bytes", desc.storage.nbytes);
    if (desc.storage.nbytes != stage->physical_outputs[output->physical_index].size_bytes)
      g_string_append_printf(out, " at %" G_GINT64_FORMAT " in segment %s",
                             desc.storage.storage_offset_bytes,
                             npu_stage_name(stage, stage->output_order[i].segment_name));
    g_string_append_c(out, '\n');
  }
  if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE)
    g_string_append_printf(out, "  out the %s, with results\n",
                           npu_stage_is_window(table->stages) ? "sound" : "video");
}

/* The keys that take the place of a decoder's type, for a user who must depart from it. */
static void append_description(GString *out, const SimaPluginStageSpec *stage) {
  static const gchar *const members[] = {
      "decode_type", "threshold",        "nms_iou",      "strides",   "overlaps",
      "anchors",     "anchors_per_cell", "anchor_order", "grid_step", "heads"};
  SimaPluginBoxDecodeStagePayload payload = stage->payload.boxdecode;
  sima_ev_tensor_desc heads[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];

  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    heads[i] = npu_stage_input_desc(stage, i, NULL);
    names[i] = npu_stage_name(stage, stage->logical_inputs[i].name);
  }

  g_autoptr(NpuDecoder) decoder =
      npu_decoder_new(&payload, heads, names, stage->logical_inputs_len, NULL);
  if (!decoder || !npu_decoder_write_description(decoder, &payload))
    return;
  g_string_append(out, "  - the same reading, as a description:\n");
  for (guint i = 0; i < G_N_ELEMENTS(members); i++) {
    const NpuField *field = npu_field_find(npu_decode_fields, members[i]);

    if (!npu_field_is_worth_writing(field, &payload) ||
        (field->initial[0] != 0 &&
         *(gfloat *)npu_field_item(field, &payload, 0) == (gfloat)field->initial[0]))
      continue;
    g_string_append_printf(out, "    %s: ", field->key);
    npu_write_field(out, field, &payload);
    g_string_append_c(out, '\n');
  }
}

/* Views of another stage's segments take none. */
static guint64 count_memory(const SimaPluginStageSpec *stage) {
  guint64 bytes = 0;

  for (guint i = 0; i < stage->physical_outputs_len; i++)
    bytes += stage->physical_outputs[i].size_bytes;
  for (guint i = 0; i < stage->physical_inputs_len; i++)
    bytes += stage->physical_inputs[i].source_index < 0 ? stage->physical_inputs[i].size_bytes : 0;
  return bytes;
}

gchar *npu_plan_describe(const NpuPlan *plan) {
  const NpuStageTable *table = plan->table;
  GString *out = g_string_new(NULL);
  guint64 memory = 0;

  g_string_printf(out, "%s: %u stage%s\n", table->name, table->stages_len,
                  table->stages_len == 1 ? "" : "s");
  for (guint i = 0; i < table->stages_len; i++) {
    const SimaPluginStageSpec *stage = &table->stages[i];

    g_string_append_printf(out, "\n%s (%s, kernel %s)\n", stage->logical_stage_id,
                           stage->plugin_kind, stage->kernel_kind);
    append_settings(out, stage);
    append_inputs(out, stage);
    append_outputs(out, table, stage);
    for (guint j = 0; plan->notes && j < plan->notes->len; j += 2) {
      if (g_str_equal(plan->notes->pdata[j], stage->logical_stage_id))
        g_string_append_printf(out, "  - %s\n", (const gchar *)plan->notes->pdata[j + 1]);
    }
    if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE)
      append_description(out, stage);
    if (!npu_plan_is_for_dumps(plan, stage))
      memory += count_memory(stage);
  }
  g_string_append(out, "\nmemory: ");
  append_size(out, memory);
  g_string_append(out, " of tensors for each frame in flight, beside the engine's own\n");
  return g_string_free(out, FALSE);
}
