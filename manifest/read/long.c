/* The long form: names the stages, and builds each after those that feed it. */
#include "manifest/read/long.h"

#include "manifest/read/decode.h"
#include "manifest/read/picture.h"
#include "manifest/yaml/words.h"
#include "runtime/preprocess/meta.h"
#include "runtime/stage/row.h"

#define META_PREFIX "preproc_"

typedef enum {
  WAITING,
  VISITING,
  BUILT,
  FAILED
} State;

typedef struct {
  NpuLongStage stages[NPU_MAX_STAGES];
  const gchar *ids[NPU_MAX_STAGES + 1];
  State states[NPU_MAX_STAGES];
  guint path[NPU_MAX_STAGES]; /* the stages being visited, each fed by the next */
  guint depth;
} Graph;

static const gchar *const list_keys[] = {"inputs",          "outputs",      "input-segments",
                                         "output-segments", "output-order", NULL};

static gint find_stage(const Graph *graph, const gchar *id) {
  for (guint i = 0; graph->ids[i]; i++) {
    if (g_str_equal(graph->ids[i], id))
      return (gint)i;
  }
  return -1;
}

static void read_required_meta(NpuLongStage *self) {
  const NpuNode *list = npu_node_get(self->node, "required-meta");
  const gchar *const *known = npu_preprocess_meta_fields();
  guint count = npu_node_count(list);
  const gchar **fields = npu_arena_alloc(self->reader->document->arena, count, sizeof *fields);

  npu_node_check_count(list, G_MAXUINT);
  self->row->required_preprocess_meta_fields = fields;
  for (guint i = 0; i < count; i++) {
    const NpuNode *item = npu_node_item(list, i);
    guint index = 0;

    while (item->text && known[index] &&
           !npu_text_same_word(item->text, known[index] + strlen(META_PREFIX)))
      index++;
    if ((item->text && known[index]) || npu_node_choice(item, known, &index))
      fields[self->row->required_preprocess_meta_fields_len++] = known[index];
  }
}

/* The nearest stage, following first inputs from @row, for which @test holds. */
static const SimaPluginStageSpec *find_upstream(const NpuStageTable *table,
                                                const SimaPluginStageSpec *row,
                                                gboolean (*test)(const SimaPluginStageSpec *)) {
  while (row && !test(row))
    row = npu_stage_find_source(table, row, 0);
  return row;
}

static gboolean is_infer(const SimaPluginStageSpec *row) {
  return row->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA;
}

static gboolean read_decoder(const Graph *graph, NpuLongStage *self) {
  const NpuStageTable *table = npu_builder_get_table(self->reader->builder);
  const SimaPluginStageSpec *infer = find_upstream(table, self->row, is_infer);
  const SimaPluginStageSpec *preprocess = find_upstream(table, self->row, npu_stage_is_preprocess);
  g_auto(NpuDecodeSection) section = {0};
  sima_ev_strided_desc canvas = {0};

  if (preprocess)
    canvas = preprocess->logical_outputs[0].desc.logical;
  else if (infer && infer->logical_inputs_len > 0)
    canvas = infer->logical_inputs[0].desc.logical;
  npu_decode_section_read(&section, self->node);
  return npu_decode_section_plan(
      &section, self->reader, self->row, npu_picture_name_axes(&canvas) ? &canvas : NULL,
      infer ? graph->stages[find_stage(graph, infer->logical_stage_id)].model.model : NULL);
}

static gboolean read_preprocess(NpuLongStage *self) {
  SimaPluginStageSpec *row = self->row;

  if (row->logical_outputs_len == 0)
    return npu_node_fail(self->node,
                         "has no output\nhint: add \"outputs: [{shape: [1, 3, 640, 640]}]\"");
  npu_picture_read(self->node, &row->payload.processcvu);
  return npu_picture_fit(
      self->reader, self->id, self->node, self->node,
      npu_stage_name(row, row->logical_outputs[0].name), &row->logical_outputs[0].desc,
      row->logical_outputs[0].quant_index < 0 && !npu_node_get(self->node, "range"),
      &row->payload.processcvu);
}

static gboolean open_model(NpuLongStage *self) {
  const NpuNode *outputs = npu_node_get(self->node, "outputs");
  gboolean is_whole = npu_contract_is_whole(outputs);

  if (!npu_model_section_open(&self->model, self->reader, self->node, self->id, is_whole))
    return FALSE;
  self->row->payload.processmla = self->model.payload;
  return !self->model.model || is_whole || npu_contract_select(&self->model, outputs, TRUE);
}

