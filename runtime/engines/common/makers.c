#include "common/makers.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MAX_LOG_LINES 4
#define MAX_LOG_CHARACTERS 500

gboolean npu_maker_find_calls(gpointer library, const gchar *title, const NpuMakerCall *calls,
                              guint n_calls, GError **error) {
  for (guint i = 0; i < n_calls; i++) {
    *calls[i].address = dlsym(library, calls[i].symbol);
    if (!*calls[i].address)
      return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                      "this release of %s has no %s()\nhint: install a newer one", title,
                      calls[i].symbol);
  }
  return TRUE;
}

void npu_maker_add_log(GError **error, const gchar *log) {
  if (!error || !*error)
    return;
  g_autofree gchar *valid = g_utf8_make_valid(log, -1);
  g_auto(GStrv) lines = g_strsplit(valid, "\n", -1);
  GString *text = g_string_new((*error)->message);
  const gchar *hint = strstr(text->str, "\nhint: ");
  gssize place = hint ? hint - text->str : (gssize)text->len;
  for (guint i = g_strv_length(lines), added = 0; i-- > 0 && added < MAX_LOG_LINES;) {
    if (!*g_strstrip(lines[i]) || strstr(text->str, lines[i]))
      continue;
    g_autofree gchar *start =
        g_utf8_substring(lines[i], 0, MIN(g_utf8_strlen(lines[i], -1), MAX_LOG_CHARACTERS));
    g_autofree gchar *line = g_strconcat("\nits log says: ", start, NULL);
    g_string_insert(text, place, line);
    added++;
  }
  g_free((*error)->message);
  (*error)->message = g_string_free(text, FALSE);
}

GBytes *npu_maker_read_file(const gchar *path, GError **error) {
  g_autoptr(GError) cause = NULL;
  gchar *contents;
  gsize size;
  if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "there is no such file");
  else if (!g_file_get_contents(path, &contents, &size, &cause))
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, cause->message);
  else
    return g_bytes_new_take(contents, size);
  return NULL;
}

gboolean npu_maker_get_cache(const NpuEngineConfig *config, const gchar *engine, gchar **folder,
                             GError **error) {
  static const gchar *const choices[] = {"false", "true", NULL};
  guint wanted = TRUE;
  if (!npu_options_get_choice(config, "cache", choices, &wanted, error))
    return FALSE;
  if (!folder || !wanted)
    return TRUE;
  *folder = g_build_filename(g_get_user_cache_dir(), "gst-npu", "compiled", engine, NULL);
  if (g_mkdir_with_parents(*folder, 0700) != 0 || access(*folder, W_OK) != 0)
    g_clear_pointer(folder, g_free);
  return TRUE;
}

static gboolean check_shape(const NpuEngineBinding *binding, const sima_ev_tensor_desc *made,
                            GError **error) {
  const sima_ev_strided_desc *wanted = &binding->desc.logical;
  if (wanted->rank == made->logical.rank &&
      memcmp(wanted->sizes, made->logical.sizes, wanted->rank * sizeof *wanted->sizes) == 0)
    return TRUE;
  g_autofree gchar *is = npu_tensor_describe(made);
  g_autofree gchar *should = npu_tensor_describe(&binding->desc);
  return npu_fail(error, NPU_ERROR_INVALID, "output \"%s\" came out as %s, not %s", binding->name,
                  is, should);
}

gboolean npu_maker_hand_over(const NpuEngineRequest *request, guint index,
                             const sima_ev_tensor_desc *made, GError **error) {
  const NpuEngineBinding *binding = &request->outputs[index];
  if (!binding->desc.storage.addr)
    return request->deliver(request, index, made, error);
  if (!check_shape(binding, made, error))
    return FALSE;
  if (made->storage.addr != binding->desc.storage.addr && made->storage.nbytes > 0)
    memcpy(npu_tensor_data(&binding->desc), npu_tensor_data(made),
           MIN(made->storage.nbytes, binding->desc.storage.nbytes));
  return TRUE;
}

gint npu_maker_find_binding(const NpuEngineBinding *bindings, guint count, const gchar *name) {
  for (guint i = 0; i < count; i++)
    if (g_str_equal(bindings[i].name, name))
      return (gint)i;
  return -1;
}

/* A memfd does not know the request, and needs none. */
static gboolean sync_all(const NpuEngineBinding *bindings, guint count, guint64 edge,
                         GError **error) {
  struct dma_buf_sync sync = {DMA_BUF_SYNC_RW | edge};
  for (guint i = 0; i < count; i++)
    while (bindings[i].fd >= 0 && ioctl(bindings[i].fd, DMA_BUF_IOCTL_SYNC, &sync) < 0 &&
           errno != ENOTTY)
      if (errno != EINTR && errno != EAGAIN)
        return npu_fail(error, NPU_ERROR_IO, "cannot synchronise a dma-buf: %s", g_strerror(errno));
  return TRUE;
}

gboolean npu_maker_begin_access(const NpuEngineBinding *bindings, guint count, GError **error) {
  return sync_all(bindings, count, DMA_BUF_SYNC_START, error);
}

gboolean npu_maker_end_access(const NpuEngineBinding *bindings, guint count, GError **error) {
  return sync_all(bindings, count, DMA_BUF_SYNC_END, error);
}

gpointer npu_maker_open_from(const gchar *name, const gchar *soname, const gchar *source,
                             GError **error) {
  g_autoptr(GError) cause = NULL;
  gpointer library = npu_engine_open_library(name, soname, &cause);
  if (g_error_matches(cause, NPU_ERROR, NPU_ERROR_NOT_FOUND))
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "%.*s\nhint: %s; or add its folder to NPU_LIBRARY_PATH",
                (gint)strcspn(cause->message, "\n"), cause->message, source);
  else if (cause)
    g_propagate_error(error, g_steal_pointer(&cause));
  return library;
}

gpointer npu_maker_open(const gchar *engine, const gchar *name, const gchar *soname,
                        GError **error) {
  g_autofree gchar *source = g_strdup_printf("\"gst-npu install %s\" gets it", engine);
  return npu_maker_open_from(name, soname, source, error);
}

GPtrArray *npu_maker_list_metadata_file(const gchar *path, GError **error) {
  g_autofree gchar *folder = g_path_get_dirname(path);
  g_autofree gchar *beside = g_build_filename(folder, "metadata.yaml", NULL);
  GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
  if (g_file_test(beside, G_FILE_TEST_IS_REGULAR))
    g_ptr_array_add(names, g_path_get_basename(beside));
  return names;
}

gboolean npu_maker_file_starts_with(const gchar *path, const gchar *magic) {
  FILE *stream = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
  while (stream && *magic && fgetc(stream) == (guchar)*magic)
    magic++;
  if (stream)
    fclose(stream);
  return !*magic;
}
