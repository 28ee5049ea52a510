#include "runtime/base/cpu.h"
#include "runtime/decode/family.h"
#include "runtime/tensor/tensor.h"

enum {
  MAX_CANVAS = 16384,
  MAX_CLASSES = 1 << 20,
  NUMBERED_CLASSES = 1024, /* whose numbers are made into labels ahead of time */
};

#define REFUSE(error, ...) npu_fail(error, NPU_ERROR_INVALID, __VA_ARGS__)

static gboolean are_finite(const gfloat *values, guint count, gfloat least) {
  for (guint i = 0; i < count; i++) {
    if (!isfinite(values[i]) || values[i] < least)
      return FALSE;
  }
  return TRUE;
}

static gboolean check_geometry(const SimaPluginBoxDecodeStagePayload *payload, GError **error) {
  if (payload->strides_len > NPU_MAX_STRIDES)
    return REFUSE(error, "there are %u strides; the limit is %d", payload->strides_len,
                  NPU_MAX_STRIDES);
  for (guint i = 0; i < payload->strides_len; i++) {
    if (payload->strides[i] <= (i ? payload->strides[i - 1] : 0) ||
        payload->strides[i] > MAX_CANVAS)
      return REFUSE(error, "strides must rise, from 1 to at most %d\nhint: such as [8, 16, 32]",
                    MAX_CANVAS);
  }
  if (payload->anchors_len % 2 || !are_finite(payload->anchors, payload->anchors_len, G_MINFLOAT))
    return REFUSE(error, "anchors must be pairs of a positive width and height");
  if (payload->priors_len % 4 || !are_finite(payload->priors, payload->priors_len, -G_MAXFLOAT))
    return REFUSE(error, "each prior must be four numbers: centre y, centre x, height and width");
  if (!are_finite(payload->variances, 2, 0) || !are_finite(&payload->anchor_scale, 1, 0))
    return REFUSE(error, "variances and the anchor scale must be positive numbers");
  if (!are_finite(&payload->grow, 1, 0) ||
      !(payload->map_threshold >= 0 && payload->map_threshold <= 1))
    return REFUSE(error, "grow must be a positive number, and map-threshold from 0 to 1");
  if (!isfinite(payload->range[1] - payload->range[0]) ||
      (payload->range[0] == payload->range[1] && payload->range[0] != 0))
    return REFUSE(error, "the range must be two different numbers\nhint: such as [0, 1]");
  return TRUE;
}

static gboolean check_payload(const SimaPluginBoxDecodeStagePayload *payload, GError **error) {
  if (payload->canvas_width < 1 || payload->canvas_width > MAX_CANVAS ||
      payload->canvas_height < 1 || payload->canvas_height > MAX_CANVAS)
    return REFUSE(error,
                  "the model's input is %ux%u, but a decoder needs each side from 1 to %d"
                  "\nhint: state the size of the picture that the model is given",
                  payload->canvas_width, payload->canvas_height, MAX_CANVAS);
  if (payload->head_order > NPU_HEAD_ORDER_CHANNELS_FIRST ||
      payload->box_order > NPU_BOX_ORDER_YX || payload->box_units > NPU_BOX_UNITS_OFFSETS ||
      payload->scores > NPU_SCORES_SOFTMAX || payload->box_format > NPU_BOX_FORMAT_CENTER_SIZE ||
      payload->keypoint_units > NPU_BOX_UNITS_NORMALIZED ||
      payload->class_ids > NPU_CLASS_IDS_NONE ||
      payload->anchor_order > NPU_ANCHOR_ORDER_BY_ANCHOR ||
      payload->grid_step > NPU_GRID_STEP_EVEN || payload->overlaps > NPU_OVERLAPS_AVERAGE ||
      payload->blank > NPU_BLANK_LAST || payload->channel_order > NPU_CHANNEL_ORDER_BGR)
    return REFUSE(error, "an order, a format, a unit or the kind of scores is not a known one");
  if (MAX(payload->num_classes, payload->labels_len) > MAX_CLASSES ||
      payload->num_keypoints > NPU_MAX_KEYPOINTS)
    return npu_fail(error, NPU_ERROR_LIMIT, "a decoder takes at most %d classes and %d keypoints",
                    MAX_CLASSES, NPU_MAX_KEYPOINTS);
  if (payload->num_classes && payload->labels_len && payload->num_classes != payload->labels_len)
    return REFUSE(
        error, "there are %u labels, but %u classes are stated\nhint: give a label for each class",
        payload->labels_len, payload->num_classes);
  return check_geometry(payload, error);
}

