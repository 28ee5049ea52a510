/* What feeds each stage: its sources, their order, the pads, and both ends of each link. */
#include "manifest/table/checker.h"

#include "runtime/preprocess/meta.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

/* Whether @desc says nothing of what its bytes hold, so that a later stage may read windows of any
 * format from it: opaque, or a plain row of bytes. */
static gboolean is_raw(const sima_ev_tensor_desc *desc) {
  const sima_ev_strided_desc *shape = &desc->logical;

  if (desc->physical_kind == SIMA_EV_LAYOUT_OPAQUE)
    return TRUE;
  return (desc->dtype == SIMA_EV_DTYPE_INT8 || desc->dtype == SIMA_EV_DTYPE_UINT8) &&
         desc->quant.scheme == SIMA_EV_QUANT_NONE && npu_tensor_is_dense(desc) &&
         (shape->rank == 1 || (shape->rank == 2 && shape->sizes[0] == 1));
}

static const SimaPluginStageSpec *find_source(const NpuStageTable *table,
                                              const SimaPluginStageSpec *stage, guint binding) {
  const gchar *id = npu_stage_name(stage, stage->input_bindings[binding].source_stage);

  return id ? npu_stage_find(table, id) : NULL;
}

/* Whether @goal is @stage or feeds it, however indirectly. */
static gboolean descends_from(const NpuStageTable *table, const SimaPluginStageSpec *stage,
                              const SimaPluginStageSpec *goal, gboolean *visited) {
  if (stage == goal)
    return TRUE;
  if (visited[stage - table->stages])
    return FALSE;
  visited[stage - table->stages] = TRUE;
  for (guint i = 0; i < stage->input_bindings_len; i++) {
    const SimaPluginStageSpec *source = find_source(table, stage, i);

    if (source && descends_from(table, source, goal, visited))
      return TRUE;
  }
  return FALSE;
}

static void check_ends(NpuChecker *self, guint index, const SimaPluginStageSpec *source,
                       const SimaPluginLogicalTensor *output) {
  const SimaPluginPhysicalBuffer *view =
      &self->stage->physical_inputs[self->stage->logical_inputs[index].physical_index];
  sima_ev_tensor_desc ours = npu_stage_input_desc(self->stage, index, NULL);
  sima_ev_tensor_desc theirs =
      npu_stage_output_desc(source, (guint)(output - source->logical_outputs), NULL);
  guint64 start = (guint64)view->source_offset + (guint64)ours.storage.storage_offset_bytes -
                  (guint64)theirs.storage.storage_offset_bytes;
  const gchar *name = npu_stage_name(source, output->name);

  if (!is_raw(&theirs) && !npu_tensor_same_format(&ours, &theirs)) {
    g_autofree gchar *reads = npu_tensor_to_string(&ours);
    g_autofree gchar *writes = npu_tensor_to_string(&theirs);

    npu_check_fail(self, NPU_PART_INPUT, index,
                   "mismatched ends: it reads %s, but \"%s.%s\" is %s\n"
                   "hint: put a conversion stage between them, or make the two agree",
                   reads, source->logical_stage_id, name, writes);
  } else if (start > theirs.storage.nbytes || ours.storage.nbytes > theirs.storage.nbytes - start) {
    npu_check_fail(self, NPU_PART_INPUT, index,
                   "its %" G_GUINT64_FORMAT " bytes at offset %" G_GINT64_FORMAT
                   " are out of bounds: \"%s.%s\" has %" G_GUINT64_FORMAT,
                   ours.storage.nbytes, (gint64)start, source->logical_stage_id, name,
                   theirs.storage.nbytes);
  }
}

static gboolean check_view(NpuChecker *self, guint index, const SimaPluginStageSpec *source,
                           const SimaPluginLogicalTensor *output) {
  guint segment = self->stage->logical_inputs[index].physical_index;
  const SimaPluginPhysicalBuffer *view = &self->stage->physical_inputs[segment];
  guint64 size = source->physical_outputs[output->physical_index].size_bytes;

  if (view->source_index != (gint)output->physical_index)
    return npu_check_fail(self, NPU_PART_INPUT, index,
                          "its segment is not a view of the one that holds \"%s.%s\"",
                          source->logical_stage_id, npu_stage_name(source, output->name));
  if (view->source_offset < 0 || (guint64)view->source_offset > size ||
      view->size_bytes > size - (guint64)view->source_offset)
    return npu_check_fail(self, NPU_PART_INPUT_SEGMENT, segment,
                          "its %" G_GUINT64_FORMAT " bytes at offset %" G_GINT64_FORMAT
                          " are out of bounds: the segment that it views has %" G_GUINT64_FORMAT,
                          view->size_bytes, view->source_offset, size);
  return TRUE;
}

