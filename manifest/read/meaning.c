/* Asks the graph, and then the model, what a decoder has left open. */
#include "manifest/read/meaning.h"

#include "runtime/stage/row.h"

typedef SimaPluginBoxDecodeStagePayload Payload;

/* The stage's inputs, as the model's stage writes them. */
typedef struct {
  guint outputs[SIMA_EV_MAX_IO];
  sima_ev_tensor_desc descs[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];
  guint count;
} Heads;

static gboolean is_infer(const SimaPluginStageSpec *stage) {
  return stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA;
}

static const SimaPluginStageSpec *find_before(const NpuStageTable *table,
                                              const SimaPluginStageSpec *stage) {
  do
    stage = npu_stage_find_source(table, stage, 0);
  while (stage && !is_infer(stage) && !npu_stage_is_preprocess(stage));
  return stage;
}

/* A picture comes out as it went in, unless it is plain bytes. A mean or a deviation for each
 * colour tells nothing: some models undo them, and others do not. */
void npu_find_picture_form(NpuReader *reader, const SimaPluginStageSpec *row, Payload *payload) {
  const NpuStageTable *table = npu_builder_get_table(reader->builder);
  const SimaPluginStageSpec *infer = find_before(table, row);
  const SimaPluginStageSpec *preprocess =
      infer && is_infer(infer) ? find_before(table, infer) : NULL;
  const sima_ev_tensor_desc *output = &row->logical_inputs->desc;

  if (payload->range[0] == payload->range[1] && output->dtype == SIMA_EV_DTYPE_UINT8 &&
      output->quant.scheme == SIMA_EV_QUANT_NONE)
    memcpy(payload->range, (gfloat[]){0, 255}, sizeof payload->range);
  if (!preprocess || is_infer(preprocess))
    return;

  const SimaPluginProcessCvuStagePayload *input = &preprocess->payload.processcvu;
  gboolean open = payload->range[0] == payload->range[1];
  for (guint i = 1; i < 3 && input->color != NPU_COLOR_GRAY; i++)
    open &= input->mean[i] == input->mean[0] && input->std[i] == input->std[0];
  for (guint i = 0; open && i < 2; i++)
    payload->range[i] = (input->range[i] - input->mean[0]) / input->std[0];
  if (!payload->channel_order)
    payload->channel_order =
        input->color == NPU_COLOR_BGR ? NPU_CHANNEL_ORDER_BGR : NPU_CHANNEL_ORDER_RGB;
}

/* FALSE unless each input of @row is a whole output of @infer. */
static gboolean find_heads(const SimaPluginStageSpec *row, const SimaPluginStageSpec *infer,
                           Heads *heads) {
  for (heads->count = 0; heads->count < row->logical_inputs_len; heads->count++) {
    const SimaPluginLogicalInput *input = &row->logical_inputs[heads->count];
    const gchar *name = npu_stage_name(row, input->name);
    guint i = 0;

    while (i < infer->logical_outputs_len &&
           g_strcmp0(npu_stage_name(infer, infer->logical_outputs[i].name), name) != 0)
      i++;
    if (i == infer->logical_outputs_len ||
        memcmp(input->desc.logical.sizes, infer->logical_outputs[i].desc.logical.sizes,
               sizeof input->desc.logical.sizes) != 0)
      return FALSE;
    heads->outputs[heads->count] = i;
    heads->descs[heads->count] = npu_stage_output_desc(infer, i, NULL);
    heads->names[heads->count] = name;
  }
  return TRUE;
}

static NpuScores ask_graph(const NpuDecoder *decoder, const SimaPluginStageSpec *infer,
                           const Heads *heads) {
  NpuScorePlace place;

  if (!npu_decoder_find_open_scores(decoder, &place))
    return NPU_SCORES_AUTO;

  const SimaPluginLogicalTensor *output = &infer->logical_outputs[heads->outputs[place.head]];
  const gchar *own = npu_stage_name(infer, output->engine_name);
  return npu_read_last_operators(infer->payload.processmla.model_path,
                                 own ? own : heads->names[place.head], &place);
}

