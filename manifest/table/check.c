/* The table as a whole, and whether each row can be read safely. */
#include "manifest/table/checker.h"

#include "manifest/table/kinds.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

#include <math.h>

static gboolean check_array(NpuChecker *self, const gchar *what, gconstpointer items, guint length,
                            guint limit) {
  if (length > limit)
    return npu_check_fail(self, NPU_PART_STAGE, 0, "%s has %u entries; the limit is %u", what,
                          length, limit);
  if (length > 0 && !items)
    return npu_check_fail(self, NPU_PART_STAGE, 0, "%s is NULL, but its length is %u", what,
                          length);
  return TRUE;
}

static gboolean check_texts(NpuChecker *self, const gchar *what, const gchar *const *texts,
                            guint length) {
  if (!check_array(self, what, texts, length, G_MAXINT))
    return FALSE;
  for (guint i = 0; i < length; i++) {
    if (!texts[i] || !g_utf8_validate(texts[i], -1, NULL))
      return npu_check_fail(self, NPU_PART_STAGE, 0, "%s[%u] is not UTF-8 text", what, i);
  }
  return TRUE;
}

#define CHECK_ARRAY(field)                                                                         \
  check_array(self, #field, stage->field, stage->field##_len, SIMA_EV_MAX_IO)
#define CHECK_TEXTS(from, field) check_texts(self, #field, (from)->field, (from)->field##_len)

static gboolean check_arrays(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;

  return CHECK_TEXTS(stage, name_table) && CHECK_TEXTS(stage, required_preprocess_meta_fields) &&
         CHECK_ARRAY(logical_inputs) && CHECK_ARRAY(input_bindings) &&
         CHECK_ARRAY(physical_inputs) && CHECK_ARRAY(physical_outputs) &&
         CHECK_ARRAY(logical_outputs) && CHECK_ARRAY(output_order) && CHECK_ARRAY(output_quant) &&
         (stage->payload_kind != SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE ||
          CHECK_TEXTS(&stage->payload.boxdecode, labels));
}

static void check_identity(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;
  const NpuKernelKind *kernel = npu_kernel_kind_find(stage->kernel_kind);

  if (!stage->logical_stage_id || !*stage->logical_stage_id || !stage->element_name ||
      !*stage->element_name || !stage->plugin_kind || !stage->kernel_kind) {
    npu_check_fail(self, NPU_PART_STAGE, 0, "its id, element name, element or kernel is missing");
    return;
  }
  for (const SimaPluginStageSpec *other = self->table->stages; other < stage; other++) {
    if (g_strcmp0(other->logical_stage_id, stage->logical_stage_id) == 0)
      npu_check_fail(self, NPU_PART_STAGE, 0, "an earlier stage has the same id");
    else if (g_strcmp0(other->element_name, stage->element_name) == 0)
      npu_check_fail(self, NPU_PART_STAGE, 0, "an earlier stage has the element name \"%s\" too",
                     stage->element_name);
  }
  if (!kernel)
    npu_check_fail(self, NPU_PART_STAGE, 0, "there is no kernel \"%s\"", stage->kernel_kind);
  else if (!npu_element_runs(stage->plugin_kind, kernel))
    npu_check_fail(self, NPU_PART_STAGE, 0, "%s cannot run the kernel %s\nhint: %s can",
                   stage->plugin_kind, kernel->name, kernel->element);
  else if (stage->payload_kind != npu_element_payload_kind(stage->plugin_kind))
    npu_check_fail(self, NPU_PART_STAGE, 0, "payload kind %d is not that of %s",
                   stage->payload_kind, stage->plugin_kind);
  else if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU &&
           (gint)stage->payload.processcvu.graph_family != kernel->graph_family)
    npu_check_fail(self, NPU_PART_STAGE, 0, "graph family %d is not that of the kernel %s",
                   stage->payload.processcvu.graph_family, kernel->name);
}

static const gchar *find_quant_fault(const sima_ev_quant_desc *stated,
                                     const SimaPluginQuantSpec *spec) {
  gboolean per_axis = stated->scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE;
  guint count = per_axis ? stated->param_count : 1;

  if (!spec != (stated->scheme == SIMA_EV_QUANT_NONE))
    return "only one of its descriptor and its row says that it is quantised";
  if (!spec)
    return NULL;
  if (spec->granularity != (per_axis ? SIMA_PLUGIN_QUANT_PER_AXIS : SIMA_PLUGIN_QUANT_PER_TENSOR) ||
      spec->scales_len != count || spec->zero_points_len != count || !spec->scales ||
      !spec->zero_points || (per_axis && spec->axis != stated->quant_axis) ||
      (!per_axis &&
       (spec->scales[0] != stated->scale || spec->zero_points[0] != stated->zero_point)))
    return "its descriptor and its row give different quantisations";
  for (guint i = 0; i < count; i++) {
    if (!isfinite(spec->scales[i]) || spec->scales[i] <= 0)
      return "a scale must be a positive, finite number";
  }
  return NULL;
}

