/* A head as an array of a result, in the memory that it came in if that can be borrowed. */
#include "runtime/decode/family.h"
#include "runtime/model/form.h"

void npu_decoder_set_lender(NpuDecoder *self, NpuLendFunc lend, gpointer data) {
  self->lend = lend;
  self->lender = data;
}

/* Narrows @desc to the picture in hand. An output with no batch axis belongs to every picture. */
static gboolean take_item(const NpuDecoder *self, sima_ev_tensor_desc *desc, GError **error) {
  guint64 nbytes = desc->storage.nbytes;

  desc->storage.addr = 0;
  if (self->stated.batch < 2 || !desc->logical.rank || desc->logical.sizes[0] != self->stated.batch)
    return TRUE;
  if (!npu_form_slice(desc, MIN(self->item, self->stated.batch - 1), 1, error))
    return FALSE;
  desc->storage.storage_offset_bytes += (gint64)desc->storage.addr;
  desc->storage.nbytes = MIN(desc->storage.nbytes, nbytes - desc->storage.addr);
  desc->storage.addr = 0;
  return TRUE;
}

NpuArray *npu_share_head(const NpuDecoder *self, const NpuHead *head, GError **error) {
  static const gdouble canvas[6] = {1, 0, 0, 0, 1, 0};
  sima_ev_tensor_desc desc = head->desc;

  if (!take_item(self, &desc, error)) {
    g_prefix_error(error, "output \"%s\" cannot be attached: ", head->name);
    return NULL;
  }

  g_autoptr(GBytes) segment = self->lend ? self->lend(head->slot, self->lender) : NULL;
  if (!segment) {
    gint64 start = desc.storage.storage_offset_bytes - head->desc.storage.storage_offset_bytes;

    segment = g_bytes_new(head->data + start, desc.storage.nbytes);
    desc.storage.storage_offset_bytes = 0;
  }
  /* A model that takes no picture has a canvas of one pixel. */
  return npu_array_new_from_tensor(&desc, segment, self->width * self->height > 1 ? canvas : NULL,
                                   error);
}

gboolean npu_attach_head(const NpuDecoder *self, const NpuHead *head, NpuResult *result,
                         GError **error) {
  g_autoptr(NpuArray) array = npu_share_head(self, head, error);

  if (array)
    npu_result_set_array(result, head->name, array);
  return array != NULL;
}
