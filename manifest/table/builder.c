#include "manifest/table/builder.h"

#include "manifest/plan-private.h"
#include "manifest/table/kinds.h"
#include "manifest/table/schema.h"
#include "manifest/yaml/text.h"
#include "runtime/stage.h"
#include "runtime/tensor.h"

/* A segment of the stage in hand. */
typedef struct {
  const SimaPluginStageSpec *source; /* of a view */
  gboolean grows;
  guint64 end;     /* of its furthest tensor */
  guint64 covered; /* by its tensors */
} Space;

typedef struct {
  SimaPluginStageSpec row;
  SimaPluginLogicalInput inputs[SIMA_EV_MAX_IO];
  SimaPluginInputBinding bindings[SIMA_EV_MAX_IO];
  SimaPluginLogicalTensor outputs[SIMA_EV_MAX_IO];
  SimaPluginOutputRoute order[SIMA_EV_MAX_IO];
  SimaPluginQuantSpec output_quant[SIMA_EV_MAX_IO];
  guint cm_names[SIMA_EV_MAX_IO];
  /* By NpuDirection. */
  SimaPluginPhysicalBuffer segments[2][SIMA_EV_MAX_IO];
  Space spaces[2][SIMA_EV_MAX_IO];
} Draft;

typedef struct {
  gconstpointer of[NPU_PART_META + 1][SIMA_EV_MAX_IO];
} Origins;

struct NpuBuilder {
  NpuArena *arena;
  NpuStageTable table;
  SimaPluginStageSpec stages[NPU_MAX_STAGES];
  Origins *origins[NPU_MAX_STAGES];
  GPtrArray *notes;
  GPtrArray *names;
  Draft draft;
};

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

