#include "manifest/read/decode.h"

#include "manifest/read/meaning.h"
#include "manifest/read/tensor.h"
#include "runtime/stage/row.h"

typedef struct {
  sima_ev_tensor_desc descs[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];
  guint count;
} Heads;

static gboolean read_type(const NpuNode *section, SimaPluginBoxDecodeStagePayload *payload) {
  const NpuNode *type = npu_node_require(section, "type", "yolov8");
  GError *error = NULL;
  NpuDecodeLimits limits;
  guint index;

  if (!type || !npu_reader_accept(npu_decoder_load_module(type->text, &error), type, &error))
    return FALSE;

  g_autofree const gchar **types = npu_decoder_list_types();
  if (!npu_node_choice(type, types, &index))
    return FALSE;
  limits = npu_decoder_get_default_limits(types[index]);
  payload->decode_type = types[index];
  payload->threshold = limits.threshold;
  payload->nms_iou = limits.nms_iou;
  payload->top_k = limits.top_k;
  return TRUE;
}

static gboolean is_type(const NpuDecodeSection *self, const gchar *type) {
  return g_strcmp0(self->payload.decode_type, type) == 0;
}

static gboolean has_background(const gchar *type) {
  return g_strcmp0(type, "ssd") == 0 || g_strcmp0(type, "ultraface") == 0 ||
         g_strcmp0(type, "retinaface") == 0;
}

void npu_decode_section_read(NpuDecodeSection *self, const NpuNode *node) {
  const NpuNode *labels = npu_node_get(node, "labels");
  const NpuNode *priors = npu_node_get(node, "priors");
  const NpuNode *anchors = npu_node_get(node, "anchors");
  const NpuNode *heads = npu_node_get(node, "heads");

  *self = (NpuDecodeSection){node, .labels = g_array_new(FALSE, FALSE, sizeof(NpuLabels))};
  npu_fields_init(npu_decode_fields, &self->payload);
  self->sound = read_type(node, &self->payload);
  if (anchors && anchors->text)
    self->sound = npu_node_fail(anchors, "must be a list of widths and heights\n"
                                         "hint: a file of an SSD's anchors goes under \"priors\"");
  npu_read_fields(node, npu_decode_fields, &self->payload);
  if (heads && !npu_read_heads(heads, &self->payload))
    self->sound = FALSE;
  if (labels &&
      !((is_type(self, "ctc") ? npu_read_alphabet : npu_read_labels)(labels, self->labels) &&
        npu_labels_charge(labels, self->labels)))
    g_array_set_size(self->labels, 0);
  if (priors && !npu_read_priors(priors, &self->payload))
    self->sound = FALSE;
}

void npu_decode_section_clear(NpuDecodeSection *self) {
  g_clear_pointer(&self->labels, g_array_unref);
}

static NpuDecoder *try_classes(const NpuDecodeSection *self, const Heads *heads, guint classes,
                               GError **error) {
  SimaPluginBoxDecodeStagePayload payload = self->payload;

  payload.num_classes = classes;
  return npu_decoder_new(&payload, heads->descs, heads->names, heads->count, error);
}

/* With @classes of 0, any labels fit. */
static const NpuLabels *find_labels(const GArray *choices, guint classes) {
  for (guint i = 0; i < choices->len; i++) {
    if (classes == 0 || g_array_index(choices, NpuLabels, i).length == classes)
      return &g_array_index(choices, NpuLabels, i);
  }
  return NULL;
}

static NpuDecoder *try_labels(const NpuDecodeSection *self, const Heads *heads,
                              const GArray *choices) {
  NpuDecoder *decoder = NULL;

  for (guint i = 0; !decoder && i < choices->len; i++)
    decoder = try_classes(self, heads, g_array_index(choices, NpuLabels, i).length, NULL);
  return decoder;
}

static guint count_classes(const NpuDecoder *decoder) {
  SimaPluginBoxDecodeStagePayload found = {0};

  npu_decoder_resolve(decoder, &found);
  return found.num_classes;
}

/* Whether the labels would do as well for another family, which the shapes favour. They then say
 * nothing for the stated one. */
static gboolean suit_a_rival(const NpuDecodeSection *self, const Heads *heads,
                             const GArray *choices) {
  g_autoptr(GArray) readings =
      npu_decoder_list_readings(&self->payload, heads->descs, heads->names, heads->count);
  NpuDecodeSection other = *self;

  if (readings->len == 0)
    return FALSE;
  other.payload.decode_type = g_array_index(readings, NpuReading, 0).type;

  g_autoptr(NpuDecoder) rival = try_classes(&other, heads, 0, NULL);
  guint classes = rival ? count_classes(rival) : 0;
  return classes > 0 && find_labels(choices, classes);
}

/* With no stated class count. A count of names can settle what the heads leave open, such as how
 * channels divide: first the manifest's labels, then those @stored in the model. */