static void check_source(NpuChecker *self, guint index) {
  const SimaPluginInputBinding *binding = &self->stage->input_bindings[index];
  const gchar *id = npu_stage_name(self->stage, binding->source_stage);
  const SimaPluginStageSpec *source = find_source(self->table, self->stage, index);
  const SimaPluginLogicalTensor *output =
      source ? npu_stage_find_slot(source, binding->source_slot) : NULL;
  gboolean visited[NPU_MAX_STAGES] = {FALSE};

  if (!source)
    npu_check_fail(self, NPU_PART_INPUT, index, "there is no stage \"%s\" to feed it",
                   id ? id : "");
  else if (source >= self->stage && descends_from(self->table, source, self->stage, visited))
    npu_check_fail(self, NPU_PART_INPUT, index, "it is in a cycle with stage \"%s\"", id);
  else if (source > self->stage)
    npu_check_fail(self, NPU_PART_INPUT, index, "stage \"%s\" feeds it, so must come first", id);
  else if (!output)
    npu_check_fail(self, NPU_PART_INPUT, index, "stage \"%s\" has no output in slot %u", id,
                   binding->source_slot);
  else if (check_view(self, index, source, output))
    check_ends(self, index, source, output);
}

static void check_pad(NpuChecker *self, guint index) {
  const SimaPluginStageSpec *stage = self->stage;
  const SimaPluginInputBinding *binding = &stage->input_bindings[index];
  gboolean follows = binding->sink_pad == 0;

  for (guint i = 0; i < stage->input_bindings_len; i++) {
    const SimaPluginInputBinding *other = &stage->input_bindings[i];
    gboolean same_pad = other->sink_pad == binding->sink_pad;

    follows = follows || other->sink_pad + 1 == binding->sink_pad;
    if (i < index && same_pad &&
        g_strcmp0(npu_stage_name(stage, other->source_stage),
                  npu_stage_name(stage, binding->source_stage)) != 0) {
      npu_check_fail(self, NPU_PART_INPUT, index, "pad %u is fed by another stage",
                     other->sink_pad);
      return;
    }
    if (i < index && !same_pad &&
        stage->logical_inputs[i].physical_index == stage->logical_inputs[index].physical_index) {
      npu_check_fail(self, NPU_PART_INPUT, index, "its segment arrives on pad %u", other->sink_pad);
      return;
    }
  }
  if (!follows || binding->sink_pad >= SIMA_EV_MAX_IO)
    npu_check_fail(self, NPU_PART_INPUT, index, "it uses pad %u, but nothing uses the pad before",
                   binding->sink_pad);
  else if (binding->sink_pad == 0 && !binding->required)
    npu_check_fail(self, NPU_PART_INPUT, index, "an input on pad 0 cannot be optional");
}

static void check_constant(NpuChecker *self, guint index) {
  const SimaPluginLogicalInput *input = &self->stage->logical_inputs[index];

  if (input->value_len > 0 && (!input->value || input->value_len != input->desc.storage.nbytes ||
                               self->stage->input_bindings[index].required))
    npu_check_fail(self, NPU_PART_INPUT, index, "a constant is optional, and fills its tensor");
}

static void check_meta(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;

  for (guint i = 0; i < stage->required_preprocess_meta_fields_len; i++) {
    const gchar *field = stage->required_preprocess_meta_fields[i];

    if (!g_strv_contains(npu_preprocess_meta_fields(), field))
      npu_check_fail(self, NPU_PART_META, i, "the preprocess meta has no field \"%s\"", field);
    else if (npu_stage_is_preprocess(stage))
      npu_check_fail(self, NPU_PART_META, i, "it writes \"%s\", so cannot require it", field);
  }
}

void npu_check_bindings(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;

  check_meta(self);
  if (stage->input_bindings_len != stage->logical_inputs_len) {
    npu_check_fail(self, NPU_PART_STAGE, 0, "it has %u inputs but %u bindings",
                   stage->logical_inputs_len, stage->input_bindings_len);
    return;
  }
  for (guint i = 0; i < stage->input_bindings_len; i++) {
    const SimaPluginPhysicalBuffer *segment =
        &stage->physical_inputs[stage->logical_inputs[i].physical_index];

    if (stage->input_bindings[i].logical_input != i)
      npu_check_fail(self, NPU_PART_INPUT, i, "its binding is that of input %u",
                     stage->input_bindings[i].logical_input);
    check_pad(self, i);
    check_constant(self, i);
    if (stage->input_bindings[i].source_stage != NPU_NO_NAME)
      check_source(self, i);
    else if (segment->source_index != -1 || segment->source_offset != 0)
      npu_check_fail(self, NPU_PART_INPUT, i, "no stage feeds it, but its segment is a view");
  }
}
