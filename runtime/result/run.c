/* Running a model on the arrays of a result. */
#include <npu/arrays.h>
#include <npu/engine.h>
#include <npu/model.h>

#include "runtime/base/private.h"
#include "runtime/tensor/tensor.h"

G_DEFINE_BOXED_TYPE(NpuModel, npu_model, npu_model_ref, npu_model_unref)

NpuModel *npu_model_open(const gchar *path, const gchar *engine, const gchar *device,
                         const gchar *const *options, GError **error) {
  guint n_words = options ? g_strv_length((gchar **)options) : 0;

  g_return_val_if_fail(path && n_words % 2 == 0, NULL);

  g_autofree NpuOption *pairs = g_new(NpuOption, n_words / 2);
  for (gsize i = 0; i < n_words / 2; i++)
    pairs[i] = (NpuOption){options[2 * i], options[2 * i + 1]};

  g_autoptr(NpuModel) model = npu_model_new(path, engine, device, pairs, n_words / 2, error);
  return model && npu_model_launch(model, error) ? g_steal_pointer(&model) : NULL;
}

static GVariant *list_side(const NpuModel *model, NpuDirection direction) {
  GVariantBuilder list;

  g_variant_builder_init(&list, G_VARIANT_TYPE("a(ssax)"));
  for (guint i = 0; i < npu_model_get_n_tensors(model, direction); i++) {
    const sima_ev_tensor_desc *tensor = npu_model_get_tensor(model, direction, i);
    g_autofree gchar *name = g_utf8_make_valid(npu_model_get_tensor_name(model, direction, i), -1);

    g_variant_builder_add(&list, "(ss@ax)", name, npu_dtype_name(tensor->dtype),
                          g_variant_new_fixed_array(G_VARIANT_TYPE_INT64, tensor->logical.sizes,
                                                    tensor->logical.rank, sizeof(gint64)));
  }
  return g_variant_builder_end(&list);
}

GVariant *npu_model_list_tensors(const NpuModel *model) {
  return g_variant_ref_sink(g_variant_new("(@a(ssax)@a(ssax))", list_side(model, NPU_INPUT),
                                          list_side(model, NPU_OUTPUT)));
}

static gboolean find_inputs(const NpuModel *model, const NpuResult *arrays,
                            sima_ev_tensor_desc *inputs, GError **error) {
  g_auto(GStrv) given = npu_result_list_names(arrays);

  for (gchar **name = given; *name; name++)
    if (npu_model_find_tensor(model, NPU_INPUT, *name) < 0)
      return npu_fail(error, NPU_ERROR_INVALID, "the model has no input \"%s\"", *name);
  for (guint i = 0; i < npu_model_get_n_tensors(model, NPU_INPUT); i++) {
    const gchar *name = npu_model_get_tensor_name(model, NPU_INPUT, i);
    const NpuArray *array = npu_result_get_array(arrays, name);

    if (!array)
      return npu_fail(error, NPU_ERROR_INVALID, "no array is given for the input \"%s\"", name);
    inputs[i] = *npu_array_get_tensor(array);
  }
  return TRUE;
}

/* The array keeps the job, which owns the numbers. */
static NpuArray *take_output(NpuJob *job, guint index, GError **error) {
  const sima_ev_tensor_desc *tensor = npu_job_get_output(job, index);
  g_autoptr(GBytes) memory = g_bytes_new_with_free_func(
      (gconstpointer)(guintptr)tensor->storage.addr,
      (gsize)tensor->storage.storage_offset_bytes + tensor->storage.nbytes,
      (GDestroyNotify)npu_job_unref, npu_job_ref(job));

  return npu_array_new_from_tensor(tensor, memory, NULL, error);
}

NpuResult *npu_model_run_arrays(NpuModel *model, const NpuResult *inputs, GError **error) {
  g_return_val_if_fail(model && inputs, NULL);

  guint n_outputs = npu_model_get_n_tensors(model, NPU_OUTPUT);
  g_autofree sima_ev_tensor_desc *given =
      g_new0(sima_ev_tensor_desc, npu_model_get_n_tensors(model, NPU_INPUT));
  g_autofree sima_ev_tensor_desc *open = g_new0(sima_ev_tensor_desc, n_outputs);
  g_autoptr(NpuResult) outputs = npu_result_new();
  g_autoptr(NpuJob) job = NULL;

  if (find_inputs(model, inputs, given, error))
    job = npu_model_run_open(model, given, open, error);
  if (!job)
    return NULL;
  for (guint i = 0; i < n_outputs; i++) {
    g_autoptr(NpuArray) array = take_output(job, i, error);

    if (!array)
      return NULL;
    npu_result_set_array(outputs, npu_model_get_tensor_name(model, NPU_OUTPUT, i), array);
  }
  return g_steal_pointer(&outputs);
}