static guint intern(NpuBuilder *self, const gchar *name) {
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

static void set_origin(NpuBuilder *self, NpuPart part, guint index, gconstpointer origin) {
  self->origins[self->table.stages_len]->of[part][index] = origin;
}

static gboolean has_room(guint count, guint limit, const gchar *what, GError **error) {
  return count < limit ||
         npu_fail(error, NPU_ERROR_LIMIT, "there are more than %u %s, the limit", limit, what);
}

/* Takes @known. */
static gboolean fail_unknown(GError **error, const gchar *stage, const gchar *what,
                             const gchar *name, GPtrArray *known) {
  g_autofree gchar *hint = NULL;

  g_ptr_array_add(known, NULL);
  hint = npu_text_suggest(name, (const gchar *const *)known->pdata);
  g_ptr_array_unref(known);
  if (!stage)
    return npu_fail(error, NPU_ERROR_INVALID, "there is no %s \"%s\"%s", what, name, hint);
  return npu_fail(error, NPU_ERROR_INVALID, "stage \"%s\" has no %s \"%s\"%s", stage, what, name,
                  hint);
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

static const SimaPluginStageSpec *find_stage(const NpuBuilder *self, const gchar *id,
                                             GError **error) {
  const SimaPluginStageSpec *stage = npu_stage_find(&self->table, id);
  GPtrArray *known;

  if (stage)
    return stage;
  known = g_ptr_array_new();
  for (guint i = 0; i < self->table.stages_len; i++)
    g_ptr_array_add(known, (gpointer)self->stages[i].logical_stage_id);
  fail_unknown(error, NULL, "stage", id, known);
  return NULL;
}

static const SimaPluginLogicalTensor *find_output(const SimaPluginStageSpec *stage,
                                                  const gchar *name, GError **error) {
  g_autoptr(GPtrArray) known = g_ptr_array_new();

  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    g_ptr_array_add(known, (gpointer)npu_stage_name(stage, stage->logical_outputs[i].name));
    if (g_str_equal(known->pdata[i], name))
      return &stage->logical_outputs[i];
  }
  fail_unknown(error, stage->logical_stage_id, "output", name, g_steal_pointer(&known));
  return NULL;
}

const SimaPluginLogicalTensor *npu_builder_find_output(const NpuBuilder *self, const gchar *stage,
                                                       const gchar *tensor,
                                                       const SimaPluginStageSpec **source,
                                                       GError **error) {
  *source = find_stage(self, stage, error);
  return *source ? find_output(*source, tensor, error) : NULL;
}

static const SimaPluginPhysicalBuffer *find_source_segment(const SimaPluginStageSpec *stage,
                                                           const gchar *name, GError **error) {
  g_autoptr(GPtrArray) known = g_ptr_array_new();

  for (guint i = 0; i < stage->physical_outputs_len; i++) {
    g_ptr_array_add(known, (gpointer)npu_stage_name(stage, stage->physical_outputs[i].name));
    if (g_str_equal(known->pdata[i], name))
      return &stage->physical_outputs[i];
  }
  fail_unknown(error, stage->logical_stage_id, "segment", name, g_steal_pointer(&known));
  return NULL;
}

static guint *count_segments(NpuBuilder *self, NpuDirection direction) {
  return direction == NPU_INPUT ? &self->draft.row.physical_inputs_len
                                : &self->draft.row.physical_outputs_len;
}

static gint find_segment(NpuBuilder *self, NpuDirection direction, const gchar *name) {
  for (guint i = 0; i < *count_segments(self, direction); i++) {
    if (g_strcmp0(self->names->pdata[self->draft.segments[direction][i].name], name) == 0)
      return (gint)i;
  }
  return -1;
}

gboolean npu_builder_add_segment(NpuBuilder *self, NpuDirection direction,
                                 const NpuSegmentDraft *draft, GError **error) {
  guint *count = count_segments(self, direction);
  gboolean from_model = direction == NPU_OUTPUT &&
                        self->draft.row.payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA;
  SimaPluginPhysicalBuffer segment = {
      .name = intern(self, draft->name),
      .index = *count,
      .size_bytes = draft->size,
      .device_kind = from_model ? SIMA_PLUGIN_DEVICE_KIND_MLA : SIMA_PLUGIN_DEVICE_KIND_CPU,
      .source_index = -1,
  };
  Space space = {.grows = draft->size == 0};

  if (!has_room(*count, SIMA_EV_MAX_IO, "segments", error))
    return FALSE;
  if (draft->source_stage) {
    const SimaPluginPhysicalBuffer *viewed;

    space = (Space){.source = find_stage(self, draft->source_stage, error)};
    viewed = space.source ? find_source_segment(space.source, draft->source_segment, error) : NULL;
    if (!viewed)
      return FALSE;
    segment.source_index = (gint)viewed->index;
    segment.source_offset = (gint64)draft->source_offset;
    segment.device_kind = viewed->device_kind;
    if (draft->size == 0)
      segment.size_bytes = viewed->size_bytes - MIN(draft->source_offset, viewed->size_bytes - 1);
  }
  if (draft->device != SIMA_PLUGIN_DEVICE_KIND_UNKNOWN)
    segment.device_kind = draft->device;
  set_origin(self, direction == NPU_INPUT ? NPU_PART_INPUT_SEGMENT : NPU_PART_OUTPUT_SEGMENT,
             *count, draft->origin);
  self->draft.spaces[direction][*count] = space;
  self->draft.segments[direction][(*count)++] = segment;
  return TRUE;
}

/* Puts @desc in a segment that no stage feeds. Returns the segment's index, or -1. */
static gint place(NpuBuilder *self, NpuDirection direction, const NpuTensorDraft *draft,
                  sima_ev_tensor_desc *desc, GError **error) {
  NpuSegmentDraft own = {.name = draft->segment ? draft->segment : draft->name,
                         .origin = draft->origin};
  gint index = find_segment(self, direction, own.name);
  Space *space;
  guint64 offset;

  if (index < 0 && !npu_builder_add_segment(self, direction, &own, error))
    return -1;
  index = find_segment(self, direction, own.name);
  space = &self->draft.spaces[direction][index];
  offset = draft->has_offset ? draft->offset : space->end;
  desc->storage.storage_offset_bytes = (gint64)offset;
  space->end = MAX(space->end, offset + desc->storage.nbytes);
  space->covered += desc->storage.nbytes;
  if (space->grows)
    self->draft.segments[direction][index].size_bytes = space->end;
  return index;
}

/* Finds or makes the view that holds @output of @source. Returns its index, or -1. */
static gint find_view(NpuBuilder *self, const NpuTensorDraft *draft,
                      const SimaPluginStageSpec *source, const SimaPluginLogicalTensor *output,
                      GError **error) {
  const gchar *name = npu_stage_name(source, source->physical_outputs[output->physical_index].name);
  g_autofree gchar *full_name = g_strjoin(".", source->logical_stage_id, name, NULL);
  NpuSegmentDraft view = {.name = find_segment(self, NPU_INPUT, name) < 0 ? name : full_name,
                          .source_stage = source->logical_stage_id,
                          .source_segment = name,
                          .origin = draft->origin};
  guint count = self->draft.row.physical_inputs_len;

  for (guint i = 0; i < count; i++) {
    gboolean fits = self->draft.spaces[NPU_INPUT][i].source == source &&
                    self->draft.segments[NPU_INPUT][i].source_index == (gint)output->physical_index;

    if (fits && (!draft->segment || find_segment(self, NPU_INPUT, draft->segment) == (gint)i))
      return (gint)i;
  }
  if (draft->segment && find_segment(self, NPU_INPUT, draft->segment) >= 0) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "segment \"%s\" is not a view of \"%s\", which holds this input", draft->segment,
                full_name);
    return -1;
  }
  view.name = draft->segment ? draft->segment : view.name;
  return npu_builder_add_segment(self, NPU_INPUT, &view, error) ? (gint)count : -1;
}

