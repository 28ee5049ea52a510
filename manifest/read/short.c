/* The short form: reads its sections, and derives the stages that the contract needs. */
#include "manifest/read/short.h"

#include "manifest/read/picture.h"
#include "manifest/table/kinds.h"
#include "manifest/yaml/words.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

#define DEFAULT_MULTIPLE 32

static gboolean check_entries(const NpuNode *list, const gchar *const *keys) {
  gboolean sound = npu_node_check_count(list, SIMA_EV_MAX_IO);

  for (guint i = 0; sound && i < npu_node_count(list); i++) {
    const NpuNode *entry = npu_node_item(list, i);

    sound =
        entry->kind == NPU_NODE_SCALAR || npu_node_check_keys(entry, keys, npu_tensor_keys, NULL);
  }
  return sound;
}

static void read_preprocess(NpuShortForm *self, const NpuNode *node) {
  gint64 multiple = DEFAULT_MULTIPLE;

  npu_node_int(npu_node_get(node, "multiple"), 1, 4096, &multiple);
  self->multiple = (guint)multiple;
  self->from_tensors = node && node->text && npu_text_same_word(node->text, "none");
  if (!self->from_tensors &&
      npu_node_check_keys(node, npu_field_keys(self->reader->document, npu_cvu_fields),
                          NPU_KEYS("multiple"), NULL))
    self->preprocess_node = node;
  npu_picture_read(self->preprocess_node, &self->preprocess);
}

static gboolean read_audio(NpuShortForm *self, const NpuNode *node) {
  if (!node)
    return TRUE;
  if (npu_node_get(self->reader->document->root, "preprocess"))
    return npu_node_fail(node, "is for sound, and \"preprocess\" for pictures\nhint: keep one");
  self->audio_node = node;
  return npu_node_check_keys(node, npu_field_keys(node->document, npu_window_fields), NULL) &&
         npu_node_require(node, "rate", "16000") &&
         npu_read_fields(node, npu_window_fields, &self->window);
}

/* Some decoders change the preprocess's defaults to their makers'. A recogniser reads a line at its
 * input's height, and pads it with the range's middle. */
static void suit_decoder(NpuShortForm *self) {
  const gchar *type = self->decode.payload.decode_type;
  const NpuNode *stated = self->preprocess_node;

  if (g_strcmp0(type, "blazeface") == 0 && !npu_node_get(stated, "scaling"))
    self->preprocess.scaling = NPU_SCALING_ASYMMETRIC_BILINEAR;
  if (g_strcmp0(type, "ctc") != 0 || npu_node_get(stated, "resize"))
    return;
  self->preprocess.resize = NPU_RESIZE_FIT_HEIGHT;
  if (!npu_node_get(stated, "pad"))
    self->preprocess.pad = 127.5f;
}

static gboolean read_sections(NpuShortForm *self) {
  NpuDocument *document = self->reader->document;
  const NpuNode *root = document->root;
  const NpuNode *decode = npu_node_get(root, "decode");
  const NpuNode *model = npu_node_require(root, "model", "{path: model.onnx}");
  const NpuNode *inputs = npu_node_get(model, "inputs");
  const NpuNode *outputs = npu_node_get(model, "outputs");

  npu_node_check_keys(
      root, NPU_KEYS("version", "name", "model", "preprocess", "audio", "decode", "fuse", "stages"),
      NULL);
  read_preprocess(self, npu_node_get(root, "preprocess"));
  if (npu_node_check_keys(decode, npu_field_keys(document, npu_decode_fields), NULL))
    npu_decode_section_read(&self->decode, decode);
  suit_decoder(self);
  return read_audio(self, npu_node_get(root, "audio")) &&
         npu_node_check_keys(model, npu_field_keys(document, npu_mla_fields), npu_download_keys,
                             NPU_KEYS("inputs", "outputs"), NULL) &&
         check_entries(inputs, NPU_KEYS("name", "value")) &&
         check_entries(outputs, NPU_KEYS("name", "varies")) &&
         npu_model_section_open(&self->model, self->reader, model, "infer",
                                npu_contract_is_whole(inputs) && npu_contract_is_whole(outputs));
}

/* The builder fails only past a limit or for a name that it lacks, and these stages have neither.
 */
static SimaPluginStageSpec *begin(NpuShortForm *self, const gchar *id, const gchar *kernel,
                                  const NpuNode *origin) {
  return npu_builder_begin_stage(self->reader->builder, id, kernel, NULL, origin, NULL);
}

