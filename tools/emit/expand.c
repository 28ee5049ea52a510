/* A table as the manifest's long form. */
#include "tools/emit/emit.h"

#include "manifest/load.h"
#include "manifest/read/tensor.h"
#include "manifest/table/kinds.h"
#include "manifest/yaml/text.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"
#include "tools/emit/write.h"

#define NEXT_LINE ",\n         "

typedef struct {
  GString *out;
  const NpuStageTable *table;
  const SimaPluginStageSpec *stage;
  const gchar *folder;
  GError *error;
} Writer;

/* @text may be NULL, for no entry. */
static void put_text(GString *out, const gchar *before, const gchar *text) {
  if (!text)
    return;
  g_string_append(out, before);
  npu_write_text(out, text);
}

static void put_int(GString *out, const gchar *before, gint64 value) {
  g_string_append_printf(out, "%s%" G_GINT64_FORMAT, before, value);
}

static void put_ints(GString *out, const gchar *before, const gint64 *values, guint count) {
  g_string_append_printf(out, "%s[", before);
  for (guint i = 0; i < count; i++)
    put_int(out, i > 0 ? ", " : "", values[i]);
  g_string_append_c(out, ']');
}

static void put_reference(GString *out, const gchar *before, const SimaPluginStageSpec *stage,
                          guint name) {
  g_autofree gchar *text =
      g_strjoin(".", stage->logical_stage_id, npu_stage_name(stage, name), NULL);

  put_text(out, before, text);
}

static void put_quant(GString *out, const SimaPluginQuantSpec *quant) {
  gboolean per_axis = quant->granularity == SIMA_PLUGIN_QUANT_PER_AXIS;

  g_string_append(out, per_axis ? NEXT_LINE "scale: [" : NEXT_LINE "scale: ");
  for (guint i = 0; i < quant->scales_len; i++) {
    g_string_append(out, i == 0 ? "" : i % 6 == 0 ? NEXT_LINE : ", ");
    npu_text_append_float(out, quant->scales[i]);
  }
  g_string_append(out, per_axis ? "]" NEXT_LINE "zero-point: [" : ", zero-point: ");
  for (guint i = 0; i < quant->zero_points_len; i++)
    put_int(out, i == 0 ? "" : i % 16 == 0 ? NEXT_LINE : ", ", quant->zero_points[i]);
  if (per_axis)
    put_int(out, "], quant-axis: ", quant->axis);
}

static void put_layout(Writer *self, const sima_ev_tensor_desc *desc) {
  gboolean has_depth = npu_tensor_find_axis(desc, SIMA_EV_AXIS_D) >= 0;
  sima_ev_tensor_desc named = *desc;
  GString *out = self->out;
  NpuLayout layout;

  if (npu_tensor_get_layout(desc, &layout) && npu_tensor_set_layout(&named, &layout, NULL) &&
      named.storage.nbytes == desc->storage.nbytes) {
    if (layout.kind != NPU_LAYOUT_DENSE)
      put_text(out, ", layout: ", npu_layout_names()[layout.kind]);
    if (layout.tile[3] != 0)
      put_ints(out, ", tile: ", layout.tile + !has_depth, has_depth ? 4 : 3);
    if (layout.block != 0)
      put_int(out, ", block: ", layout.block);
    if (layout.align != 0)
      put_int(out, ", align: ", layout.align);
    return;
  }
  if (desc->physical_kind == SIMA_EV_LAYOUT_STRIDED)
    put_ints(out, ", strides: ", desc->physical.strided.strides_bytes, desc->logical.rank);
  else if (desc->physical_kind == SIMA_EV_LAYOUT_OPAQUE)
    g_string_append(out, ", layout: opaque");
  else if (!self->error)
    g_set_error(&self->error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "stage \"%s\" has tiles of a kind that no manifest can name",
                self->stage->logical_stage_id);
  put_int(out, ", size: ", (gint64)desc->storage.nbytes);
}

static void put_format(Writer *self, const sima_ev_tensor_desc *desc,
                       const SimaPluginQuantSpec *quant) {
  g_autofree gchar *axes = npu_tensor_axes_string(desc);

  put_text(self->out, NEXT_LINE "dtype: ", npu_dtype_name(desc->dtype));
  put_ints(self->out, ", shape: ", desc->logical.sizes, desc->logical.rank);
  if (axes[strspn(axes, "?")])
    put_text(self->out, ", axes: ", axes);
  put_layout(self, desc);
  if (quant)
    put_quant(self->out, quant);
}

