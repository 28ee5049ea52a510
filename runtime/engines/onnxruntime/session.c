#include "onnxruntime/session.h"

#include "common/makers.h"
#include "common/onnx/onnx.h"

/* Left to itself, ONNX Runtime maps the files of external weights for as long as the session lasts.
 * Given them in memory, it copies them. @mapped keeps them until then. */
static gboolean add_weights(OrtSessionOptions *options, const NpuOnnx *onnx, const gchar *folder,
                            GPtrArray *mapped, GError **error) {
  g_autoptr(GPtrArray) names = npu_onnx_list_external_files(onnx);
  g_autofree gchar **contents = g_new(gchar *, names->len);
  g_autofree gsize *sizes = g_new(gsize, names->len);
  for (guint i = 0; i < names->len; i++) {
    GMappedFile *file = npu_onnx_map_weights(folder, names->pdata[i], error);
    if (!file)
      return FALSE;
    g_ptr_array_add(mapped, file);
    contents[i] = g_mapped_file_get_contents(file);
    sizes[i] = g_mapped_file_get_length(file);
  }
  return names->len == 0 ||
         npu_ort_call(error, AddExternalInitializersFromFilesInMemory, options,
                      (const gchar *const *)names->pdata, contents, sizes, names->len);
}

static gboolean create(const NpuEngineConfig *config, OrtSessionOptions *options,
                       OrtSession **session, GError **error) {
  g_autoptr(NpuOnnx) onnx = npu_onnx_open(config->path, error);
  if (!onnx)
    return FALSE;
  g_autofree gchar *folder = g_path_get_dirname(config->path);
  gboolean takes_files = npu_ort.api.AddExternalInitializersFromFilesInMemory != NULL;
  g_autoptr(GBytes) whole = npu_onnx_get_bytes(onnx);
  g_autoptr(GBytes) cut =
      config->outputs ? npu_onnx_cut(onnx, config->outputs) : g_bytes_ref(whole);
  g_autoptr(GBytes) fresh = npu_onnx_drop_stale_shapes(cut);
  g_autoptr(GBytes) model = npu_onnx_embed_weights(fresh, folder, takes_files, error);
  g_autoptr(GPtrArray) mapped = g_ptr_array_new_with_free_func((GDestroyNotify)g_mapped_file_unref);
  if (!model || (takes_files && !add_weights(options, onnx, folder, mapped, error)))
    return FALSE;
  /* A provider finds a compiled model's other parts from its path. */
  if (model == whole)
    return npu_ort_call(error, CreateSession, npu_ort.env, config->path, options, session);
  return npu_ort_call(error, CreateSessionFromArray, npu_ort.env, g_bytes_get_data(model, NULL),
                      g_bytes_get_size(model), options, session);
}

gboolean npu_ort_create_session(const NpuEngineConfig *config, const OrtSessionOptions *options,
                                OrtSession **session, GError **error) {
  OrtSessionOptions *own = NULL;
  gboolean ok = npu_ort_call(error, CloneSessionOptions, options, &own) &&
                create(config, own, session, error);
  npu_ort.api.ReleaseSessionOptions(own);
  return ok;
}
