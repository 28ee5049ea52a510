#include "tests/decode/heads.h"

Heads heads_new(const gchar *type, guint width, guint height) {
  return (Heads){{.decode_type = type, .canvas_width = width, .canvas_height = height},
                 {0.3f, 0.45f, 100}};
}

void heads_clear(Heads *self) {
  while (self->count > 0)
    g_free(self->data[--self->count]);
}

gfloat *heads_add_shape(Heads *self, const gchar *name, const gchar *axes, const gint64 *sizes) {
  sima_ev_tensor_desc *desc = &self->descs[self->count];
  guint rank = 0;

  while (sizes[rank])
    rank++;
  ck_assert(npu_tensor_init(desc, SIMA_EV_DTYPE_FP32, rank, sizes, axes, NULL));
  self->names[self->count] = name;
  return self->data[self->count++] = g_malloc0(desc->storage.nbytes);
}

NpuDecoder *heads_decoder(const Heads *self) {
  g_autoptr(GError) error = NULL;
  NpuDecoder *decoder =
      npu_decoder_new(&self->payload, self->descs, self->names, self->count, &error);

  assert_no_error(error);
  return decoder;
}

NpuResult *heads_decode(const Heads *self, const NpuPreprocessMeta *meta) {
  g_autoptr(NpuDecoder) decoder = heads_decoder(self);
  return npu_decoder_run(decoder, (const gconstpointer *)self->data, 0, meta, &self->limits, NULL);
}

gchar *heads_refusal(const Heads *self) {
  g_autoptr(GError) error = NULL;

  ck_assert_ptr_null(
      npu_decoder_new(&self->payload, self->descs, self->names, self->count, &error));
  return g_strdup(error->message);
}

void assert_detection(const NpuResult *result, guint index, gint class_id, gfloat score,
                      NpuBox box) {
  const NpuDetection *detection = npu_result_get_detection(result, index);
  NpuBox got;

  ck_assert_ptr_nonnull(detection);
  npu_detection_get_box(detection, &got.x, &got.y, &got.width, &got.height);
  ck_assert_int_eq(npu_detection_get_class_id(detection), class_id);
  ck_assert_float_eq_tol(npu_detection_get_score(detection), score, 1e-5f);
  ck_assert_float_eq_tol(got.x, box.x, 1e-2f);
  ck_assert_float_eq_tol(got.y, box.y, 1e-2f);
  ck_assert_float_eq_tol(got.width, box.width, 1e-2f);
  ck_assert_float_eq_tol(got.height, box.height, 1e-2f);
}