static gboolean check_head(const sima_ev_tensor_desc *desc, GError **error) {
  if (!npu_tensor_validate(desc, error))
    return FALSE;
  if (desc->physical_kind == SIMA_EV_LAYOUT_OPAQUE)
    return REFUSE(error, "only its engine can read it");
  if (npu_tensor_count(desc) > NPU_MAX_HEAD_VALUES)
    return npu_fail(error, NPU_ERROR_LIMIT, "a decoder reads at most %u values",
                    NPU_MAX_HEAD_VALUES);
  return TRUE;
}

static gboolean is_listed(const gchar *name, const gchar *const *list, guint length) {
  for (guint i = 0; list && i < length; i++) {
    if (g_strcmp0(name, list[i]) == 0)
      return TRUE;
  }
  return FALSE;
}

static gboolean take_heads(NpuDecoder *self, const sima_ev_tensor_desc *descs,
                           const gchar *const *names, guint count, GError **error) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->stated;

  for (guint i = 0; i < stated->ignore_len; i++) {
    if (!is_listed(stated->ignore[i], names, count))
      return REFUSE(error,
                    "\"%s\" is to be ignored, but the model has no such output\nhint: without a "
                    "decode section, \"gst-npu check\" lists the outputs",
                    stated->ignore[i] ? stated->ignore[i] : "");
  }
  for (guint i = 0; i < count; i++) {
    const gchar *name = names && names[i] ? names[i] : "";

    if (is_listed(name, stated->ignore, stated->ignore_len))
      continue;
    self->heads[self->n_heads++] = (NpuHead){.name = g_strdup(name), .slot = i, .desc = descs[i]};
    if (!check_head(&descs[i], error)) {
      g_prefix_error(error, "output \"%s\" cannot be decoded: ", name);
      return FALSE;
    }
  }
  return self->n_heads > 0 || REFUSE(error, "every output is ignored");
}

/* With heads, but no family yet. */
static NpuDecoder *decoder_new(const SimaPluginBoxDecodeStagePayload *payload,
                               const sima_ev_tensor_desc *heads, const gchar *const *names,
                               guint n_heads, GError **error) {
  if (n_heads == 0 || n_heads > SIMA_EV_MAX_IO) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "a decoder reads 1 to %d outputs, not %u",
                SIMA_EV_MAX_IO, n_heads);
    return NULL;
  }
  if (!check_payload(payload, error))
    return NULL;

  NpuDecoder *self = g_new0(NpuDecoder, 1);
  self->stated = *payload;
  self->width = payload->canvas_width;
  self->height = payload->canvas_height;
  self->heads = g_new0(NpuHead, n_heads);
  self->description = g_ptr_array_new_with_free_func(g_free);
  self->labels = g_ptr_array_new();
  self->thresholds = g_array_new(FALSE, FALSE, sizeof(gfloat));
  self->hits = g_array_new(FALSE, FALSE, sizeof(NpuHit));
  self->candidates = g_array_new(FALSE, FALSE, sizeof(NpuCandidate));
  self->boxes = g_array_new(FALSE, FALSE, sizeof(NpuEdges));
  self->floats = g_array_new(FALSE, FALSE, sizeof(gfloat));
  self->nms = npu_nms_new();
  if (!take_heads(self, heads, names, n_heads, error))
    g_clear_pointer(&self, npu_decoder_free);
  return self;
}

void npu_decoder_free(NpuDecoder *self) {
  if (!self)
    return;
  npu_head_plan_clear(&self->plan);
  for (guint i = 0; i < self->n_heads; i++)
    npu_head_clear(&self->heads[i]);
  g_free(self->heads);
  g_free(self->priors);
  g_ptr_array_unref(self->description);
  g_ptr_array_unref(self->labels);
  g_array_unref(self->thresholds);
  g_array_unref(self->hits);
  g_array_unref(self->candidates);
  g_array_unref(self->boxes);
  g_array_unref(self->floats);
  npu_queue_clear(&self->queue);
  npu_nms_free(self->nms);
  if (self->free_state)
    self->free_state(self->state);
  g_free(self->row);
  g_free(self->slots);
  g_free(self);
}

