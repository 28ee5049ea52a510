#include "tools/import/graph.h"

#include <string.h>

#include "tools/import/transform.h"

#define U64 "%" G_GUINT64_FORMAT

typedef struct {
  const NpuNode *node, *params;
  const gchar *name, *kernel; /* the kernel of the accelerator's stage is "MLA" */
  NpuMpkNodes inputs, outputs;
  gboolean done;
} Stage;

typedef struct {
  NpuArena *arena;
  NpuMpkGraph *graph;
  GHashTable *nodes; /* of NpuMpkNode, by name; one that is yet to be written has no flows */
  Stage *stages;
  guint n_stages;
} Reader;

/* Records @error, which reads on from the stage's name. A NULL one has been recorded already. */
static gboolean blame(const Stage *stage, GError *error) {
  if (!error)
    return FALSE;
  g_prefix_error(&error, "stage \"%s\" (%s) ", stage->name, stage->kernel);
  npu_node_fail_error(npu_node_place(stage->node, "name"), error);
  g_error_free(error);
  return FALSE;
}

#define refuse(stage, code, ...) blame((stage), g_error_new(NPU_ERROR, (code), __VA_ARGS__))

static gboolean read_size(const NpuNode *node, guint64 *size) {
  return npu_node_int(node, 1, NPU_MAX_TENSOR_BYTES, (gint64 *)size);
}

static const NpuNode *require_nodes(const NpuNode *parent, const gchar *key) {
  const NpuNode *list = npu_node_require(parent, key, NULL);

  if (list && (list->kind != NPU_NODE_LIST || list->length == 0)) {
    npu_node_fail(list, "must list at least one node");
    return NULL;
  }
  return list && npu_node_check_count(list, SIMA_EV_MAX_IO) ? list : NULL;
}

static gboolean declare_nodes(Reader *self, const NpuNode *list, NpuMpkNodes *nodes) {
  for (guint i = 0; i < npu_node_count(list); i++) {
    NpuMpkNode *node = npu_arena_alloc(self->arena, 1, sizeof *node);

    if (!npu_node_text(npu_node_require(list->items[i], "name", NULL), &node->name) ||
        !read_size(npu_node_require(list->items[i], "size", NULL), &node->size))
      return FALSE;
    if (!g_hash_table_insert(self->nodes, (gpointer)node->name, node))
      return npu_node_fail(list->items[i], "is a second node named \"%s\"", node->name);
    nodes->nodes[nodes->count++] = node;
  }
  return list != NULL;
}

static gboolean declare_stage(Reader *self, Stage *stage) {
  const NpuNode *config = npu_node_get(stage->node, "config_params");

  if (!npu_node_text(npu_node_require(stage->node, "name", NULL), &stage->name) ||
      !npu_node_text(npu_node_require(stage->node, "processor", NULL), &stage->kernel))
    return FALSE;
  if (g_str_equal(stage->kernel, "EV74")) {
    stage->params = npu_node_place(config, "params");
    if (!npu_node_text(
            npu_node_require(npu_node_require(stage->node, "config_params", NULL), "kernel", NULL),
            &stage->kernel))
      return FALSE;
  } else if (!g_str_equal(stage->kernel, "MLA")) {
    return refuse(stage, NPU_ERROR_UNSUPPORTED,
                  "is not supported: it is compiled code that only the board can run\n"
                  "hint: cut the model ahead of that part, and compile it again");
  }
  return declare_nodes(self, require_nodes(stage->node, "output_nodes"), &stage->outputs);
}

static gboolean connect_stage(Reader *self, Stage *stage) {
  const NpuNode *list = require_nodes(stage->node, "input_nodes");

  for (guint i = 0; i < npu_node_count(list); i++) {
    const NpuNode *stated = npu_node_get(list->items[i], "size");
    const gchar *name = NULL;
    guint64 size = 0;

    if (!npu_node_text(npu_node_require(list->items[i], "name", NULL), &name) ||
        (stated && !read_size(stated, &size)))
      return FALSE;

    NpuMpkNode *node = g_hash_table_lookup(self->nodes, name);
    if (!node)
      return refuse(stage, NPU_ERROR_INVALID, "reads \"%s\", which nothing writes", name);
    if (stated && size != node->size)
      return refuse(stage, NPU_ERROR_INVALID, "reads " U64 " bytes from \"%s\", which has " U64,
                    size, name, node->size);
    node->is_read = TRUE;
    stage->inputs.nodes[stage->inputs.count++] = node;
  }
  return list != NULL;
}

static NpuFlow *add_flows(Reader *self, NpuMpkNode *node, guint count) {
  node->n_flows = count;
  node->flows = npu_arena_alloc(self->arena, count, sizeof(NpuFlow));
  return node->flows;
}

static void start_flows(Reader *self, const NpuMpkNodes *nodes, const NpuNode *place,
                        gboolean from_device) {
  for (guint i = 0; i < nodes->count; i++) {
    NpuMpkNode *node = nodes->nodes[i];
    NpuMpkOrigin origin = {node->name, node->size, from_device};

    npu_flow_init(add_flows(self, node, 1), npu_arena_copy(self->arena, &origin, sizeof origin), 0,
                  node->size, NULL);
    node->flows->place = place;
  }
}

