/* The builder's stages: begins each, settles its names and order, and makes the plan. */
#include "manifest/table/builder-private.h"

#include "manifest/plan-private.h"
#include "manifest/table/kinds.h"
#include "manifest/table/schema.h"

NpuBuilder *npu_builder_new(const gchar *name) {
  NpuBuilder *self = g_new0(NpuBuilder, 1);

  self->arena = npu_arena_new();
  self->notes = g_ptr_array_new_with_free_func(g_free);
  self->names = g_ptr_array_new();
  self->table = (NpuStageTable){NPU_STAGE_ABI_VERSION, sizeof(SimaPluginStageSpec),
                                npu_arena_text(self->arena, name), self->stages};
  return self;
}

void npu_builder_free(NpuBuilder *self) {
  g_ptr_array_unref(self->names);
  g_ptr_array_unref(self->notes);
  g_ptr_array_unref(self->arena);
  g_free(self);
}

guint npu_builder_intern(NpuBuilder *self, const gchar *name) {
  guint index;

  if (!name)
    return NPU_NO_NAME;
  if (!g_ptr_array_find_with_equal_func(self->names, name, g_str_equal, &index)) {
    index = self->names->len;
    g_ptr_array_add(self->names, (gpointer)npu_arena_text(self->arena, name));
  }
  self->draft.row.name_table = (const gchar *const *)self->names->pdata;
  self->draft.row.name_table_len = self->names->len;
  return index;
}

SimaPluginStageSpec *npu_builder_begin_stage(NpuBuilder *self, const gchar *id, const gchar *kernel,
                                             const gchar *element, gconstpointer origin,
                                             GError **error) {
  const NpuKernelKind *kind = npu_kernel_kind_find(kernel);
  Draft *draft = &self->draft;
  SimaPluginStageSpec *row = &draft->row;

  g_return_val_if_fail(kind, NULL);
  if (!has_room(self->table.stages_len, NPU_MAX_STAGES, "stages", error))
    return NULL;
  element = element ? element : kind->element;
  if (!npu_element_runs(element, kind)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "%s cannot run the kernel %s\nhint: %s can",
                element, kernel, kind->element);
    return NULL;
  }
  memset(draft, 0, sizeof *draft);
  g_ptr_array_set_size(self->names, 0);
  self->origins[self->table.stages_len] = npu_arena_alloc(self->arena, 1, sizeof(Origins));
  set_origin(self, NPU_PART_STAGE, 0, origin);
  row->element_name = row->logical_stage_id = npu_arena_text(self->arena, id);
  row->plugin_kind = npu_arena_text(self->arena, element);
  row->kernel_kind = kind->name;
  row->logical_inputs = draft->inputs;
  row->input_bindings = draft->bindings;
  row->physical_inputs = draft->segments[NPU_INPUT];
  row->physical_outputs = draft->segments[NPU_OUTPUT];
  row->logical_outputs = draft->outputs;
  row->output_order = draft->order;
  row->output_quant = draft->output_quant;
  row->payload_kind = npu_element_payload_kind(element);
  if (row->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU)
    row->payload.processcvu.graph_family = kind->graph_family;
  npu_fields_init(npu_payload_fields(row), &row->payload);
  return row;
}

static void add_route(Draft *draft, const SimaPluginLogicalTensor *output) {
  draft->order[draft->row.output_order_len++] = (SimaPluginOutputRoute){
      .output_slot = output->output_slot,
      .cm_output_name = draft->cm_names[output->output_slot],
      .segment_name = draft->segments[NPU_OUTPUT][output->physical_index].name,
  };
}

gboolean npu_builder_publish(NpuBuilder *self, const gchar *output, GError **error) {
  const SimaPluginLogicalTensor *found = npu_stage_find_output(&self->draft.row, output, error);

  if (!found || !has_room(self->draft.row.output_order_len, SIMA_EV_MAX_IO, "outputs", error))
    return FALSE;
  add_route(&self->draft, found);
  return TRUE;
}