static gboolean take_classes(NpuDecoder *self, GError **error) {
  SimaPluginBoxDecodeStagePayload *stated = &self->stated;
  guint classes = self->plan.n_classes ? self->plan.n_classes : npu_decoder_wanted_classes(self);
  guint limit = classes ? classes : MAX_CLASSES, count = stated->class_thresholds_len;

  if (count > limit || !are_finite(stated->class_thresholds, count, -G_MAXFLOAT))
    return REFUSE(error, "thresholds by class must be at most %u finite numbers", limit);
  for (guint i = 0; i < stated->keep_classes_len; i++) {
    if (stated->keep_classes[i] >= limit)
      return REFUSE(error, "class %u is to be kept, but classes run from 0 to %u",
                    stated->keep_classes[i], limit - 1);
    count = MAX(count, stated->keep_classes[i] + 1);
  }
  self->other_threshold = stated->keep_classes_len ? INFINITY : -1;
  for (guint i = 0; i < count; i++)
    g_array_append_val(self->thresholds, self->other_threshold);
  for (guint i = 0; i < (stated->keep_classes_len ? stated->keep_classes_len : count); i++) {
    guint id = stated->keep_classes_len ? stated->keep_classes[i] : i;
    g_array_index(self->thresholds, gfloat, id) =
        id < stated->class_thresholds_len ? stated->class_thresholds[id] : -1;
  }
  for (guint i = 0; i < MAX(stated->labels_len, MIN(classes, NUMBERED_CLASSES)); i++) {
    const gchar *label = i < stated->labels_len ? stated->labels[i] : NULL;
    g_ptr_array_add(self->labels, (gpointer)npu_intern_label(label, (gint)i));
  }
  if (self->plan.only_label && !stated->labels_len && classes == self->plan.first_class + 1)
    self->labels->pdata[classes - 1] = (gpointer)g_intern_string(self->plan.only_label);
  stated->num_classes = classes;
  return TRUE;
}

static gboolean check_order(const NpuDecoder *self, GError **error) {
  NpuHeadOrder stated = self->stated.head_order, found = npu_decoder_find_order(self);

  if (stated == NPU_HEAD_ORDER_AUTO || found == NPU_HEAD_ORDER_AUTO || stated == found)
    return TRUE;
  return REFUSE(error,
                "the stated head order does not fit: the outputs have their channels %s\nhint: "
                "remove it, so that it is detected",
                found == NPU_HEAD_ORDER_CHANNELS_FIRST ? "first" : "last");
}

/* The first stated key that the family does not take, or NULL. */
static const gchar *find_stray_key(const NpuDecoder *self) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->stated;
  guint keys = self->family->keys;

  if (!(keys & NPU_KEY_RANGE) && stated->range[0] != stated->range[1])
    return "range";
  if (!(keys & NPU_KEY_COLOR) && stated->channel_order)
    return "color";
  if (!(keys & NPU_KEY_TEXT_MAP) && (stated->grow > 0 || stated->map_threshold > 0))
    return stated->grow > 0 ? "grow" : "map-threshold";
  return !(keys & NPU_KEY_BLANK) && stated->blank ? "blank" : NULL;
}

static gboolean check_keys(const NpuDecoder *self, GError **error) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->stated;
  const gchar *stray = find_stray_key(self);

  if (stray)
    return REFUSE(error, "\"%s\" takes no \"%s\"\nhint: remove that key from the decode section",
                  self->family->name, stray);
  if (self->family != npu_described_families &&
      (stated->heads_len || stated->anchors_per_cell_len || stated->anchor_order ||
       stated->grid_step))
    return REFUSE(error,
                  "\"%s\" has its own heads, anchors-per-cell, anchor-order and grid-step\nhint: "
                  "remove those keys, or use \"type: described\"",
                  self->family->name);
  return TRUE;
}