/* The stage that ends a head writes "STAGE/HEAD". */
static void name_flow(NpuFlow *flow, const Stage *stage, const gchar *node) {
  const gchar *rest = g_str_has_prefix(node, stage->name) ? node + strlen(stage->name) : "";

  flow->place = stage->node;
  if (flow->origin->from_device)
    flow->name = rest[0] == '/' && rest[1] ? rest + 1 : node;
}

static gboolean check_size(const Stage *stage, const NpuMpkNode *node, guint64 size) {
  return node->size == size ||
         refuse(stage, NPU_ERROR_INVALID, "makes " U64 " bytes, but \"%s\" is said to have " U64,
                size, node->name, node->size);
}

static gboolean run_transform(Reader *self, const Stage *stage, NpuMpkTransform transform) {
  NpuMpkNode *output = stage->outputs.nodes[0];
  GError *error = NULL;

  if (stage->inputs.count != 1 || stage->outputs.count != 1 || stage->inputs.nodes[0]->n_flows != 1)
    return refuse(stage, NPU_ERROR_UNSUPPORTED, "is not supported: it works on several tensors");

  NpuFlow *flow = add_flows(self, output, 1);
  *flow = stage->inputs.nodes[0]->flows[0];
  if (!transform(stage->params, flow, &error))
    return blame(stage, error);
  name_flow(flow, stage, output->name);
  return check_size(stage, output, flow->to.storage.nbytes);
}

static gboolean run_unpack(Reader *self, const Stage *stage) {
  const NpuMpkNode *input = stage->inputs.nodes[0];
  const NpuFlow *whole = input->flows;
  guint64 offset = 0;

  if (stage->inputs.count != 1 || input->n_flows != 1 || !npu_flow_is_untouched(whole))
    return refuse(stage, NPU_ERROR_UNSUPPORTED, "is not supported: it splits converted values");
  for (guint i = 0; i < stage->outputs.count; i++) {
    NpuMpkNode *part = stage->outputs.nodes[i];

    npu_flow_init(add_flows(self, part, 1), whole->origin,
                  whole->from.storage.storage_offset_bytes + offset, part->size, NULL);
    name_flow(part->flows, stage, part->name);
    offset += part->size;
  }
  return offset == input->size ||
         refuse(stage, NPU_ERROR_INVALID, "makes " U64 " bytes of parts from " U64, offset,
                input->size);
}

static gboolean run_pack(Reader *self, const Stage *stage) {
  NpuMpkNode *output = stage->outputs.nodes[0];
  guint64 size = 0;
  guint count = 0;

  for (guint i = 0; i < stage->inputs.count; i++) {
    count += stage->inputs.nodes[i]->n_flows;
    size += stage->inputs.nodes[i]->size;
  }
  if (stage->outputs.count != 1 || count > SIMA_EV_MAX_IO)
    return refuse(stage, NPU_ERROR_INVALID, "must join at most %d tensors into one",
                  SIMA_EV_MAX_IO);

  NpuFlow *next = add_flows(self, output, count);
  for (guint i = 0; i < stage->inputs.count; i++) {
    const NpuMpkNode *part = stage->inputs.nodes[i];

    next = mempcpy(next, part->flows, part->n_flows * sizeof *next);
  }
  return check_size(stage, output, size);
}

static gboolean run_pass_through(const Stage *stage) {
  if (stage->inputs.count != stage->outputs.count)
    return refuse(stage, NPU_ERROR_INVALID, "has %u inputs but %u outputs", stage->inputs.count,
                  stage->outputs.count);
  for (guint i = 0; i < stage->inputs.count; i++) {
    const NpuMpkNode *input = stage->inputs.nodes[i];

    if (!check_size(stage, stage->outputs.nodes[i], input->size))
      return FALSE;
    stage->outputs.nodes[i]->flows = input->flows;
    stage->outputs.nodes[i]->n_flows = input->n_flows;
  }
  return TRUE;
}

static gboolean run_device(Reader *self, const Stage *stage) {
  if (self->graph->device)
    return refuse(stage, NPU_ERROR_UNSUPPORTED,
                  "is not supported: it is a second stage on the accelerator");
  self->graph->device = stage->node;
  self->graph->device_inputs = stage->inputs;
  self->graph->device_outputs = stage->outputs;
  start_flows(self, &stage->outputs, stage->node, TRUE);
  return TRUE;
}

static gboolean run_stage(Reader *self, const Stage *stage) {
  NpuMpkTransform transform = npu_mpk_find_transform(stage->kernel);

  if (!stage->params)
    return run_device(self, stage);
  if (transform)
    return run_transform(self, stage, transform);
  if (g_str_equal(stage->kernel, "unpack_transform"))
    return run_unpack(self, stage);
  if (g_str_equal(stage->kernel, "pack_transform"))
    return run_pack(self, stage);
  if (g_str_equal(stage->kernel, "pass_through"))
    return run_pass_through(stage);
  return refuse(stage, NPU_ERROR_UNSUPPORTED,
                "is not supported: there is no such host kernel here");
}