static gboolean begin_stage(NpuLongStage *self) {
  const NpuNode *element = npu_node_get(self->node, "element");
  GError *error = NULL;
  guint index = 0;

  if (element && !npu_node_choice(element, npu_element_names(), &index))
    return FALSE;
  self->row =
      npu_builder_begin_stage(self->reader->builder, self->id, self->kernel->name,
                              element ? npu_element_names()[index] : NULL, self->node, &error);
  if (!self->row)
    return npu_reader_accept(FALSE, element ? element : self->node, &error);
  npu_node_check_keys(
      self->node, NPU_KEYS("id", "kernel", "element", "element-name", "required-meta"), list_keys,
      npu_field_keys(self->reader->document, npu_payload_fields(self->row)),
      is_infer(self->row) ? npu_download_keys : NULL, NULL);
  npu_node_text(npu_node_get(self->node, "element-name"), &self->row->element_name);
  read_required_meta(self);
  for (guint i = 0; list_keys[i]; i++) {
    if (!npu_node_check_count(npu_node_get(self->node, list_keys[i]), SIMA_EV_MAX_IO))
      return FALSE;
  }
  return TRUE;
}

static gboolean check_normalisation(const Graph *graph, const NpuLongStage *self) {
  const NpuStageTable *table = npu_builder_get_table(self->reader->builder);
  const SimaPluginStageSpec *preprocess = find_upstream(table, self->row, npu_stage_is_preprocess);

  if (!preprocess || !self->model.model)
    return TRUE;
  gint stage = find_stage(graph, preprocess->logical_stage_id);
  const NpuNode *node = stage < 0 ? npu_node_get(self->reader->document->root, "preprocess")
                                  : graph->stages[stage].node;
  return npu_picture_check_raw(self->model.model, 0, node, &preprocess->payload.processcvu);
}

static gboolean read_payload(const Graph *graph, NpuLongStage *self) {
  if (self->row->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE)
    return read_decoder(graph, self);
  if (npu_stage_is_preprocess(self->row))
    return read_preprocess(self);
  if (is_infer(self->row))
    return check_normalisation(graph, self);
  return npu_read_fields(self->node, npu_payload_fields(self->row), &self->row->payload);
}

static gboolean build_stage(const Graph *graph, NpuLongStage *self) {
  if (!begin_stage(self) || (is_infer(self->row) && !open_model(self)) ||
      !npu_long_read_segments(self, NPU_INPUT) || !npu_long_read_segments(self, NPU_OUTPUT) ||
      !npu_long_read_inputs(self) || !npu_long_read_outputs(self) || !npu_long_read_order(self) ||
      !read_payload(graph, self))
    return FALSE;
  npu_builder_end_stage(self->reader->builder);
  if (g_strcmp0(self->id, self->bypassed) == 0)
    return npu_long_add_fused_preprocess(self);
  return npu_model_section_verify(&self->model, self->reader);
}

static gboolean visit(Graph *graph, guint index);

static gboolean refuse_cycle(const Graph *graph, guint start, const NpuNode *place) {
  g_autoptr(GString) cycle = g_string_new(graph->ids[start]);
  guint at = graph->depth;

  do
    g_string_append_printf(cycle, " -> %s", graph->ids[graph->path[--at]]);
  while (graph->path[at] != start);
  return npu_node_fail(place, "closes a cycle: %s\nhint: a stage cannot wait for its own output",
                       cycle->str);
}

static gboolean visit_source(Graph *graph, const gchar *id, const NpuNode *place) {
  gint index = find_stage(graph, id);
  g_autofree gchar *hint = NULL;

  if (index < 0) {
    hint = npu_text_suggest(id, graph->ids);
    return npu_node_fail(place, "names the stage \"%s\", but there is none%s", id, hint);
  }
  return graph->states[index] == VISITING ? refuse_cycle(graph, (guint)index, place)
                                          : visit(graph, (guint)index);
}

