/* Running a model on named arrays, in a form that other languages can call. npu/model.h has the
 * rest of what a model can do, and requests that allocate nothing. */
#pragma once

#include <npu/result.h>

G_BEGIN_DECLS

typedef struct NpuModel NpuModel;

#define NPU_TYPE_MODEL (npu_model_get_type())
NPU_API GType npu_model_get_type(void);

/**
 * npu_model_open: (constructor)
 * @path: (type filename): a model's file
 * @engine: (nullable): %NULL to choose by the file's type
 * @device: (nullable): %NULL for the engine's default
 * @options: (array zero-terminated=1) (nullable): a name, then its value, for each option
 * @error: set if the model cannot be read or launched
 *
 * Returns: (transfer full): a launched model
 */
NPU_API NpuModel *npu_model_open(const gchar *path, const gchar *engine, const gchar *device,
                                 const gchar *const *options, GError **error);

/**
 * npu_model_list_tensors:
 * @model: a model
 *
 * Returns: (transfer full): the inputs, then the outputs, as "(a(ssax)a(ssax))". Each has a name, a
 *   type and a shape, in which -1 is a free size.
 */
NPU_API GVariant *npu_model_list_tensors(const NpuModel *model);

/**
 * npu_model_run_arrays:
 * @model: a launched model
 * @inputs: a result that holds an array under the name of each input, and nothing else
 * @error: set if an input is missing or does not fit, or the engine fails
 *
 * Runs one request, and waits for it. Types are converted as by npu_model_infer().
 *
 * Returns: (transfer full): a result that holds an array under the name of each output
 */
NPU_API NpuResult *npu_model_run_arrays(NpuModel *model, const NpuResult *inputs, GError **error);

G_END_DECLS