static NpuDecoder *make_decoder(const Payload *payload, const Heads *heads) {
  return npu_decoder_new(payload, heads->descs, heads->names, heads->count, NULL);
}

/* Each picture has a decoder of its own, so that only what was proved is carried on. A model that
 * will not run leaves the questions to the first frame, and its fault to the stage that runs it. */
static gboolean ask_model(const SimaPluginStageSpec *preprocess, const SimaPluginStageSpec *infer,
                          NpuModel *model, const Heads *heads, Payload *payload, GError **error) {
  const NpuDecodeLimits limits = {payload->threshold, 1, 1};
  g_autoptr(NpuTrial) trial = NULL;

  for (guint picture = 0; picture < NPU_TRIAL_PICTURES; picture++) {
    g_autoptr(NpuDecoder) decoder = make_decoder(payload, heads);
    gconstpointer segments[SIMA_EV_MAX_IO];

    if (!decoder || npu_decoder_is_settled(decoder))
      break;
    if (!trial)
      trial = npu_trial_new(preprocess, infer, model);

    const gconstpointer *outputs = trial ? npu_trial_run(trial, picture) : NULL;
    if (!outputs)
      break;
    for (guint i = 0; i < heads->count; i++)
      segments[i] = outputs[heads->outputs[i]];

    g_autoptr(NpuResult) result = npu_decoder_run(decoder, segments, 0, NULL, &limits, error);
    if (!result)
      return FALSE;
    npu_decoder_resolve(decoder, payload);
    if (npu_decoder_is_settled(decoder))
      break;
  }
  return TRUE;
}

/* Copies to @payload the answers that @after has and @before has not, and lists them. */
static GString *take_answers(const Payload *before, const Payload *after, Payload *payload) {
  static const gchar *const members[] = {"scores",         "box_units", "box_format",
                                         "keypoint_units", "class_ids", "blank"};
  GString *list = g_string_new(NULL);

  for (guint i = 0; i < G_N_ELEMENTS(members); i++) {
    const NpuField *field = npu_field_find(npu_decode_fields, members[i]);
    gint64 value = npu_field_get_int(field, npu_field_item(field, after, 0));

    if (value == npu_field_get_int(field, npu_field_item(field, before, 0)))
      continue;
    npu_field_set_int(field, npu_field_item(field, payload, 0), value);
    g_string_append_printf(list, "%s%s: %s", list->len ? ", " : "", field->key,
                           field->names[value]);
  }
  return list;
}

gboolean npu_find_meaning(NpuReader *reader, const SimaPluginStageSpec *row, NpuModel *model,
                          const NpuDecoder *decoder, Payload *payload, gboolean *learnt,
                          GError **error) {
  const NpuStageTable *table = npu_builder_get_table(reader->builder);
  const SimaPluginStageSpec *infer = find_before(table, row);
  Payload known = *payload;
  Heads heads;

  *learnt = FALSE;
  if (!infer || !is_infer(infer) || !find_heads(row, infer, &heads))
    return TRUE;
  npu_decoder_resolve(decoder, &known);

  NpuScores scores = ask_graph(decoder, infer, &heads);
  if (scores) {
    known.scores = payload->scores = scores;
    npu_builder_note(reader->builder, row->logical_stage_id, "the graph's last operators give %s",
                     scores == NPU_SCORES_LOGITS ? "logits" : "probabilities");
  }

  const SimaPluginStageSpec *preprocess = find_before(table, infer);
  Payload tried = known;
  if (preprocess && !is_infer(preprocess) &&
      !ask_model(preprocess, infer, model, &heads, &tried, error))
    return FALSE;

  g_autoptr(GString) answers = take_answers(&known, &tried, payload);
  if (answers->len)
    npu_builder_note(reader->builder, row->logical_stage_id, "a trial run settled %s",
                     answers->str);
  *learnt = scores || answers->len;
  return TRUE;
}
