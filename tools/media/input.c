#include "tools/media/input.h"

#include <errno.h>
#include <gst/gst.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/private.h"

gchar *path_make_absolute(const gchar *path) {
  g_autofree gchar *folder = g_path_is_absolute(path) ? g_strdup("/") : g_get_current_dir();

  return g_build_filename(folder, path, NULL);
}

const gchar *path_get_extension(const gchar *path) {
  const gchar *dot = strrchr(path, '.');

  return dot && dot > path && dot[-1] != '/' && !strchr(dot, '/') ? dot + 1 : "";
}

static gboolean names_an_image(const gchar *path) {
  static const gchar *const extensions[] = {"bmp", "jpeg", "jpg", "pgm",  "png",
                                            "pnm", "ppm",  "tif", "tiff", "webp"};

  for (gsize i = 0; i < G_N_ELEMENTS(extensions); i++)
    if (g_ascii_strcasecmp(path_get_extension(path), extensions[i]) == 0)
      return TRUE;
  return FALSE;
}

gchar *input_get_basename(const Input *self) {
  g_autofree gchar *path =
      self->path ? g_strdup(self->path) : g_strndup(self->name, strcspn(self->name, "?#"));

  return g_strdelimit(g_path_get_basename(path), "/", '_');
}

static void input_free(gpointer data) {
  Input *self = data;

  g_free(self->name);
  g_free(self->uri);
  g_free(self->path);
  g_free(self);
}

static void add(GPtrArray *inputs, const gchar *name, const gchar *uri, const gchar *path) {
  Input *input = g_new(Input, 1);

  *input = (Input){.name = g_strdup(name), .uri = g_strdup(uri), .path = g_strdup(path)};
  g_autofree gchar *basename = input_get_basename(input);
  input->still = names_an_image(basename);
  g_ptr_array_add(inputs, input);
}

static void add_file(GPtrArray *inputs, const gchar *path, gboolean camera) {
  g_autofree gchar *absolute = path_make_absolute(path);
  g_autofree gchar *uri =
      camera ? g_strconcat("v4l2://", absolute, NULL) : g_filename_to_uri(absolute, NULL, NULL);

  add(inputs, path, uri, path);
}

static gint compare_paths(gconstpointer a, gconstpointer b) {
  return strcmp(*(gchar *const *)a, *(gchar *const *)b);
}

static gboolean add_folder(GPtrArray *inputs, const gchar *folder, GError **error) {
  g_autoptr(GDir) dir = g_dir_open(folder, 0, error);
  g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

  if (!dir)
    return FALSE;
  for (const gchar *name; (name = g_dir_read_name(dir));) {
    g_autofree gchar *path = g_build_filename(folder, name, NULL);

    if (name[0] != '.' && names_an_image(name) && !g_file_test(path, G_FILE_TEST_IS_DIR))
      g_ptr_array_add(paths, g_steal_pointer(&path));
  }
  if (paths->len == 0)
    return npu_fail(error, NPU_ERROR_NOT_FOUND,
                    "%s: the folder holds no images\n"
                    "hint: name each video and each subfolder with its own -i",
                    folder);
  g_ptr_array_sort(paths, compare_paths);
  for (guint i = 0; i < paths->len; i++)
    add_file(inputs, paths->pdata[i], FALSE);
  return TRUE;
}

static gboolean add_path(GPtrArray *inputs, const gchar *path, GError **error) {
  struct stat info;

  if (stat(path, &info) != 0 || access(path, R_OK) != 0)
    return npu_fail(error, NPU_ERROR_IO, "cannot read %s: %s", path, g_strerror(errno));
  if (S_ISDIR(info.st_mode))
    return add_folder(inputs, path, error);
  add_file(inputs, path, S_ISCHR(info.st_mode));
  return TRUE;
}

/* A camera's password must not reach results and messages. */
static gchar *hide_password(const gchar *uri) {
  const gchar *start = strstr(uri, "://") + 3;
  const gchar *at = g_strrstr_len(start, (gssize)strcspn(start, "/?#"), "@");

  return at ? g_strdup_printf("%.*s%s", (int)(start - uri), uri, at + 1) : g_strdup(uri);
}

static gboolean add_uri(GPtrArray *inputs, const gchar *uri, GError **error) {
  g_autofree gchar *scheme = gst_uri_get_protocol(uri);
  g_autofree gchar *name = hide_password(uri);

  if (g_str_equal(scheme, "file")) {
    g_autofree gchar *path = g_filename_from_uri(uri, NULL, error);

    return path && add_path(inputs, path, error);
  }
  if (!gst_uri_protocol_is_supported(GST_URI_SRC, scheme))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "cannot read %s: no GStreamer plugin here reads \"%s\" addresses", name,
                    scheme);
  add(inputs, name, uri, NULL);
  return TRUE;
}

static gboolean is_uri(const gchar *argument) {
  const gchar *scheme = g_uri_peek_scheme(argument);

  return scheme && g_str_has_prefix(argument + strlen(scheme), "://") && gst_uri_is_valid(argument);
}

GPtrArray *inputs_expand(gchar **arguments, GError **error) {
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(input_free);

  for (; *arguments; arguments++)
    if (!(is_uri(*arguments) ? add_uri : add_path)(inputs, *arguments, error))
      return NULL;
  return g_steal_pointer(&inputs);
}
