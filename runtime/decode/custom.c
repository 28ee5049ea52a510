/* Families that an application registers. */
#include <npu/decoder.h>

#include "runtime/decode/family.h"

typedef struct {
  NpuFamily family;
  NpuDecoderCheckFunc check;
  NpuDecoderFunc decode;
  gpointer user_data;
} Custom;

struct NpuHeads {
  NpuDecoder *decoder;
  /* While decoding. */
  gfloat *rows[SIMA_EV_MAX_IO];
  NpuResult *offered, *given;
  GError *error;
};

static gboolean collect(NpuDecoder *self, GError **error) {
  const NpuHeads *heads = self->state;

  self->plan.oriented = FALSE;
  for (guint i = 0; i < heads->offered->detections->len; i++) {
    const NpuDetection *offer = heads->offered->detections->pdata[i];
    const NpuBox *box = &offer->box;

    npu_offer_box(
        self, &(NpuEdges){box->x, box->y, box->x + box->width, box->y + box->height, offer->angle},
        CLAMP(offer->score, 0, G_MAXFLOAT), (guint)offer->class_id);
    self->plan.oriented |= offer->oriented;
  }
  return TRUE;
}

static void complete(NpuDecoder *self, const NpuCandidate *candidate, NpuDetection *detection) {
  const NpuHeads *heads = self->state;
  const NpuDetection *offer = heads->offered->detections->pdata[candidate->index];

  detection->label = offer->label;
  detection->oriented = offer->oriented;
  detection->tracked = offer->tracked;
  detection->track = offer->track;
  npu_detection_set_keypoints(detection, (const gfloat *)offer->keypoints, 3 * offer->n_keypoints);
  npu_detection_set_mask(detection, offer->mask);
  detection->result = offer->result ? npu_result_copy(offer->result) : NULL;
}

/* A decoder that sets no result is a detector, even when it finds nothing. */
static NpuResult *finish(NpuDecoder *self, const NpuHeads *heads, GError **error) {
  if (heads->error) {
    g_propagate_prefixed_error(error, g_error_copy(heads->error),
                               "decoder \"%s\" failed: ", self->family->name);
    return NULL;
  }

  g_autoptr(NpuResult) found = npu_detect(self, error);
  if (!found || !heads->given)
    return g_steal_pointer(&found);
  if (heads->given->detections || heads->offered->detections->len)
    npu_result_merge(heads->given, found);
  return npu_result_ref(heads->given);
}

static NpuResult *run(NpuDecoder *self, GError **error) {
  const Custom *custom = (const Custom *)self->family;
  NpuHeads heads = {self, .offered = npu_result_new_detections()};
  guint total = 0;

  for (guint i = 0; i < self->n_heads; i++)
    total += self->heads[i].channels;
  g_array_set_size(self->floats, total);
  for (guint i = 0, at = 0; i < self->n_heads; at += self->heads[i++].channels)
    heads.rows[i] = &g_array_index(self->floats, gfloat, at);
  custom->decode(&heads, custom->user_data);

  self->state = &heads;
  NpuResult *result = finish(self, &heads, error);
  self->state = NULL;
  npu_result_unref(heads.offered);
  g_clear_pointer(&heads.given, npu_result_unref);
  g_clear_error(&heads.error);
  return result;
}

static NpuRating match(NpuDecoder *self, guint reading) {
  const Custom *custom = (const Custom *)self->family;
  g_autoptr(GError) error = NULL;

  for (guint i = 0; i < self->n_heads; i++) {
    NpuHead *head = &self->heads[i];
    gint last = (gint)head->desc.logical.rank - 1;
    gint batch_axis =
        last >= 0 && self->stated.batch > 1 && head->desc.logical.sizes[0] == self->stated.batch
            ? 0
            : head->batch_axis;

    npu_head_set_axes(head, batch_axis, last == batch_axis ? -1 : last);
  }
  if (custom->check &&
      !custom->check(&(NpuHeads){self}, &self->plan.n_classes, custom->user_data, &error)) {
    self->plan.problem = error ? g_strdup(error->message) : NULL;
    return NPU_FIT_NONE;
  }
  self->plan.units = NPU_BOX_UNITS_PIXELS;
  self->plan.collect = collect;
  self->plan.get_box = npu_get_offered_box;
  self->plan.complete = complete;
  self->plan.run = run;
  return NPU_FIT_CERTAIN;
}