static gboolean prepare(NpuDecoder *self, GError **error) {
  guint longest = self->plan.n_keypoints * self->plan.keypoint_values;

  if (npu_averages_overlaps(self) &&
      (self->plan.oriented || self->plan.prototypes || self->plan.run || self->plan.complete))
    return REFUSE(error,
                  "\"%s\" gives more than upright boxes and keypoints, which cannot be "
                  "averaged\nhint: remove \"overlaps\"",
                  self->family->name);
  for (guint i = 0; !self->plan.unread && i < self->n_heads; i++) {
    NpuHead *head = &self->heads[i];
    if (head->cells > NPU_MAX_HEAD_CELLS)
      return npu_fail(error, NPU_ERROR_LIMIT, "output \"%s\" has %u cells; the limit is %u",
                      head->name, head->cells, NPU_MAX_HEAD_CELLS);
    if (head->batch != self->heads[0].batch)
      return REFUSE(error, "output \"%s\" has a batch of %u, but \"%s\" has one of %u", head->name,
                    head->batch, self->heads[0].name, self->heads[0].batch);
    npu_head_prepare(head);
    longest = MAX(longest, head->channels);
  }
  for (guint i = 0; i < self->plan.levels->len; i++) {
    NpuField field = npu_level_scanned(self, npu_level(self, i));
    if (!field.head)
      continue;
    if (field.head->index.element > 4 || (npu_head_holds_integers(field.head) &&
                                          field.head->desc.quant.scheme == SIMA_EV_QUANT_NONE))
      return REFUSE(error,
                    "output \"%s\" holds scores as %s, which cannot be read as real numbers"
                    "\nhint: give that output's scale and zero point",
                    field.head->name, npu_dtype_name(field.head->desc.dtype));
    npu_level(self, i)->scan = npu_scan_new(&field, self->kernels);
  }
  self->row = g_new(gfloat, longest + 1);
  self->slots = g_new0(guint, self->plan.n_candidates);
  npu_lay_out_priors(self);
  return TRUE;
}

NpuDecoder *npu_decoder_new(const SimaPluginBoxDecodeStagePayload *payload,
                            const sima_ev_tensor_desc *heads, const gchar *const *names,
                            guint n_heads, GError **error) {
  if (!npu_decoder_load_module(payload->decode_type, error))
    return NULL;

  const NpuFamily *family = npu_family_find(payload->decode_type);
  if (!family) {
    g_autofree const gchar **types = npu_decoder_list_types();
    g_autofree gchar *list = g_strjoinv(", ", (gchar **)types);
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "there is no decoder \"%s\"\nhint: use one of %s",
                payload->decode_type ? payload->decode_type : "", list);
    return NULL;
  }
  const NpuKernels *kernels = npu_get_kernels(error);
  g_autoptr(NpuDecoder) self = kernels ? decoder_new(payload, heads, names, n_heads, error) : NULL;
  if (!self)
    return NULL;
  self->family = family;
  self->kernels = &kernels->scan;
  self->map_kernels = &kernels->maps;
  if (!check_keys(self, error) || !npu_decoder_match(self, error) || !check_order(self, error) ||
      !take_classes(self, error) || !prepare(self, error) || !npu_settle_from_plan(self, error))
    return NULL;
  return g_steal_pointer(&self);
}

GArray *npu_decoder_list_readings(const SimaPluginBoxDecodeStagePayload *payload,
                                  const sima_ev_tensor_desc *heads, const gchar *const *names,
                                  guint n_heads) {
  g_autoptr(NpuDecoder) self = decoder_new(payload, heads, names, n_heads, NULL);
  return self ? npu_decoder_rank(self) : g_array_new(FALSE, FALSE, sizeof(NpuReading));
}

/* Logits for the family's only function stay "logits". */
static NpuScores resolve_scores(const NpuDecoder *self) {
  const NpuHeadPlan *plan = &self->plan;
  NpuScores found = npu_settled(self, NPU_ASK_SCORES);

  if (!found || !npu_decoder_find_scores(self) || (plan->scores && plan->logits))
    return plan->scores;
  return found == plan->logits ? NPU_SCORES_LOGITS : found;
}