static void put_element(GString *out, guint32 dtype, const guint8 *bytes) {
  guint unused = 64 - 8 * (guint)npu_dtype_size(dtype);
  guint64 bits = 0;

  if (dtype == SIMA_EV_DTYPE_FP32) {
    npu_text_append_float(out, *(const gfloat *)bytes);
    return;
  }
  memcpy(&bits, bytes, npu_dtype_size(dtype));
  bits = GUINT64_FROM_LE(bits);
  put_int(out, "",
          npu_dtype_name(dtype)[0] == 'i' ? (gint64)(bits << unused) >> unused : (gint64)bits);
}

static void put_constant(Writer *self, sima_ev_tensor_desc desc, const guint8 *value) {
  g_autoptr(NpuConverter) converter = NULL;
  g_autofree guint8 *plain = NULL;
  sima_ev_tensor_desc host;

  desc.storage.storage_offset_bytes = 0;
  if (!self->error && npu_tensor_host_form(&desc, &host, &self->error))
    converter = npu_converter_new(&desc, &host, SIMA_EV_ROUND_DEFAULT, 0, &self->error);
  if (!converter)
    return;
  plain = g_malloc(host.storage.nbytes);
  npu_converter_run(converter, value, plain);

  /* One number stands for all, as in a mask of ones. */
  gsize size = npu_dtype_size(host.dtype);
  guint64 count =
      memcmp(plain, plain + size, host.storage.nbytes - size) ? npu_tensor_count(&host) : 1;
  g_string_append(self->out, NEXT_LINE "value: [");
  for (guint64 i = 0; i < count; i++) {
    g_string_append(self->out, i == 0 ? "" : i % 8 == 0 ? NEXT_LINE : ", ");
    put_element(self->out, host.dtype, plain + i * size);
  }
  g_string_append_c(self->out, ']');
}

/* Whether the input is its source's tensor as that describes it. */
static gboolean repeats(const SimaPluginLogicalInput *input, const sima_ev_tensor_desc *ours,
                        const sima_ev_tensor_desc *theirs) {
  return npu_tensor_same_format(ours, theirs) && ours->storage.nbytes == theirs->storage.nbytes &&
         memcmp(&input->desc.logical, &theirs->logical, sizeof theirs->logical) == 0;
}

static void put_input(Writer *self, guint index) {
  const SimaPluginStageSpec *stage = self->stage;
  const SimaPluginLogicalInput *input = &stage->logical_inputs[index];
  const SimaPluginInputBinding *binding = &stage->input_bindings[index];
  const SimaPluginPhysicalBuffer *segment = &stage->physical_inputs[input->physical_index];
  const SimaPluginStageSpec *source = npu_stage_find_source(self->table, stage, binding->sink_pad);
  sima_ev_tensor_desc desc = npu_stage_input_desc(stage, index, NULL);
  gint64 offset = segment->source_offset + desc.storage.storage_offset_bytes;
  gboolean restated = TRUE;
  GString *out = self->out;

  put_text(out, "      - {name: ", npu_stage_name(stage, input->name));
  put_text(out, ", engine-name: ", npu_stage_name(stage, input->engine_name));
  if (source) {
    const SimaPluginLogicalTensor *output = npu_stage_find_slot(source, binding->source_slot);
    sima_ev_tensor_desc theirs =
        npu_stage_output_desc(source, (guint)(output - source->logical_outputs), NULL);

    put_reference(out, ", from: ", source, output->name);
    offset -= theirs.storage.storage_offset_bytes;
    restated = !repeats(input, &desc, &theirs);
  }
  put_text(out, ", segment: ", npu_stage_name(stage, segment->name));
  put_int(out, ", offset: ", offset);
  put_int(out, ", sink-pad: ", binding->sink_pad);
  if (!binding->required)
    g_string_append(out, ", optional: true");
  if (restated)
    put_format(self, &desc, input->quant);
  if (input->value_len > 0)
    put_constant(self, desc, input->value);
  g_string_append(out, "}\n");
}

static void put_output(Writer *self, guint slot) {
  const SimaPluginStageSpec *stage = self->stage;
  const SimaPluginLogicalTensor *output = npu_stage_find_slot(stage, slot);
  sima_ev_tensor_desc desc =
      npu_stage_output_desc(stage, (guint)(output - stage->logical_outputs), NULL);
  GString *out = self->out;

  put_text(out, "      - {name: ", npu_stage_name(stage, output->name));
  put_text(out, ", engine-name: ", npu_stage_name(stage, output->engine_name));
  for (guint i = 0; i < stage->output_order_len; i++) {
    const SimaPluginOutputRoute *route = &stage->output_order[i];

    if (route->output_slot == slot && route->cm_output_name != output->name)
      put_text(out, ", cm-name: ", npu_stage_name(stage, route->cm_output_name));
  }
  put_text(out, ", segment: ",
           npu_stage_name(stage, stage->physical_outputs[output->physical_index].name));
  put_int(out, ", offset: ", desc.storage.storage_offset_bytes);
  put_format(self, &desc,
             output->quant_index < 0 ? NULL : &stage->output_quant[output->quant_index]);
  g_string_append(out, output->varies ? ", varies: true}\n" : "}\n");
}