gboolean npu_decoder_register(const gchar *type, NpuDecoderCheckFunc check, NpuDecoderFunc decode,
                              gpointer user_data, GError **error) {
  g_return_val_if_fail(type && *type && decode, FALSE);

  Custom *custom = g_new(Custom, 1);
  *custom = (Custom){{g_intern_string(type), "other outputs", match, 1, .unlisted = TRUE},
                     check,
                     decode,
                     user_data};
  if (npu_family_add(&custom->family))
    return TRUE;
  g_free(custom);
  return npu_fail(error, NPU_ERROR_INVALID, "there is already a decoder \"%s\"", type);
}

gboolean npu_decoder_register_full(const gchar *type, NpuDecoderFunc decode, gpointer user_data,
                                   GDestroyNotify destroy, GError **error) {
  gboolean registered = npu_decoder_register(type, NULL, decode, user_data, error);

  if (!registered && destroy)
    destroy(user_data);
  return registered;
}

guint npu_heads_get_width(const NpuHeads *heads) {
  return heads->decoder->width;
}

guint npu_heads_get_height(const NpuHeads *heads) {
  return heads->decoder->height;
}

guint npu_heads_get_n_outputs(const NpuHeads *heads) {
  return heads->decoder->n_heads;
}

static const NpuHead *get_head(const NpuHeads *self, guint output) {
  static const NpuHead none;

  g_return_val_if_fail(output < self->decoder->n_heads, &none);
  return &self->decoder->heads[output];
}

const gchar *npu_heads_get_name(const NpuHeads *heads, guint output) {
  return get_head(heads, output)->name;
}

const sima_ev_tensor_desc *npu_heads_get_tensor(const NpuHeads *heads, guint output) {
  return &get_head(heads, output)->desc;
}

guint npu_heads_get_n_rows(const NpuHeads *heads, guint output) {
  return get_head(heads, output)->cells;
}

guint npu_heads_get_row_length(const NpuHeads *heads, guint output) {
  return get_head(heads, output)->channels;
}

const gfloat *npu_heads_read_row(NpuHeads *heads, guint output, guint row) {
  const NpuHead *head = get_head(heads, output);

  g_return_val_if_fail(heads->offered && row < head->cells, NULL);
  npu_head_read(head, row, 0, head->channels, heads->rows[output]);
  return heads->rows[output];
}

NpuArray *npu_heads_get_array(NpuHeads *heads, guint output) {
  g_return_val_if_fail(heads->offered && output < heads->decoder->n_heads, NULL);

  return npu_share_head(heads->decoder, get_head(heads, output),
                        heads->error ? NULL : &heads->error);
}

const gchar *npu_heads_get_label(const NpuHeads *heads, guint class_id) {
  return npu_decoder_label(heads->decoder, class_id);
}

gfloat npu_heads_get_threshold(const NpuHeads *heads, guint class_id) {
  return npu_threshold_for(heads->decoder, class_id);
}

NpuDetection *npu_heads_add_box(NpuHeads *heads, gfloat x, gfloat y, gfloat width, gfloat height,
                                gfloat score, gint class_id) {
  const NpuDecoder *decoder = heads->decoder;
  guint classes = decoder->stated.num_classes;

  g_return_val_if_fail(heads->offered, NULL);
  if (!isfinite(score) || class_id < 0 || (classes && (guint)class_id >= classes) ||
      score <= npu_threshold_for(decoder, class_id))
    return NULL;
  return npu_result_append(heads->offered, &(NpuDetection){{x, y, width, height},
                                                           score,
                                                           class_id,
                                                           npu_decoder_label(decoder, class_id)});
}

void npu_heads_set_result(NpuHeads *heads, const NpuResult *result) {
  g_return_if_fail(heads->offered && result);

  g_clear_pointer(&heads->given, npu_result_unref);
  heads->given = npu_result_copy(result);
}

void npu_heads_fail(NpuHeads *heads, const gchar *message) {
  g_return_if_fail(heads->offered && message);

  if (!heads->error)
    g_set_error_literal(&heads->error, NPU_ERROR, NPU_ERROR_FAILED, message);
}