guint npu_decoder_resolve(const NpuDecoder *self, SimaPluginBoxDecodeStagePayload *payload) {
  const NpuHeadPlan *plan = &self->plan;
  const NpuField *scores = npu_decoder_find_scores(self);

  payload->num_classes = plan->n_classes ? plan->n_classes : self->stated.num_classes;
  payload->head_order = npu_decoder_find_order(self);
  payload->box_units = npu_settled(self, NPU_ASK_BOX_UNITS);
  payload->scores = resolve_scores(self);
  if (plan->either_format)
    payload->box_format = npu_settled(self, NPU_ASK_BOX_FORMAT);
  if (npu_keypoints_need_units(self) && payload->box_units == NPU_BOX_UNITS_NORMALIZED)
    payload->keypoint_units = npu_settled(self, NPU_ASK_KEYPOINT_UNITS);
  if (plan->questions[NPU_ASK_KEYPOINT_UNITS].weigh)
    payload->keypoint_units = npu_settled(self, NPU_ASK_KEYPOINT_UNITS);
  if (plan->questions[NPU_ASK_BLANK].weigh)
    payload->blank = npu_settled(self, NPU_ASK_BLANK);
  if (plan->place_ids)
    payload->class_ids = npu_settled(self, NPU_ASK_CLASS_IDS);
  return (scores ? scores->head : self->heads)->slot;
}

gboolean npu_decoder_locates(const NpuDecoder *self) {
  return !self->family->boxless;
}

NpuBboxParts npu_decoder_get_bbox_parts(const NpuDecoder *self) {
  return (self->plan.n_keypoints ? NPU_BBOX_POSE : 0) |
         (self->plan.prototypes ? NPU_BBOX_MASKS : 0);
}

static NpuMapping find_mapping(const NpuDecoder *self, const NpuPreprocessMeta *meta) {
  if (!meta)
    return (NpuMapping){1, 1, 0, 0, (gint)self->width, (gint)self->height};
  return (NpuMapping){meta->affine[0], meta->affine[4],      meta->affine[2],
                      meta->affine[5], meta->original_width, meta->original_height,
                      meta->affine[1], meta->affine[3]};
}

/* The part of the canvas that may show the frame. */
static NpuEdges find_frame(const NpuMapping *to, const NpuPreprocessMeta *meta) {
  if (meta && npu_mapping_turns(to))
    return (NpuEdges){meta->pad_left, meta->pad_top, meta->pad_left + meta->scaled_width,
                      meta->pad_top + meta->scaled_height};
  return (NpuEdges){-to->offset_x / to->scale_x, -to->offset_y / to->scale_y,
                    (to->width - to->offset_x) / to->scale_x,
                    (to->height - to->offset_y) / to->scale_y};
}

/* Whether the pictures of a batch share one list. */
static gboolean shares_rows(const NpuDecoder *self) {
  return self->plan.unread || (self->plan.count.head && self->plan.count.head->cells > 1) ||
         (self->plan.levels->len && npu_level(self, 0)->fields[NPU_ROLE_BATCH_INDEX].head);
}

NpuResult *npu_decoder_run(NpuDecoder *self, const gconstpointer *segments, guint item,
                           const NpuPreprocessMeta *meta, const NpuDecodeLimits *limits,
                           GError **error) {
  NpuMapping to = find_mapping(self, meta);

  g_return_val_if_fail(item < self->heads[0].batch || shares_rows(self), npu_result_new());
  g_return_val_if_fail(to.scale_x * to.scale_y > to.skew_x * to.skew_y, npu_result_new());
  for (guint i = 0; i < self->n_heads; i++) {
    NpuHead *head = &self->heads[i];
    head->data = (const guint8 *)segments[head->slot] + head->desc.storage.storage_offset_bytes;
    head->item = MIN(item, head->batch - 1);
  }
  self->item = item;
  self->limits = *limits;
  self->frame = find_frame(&to, meta);
  g_array_set_size(self->candidates, 0);
  g_array_set_size(self->boxes, 0);
  self->meta = meta;
  if (!npu_settle_from_frame(self, NPU_ASK_CLASS_IDS, NPU_ASK_SCORES, error))
    return NULL;

  NpuResult *result = self->plan.run ? self->plan.run(self, error) : npu_detect(self, error);
  if (result)
    npu_result_map(result, &to);
  return result;
}
