#include "openvino/model.h"

#include "common/makers.h"
#include "common/onnx/onnx.h"
#include "common/tflite.h"

static gboolean is_ir(const gchar *path) {
  return g_str_has_suffix(path, ".xml");
}

/* The other two formats go to their own makers' engines, where those are installed. */
guint npu_ov_rate_file(const gchar *path) {
  return is_ir(path) ? 100 : npu_tflite_recognise(path) || npu_onnx_recognise(path) ? 50 : 0;
}

/* The weights of NAME.xml are in NAME.bin, if it has any. */
GPtrArray *npu_ov_list_files(const gchar *path, GError **error) {
  if (!is_ir(path))
    return npu_tflite_recognise(path) ? g_ptr_array_new_with_free_func(g_free)
                                      : npu_onnx_list_files(path, error);
  GPtrArray *names = npu_maker_list_metadata_file(path, error);
  g_autofree gchar *weights = g_strdup_printf("%.*sbin", (gint)strlen(path) - 3, path);
  if (g_file_test(weights, G_FILE_TEST_EXISTS))
    g_ptr_array_insert(names, 0, g_path_get_basename(weights));
  return names;
}

ov_model_t *npu_ov_read_model(const NpuEngineConfig *config, GError **error) {
  ov_model_t *model = NULL;
  if (!g_file_test(config->path, G_FILE_TEST_IS_REGULAR)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "there is no such file");
  } else if (!config->outputs || is_ir(config->path) || npu_tflite_recognise(config->path)) {
    npu_ov_call(error, core_read_model, npu_ov.core, config->path, NULL, &model);
  } else {
    g_autoptr(NpuOnnx) onnx = npu_onnx_open(config->path, error);
    g_autoptr(GBytes) cut = onnx ? npu_onnx_cut(onnx, config->outputs) : NULL;
    /* For a model in memory, OpenVINO would look for the weights in the current folder. */
    g_autofree gchar *folder = g_path_get_dirname(config->path);
    g_autoptr(GBytes) whole = cut ? npu_onnx_embed_weights(cut, folder, FALSE, error) : NULL;
    if (whole)
      npu_ov_call(error, core_read_model_from_memory_buffer, npu_ov.core,
                  g_bytes_get_data(whole, NULL), g_bytes_get_size(whole), NULL, &model);
  }
  return model;
}

static gboolean read_port(const ov_output_const_port_t *port, NpuEngineTensor *tensor,
                          GError **error) {
  npu_ov_partial_shape_t shape = {0};
  guint type;
  if (!npu_ov_call(error, port_get_element_type, port, &type) ||
      !npu_ov_call(error, port_get_partial_shape, port, &shape))
    return FALSE;
  gint64 sizes[SIMA_EV_MAX_RANK] = {NPU_FREE_SIZE}, rank = shape.rank.max;
  tensor->any_shape = rank < 0 || rank != shape.rank.min;
  for (gint64 i = 0; !tensor->any_shape && i < MIN(rank, SIMA_EV_MAX_RANK); i++)
    sizes[i] = shape.dims[i].min == shape.dims[i].max ? shape.dims[i].max : NPU_FREE_SIZE;
  npu_ov.partial_shape_free(&shape);
  tensor->desc.dtype = npu_dtype_from_ov(type);
  if (tensor->desc.dtype == SIMA_EV_DTYPE_INVALID)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "OpenVINO's element type %u is not supported",
                    type);
  return npu_tensor_set_shape(&tensor->desc, tensor->any_shape ? 1 : rank, sizes, error);
}

static gboolean add_port(const ov_model_t *model, NpuDirection side, gsize index,
                         NpuModelInfo *info, GError **error) {
  ov_output_const_port_t *port = NULL;
  if (!(side == NPU_INPUT ? npu_ov_call(error, model_const_input_by_index, model, index, &port)
                          : npu_ov_call(error, model_const_output_by_index, model, index, &port)))
    return FALSE;
  gchar *name = NULL;
  g_autofree gchar *numbered = g_strdup_printf("%s%zu", npu_maker_name_side(side), index);
  NpuEngineTensor tensor = {npu_ov.port_get_any_name(port, &name) == 0 ? name : numbered};
  gboolean ok = read_port(port, &tensor, error);
  if (ok && side == NPU_INPUT && tensor.any_shape)
    ok = npu_fail(error, NPU_ERROR_UNSUPPORTED, "the file gives it no shape");
  if (ok)
    npu_model_info_add_tensor(info, side, &tensor);
  else
    g_prefix_error(error, "%s \"%s\": ", npu_maker_name_side(side), tensor.name);
  npu_ov.free(name);
  npu_ov.output_const_port_free(port);
  return ok;
}

gboolean npu_ov_describe_ports(const ov_model_t *model, NpuModelInfo *info, GError **error) {
  gsize counts[2];
  if (!npu_ov_call(error, model_inputs_size, model, &counts[NPU_INPUT]) ||
      !npu_ov_call(error, model_outputs_size, model, &counts[NPU_OUTPUT]))
    return FALSE;
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++)
    for (gsize i = 0; i < counts[side]; i++)
      if (!add_port(model, side, i, info, error))
        return FALSE;
  return TRUE;
}

gboolean npu_ov_describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  if (npu_tflite_recognise(config->path))
    return npu_tflite_describe(config->path, info, error);
  if (!is_ir(config->path))
    return npu_onnx_describe_file(config->path, config->outputs, info, error);
  ov_model_t *model = npu_ov_open(error) ? npu_ov_read_model(config, error) : NULL;
  gboolean ok = model && npu_ov_describe_ports(model, info, error);
  if (model)
    npu_ov.model_free(model);
  return ok;
}
