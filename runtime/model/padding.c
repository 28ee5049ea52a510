#include "runtime/model/padding.h"

#include "runtime/model/form.h"
#include "runtime/tensor/tensor.h"

gboolean npu_list_plan_padding(const sima_ev_tensor_desc *list, const sima_ev_strided_desc *room,
                               sima_ev_tensor_desc *padded, GError **error) {
  guint n_shorter = 0;
  gboolean fits = list->logical.rank == room->rank;
  for (guint axis = 0; fits && axis < room->rank; axis++) {
    n_shorter += list->logical.sizes[axis] < room->sizes[axis];
    fits = list->logical.sizes[axis] <= room->sizes[axis];
  }
  *padded = *list;
  if (!npu_tensor_set_shape(padded, room->rank, room->sizes, error))
    return FALSE;
  if (npu_form_is_empty(list) || (fits && n_shorter <= 1))
    return TRUE;
  g_autofree gchar *made = npu_tensor_describe(list), *most = npu_tensor_describe(padded);
  return npu_fail(
      error, NPU_ERROR_LIMIT,
      "it came out as %s, which does not fit in %s\n"
      "hint: under the manifest's \"outputs\", give each list a \"shape\" with more rows",
      made, most);
}

/* An integer of up to 32 bits, little-endian, is the start of its zero point's bytes. */
static void fill_with_zero(const sima_ev_tensor_desc *desc) {
  const gint32 zero =
      desc->quant.scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE ? desc->quant.zero_point : 0;
  const gsize element = npu_dtype_size(desc->dtype);
  guint8 *data = npu_tensor_data(desc);
  memset(data, 0, desc->storage.nbytes);
  for (gsize at = 0; zero != 0 && at < desc->storage.nbytes; at += element)
    memcpy(data + at, &zero, MIN(element, sizeof zero));
}

void npu_list_pad(const sima_ev_tensor_desc *list, const sima_ev_tensor_desc *padded) {
  gsize run = npu_dtype_size(list->dtype), pitch = run;
  fill_with_zero(padded);
  if (npu_form_is_empty(list))
    return;
  for (guint axis = list->logical.rank; axis-- > 0 && run == pitch;) {
    run *= list->logical.sizes[axis];
    pitch *= padded->logical.sizes[axis];
  }
  for (gsize i = 0; i < padded->storage.nbytes / pitch; i++)
    memcpy((guint8 *)npu_tensor_data(padded) + i * pitch,
           (const guint8 *)npu_tensor_data(list) + i * run, run);
}