static void add_input(NpuShortForm *self, const NpuEnd *end, const gchar *source,
                      const sima_ev_tensor_desc *desc, gconstpointer value) {
  NpuTensorDraft draft = {.name = end->name,
                          .desc = source ? NULL : desc,
                          .origin = end->node,
                          .source_stage = source,
                          .source_tensor = end->name,
                          .optional = !source && npu_short_form_is_unfed(self, end),
                          .value = value};

  npu_builder_add_input(self->reader->builder, &draft, NULL);
}

static void add_output(NpuShortForm *self, const NpuEnd *end, const sima_ev_tensor_desc *desc) {
  NpuTensorDraft draft = {.name = end->name,
                          .desc = desc,
                          .origin = end->node,
                          .varies = end->varies && desc == &end->desc};

  npu_builder_add_output(self->reader->builder, &draft, NULL);
}

/* Whether @end passes between the model and another stage. */
static gboolean is_passed(const NpuShortForm *self, NpuDirection side, const NpuEnd *end) {
  return side == NPU_INPUT
             ? !npu_short_form_is_unfed(self, end)
             : !self->decode.node || !npu_state_find_output(&self->model.payload, end->name);
}

static gboolean find_host_form(const NpuShortForm *self, const NpuEnd *end,
                               sima_ev_tensor_desc *host) {
  GError *error = NULL;

  return npu_reader_accept(npu_tensor_host_form(&end->desc, host, &error),
                           end->node ? end->node : self->model.node, &error);
}

/* Adds a stage between the host's form of a side's tensors and the contract, if they differ.
 * @source is the stage that feeds it, and then the one that feeds the next. */
static gboolean add_conversion(NpuShortForm *self, NpuDirection side, const gchar **source) {
  const NpuEnds *ends = side == NPU_INPUT ? &self->inputs : &self->outputs;
  const gchar *id = side == NPU_INPUT ? "convert-input" : "convert-output";
  sima_ev_tensor_desc hosts[SIMA_EV_MAX_IO];
  SimaPluginStageSpec *row;
  guint steps = 0;

  for (guint i = 0; i < ends->count; i++) {
    const sima_ev_tensor_desc *device = &ends->ends[i].desc;

    if (!find_host_form(self, &ends->ends[i], &hosts[i]))
      return FALSE;
    if (is_passed(self, side, &ends->ends[i]))
      steps |= side == NPU_INPUT ? npu_conversion_steps(&hosts[i], device)
                                 : npu_conversion_steps(device, &hosts[i]);
  }
  if (steps == 0)
    return TRUE;
  row = begin(self, id, npu_kernel_kind_for_steps(steps)->name, self->model.node);
  if (side == NPU_INPUT)
    *(SimaPluginQuantLikeStagePayload *)npu_stage_quant_payload(row) = self->preprocess.quant;
  for (guint i = 0; i < ends->count; i++) {
    if (!is_passed(self, side, &ends->ends[i]))
      continue;
    add_input(self, &ends->ends[i], *source, &hosts[i], NULL);
    add_output(self, &ends->ends[i], side == NPU_INPUT ? &ends->ends[i].desc : &hosts[i]);
  }
  npu_builder_end_stage(self->reader->builder);
  npu_builder_note(self->reader->builder, id, "inserted, since the model %s no dense float32",
                   side == NPU_INPUT ? "reads" : "writes");
  *source = id;
  return TRUE;
}

static gboolean can_write_directly(const NpuShortForm *self) {
  g_autoptr(NpuPreprocess) trial =
      npu_preprocess_new(&self->preprocess, &self->picture->desc, 1, NULL);

  return self->reader->fuse_input && trial;
}

/* What must be done to @end's bytes on the host's side, as a kernel's name; or NULL. */
static const gchar *name_conversion(const NpuEnd *ends, guint count, NpuDirection side) {
  guint steps = 0;

  for (guint i = 0; i < count; i++) {
    sima_ev_tensor_desc host;

    if (npu_tensor_host_form(&ends[i].desc, &host, NULL))
      steps |= side == NPU_INPUT ? npu_conversion_steps(&host, &ends[i].desc)
                                 : npu_conversion_steps(&ends[i].desc, &host);
  }
  return steps == 0 ? NULL : npu_kernel_kind_for_steps(steps)->name;
}

