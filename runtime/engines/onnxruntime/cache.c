#include "onnxruntime/cache.h"

#include <glib/gstdio.h>

#include "common/makers.h"
#include "common/onnx/onnx.h"
#include "onnxruntime/session.h"

#define COMPILED "compiled.onnx"

static void add_text(GChecksum *key, const gchar *text) {
  g_checksum_update(key, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* Libraries and weight files are large, so their size and time stand for their contents. */
static void add_identity(GChecksum *key, const gchar *path) {
  GStatBuf status = {0};
  if (path)
    g_stat(path, &status);
  g_autofree gchar *text = g_strdup_printf("%jd %jd.%ld", (intmax_t)status.st_size,
                                           (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  add_text(key, text);
}

static gboolean add_model(GChecksum *key, const gchar *path) {
  g_autoptr(NpuOnnx) onnx = npu_onnx_open(path, NULL);
  g_autoptr(GMappedFile) file = onnx ? g_mapped_file_new(path, FALSE, NULL) : NULL;
  if (!file)
    return FALSE;
  /* A model that is compiled already cannot be compiled again. */
  for (guint i = 0; i < npu_onnx_count_nodes(onnx); i++)
    if (g_str_equal(npu_onnx_get_node(onnx, i)->op, "EPContext"))
      return FALSE;
  g_checksum_update(key, (const guchar *)g_mapped_file_get_contents(file),
                    (gssize)g_mapped_file_get_length(file));
  g_autoptr(GPtrArray) weights = npu_onnx_list_external_files(onnx);
  g_autofree gchar *folder = g_path_get_dirname(path);
  for (guint i = 0; i < weights->len; i++) {
    g_autofree gchar *relative = g_build_filename(folder, weights->pdata[i], NULL);
    g_autofree gchar *absolute = g_canonicalize_filename(relative, NULL);
    add_text(key, absolute);
    add_identity(key, absolute);
  }
  return TRUE;
}

static void add_device(GChecksum *key, const NpuOrtDevice *device) {
  add_text(key, device->provider);
  add_text(key, npu_ort_name_hardware(device->hardware));
  add_identity(key, device->library);
  if (!device->port)
    return;
  const OrtHardwareDevice *hardware = npu_ort.api.EpDevice_Device(device->port);
  const guint32 ids[] = {device->hardware, npu_ort.api.HardwareDevice_VendorId(hardware),
                         npu_ort.api.HardwareDevice_DeviceId(hardware)};
  g_checksum_update(key, (const guchar *)ids, sizeof ids);
}

gchar *npu_ort_cache_find(const NpuEngineConfig *config, const NpuOrtDevice *device,
                          const gchar *backend) {
  g_autofree gchar *cache = NULL;
  g_autoptr(GChecksum) key = g_checksum_new(G_CHECKSUM_SHA256);
  if (!npu_maker_get_cache(config, "onnxruntime", &cache, NULL) || !cache ||
      !add_model(key, config->path))
    return NULL;
  add_text(key, npu_ort.version);
  add_device(key, device);
  add_identity(key, backend);
  for (const gchar *const *name = config->outputs; name && *name; name++)
    add_text(key, *name);
  add_text(key, "");
  for (guint i = 0; i < config->n_options; i++) {
    /* The user has taken charge of the compiled model. */
    if (strstr(config->options[i].key, "ep.context_"))
      return NULL;
    add_text(key, config->options[i].key);
    add_text(key, config->options[i].value);
  }
  g_autofree gchar *folder = g_build_filename(cache, g_checksum_get_string(key), NULL);
  return g_mkdir_with_parents(folder, 0700) == 0 ? g_steal_pointer(&folder) : NULL;
}

void npu_ort_cache_forget(const gchar *folder) {
  g_autofree gchar *path = g_build_filename(folder, COMPILED, NULL);
  g_unlink(path);
  g_rmdir(folder);
}

static gboolean compile_to(const gchar *path, const NpuEngineConfig *config,
                           const OrtSessionOptions *options, OrtSession **session, GError **error) {
  OrtSessionOptions *own = NULL;
  gboolean ok =
      npu_ort_call(error, CloneSessionOptions, options, &own) &&
      (!path || (npu_ort_call(error, AddSessionConfigEntry, own, "ep.context_enable", "1") &&
                 npu_ort_call(error, AddSessionConfigEntry, own, "ep.context_embed_mode", "1") &&
                 npu_ort_call(error, AddSessionConfigEntry, own, "ep.context_file_path", path))) &&
      npu_ort_create_session(config, own, session, error);
  npu_ort.api.ReleaseSessionOptions(own);
  return ok;
}

gboolean npu_ort_cache_create_session(const gchar *folder, const NpuEngineConfig *config,
                                      const OrtSessionOptions *options, OrtSession **session,
                                      GError **error) {
  g_autofree gchar *path = g_build_filename(folder, COMPILED, NULL);
  if (g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
      npu_ort_call(NULL, CreateSession, npu_ort.env, path, options, session))
    return TRUE;

  g_autofree gchar *unique = g_uuid_string_random();
  g_autofree gchar *partial = g_strdup_printf("%s/%s.part", folder, unique);
  gboolean kept = compile_to(partial, config, options, session, NULL);
  if (!kept || g_rename(partial, path) != 0)
    g_unlink(partial);
  /* A full disk, or a provider that cannot save its work, must not stop the model. */
  return kept || compile_to(NULL, config, options, session, error);
}