static gboolean is_ready(const Stage *stage) {
  for (guint i = 0; i < stage->inputs.count; i++) {
    if (!stage->inputs.nodes[i]->flows)
      return FALSE;
  }
  return !stage->done;
}

/* Stages are joined by name, so the file may list them in any order. */
static gboolean run_stages(Reader *self) {
  for (gboolean progress = TRUE; progress;) {
    progress = FALSE;
    for (Stage *stage = self->stages; stage < self->stages + self->n_stages; stage++) {
      if (!is_ready(stage))
        continue;
      if (!run_stage(self, stage))
        return FALSE;
      stage->done = progress = TRUE;
    }
  }
  for (guint i = 0; i < self->n_stages; i++) {
    if (!self->stages[i].done)
      return refuse(&self->stages[i], NPU_ERROR_INVALID, "is in a cycle, or is fed by one");
  }
  return TRUE;
}

static gboolean add_outputs(NpuMpkNodes *outputs, const Stage *stage) {
  for (guint i = 0; i < stage->outputs.count; i++) {
    NpuMpkNode *node = stage->outputs.nodes[i];

    if (node->is_read)
      continue;
    for (guint j = 0; j < node->n_flows; j++) {
      if (!node->flows[j].origin->from_device)
        return refuse(stage, NPU_ERROR_UNSUPPORTED,
                      "is not supported: its \"%s\" goes round the accelerator", node->name);
    }
    if (outputs->count == SIMA_EV_MAX_IO)
      return refuse(stage, NPU_ERROR_LIMIT, "passes the limit of %d outputs", SIMA_EV_MAX_IO);
    outputs->nodes[outputs->count++] = node;
  }
  return TRUE;
}

/* A last pass_through lists the model's outputs. Without one, they are what no stage reads. */
static gboolean find_outputs(Reader *self) {
  NpuMpkNodes *outputs = &self->graph->outputs;

  for (guint i = 0; i < self->n_stages; i++) {
    if (g_str_equal(self->stages[i].kernel, "pass_through") &&
        !add_outputs(outputs, &self->stages[i]))
      return FALSE;
  }
  if (outputs->count > 0)
    return TRUE;
  for (guint i = 0; i < self->n_stages; i++) {
    if (!add_outputs(outputs, &self->stages[i]))
      return FALSE;
  }
  return TRUE;
}

static gint64 get_sequence(const Stage *stage) {
  const NpuNode *node = npu_node_get(stage->node, "sequence");

  return node && node->text ? g_ascii_strtoll(node->text, NULL, 10) : 0;
}

static gint compare_sequence(gconstpointer a, gconstpointer b, gpointer data) {
  return (get_sequence(a) > get_sequence(b)) - (get_sequence(a) < get_sequence(b));
}

static gboolean read_stages(Reader *self, const NpuNode *plugins) {
  gboolean sound = npu_node_check_count(plugins, NPU_MPK_MAX_STAGES);

  if (!sound)
    return FALSE;
  self->n_stages = plugins->length;
  self->stages = npu_arena_alloc(self->arena, self->n_stages, sizeof(Stage));
  for (guint i = 0; i < self->n_stages; i++) {
    self->stages[i].node = plugins->items[i];
    sound &= declare_stage(self, &self->stages[i]);
  }
  /* It is stable, and its successor needs GLib 2.82. */
  G_GNUC_BEGIN_IGNORE_DEPRECATIONS
  g_qsort_with_data(self->stages, (gint)self->n_stages, sizeof(Stage), compare_sequence, NULL);
  G_GNUC_END_IGNORE_DEPRECATIONS
  for (guint i = 0; sound && i < self->n_stages; i++)
    sound = connect_stage(self, &self->stages[i]);
  return sound;
}

gboolean npu_mpk_read_graph(NpuDocument *document, NpuMpkGraph *graph) {
  g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
  Reader reader = {document->arena, graph, nodes};
  const NpuNode *plugins = npu_node_get(document->root, "plugins");

  *graph = (NpuMpkGraph){0};
  if (!plugins || plugins->kind != NPU_NODE_LIST || !npu_node_get(document->root, "input_nodes")) {
    npu_document_fail(
        document, 0, 0, NPU_ERROR_INVALID,
        "this is not a SiMa pack's JSON: it lacks \"input_nodes\" or a list of \"plugins\"\n"
        "hint: give the pack's .tar.gz, or the file in it that ends in mpk.json");
    return FALSE;
  }
  if (!declare_nodes(&reader, require_nodes(document->root, "input_nodes"), &graph->inputs) ||
      !read_stages(&reader, plugins))
    return FALSE;
  start_flows(&reader, &graph->inputs, npu_node_get(document->root, "input_nodes"), FALSE);
  if (!run_stages(&reader))
    return FALSE;
  if (!graph->device)
    return npu_node_fail(plugins, "has no stage whose processor is MLA");
  return find_outputs(&reader);
}