static gboolean add_preprocess(NpuShortForm *self, const gchar **source) {
  const NpuEnd *picture = self->picture;
  const NpuNode *place = self->preprocess_node ? self->preprocess_node : self->model.node;
  const gchar *fused = name_conversion(picture, 1, NPU_INPUT);
  g_autofree gchar *axes = npu_tensor_axes_string(&picture->desc);
  SimaPluginStageSpec *row;
  sima_ev_tensor_desc host;
  gboolean direct;

  if (!npu_picture_fit(self->reader, "preprocess", self->preprocess_node, place, picture->name,
                       &picture->desc, !npu_node_get(picture->node, "scale"), &self->preprocess))
    self->preprocess.color =
        npu_shape_get(&picture->desc.logical, SIMA_EV_AXIS_C) == 3 ? NPU_COLOR_RGB : NPU_COLOR_GRAY;
  if (!find_host_form(self, picture, &host))
    return FALSE;
  direct = !fused || can_write_directly(self);
  row = begin(self, "preprocess", "preproc", place);
  row->payload.processcvu = self->preprocess;
  if (!direct)
    row->payload.processcvu.quant = (SimaPluginQuantLikeStagePayload){0};
  add_output(self, picture, direct ? &picture->desc : &host);
  npu_builder_end_stage(self->reader->builder);
  if (!npu_node_get(picture->node, "axes"))
    npu_builder_note(self->reader->builder, "preprocess", "detected the axis order %s", axes);
  if (direct && fused)
    npu_builder_note(self->reader->builder, "preprocess", "%s is fused into this pass", fused);
  *source = "preprocess";
  return direct || add_conversion(self, NPU_INPUT, source);
}

static gboolean add_window(NpuShortForm *self, const gchar **source) {
  sima_ev_tensor_desc host;

  if (!find_host_form(self, self->sound, &host))
    return FALSE;
  begin(self, "window", "window", self->audio_node)->payload.window = self->window;
  add_output(self, self->sound, &host);
  npu_builder_end_stage(self->reader->builder);
  *source = "window";
  return TRUE;
}

static gboolean add_infer(NpuShortForm *self, const gchar *source) {
  SimaPluginStageSpec *row = begin(self, "infer", "infer", self->model.node);

  row->payload.processmla = self->model.payload;
  for (guint i = 0; i < self->inputs.count; i++) {
    const NpuEnd *end = &self->inputs.ends[i];
    const NpuNode *stated = npu_node_get(end->node, "value");
    gconstpointer value = stated ? npu_read_constant(stated, &end->desc) : NULL;

    if (stated && !value)
      return FALSE;
    add_input(self, end, is_passed(self, NPU_INPUT, end) ? source : NULL, &end->desc, value);
  }
  for (guint i = 0; i < self->outputs.count; i++)
    add_output(self, &self->outputs.ends[i], &self->outputs.ends[i].desc);
  npu_builder_end_stage(self->reader->builder);
  return !self->model.emulated || npu_model_section_verify(&self->model, self->reader);
}

static gboolean add_decode(NpuShortForm *self, const gchar *source) {
  SimaPluginStageSpec *row = begin(self, "decode", "boxdecode", self->decode.node);
  const gchar *fused = name_conversion(self->outputs.ends, self->outputs.count, NPU_OUTPUT);
  sima_ev_strided_desc canvas = (self->picture ? self->picture : self->inputs.ends)->desc.logical;

  for (guint i = 0; i < self->outputs.count; i++) {
    if (is_passed(self, NPU_OUTPUT, &self->outputs.ends[i]))
      add_input(self, &self->outputs.ends[i], source, NULL, NULL);
  }
  if (self->picture)
    npu_decode_require_mapping(row);
  if (!npu_decode_section_plan(&self->decode, self->reader, row,
                               npu_picture_name_axes(&canvas) ? &canvas : NULL, self->model.model))
    return FALSE;
  if (fused && self->reader->fuse_output)
    npu_builder_note(self->reader->builder, "decode",
                     "reads the heads as the engine leaves them, with no %s", fused);
  npu_builder_end_stage(self->reader->builder);
  return TRUE;
}

static gboolean add_stages(NpuShortForm *self) {
  const gchar *source = NULL;

  if ((self->sound && !add_window(self, &source)) ||
      !(self->picture ? add_preprocess(self, &source) : add_conversion(self, NPU_INPUT, &source)) ||
      !add_infer(self, source))
    return FALSE;
  source = "infer";
  if (!(self->decode.node && self->reader->fuse_output) &&
      !add_conversion(self, NPU_OUTPUT, &source))
    return FALSE;
  return !self->decode.node || add_decode(self, source);
}

gboolean npu_read_short_form(NpuReader *reader) {
  g_autofree NpuShortForm *self = g_new0(NpuShortForm, 1);
  gboolean complete;

  self->reader = reader;
  complete = read_sections(self) && npu_short_form_read_contract(self) && add_stages(self);
  npu_decode_section_clear(&self->decode);
  npu_model_section_clear(&self->model);
  return complete;
}