static const SimaPluginStageSpec *find_viewed(const Writer *self, guint segment) {
  const SimaPluginStageSpec *stage = self->stage;
  guint i = 0;

  while (stage->logical_inputs[i].physical_index != segment)
    i++;
  return npu_stage_find_source(self->table, stage, stage->input_bindings[i].sink_pad);
}

static void put_segments(Writer *self, const gchar *key, const SimaPluginPhysicalBuffer *segments,
                         guint count) {
  const gchar *const *devices = npu_field_find(npu_segment_fields, "device_kind")->names;
  GString *out = self->out;

  if (count > 0)
    g_string_append_printf(out, "    %s:\n", key);
  for (guint i = 0; i < count; i++) {
    put_text(out, "      - {name: ", npu_stage_name(self->stage, segments[i].name));
    put_int(out, ", size: ", (gint64)segments[i].size_bytes);
    put_text(out, ", device: ", devices[segments[i].device_kind]);
    if (segments[i].source_index >= 0) {
      const SimaPluginStageSpec *source = find_viewed(self, i);

      put_reference(out, ", from: ", source,
                    source->physical_outputs[segments[i].source_index].name);
      put_int(out, ", offset: ", segments[i].source_offset);
    }
    g_string_append(out, "}\n");
  }
}

static void put_payload(Writer *self) {
  SimaPluginStageSpec row = *self->stage;
  const gchar **path = &row.payload.processmla.model_path;

  if (row.payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA && *path && self->folder &&
      g_str_has_prefix(*path, self->folder) && (*path)[strlen(self->folder)] == '/')
    *path += strlen(self->folder) + 1;
  for (const NpuField *field = npu_payload_fields(&row); field->member; field++) {
    if (npu_field_is_worth_writing(field, &row.payload)) {
      g_string_append_printf(self->out, "    %s: ", field->key);
      npu_write_field(self->out, field, &row.payload);
      g_string_append_c(self->out, '\n');
    }
  }
  /* Or else the model's own names would be taken. */
  if (row.payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE &&
      row.payload.boxdecode.labels_len == 0)
    g_string_append(self->out, "    labels: none\n");
}

static void put_stage(Writer *self) {
  const SimaPluginStageSpec *stage = self->stage;
  GString *out = self->out;

  put_text(out, "  - id: ", stage->logical_stage_id);
  put_text(out, "\n    kernel: ", stage->kernel_kind);
  put_text(out, "\n    element: ", stage->plugin_kind);
  if (!g_str_equal(stage->element_name, stage->logical_stage_id))
    put_text(out, "\n    element-name: ", stage->element_name);
  g_string_append_c(out, '\n');
  put_payload(self);
  if (stage->required_preprocess_meta_fields_len > 0) {
    g_string_append(out, "    required-meta: ");
    npu_write_field(out, npu_field_find(npu_stage_fields, "required_preprocess_meta_fields"),
                    stage);
    g_string_append_c(out, '\n');
  }
  put_segments(self, "input-segments", stage->physical_inputs, stage->physical_inputs_len);
  g_string_append(out, stage->logical_inputs_len > 0 ? "    inputs:\n" : "");
  for (guint i = 0; i < stage->logical_inputs_len; i++)
    put_input(self, i);
  put_segments(self, "output-segments", stage->physical_outputs, stage->physical_outputs_len);
  g_string_append(out, stage->logical_outputs_len > 0 ? "    outputs:\n" : "");
  for (guint i = 0; i < stage->logical_outputs_len; i++)
    put_output(self, i);
  for (guint i = 0; i < stage->output_order_len; i++)
    put_text(out, i == 0 ? "    output-order: [" : ", ",
             npu_stage_name(stage,
                            npu_stage_find_slot(stage, stage->output_order[i].output_slot)->name));
  g_string_append(out, stage->output_order_len > 0 ? "]\n" : "");
}

gchar *npu_plan_expand(const NpuPlan *plan, const gchar *folder, GError **error) {
  g_autoptr(GString) out = g_string_new("version: 1\n");
  Writer self = {out, npu_plan_get_table(plan), .folder = folder};

  if (!npu_plan_check_fixed(plan, error))
    return NULL;
  put_text(out, "name: ", self.table->name);
  g_string_append(out, "\nstages:\n");
  for (guint i = 0; i < self.table->stages_len; i++) {
    self.stage = &self.table->stages[i];
    g_string_append(out, i > 0 ? "\n" : "");
    put_stage(&self);
  }
  if (self.error) {
    g_propagate_error(error, self.error);
    return NULL;
  }
  return g_string_free(g_steal_pointer(&out), FALSE);
}
