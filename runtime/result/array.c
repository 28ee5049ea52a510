#include "runtime/model/form.h"
#include "runtime/result/result.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"

struct NpuArray {
  sima_ev_tensor_desc tensor;
  GBytes *segment;
  GPtrArray *parameters; /* owns the scales of a tensor that has one for each channel */
  gboolean placed;
  gdouble transform[6];
};

G_DEFINE_BOXED_TYPE(NpuArray, npu_array, npu_array_ref, npu_array_unref)

static void array_clear(gpointer data) {
  NpuArray *self = data;

  g_bytes_unref(self->segment);
  g_ptr_array_unref(self->parameters);
}

NpuArray *npu_array_ref(NpuArray *array) {
  return g_atomic_rc_box_acquire(array);
}

void npu_array_unref(NpuArray *array) {
  g_atomic_rc_box_release_full(array, array_clear);
}

static gboolean check_fit(const sima_ev_tensor_desc *tensor, gsize size, GError **error) {
  if (npu_form_is_empty(tensor))
    return npu_form_validate(tensor, error);
  if (!npu_tensor_validate(tensor, error))
    return FALSE;
  if (tensor->physical_kind == SIMA_EV_LAYOUT_OPAQUE)
    return npu_fail(error, NPU_ERROR_INVALID, "only its engine can read an opaque tensor");
  if (tensor->storage.nbytes > size ||
      (guint64)tensor->storage.storage_offset_bytes > size - tensor->storage.nbytes)
    return npu_fail(error, NPU_ERROR_INVALID, "the tensor does not fit in its %zu bytes of memory",
                    size);
  return TRUE;
}

NpuArray *npu_array_new_from_tensor(const sima_ev_tensor_desc *tensor, GBytes *segment,
                                    const gdouble *transform, GError **error) {
  g_return_val_if_fail(tensor && segment, NULL);

  if (!check_fit(tensor, g_bytes_get_size(segment), error))
    return NULL;

  NpuArray *self = g_atomic_rc_box_new(NpuArray);
  *self = (NpuArray){*tensor, g_bytes_ref(segment), g_ptr_array_new_with_free_func(g_free),
                     transform != NULL};
  self->tensor.storage.addr = (guintptr)g_bytes_get_data(segment, NULL);
  self->tensor.storage.addr_space = SIMA_EV_ADDR_HOST;
  self->tensor.storage.alignment_bytes = 0;
  npu_form_keep_parameters(&self->tensor, self->parameters);
  if (transform)
    memcpy(self->transform, transform, sizeof self->transform);
  return self;
}

NpuArray *npu_array_new(const gchar *dtype, const gint64 *shape, guint rank, GBytes *values,
                        const gdouble *transform, GError **error) {
  g_return_val_if_fail(dtype && (shape || !rank) && values, NULL);

  sima_ev_tensor_desc tensor;
  sima_ev_dtype type = npu_dtype_from_name(dtype);

  if (type == SIMA_EV_DTYPE_INVALID) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "an array cannot hold the type \"%s\"; use float32, int64 or a smaller one", dtype);
    return NULL;
  }
  if (!npu_tensor_init(&tensor, type, rank, shape, NULL, error))
    return NULL;
  if (tensor.storage.nbytes != g_bytes_get_size(values)) {
    g_autofree gchar *text = npu_tensor_shape_string(&tensor);

    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "an array of %s %s takes %" G_GUINT64_FORMAT " bytes, not %zu", dtype, text,
                tensor.storage.nbytes, g_bytes_get_size(values));
    return NULL;
  }
  return npu_array_new_from_tensor(&tensor, values, transform, error);
}

NpuArray *npu_array_move(NpuArray *self, const NpuMapping *mapping) {
  if (!self->placed)
    return npu_array_ref(self);

  NpuArray *moved = g_atomic_rc_box_dup(sizeof *self, self);
  g_bytes_ref(moved->segment);
  g_ptr_array_ref(moved->parameters);
  for (guint i = 0; i < 3; i++) {
    gdouble x = self->transform[i], y = self->transform[3 + i];

    moved->transform[i] = x * mapping->scale_x + y * mapping->skew_x;
    moved->transform[3 + i] = y * mapping->scale_y + x * mapping->skew_y;
  }
  moved->transform[2] += mapping->offset_x;
  moved->transform[5] += mapping->offset_y;
  return moved;
}

const gint64 *npu_array_get_shape(const NpuArray *array, guint *rank) {
  if (rank)
    *rank = array->tensor.logical.rank;
  return array->tensor.logical.sizes;
}

const sima_ev_tensor_desc *npu_array_get_tensor(const NpuArray *array) {
  return &array->tensor;
}

const gdouble *npu_array_get_transform(const NpuArray *array) {
  return array->placed ? array->transform : NULL;
}

static sima_ev_dtype get_real_type(const sima_ev_tensor_desc *tensor) {
  if (tensor->quant.scheme != SIMA_EV_QUANT_NONE || tensor->dtype == SIMA_EV_DTYPE_FP16 ||
      tensor->dtype == SIMA_EV_DTYPE_BF16)
    return SIMA_EV_DTYPE_FP32;
  return tensor->dtype;
}

GBytes *npu_array_read(const NpuArray *array, const gchar **dtype) {
  const sima_ev_tensor_desc *stored = &array->tensor;
  sima_ev_dtype type = get_real_type(stored);
  g_autofree gchar *axes = npu_tensor_axes_string(stored);
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuConverter) converter = NULL;
  sima_ev_tensor_desc real;

  if (dtype)
    *dtype = npu_dtype_name(type);
  if (npu_form_is_empty(stored))
    return g_bytes_new(NULL, 0);
  if (type == stored->dtype && npu_tensor_is_dense(stored))
    return g_bytes_new_from_bytes(array->segment, (gsize)stored->storage.storage_offset_bytes,
                                  npu_tensor_count(stored) * npu_dtype_size(type));
  if (npu_tensor_init(&real, type, stored->logical.rank, stored->logical.sizes, axes, &error))
    converter = npu_converter_new(stored, &real, SIMA_EV_ROUND_DEFAULT, 0, &error);
  if (!converter) {
    g_critical("cannot read an array: %s", error->message);
    return g_bytes_new(NULL, 0);
  }

  gpointer values = g_malloc(real.storage.nbytes);
  npu_converter_run(converter, g_bytes_get_data(array->segment, NULL), values);
  return g_bytes_new_take(values, real.storage.nbytes);
}
