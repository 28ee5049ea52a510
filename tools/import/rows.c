#include "tools/import/rows.h"

#include "manifest/table/builder.h"
#include "manifest/table/kinds.h"

#define INWARD "quanttess"
#define DEVICE "infer"
#define OUTWARD "detessdequant"

/* The tensors of one conversion stage. */
typedef struct {
  guint count;
  NpuFlow flows[SIMA_EV_MAX_IO];
  const NpuMpkNode *nodes[SIMA_EV_MAX_IO]; /* that each ends in */
} Side;

typedef struct {
  const NpuMpkGraph *graph;
  NpuBuilder *builder;
  Side inward, outward;
  gboolean raw[SIMA_EV_MAX_IO]; /* by head: the accelerator's stage gives it as bytes */
} Rows;

static gboolean has_name(const Side *side, const gchar *name) {
  for (guint i = 0; i < side->count; i++) {
    if (g_str_equal(side->flows[i].name, name))
      return TRUE;
  }
  return FALSE;
}

static gboolean gather(Side *side, const NpuMpkNodes *nodes, NpuArena *arena, GError **error) {
  for (guint i = 0; i < nodes->count; i++) {
    for (guint j = 0; j < nodes->nodes[i]->n_flows; j++) {
      NpuFlow flow = nodes->nodes[i]->flows[j];

      if (side->count == SIMA_EV_MAX_IO)
        return npu_fail(error, NPU_ERROR_LIMIT, "a stage takes at most %d tensors", SIMA_EV_MAX_IO);
      while (has_name(side, flow.name))
        flow.name = npu_arena_take(arena, g_strdup_printf("%s_%u", flow.name, side->count));
      side->nodes[side->count] = nodes->nodes[i];
      side->flows[side->count++] = flow;
    }
  }
  return TRUE;
}

/* The element is the same whatever part of its work the pack needs. */
static SimaPluginStageSpec *begin_conversion(Rows *self, const Side *side, const gchar *id,
                                             GError **error) {
  const NpuKernelKind *whole = npu_kernel_kind_find(id);
  guint steps = 0;

  for (guint i = 0; i < side->count; i++)
    steps |= npu_conversion_steps(&side->flows[i].from, &side->flows[i].to);
  return npu_builder_begin_stage(self->builder, id,
                                 npu_kernel_kind_for_steps(steps & whole->steps)->name,
                                 whole->element, self->graph->device, error);
}