/* Layouts that put every element in the same bytes get one spelling. */
static void settle_layout(sima_ev_tensor_desc *desc) {
  sima_ev_tensor_desc named = *desc;
  NpuLayout layout;

  if (npu_tensor_get_layout(desc, &layout) && npu_tensor_set_layout(&named, &layout, NULL) &&
      named.storage.nbytes == desc->storage.nbytes)
    *desc = named;
}

/* Takes the addresses out of @desc. Returns its quantisation, or NULL. */
static const SimaPluginQuantSpec *detach(NpuBuilder *self, sima_ev_tensor_desc *desc) {
  const sima_ev_quant_desc old = desc->quant;
  gboolean per_axis = old.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE;
  guint count = per_axis ? old.param_count : 1;
  SimaPluginQuantSpec spec = {.scales_len = count, .zero_points_len = count};

  settle_layout(desc);
  desc->storage =
      (sima_ev_storage_desc){.nbytes = desc->storage.nbytes,
                             .addr_space = SIMA_EV_ADDR_HOST,
                             .storage_offset_bytes = desc->storage.storage_offset_bytes};
  desc->quant = (sima_ev_quant_desc){.scheme = old.scheme};
  if (old.scheme == SIMA_EV_QUANT_NONE)
    return NULL;
  if (per_axis) {
    spec.granularity = SIMA_PLUGIN_QUANT_PER_AXIS;
    spec.axis = desc->quant.quant_axis = old.quant_axis;
    desc->quant.param_count = count;
  } else {
    desc->quant.scale = old.scale;
    desc->quant.zero_point = old.zero_point;
  }
  spec.scales =
      npu_arena_copy(self->arena, per_axis ? (gconstpointer)(guintptr)old.scale_addr : &old.scale,
                     count * sizeof(gfloat));
  spec.zero_points = npu_arena_copy(
      self->arena, per_axis ? (gconstpointer)(guintptr)old.zero_point_addr : &old.zero_point,
      count * sizeof(gint32));
  return npu_arena_copy(self->arena, &spec, sizeof spec);
}

/* Pad 0 is kept for inputs that must arrive. */
static guint choose_pad(const SimaPluginStageSpec *row, const SimaPluginInputBinding *binding) {
  guint next = binding->required ? 0 : 1;
  gboolean first_is_taken = FALSE;

  for (guint i = 0; i < row->input_bindings_len; i++) {
    const SimaPluginInputBinding *other = &row->input_bindings[i];

    if (other->source_stage == binding->source_stage && other->required == binding->required)
      return other->sink_pad;
    next = MAX(next, other->sink_pad + 1);
    first_is_taken = first_is_taken || other->sink_pad == 0;
  }
  return binding->required && !first_is_taken ? 0 : next;
}

