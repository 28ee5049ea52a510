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
  gfloat *rows[SIMA_EV_MAX_IO]; /* while decoding */
};

static gboolean collect(NpuDecoder *self, GError **error) {
  const Custom *custom = (const Custom *)self->family;
  NpuHeads heads = {self};
  guint total = 0;

  for (guint i = 0; i < self->n_heads; i++)
    total += self->heads[i].channels;
  g_array_set_size(self->floats, total);
  for (guint i = 0, at = 0; i < self->n_heads; at += self->heads[i++].channels)
    heads.rows[i] = &g_array_index(self->floats, gfloat, at);
  g_array_set_size(self->boxes, 0);
  custom->decode(&heads, custom->user_data);
  return TRUE;
}

static NpuEdges get_box(const NpuDecoder *self, const NpuCandidate *candidate) {
  return g_array_index(self->boxes, NpuEdges, candidate->index);
}

static NpuFit match(NpuDecoder *self, guint reading) {
  const Custom *custom = (const Custom *)self->family;
  g_autoptr(GError) error = NULL;

  for (guint i = 0; i < self->n_heads; i++) {
    NpuHead *head = &self->heads[i];
    gint last = (gint)head->desc.logical.rank - 1;
    npu_head_set_axes(head, head->batch_axis, last == head->batch_axis ? -1 : last);
  }
  if (!custom->check(&(NpuHeads){self}, &self->plan.n_classes, custom->user_data, &error)) {
    self->plan.problem = error ? g_strdup(error->message) : NULL;
    return NPU_FIT_NONE;
  }
  self->plan.units = NPU_BOX_UNITS_PIXELS;
  self->plan.collect = collect;
  self->plan.get_box = get_box;
  return NPU_FIT_CERTAIN;
}

gboolean npu_decoder_register(const gchar *type, NpuDecoderCheckFunc check, NpuDecoderFunc decode,
                              gpointer user_data, GError **error) {
  g_return_val_if_fail(type && *type && check && decode, FALSE);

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

  g_return_val_if_fail(heads->rows[0] && row < head->cells, NULL);
  npu_head_read(head, row, 0, head->channels, heads->rows[output]);
  return heads->rows[output];
}

void npu_heads_add_box(NpuHeads *heads, gfloat x, gfloat y, gfloat width, gfloat height,
                       gfloat score, gint class_id) {
  NpuDecoder *decoder = heads->decoder;
  guint classes = decoder->stated.num_classes, before = decoder->candidates->len;
  NpuEdges box = {x, y, x + width, y + height};

  g_return_if_fail(heads->rows[0]);
  if (!isfinite(score) || class_id < 0 || (classes && (guint)class_id >= classes))
    return;
  npu_offer(decoder, &(NpuCandidate){score, decoder->boxes->len, class_id});
  if (decoder->candidates->len > before)
    g_array_append_val(decoder->boxes, box);
}