/* A stage whose source has failed is left out, since its faults would only echo that one. */
static gboolean visit(Graph *graph, guint index) {
  NpuLongStage *stage = &graph->stages[index];
  const NpuNode *inputs = npu_node_get(stage->node, "inputs");
  gboolean fed = TRUE;

  if (graph->states[index] != WAITING)
    return graph->states[index] == BUILT;
  graph->states[index] = VISITING;
  graph->path[graph->depth++] = index;
  if (npu_long_stage_follows(stage))
    fed = visit_source(graph, stage->previous, stage->node);
  for (guint i = 0; i < npu_node_count(inputs); i++) {
    const NpuNode *source = npu_long_input_source(npu_node_item(inputs, i));
    const gchar *id, *name;

    if (source && !(npu_read_reference(source, &id, &name) && visit_source(graph, id, source)))
      fed = FALSE;
  }
  graph->depth--;
  fed = fed && stage->node->document->data_bytes <= NPU_MAX_DATA_BYTES;
  graph->states[index] = fed && build_stage(graph, stage) ? BUILT : FAILED;
  return graph->states[index] == BUILT;
}

/* Returns FALSE if the stage has no usable id, which the others might refer to. */
static gboolean name_stage(Graph *graph, guint index) {
  NpuLongStage *stage = &graph->stages[index];
  g_autofree const gchar **kernels = npu_kernel_kind_names();
  const NpuNode *id = npu_node_get(stage->node, "id");
  guint kernel;

  if (stage->node->kind != NPU_NODE_MAP)
    return npu_node_fail(stage->node,
                         "must be a mapping\nhint: start each stage with \"- id: NAME\"");
  if (npu_node_choice(npu_node_require(stage->node, "kernel", "quanttess"), kernels, &kernel))
    stage->kernel = npu_kernel_kind_find(kernels[kernel]);
  else
    graph->states[index] = FAILED;
  if (!npu_node_text(id, &stage->id) && (id || !stage->kernel))
    return FALSE;
  stage->id = id ? stage->id : stage->kernel->name;
  if (strchr(stage->id, '.'))
    return npu_node_fail(id, "cannot hold a \".\", which parts a stage from its output");
  if (find_stage(graph, stage->id) >= 0)
    return npu_node_fail(id ? id : stage->node,
                         "repeats the id \"%s\"\nhint: give each stage its own", stage->id);
  stage->previous = index > 0 ? graph->ids[index - 1] : NULL;
  graph->ids[index] = stage->id;
  return TRUE;
}

static void check_root(const NpuNode *root) {
  npu_node_check_keys(
      root, NPU_KEYS("version", "name", "stages", "preprocess", "decode", "fuse", "model", "audio"),
      NULL);
  if (npu_node_get(root, "audio"))
    npu_node_fail(npu_node_get(root, "audio"),
                  "belongs to the short form, but \"stages\" to the long one\n"
                  "hint: its keys go in a stage whose kernel is window");
  if (npu_node_get(root, "model"))
    npu_node_fail(npu_node_get(root, "model"),
                  "belongs to the short form, but \"stages\" to the long one\n"
                  "hint: its keys go in the stage whose kernel is infer");
}

static gboolean add_decode_section(const Graph *graph, NpuReader *reader) {
  NpuLongStage stage = {reader, npu_node_get(reader->document->root, "decode")};

  if (!stage.node)
    return TRUE;
  stage.row = npu_long_begin_decode(reader, stage.node);
  if (!stage.row || !read_decoder(graph, &stage))
    return FALSE;
  if (find_upstream(npu_builder_get_table(reader->builder), stage.row, npu_stage_is_preprocess))
    npu_decode_require_mapping(stage.row);
  npu_builder_end_stage(reader->builder);
  return TRUE;
}

gboolean npu_read_long_form(NpuReader *reader) {
  const NpuNode *list = npu_node_get(reader->document->root, "stages");
  guint count = npu_node_count(list);
  g_autofree Graph *graph = g_new0(Graph, 1);
  gboolean complete = TRUE;

  check_root(reader->document->root);
  if (list->kind != NPU_NODE_LIST || count == 0)
    return npu_node_fail(list, "must be a list of stages\nhint: start each with \"- id: NAME\"");
  if (!npu_node_check_count(list, NPU_MAX_STAGES))
    return FALSE;
  for (guint i = 0; i < count; i++) {
    graph->stages[i] = (NpuLongStage){reader, list->items[i]};
    if (!name_stage(graph, i))
      return FALSE;
  }
  if (!npu_long_join_preprocess(graph->stages, count))
    return FALSE;
  for (guint i = 0; i < count; i++)
    complete = visit(graph, i) && complete;
  complete = complete && add_decode_section(graph, reader);
  for (guint i = 0; i < count; i++)
    npu_model_section_clear(&graph->stages[i].model);
  return complete;
}