static NpuDecoder *detect(const NpuDecodeSection *self, const Heads *heads, const GArray *stored,
                          GError **error) {
  g_autoptr(NpuDecoder) plain = try_classes(self, heads, 0, error);
  NpuDecoder *named = NULL;

  if (plain ? !find_labels(self->labels, count_classes(plain))
            : !suit_a_rival(self, heads, self->labels))
    named = try_labels(self, heads, self->labels);
  if (!plain && !named && !suit_a_rival(self, heads, stored))
    named = try_labels(self, heads, stored);
  return named ? named : g_steal_pointer(&plain);
}

static NpuDecoder *match_heads(const NpuDecodeSection *self, const Heads *heads,
                               const GArray *stored) {
  guint stated = self->payload.num_classes;
  GError *error = NULL;
  NpuDecoder *decoder =
      stated > 0 ? try_classes(self, heads, stated, &error) : detect(self, heads, stored, &error);
  g_autoptr(NpuDecoder) unstated =
      decoder || stated == 0 ? NULL : detect(self, heads, stored, NULL);

  if (unstated) {
    g_clear_error(&error);
    npu_node_fail(npu_node_get(self->node, "num-classes"),
                  "is %u, but the model's outputs hold %u classes\nhint: remove the key", stated,
                  count_classes(unstated));
    return NULL;
  }
  npu_reader_accept(decoder != NULL,
                    npu_node_place(self->node, self->payload.heads_len ? "heads" : "type"), &error);
  return decoder;
}

/* Ultralytics stores "[17, 3]": the keypoints, and the values of each. */
static void take_stored_keypoints(SimaPluginBoxDecodeStagePayload *payload, const NpuModel *model) {
  const gchar *shape = npu_model_get_metadata(model, "kpt_shape");
  guint64 count = shape && shape[0] ? g_ascii_strtoull(shape + 1, NULL, 10) : 0;

  if (!payload->num_keypoints && g_str_has_suffix(payload->decode_type, "-pose") &&
      count <= npu_field_find(npu_decode_fields, "num_keypoints")->max)
    payload->num_keypoints = (guint)count;
}

/* Matches the heads, and again if the model then tells more about them. */
static NpuDecoder *settle_decoder(NpuDecodeSection *self, NpuReader *reader,
                                  const SimaPluginStageSpec *row, const Heads *heads,
                                  const GArray *stored, NpuModel *model) {
  GError *error = NULL;
  gboolean learnt;

  if (model)
    take_stored_keypoints(&self->payload, model);

  g_autoptr(NpuDecoder) decoder = match_heads(self, heads, stored);
  /* A manifest that is already at fault is not worth the wait. */
  if (!decoder || !model || reader->document->n_faults > 0)
    return g_steal_pointer(&decoder);
  if (!npu_reader_accept(
          npu_find_meaning(reader, row, model, decoder, &self->payload, &learnt, &error),
          npu_node_place(self->node, "type"), &error))
    return NULL;
  return learnt ? match_heads(self, heads, stored) : g_steal_pointer(&decoder);
}

static void refuse_labels(const NpuDecodeSection *self, const Heads *heads, guint head,
                          guint classes) {
  NpuDocument *document = self->node->document;
  const NpuNode *node = npu_node_get(self->node, "labels");
  guint count = g_array_index(self->labels, NpuLabels, 0).length;
  const sima_ev_strided_desc *shape = &heads->descs[head].logical;
  const gchar *fix = "give one name for each class";

  if (classes == count + 1 && has_background(self->payload.decode_type))
    fix = "class 0 is the background, so put a name for it first";
  else if (count > 2 && g_str_has_prefix(self->payload.decode_type, "yolo") && heads->count == 1 &&
           shape->rank == 3 && shape->sizes[2] == 6)
    fix = "if its rows are corners, a score and a class, use \"type: postprocessed\"; "
          "otherwise give one name for each class";
  else if (classes == 80 || classes == 81 || classes == 90 || classes == 91)
    fix = "use \"labels: coco\"";
  else if (classes == 20 || classes == 21)
    fix = "use \"labels: voc\"";
  npu_node_fail(node,
                "has %u name%s, but output \"%s\" %s holds %u class%s\n"
                "hint: %s, or remove the key to take the names stored in the model",
                count, count == 1 ? "" : "s", heads->names[head], npu_shape_text(document, shape),
                classes, classes == 1 ? "" : "es", fix);
}

static void settle_labels(NpuDecodeSection *self, NpuReader *reader, const gchar *id,
                          const Heads *heads, guint head) {
  SimaPluginBoxDecodeStagePayload *payload = &self->payload;
  gboolean stated = npu_node_get(self->node, "labels") != NULL;

  if (payload->num_classes == 0 &&
      !npu_labels_choose_uncounted(self->node, g_str_has_prefix(payload->decode_type, "yolo"),
                                   self->labels))
    return;

  const NpuLabels *labels = find_labels(self->labels, payload->num_classes);
  if (labels) {
    payload->labels = labels->names;
    payload->labels_len = payload->num_classes = labels->length;
  } else if (stated && self->labels->len > 0) {
    refuse_labels(self, heads, head, payload->num_classes);
  }
  if (!stated && self->labels->len > 0)
    npu_builder_note(reader->builder, id,
                     labels ? "the labels are the names stored in the model"
                            : "the names stored in the model do not fit its classes");
}