static gboolean add_segments(Rows *self, NpuDirection direction, const NpuMpkNodes *nodes,
                             GError **error) {
  for (guint i = 0; i < nodes->count; i++) {
    NpuSegmentDraft segment = {.name = nodes->nodes[i]->name, .size = nodes->nodes[i]->size};

    if (!npu_builder_add_segment(self->builder, direction, &segment, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean set_rounding(SimaPluginQuantLikeStagePayload *payload, const Side *side,
                             gfloat *multipliers, GError **error) {
  const NpuFlow *first = NULL;

  for (guint i = 0; i < side->count; i++) {
    const NpuFlow *flow = &side->flows[i];

    multipliers[i] = flow->multiplier;
    if (flow->to.quant.scheme == SIMA_EV_QUANT_NONE)
      continue;
    first = first ? first : flow;
    if (flow->rounding != first->rounding)
      return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                      "the quantization_transform stages of \"%s\" and \"%s\" are not supported: "
                      "they round in different ways",
                      first->name, flow->name);
    *payload = (SimaPluginQuantLikeStagePayload){flow->rounding, multipliers, side->count};
  }
  return TRUE;
}

static gboolean add_inward(Rows *self, GError **error) {
  const Side *side = &self->inward;
  SimaPluginStageSpec *row = begin_conversion(self, side, INWARD, error);
  gfloat multipliers[SIMA_EV_MAX_IO];

  if (!row || !set_rounding(&row->payload.quanttess, side, multipliers, error) ||
      !add_segments(self, NPU_INPUT, &self->graph->inputs, error) ||
      !add_segments(self, NPU_OUTPUT, &self->graph->device_inputs, error))
    return FALSE;
  for (guint i = 0; i < side->count; i++) {
    const NpuFlow *flow = &side->flows[i];
    NpuTensorDraft input = {.name = flow->name,
                            .desc = &flow->from,
                            .segment = flow->origin->name,
                            .has_offset = TRUE,
                            .offset = flow->from.storage.storage_offset_bytes,
                            .origin = flow->place};
    NpuTensorDraft output = {.name = flow->name,
                             .desc = &flow->to,
                             .segment = side->nodes[i]->name,
                             .origin = flow->place};

    if (!npu_builder_add_input(self->builder, &input, error) ||
        !npu_builder_add_output(self->builder, &output, error))
      return FALSE;
  }
  npu_builder_end_stage(self->builder);
  return TRUE;
}

static gboolean overlap(const sima_ev_storage_desc *a, const sima_ev_storage_desc *b) {
  return a->storage_offset_bytes < b->storage_offset_bytes + (gint64)b->nbytes &&
         b->storage_offset_bytes < a->storage_offset_bytes + (gint64)a->nbytes;
}

/* Whether the heads in @origin can be the accelerator's own tensors, which a decoder can read in
 * place: there is one at least, and they are aligned and apart. */
static gboolean holds_own_heads(const Side *side, const NpuMpkOrigin *origin) {
  gboolean any = FALSE;

  for (const NpuFlow *flow = side->flows; flow < side->flows + side->count; flow++) {
    if (flow->origin != origin)
      continue;
    any = TRUE;
    if (flow->from.storage.storage_offset_bytes % npu_dtype_size(flow->from.dtype) != 0)
      return FALSE;
    for (const NpuFlow *other = side->flows; other < flow; other++) {
      if (other->origin == origin && overlap(&other->from.storage, &flow->from.storage))
        return FALSE;
    }
  }
  return any;
}

static gboolean add_device_output(Rows *self, const NpuFlow *flow, GError **error) {
  NpuTensorDraft output = {.name = flow->name,
                           .desc = &flow->from,
                           .segment = flow->origin->name,
                           .has_offset = TRUE,
                           .offset = flow->from.storage.storage_offset_bytes,
                           .origin = flow->place};

  return npu_builder_add_output(self->builder, &output, error);
}

static gboolean add_device_segment(Rows *self, const NpuFlow *bytes, GError **error) {
  gboolean raw = !holds_own_heads(&self->outward, bytes->origin);

  for (guint i = 0; i < self->outward.count; i++) {
    if (self->outward.flows[i].origin != bytes->origin)
      continue;
    self->raw[i] = raw;
    if (!raw && !add_device_output(self, &self->outward.flows[i], error))
      return FALSE;
  }
  return !raw || add_device_output(self, bytes, error);
}

static gboolean add_device(Rows *self, GError **error) {
  const NpuMpkNodes *outputs = &self->graph->device_outputs;

  if (!npu_builder_begin_stage(self->builder, DEVICE, "infer", NULL, self->graph->device, error) ||
      !add_segments(self, NPU_OUTPUT, outputs, error))
    return FALSE;
  for (guint i = 0; i < self->inward.count; i++) {
    NpuTensorDraft input = {.source_stage = INWARD, .source_tensor = self->inward.flows[i].name};

    if (!npu_builder_add_input(self->builder, &input, error))
      return FALSE;
  }
  for (guint i = 0; i < outputs->count; i++) {
    if (!add_device_segment(self, outputs->nodes[i]->flows, error))
      return FALSE;
  }
  npu_builder_end_stage(self->builder);
  return TRUE;
}

static gboolean add_outward(Rows *self, GError **error) {
  const Side *side = &self->outward;

  if (!begin_conversion(self, side, OUTWARD, error))
    return FALSE;
  for (guint i = 0; i < side->count; i++) {
    const NpuFlow *flow = &side->flows[i];
    NpuTensorDraft input = {.name = flow->name,
                            .desc = &flow->from,
                            .source_stage = DEVICE,
                            .source_tensor = self->raw[i] ? flow->origin->name : flow->name,
                            .has_offset = self->raw[i],
                            .offset = self->raw[i] ? flow->from.storage.storage_offset_bytes : 0,
                            .origin = flow->place};
    NpuTensorDraft output = {.name = flow->name, .desc = &flow->to, .origin = flow->place};

    if (!npu_builder_add_input(self->builder, &input, error) ||
        !npu_builder_add_output(self->builder, &output, error))
      return FALSE;
  }
  npu_builder_end_stage(self->builder);
  return TRUE;
}

static void record_fault(gconstpointer origin, const gchar *message, gpointer data) {
  const NpuNode *node = origin ? origin : data;

  npu_document_fail(node->document, node->line, node->column, NPU_ERROR_UNSUPPORTED, message);
}

NpuPlan *npu_mpk_plan(const NpuMpkGraph *graph, const gchar *name) {
  g_autoptr(NpuBuilder) builder = npu_builder_new(name);
  Rows rows = {graph, builder}, *self = &rows;
  g_autoptr(GError) error = NULL;
  NpuArena *arena = graph->device->document->arena;

  if (gather(&self->inward, &graph->device_inputs, arena, &error) &&
      gather(&self->outward, &graph->outputs, arena, &error) && add_inward(self, &error) &&
      add_device(self, &error) && add_outward(self, &error))
    return npu_builder_finish(builder, record_fault, (gpointer)graph->device, NULL);
  npu_node_fail_error(graph->device, error);
  return NULL;
}
