#include "tools/media/input.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/base/private.h"
#include "runtime/base/text.h"

gchar *input_get_basename(const Input *self) {
  return npu_address_get_basename(&(NpuAddress){.name = self->name, .path = self->path});
}

static void input_free(gpointer data) {
  Input *self = data;

  g_free(self->name);
  g_free(self->uri);
  g_free(self->path);
  g_free(self);
}

/* Two addresses that differ only in their secrets must still have two names. */
static gchar *choose_name(const GPtrArray *inputs, const NpuAddress *address) {
  gchar *name = g_strdup(address->name);

  for (guint i = 0, number = 1; !address->path && i < inputs->len; i++) {
    const Input *other = inputs->pdata[i];

    if (g_str_equal(other->name, name) && !g_str_equal(other->uri, address->uri)) {
      g_free(name);
      name = g_strdup_printf("%s#%u", address->name, ++number);
    }
  }
  return name;
}

static gboolean add(GPtrArray *inputs, const gchar *text, GError **error) {
  g_auto(NpuAddress) address = {0};

  if (!npu_address_parse(&address, text, error))
    return FALSE;

  g_autofree gchar *basename = npu_address_get_basename(&address);
  Input input = {choose_name(inputs, &address), g_strdup(address.uri), g_strdup(address.path)};
  input.still = address.picture && !npu_path_has_extension(basename, "gif");
  input.finite = address.picture ||
                 (input.path ? g_file_test(input.path, G_FILE_TEST_IS_REGULAR)
                             : g_str_has_prefix(g_uri_peek_scheme(input.uri), "http") &&
                                   npu_path_has_extension(basename, "avi m4v mkv mov mp4 webm"));
  g_ptr_array_add(inputs, g_memdup2(&input, sizeof input));
  return TRUE;
}

static gboolean add_folder(GPtrArray *inputs, const gchar *folder, GError **error) {
  g_autoptr(GDir) dir = g_dir_open(folder, 0, error);
  g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

  if (!dir)
    return FALSE;
  for (const gchar *name; (name = g_dir_read_name(dir));) {
    g_autofree gchar *path = g_build_filename(folder, name, NULL);

    if (name[0] != '.' && npu_path_names_picture(name) && !g_file_test(path, G_FILE_TEST_IS_DIR))
      g_ptr_array_add(paths, g_steal_pointer(&path));
  }
  if (paths->len == 0)
    return npu_fail(error, NPU_ERROR_NOT_FOUND,
                    "%s: the folder holds no images\n"
                    "hint: name each video and each subfolder with its own -i",
                    folder);
  npu_strings_sort(paths);
  for (guint i = 0; i < paths->len; i++)
    if (!add(inputs, paths->pdata[i], error))
      return FALSE;
  return TRUE;
}

static gboolean add_argument(GPtrArray *inputs, const gchar *argument, GError **error) {
  g_auto(NpuAddress) address = {0};

  if (!npu_address_parse(&address, argument, error))
    return FALSE;
  if (address.path && access(address.path, R_OK) != 0)
    return npu_fail(error, NPU_ERROR_IO, "cannot read %s: %s", address.name, g_strerror(errno));
  if (address.path && g_file_test(address.path, G_FILE_TEST_IS_DIR))
    return add_folder(inputs, address.path, error);
  return add(inputs, argument, error);
}

GPtrArray *inputs_expand(gchar **arguments, GError **error) {
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(input_free);

  for (; *arguments; arguments++)
    if (!add_argument(inputs, *arguments, error))
      return NULL;
  return g_steal_pointer(&inputs);
}

gboolean inputs_are_finite(const GPtrArray *inputs) {
  for (guint i = 0; i < inputs->len; i++)
    if (!((Input *)inputs->pdata[i])->finite)
      return FALSE;
  return TRUE;
}