/* An alphabet is not matched to a count of classes: the decoder adds a blank and a space to it. */
static gboolean take_alphabet(NpuDecodeSection *self, NpuReader *reader, const NpuModel *model) {
  const NpuNode *stated = npu_node_get(self->node, "labels");

  if (!stated && model)
    npu_alphabet_from_model(reader->document, model, self->labels);
  if (self->labels->len == 0)
    return reader->document->n_faults == 0 &&
           npu_node_fail(self->node, "needs the model's alphabet\nhint: under "
                                     "\"labels\", name a file with one character on each line");
  if (!stated && !npu_labels_charge(self->node, self->labels))
    return FALSE;
  self->payload.labels = g_array_index(self->labels, NpuLabels, 0).names;
  self->payload.labels_len = g_array_index(self->labels, NpuLabels, 0).length;
  g_array_set_size(self->labels, 0);
  return TRUE;
}

static gboolean take_canvas(NpuDecodeSection *self, const sima_ev_strided_desc *canvas) {
  SimaPluginBoxDecodeStagePayload *payload = &self->payload;

  if (canvas && payload->canvas_width == 0)
    payload->canvas_width = (guint)npu_shape_get(canvas, SIMA_EV_AXIS_W);
  if (canvas && payload->canvas_height == 0)
    payload->canvas_height = (guint)npu_shape_get(canvas, SIMA_EV_AXIS_H);
  if (canvas && payload->batch == 0 && npu_shape_get(canvas, SIMA_EV_AXIS_N) > 1)
    payload->batch = (guint)npu_shape_get(canvas, SIMA_EV_AXIS_N);
  if (is_type(self, "tensors") && (payload->canvas_width == 0 || payload->canvas_height == 0))
    payload->canvas_width = payload->canvas_height = 1;
  return (payload->canvas_width > 0 && payload->canvas_height > 0) ||
         npu_node_fail(self->node, "needs the size of the model's picture\nhint: add "
                                   "\"canvas-width\" and \"canvas-height\"");
}

gboolean npu_decode_section_plan(NpuDecodeSection *self, NpuReader *reader,
                                 SimaPluginStageSpec *row, const sima_ev_strided_desc *canvas,
                                 NpuModel *model) {
  SimaPluginBoxDecodeStagePayload *payload = &self->payload;
  Heads heads = {.count = row->logical_inputs_len};
  g_autoptr(NpuDecoder) decoder = NULL;
  g_autoptr(GArray) stored = g_array_new(FALSE, FALSE, sizeof(NpuLabels));
  g_autofree gchar *description = NULL;
  const SimaPluginStageSpec *entry = npu_stage_find_entry(npu_builder_get_table(reader->builder));
  guint faults = reader->document->n_faults;
  guint head;

  for (guint i = 0; i < heads.count; i++) {
    heads.descs[i] = npu_stage_input_desc(row, i, NULL);
    heads.names[i] = npu_stage_name(row, row->logical_inputs[i].name);
  }
  /* The results of sound have no place. */
  if (entry && npu_stage_is_window(entry))
    payload->canvas_width = payload->canvas_height = 1;
  if (is_type(self, "ctc") && !take_alphabet(self, reader, model))
    return FALSE;
  if (is_type(self, "image") && heads.count > 0)
    npu_find_picture_form(reader, row, payload);
  if (model && !is_type(self, "ctc"))
    npu_labels_from_model(reader->document, model, stored);
  if (!npu_labels_charge(self->node, stored))
    return FALSE;
  if (!npu_node_get(self->node, "labels"))
    g_array_append_vals(self->labels, stored->data, stored->len);
  decoder = take_canvas(self, canvas) && self->sound
                ? settle_decoder(self, reader, row, &heads, stored, model)
                : NULL;
  if (!decoder)
    return FALSE;
  description = npu_decoder_describe(decoder);
  npu_builder_note(reader->builder, row->logical_stage_id, "%s", description);
  head = npu_decoder_resolve(decoder, payload);
  npu_fields_adopt(npu_decode_fields, payload, reader->document->arena);
  settle_labels(self, reader, row->logical_stage_id, &heads, head);
  if (faults == reader->document->n_faults)
    npu_read_class_keys(self->node, payload);
  row->payload.boxdecode = *payload;
  return TRUE;
}

void npu_decode_require_mapping(SimaPluginStageSpec *row) {
  static const gchar *const mapping_fields[] = {
      "preproc_original_width", "preproc_original_height", "preproc_affine_m00",
      "preproc_affine_m01",     "preproc_affine_m02",      "preproc_affine_m10",
      "preproc_affine_m11",     "preproc_affine_m12",
  };

  row->required_preprocess_meta_fields = mapping_fields;
  row->required_preprocess_meta_fields_len = G_N_ELEMENTS(mapping_fields);
}