static void check_tensor(NpuChecker *self, NpuPart part, guint index, guint name, guint engine_name,
                         const sima_ev_tensor_desc *desc, const SimaPluginQuantSpec *quant) {
  g_autoptr(GError) error = NULL;
  const gchar *fault = find_quant_fault(&desc->quant, quant);
  sima_ev_tensor_desc whole;

  if (!npu_stage_name(self->stage, name) ||
      (engine_name != NPU_NO_NAME && !npu_stage_name(self->stage, engine_name)))
    fault = "its name is not in the name table";
  else if (desc->storage.addr || desc->quant.scale_addr || desc->quant.zero_point_addr)
    fault = "a descriptor in a table holds no address";
  if (fault) {
    npu_check_fail(self, part, index, "%s", fault);
    return;
  }
  whole = part == NPU_PART_INPUT ? npu_stage_input_desc(self->stage, index, NULL)
                                 : npu_stage_output_desc(self->stage, index, NULL);
  if (!npu_tensor_validate(&whole, &error))
    npu_check_fail(self, part, index, "%s", error->message);
}

static gboolean same_name(const SimaPluginStageSpec *stage, guint a, guint b) {
  return g_strcmp0(npu_stage_name(stage, a), npu_stage_name(stage, b)) == 0;
}

static void check_inputs(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;

  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    const SimaPluginLogicalInput *input = &stage->logical_inputs[i];

    check_tensor(self, NPU_PART_INPUT, i, input->name, input->engine_name, &input->desc,
                 input->quant);
    if (input->physical_index >= stage->physical_inputs_len)
      npu_check_fail(self, NPU_PART_INPUT, i, "there is no segment %u", input->physical_index);
    for (guint j = 0; j < i; j++) {
      if (same_name(stage, input->name, stage->logical_inputs[j].name))
        npu_check_fail(self, NPU_PART_INPUT, i, "another input has the same name");
    }
  }
}

static void check_outputs(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;

  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    const SimaPluginLogicalTensor *output = &stage->logical_outputs[i];

    if (output->quant_index < -1 || output->quant_index >= (gint)stage->output_quant_len)
      npu_check_fail(self, NPU_PART_OUTPUT, i, "there is no output_quant %d", output->quant_index);
    else
      check_tensor(self, NPU_PART_OUTPUT, i, output->name, output->engine_name, &output->desc,
                   output->quant_index < 0 ? NULL : &stage->output_quant[output->quant_index]);
    if (output->physical_index >= stage->physical_outputs_len)
      npu_check_fail(self, NPU_PART_OUTPUT, i, "there is no segment %u", output->physical_index);
    if (output->output_slot >= stage->logical_outputs_len ||
        npu_stage_find_slot(stage, output->output_slot) != output)
      npu_check_fail(self, NPU_PART_OUTPUT, i, "slot %u is taken, or past the last output",
                     output->output_slot);
    for (guint j = 0; j < i; j++) {
      if (same_name(stage, output->name, stage->logical_outputs[j].name))
        npu_check_fail(self, NPU_PART_OUTPUT, i, "another output has the same name");
    }
  }
}

static void check_row(NpuChecker *self) {
  check_identity(self);
  if (!check_arrays(self))
    return;
  check_inputs(self);
  check_outputs(self);
}

static gboolean check_header(NpuChecker *self) {
  const NpuStageTable *table = self->table;

  if (table->abi_version != NPU_STAGE_ABI_VERSION ||
      table->stage_size != sizeof(SimaPluginStageSpec))
    return npu_check_fail(self, NPU_PART_STAGE, 0,
                          "the table has version %u and rows of %u bytes, but this library reads "
                          "version %d and rows of %zu\nhint: run \"gst-npu codegen\" again",
                          table->abi_version, table->stage_size, NPU_STAGE_ABI_VERSION,
                          sizeof(SimaPluginStageSpec));
  if (!table->name || !g_utf8_validate(table->name, -1, NULL))
    return npu_check_fail(self, NPU_PART_STAGE, 0, "the table's name is not UTF-8 text");
  if (table->stages_len == 0)
    return npu_check_fail(self, NPU_PART_STAGE, 0, "the table has no stages");
  return check_array(self, "stages", table->stages, table->stages_len, NPU_MAX_STAGES);
}

gboolean npu_table_check(const NpuStageTable *table, NpuFaultFunc func, gpointer data) {
  NpuChecker self = {.table = table, .func = func, .data = data};

  if (!check_header(&self))
    return FALSE;
  for (self.stage = table->stages; self.stage < table->stages + table->stages_len; self.stage++)
    check_row(&self);
  if (self.faults > 0)
    return FALSE;
  for (self.stage = table->stages; self.stage < table->stages + table->stages_len; self.stage++) {
    npu_check_memory(&self);
    npu_check_bindings(&self);
    npu_check_kernel(&self);
  }
  return self.faults == 0;
}