/* Numbers the names by where they are used, whatever the order of the calls. */
static void renumber_names(NpuBuilder *self) {
  g_autoptr(GPtrArray) old = g_steal_pointer(&self->names);
  g_autoptr(GPtrArray) uses = g_ptr_array_new();
  Draft *draft = &self->draft;

  for (guint i = 0; i < draft->row.logical_inputs_len; i++) {
    g_ptr_array_add(uses, &draft->inputs[i].name);
    g_ptr_array_add(uses, &draft->inputs[i].engine_name);
    g_ptr_array_add(uses, &draft->bindings[i].source_stage);
  }
  for (guint i = 0; i < draft->row.logical_outputs_len; i++) {
    g_ptr_array_add(uses, &draft->outputs[i].name);
    g_ptr_array_add(uses, &draft->outputs[i].engine_name);
  }
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < *count_segments(self, side); i++)
      g_ptr_array_add(uses, &draft->segments[side][i].name);
  }
  for (guint i = 0; i < draft->row.output_order_len; i++) {
    g_ptr_array_add(uses, &draft->order[i].cm_output_name);
    g_ptr_array_add(uses, &draft->order[i].segment_name);
  }
  self->names = g_ptr_array_new();
  draft->row.name_table_len = 0;
  for (guint i = 0; i < uses->len; i++) {
    guint *use = uses->pdata[i];

    if (*use != NPU_NO_NAME)
      *use = npu_builder_intern(self, old->pdata[*use]);
  }
}

void npu_builder_end_stage(NpuBuilder *self) {
  Draft *draft = &self->draft;

  if (draft->row.output_order_len == 0) {
    for (guint i = 0; i < draft->row.logical_outputs_len; i++)
      add_route(draft, &draft->outputs[i]);
  }
  for (guint i = 0; i < draft->row.physical_outputs_len; i++) {
    if (draft->spaces[NPU_OUTPUT][i].covered < draft->segments[NPU_OUTPUT][i].size_bytes)
      draft->segments[NPU_OUTPUT][i].memory_flags = SIMA_PLUGIN_MEMORY_ZEROED;
  }
  renumber_names(self);
  npu_fields_adopt(npu_stage_fields, &draft->row, self->arena);
  self->stages[self->table.stages_len++] = draft->row;
}

const NpuStageTable *npu_builder_get_table(const NpuBuilder *self) {
  return &self->table;
}

void npu_builder_note(NpuBuilder *self, const gchar *id, const gchar *format, ...) {
  va_list args;

  g_ptr_array_add(self->notes, g_strdup(id));
  va_start(args, format);
  g_ptr_array_add(self->notes, g_strdup_vprintf(format, args));
  va_end(args);
}

typedef struct {
  const NpuBuilder *builder;
  NpuOriginFaultFunc func;
  gpointer data;
} Relay;

static void relay_fault(const SimaPluginStageSpec *stage, NpuPart part, guint index,
                        const gchar *message, gpointer data) {
  const Relay *relay = data;
  const Origins *origins = stage ? relay->builder->origins[stage - relay->builder->stages] : NULL;
  gconstpointer origin = origins && index < SIMA_EV_MAX_IO ? origins->of[part][index] : NULL;

  if (origins && !origin)
    origin = origins->of[NPU_PART_STAGE][0];
  relay->func(origin, message, relay->data);
}

NpuPlan *npu_builder_finish(NpuBuilder *self, NpuOriginFaultFunc func, gpointer data,
                            GError **error) {
  NpuPlan *plan = npu_plan_new_static(&self->table, error);
  Relay relay = {self, func, data};

  if (!plan) {
    if (func)
      npu_table_check(&self->table, relay_fault, &relay);
    return NULL;
  }
  plan->arena = npu_arena_new();
  plan->notes = g_ptr_array_ref(self->notes);
  plan->table = npu_arena_copy(plan->arena, &self->table, sizeof self->table);
  npu_fields_adopt(npu_table_fields, (gpointer)plan->table, plan->arena);
  return plan;
}