static guint intern_engine_name(NpuBuilder *self, const gchar *engine_name, const gchar *name) {
  return g_strcmp0(engine_name, name) == 0 ? NPU_NO_NAME : intern(self, engine_name);
}

gboolean npu_builder_add_input(NpuBuilder *self, const NpuTensorDraft *draft, GError **error) {
  SimaPluginStageSpec *row = &self->draft.row;
  guint index = row->logical_inputs_len;
  SimaPluginInputBinding binding = {.logical_input = index,
                                    .source_stage = intern(self, draft->source_stage),
                                    .required = !draft->optional && !draft->value};
  const gchar *name = draft->name ? draft->name : draft->source_tensor;
  SimaPluginLogicalInput input = {.name = intern(self, name),
                                  .engine_name =
                                      intern_engine_name(self, draft->engine_name, name)};
  gint segment;

  if (!has_room(index, SIMA_EV_MAX_IO, "inputs", error))
    return FALSE;
  if (draft->source_stage) {
    const SimaPluginStageSpec *source;
    const SimaPluginLogicalTensor *output =
        npu_builder_find_output(self, draft->source_stage, draft->source_tensor, &source, error);

    segment = output ? find_view(self, draft, source, output, error) : -1;
    if (segment < 0)
      return FALSE;
    binding.source_slot = output->output_slot;
    input.desc =
        draft->desc ? *draft->desc : npu_stage_output_desc(source, output->output_slot, NULL);
    input.desc.storage.storage_offset_bytes = output->desc.storage.storage_offset_bytes +
                                              (gint64)draft->offset -
                                              row->physical_inputs[segment].source_offset;
  } else {
    input.desc = *draft->desc;
    segment = place(self, NPU_INPUT, draft, &input.desc, error);
    if (segment < 0)
      return FALSE;
  }
  input.physical_index = (guint)segment;
  input.quant = detach(self, &input.desc);
  if (draft->value) {
    input.value_len = (guint)input.desc.storage.nbytes;
    input.value = npu_arena_copy(self->arena, draft->value, input.value_len);
  }
  binding.sink_pad = draft->has_pad ? draft->pad : choose_pad(row, &binding);
  set_origin(self, NPU_PART_INPUT, index, draft->origin);
  self->draft.inputs[row->logical_inputs_len++] = input;
  self->draft.bindings[row->input_bindings_len++] = binding;
  return TRUE;
}

gboolean npu_builder_add_output(NpuBuilder *self, const NpuTensorDraft *draft, GError **error) {
  SimaPluginStageSpec *row = &self->draft.row;
  guint index = row->logical_outputs_len;
  SimaPluginLogicalTensor output = {
      .name = intern(self, draft->name),
      .engine_name = intern_engine_name(self, draft->engine_name, draft->name),
      .output_slot = index,
      .quant_index = -1,
      .desc = *draft->desc,
  };
  const SimaPluginQuantSpec *quant;
  gint segment;

  if (!has_room(index, SIMA_EV_MAX_IO, "outputs", error))
    return FALSE;
  segment = place(self, NPU_OUTPUT, draft, &output.desc, error);
  if (segment < 0)
    return FALSE;
  output.physical_index = (guint)segment;
  quant = detach(self, &output.desc);
  if (quant) {
    output.quant_index = (gint)row->output_quant_len;
    self->draft.output_quant[row->output_quant_len++] = *quant;
  }
  set_origin(self, NPU_PART_OUTPUT, index, draft->origin);
  self->draft.cm_names[index] = draft->cm_name ? intern(self, draft->cm_name) : output.name;
  self->draft.outputs[row->logical_outputs_len++] = output;
  return TRUE;
}

static void add_route(Draft *draft, const SimaPluginLogicalTensor *output) {
  draft->order[draft->row.output_order_len++] = (SimaPluginOutputRoute){
      .output_slot = output->output_slot,
      .cm_output_name = draft->cm_names[output->output_slot],
      .segment_name = draft->segments[NPU_OUTPUT][output->physical_index].name,
  };
}

gboolean npu_builder_publish(NpuBuilder *self, const gchar *output, GError **error) {
  const SimaPluginLogicalTensor *found = find_output(&self->draft.row, output, error);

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
      *use = intern(self, old->pdata[*use]);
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
