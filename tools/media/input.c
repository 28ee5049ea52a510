#include "tools/media/input.h"

#include <errno.h>
#include <gst/gst.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/private.h"
#include "runtime/base/text.h"

gchar *path_make_absolute(const gchar *path) {
  g_autofree gchar *folder = g_path_is_absolute(path) ? g_strdup("/") : g_get_current_dir();

  return g_build_filename(folder, path, NULL);
}

const gchar *path_get_extension(const gchar *path) {
  const gchar *dot = strrchr(path, '.');

  return dot && dot > path && dot[-1] != '/' && !strchr(dot, '/') ? dot + 1 : "";
}

static gboolean has_extension(const gchar *path, const gchar *const *extensions) {
  g_autofree gchar *extension = g_ascii_strdown(path_get_extension(path), -1);

  return g_strv_contains(extensions, extension);
}

static gboolean names_an_image(const gchar *path) {
  static const gchar *const extensions[] = {"bmp", "jpeg", "jpg",  "pgm",  "png", "pnm",
                                            "ppm", "tif",  "tiff", "webp", NULL};

  return has_extension(path, extensions);
}

static gboolean names_a_recording(const gchar *path) {
  static const gchar *const extensions[] = {"avi", "m4v", "mkv", "mov", "mp4", "webm", NULL};

  return has_extension(path, extensions);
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

/* @mode is the file's, or 0 for a URI. */
static void add(GPtrArray *inputs, const gchar *name, const gchar *uri, mode_t mode) {
  Input *input = g_new(Input, 1);

  *input =
      (Input){.name = g_strdup(name), .uri = g_strdup(uri), .path = mode ? g_strdup(name) : NULL};
  g_autofree gchar *basename = input_get_basename(input);
  const gchar *scheme = g_uri_peek_scheme(uri);
  input->rtsp = g_str_has_prefix(scheme, "rtsp");
  input->still = !input->rtsp && names_an_image(basename);
  input->finite = input->still || S_ISREG(mode) ||
                  (g_str_has_prefix(scheme, "http") && names_a_recording(basename));
  g_ptr_array_add(inputs, input);
}

static void add_file(GPtrArray *inputs, const gchar *path, mode_t mode) {
  g_autofree gchar *absolute = path_make_absolute(path);
  g_autofree gchar *uri = S_ISCHR(mode) ? g_strconcat("v4l2://", absolute, NULL)
                                        : g_filename_to_uri(absolute, NULL, NULL);

  add(inputs, path, uri, mode);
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
  npu_strings_sort(paths);
  for (guint i = 0; i < paths->len; i++)
    add_file(inputs, paths->pdata[i], S_IFREG);
  return TRUE;
}

static gboolean add_path(GPtrArray *inputs, const gchar *path, GError **error) {
  struct stat info;

  if (stat(path, &info) != 0 || access(path, R_OK) != 0)
    return npu_fail(error, NPU_ERROR_IO, "cannot read %s: %s", path, g_strerror(errno));
  if (S_ISDIR(info.st_mode))
    return add_folder(inputs, path, error);
  add_file(inputs, path, info.st_mode);
  return TRUE;
}

/* The second form is a password with a bare / ? or # in it, which is told from a port by not being
 * a number. Some cameras take theirs in the query. */
gchar *hide_passwords(const gchar *text) {
  g_autoptr(GRegex) regex = g_regex_new("(?<=://)([^/?#]*@|[^/?#:@[]*:(?!\\d*[/?#])\\S*@)|"
                                        "(?<=[?&;]password=|[?&;]passwd=|[?&;]pwd=)[^&;\\s]+",
                                        G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);

  return g_regex_replace_literal(regex, text, -1, 0, "", 0, NULL);
}

static gboolean add_uri(GPtrArray *inputs, const gchar *uri, GError **error) {
  g_autofree gchar *scheme = gst_uri_get_protocol(uri);
  g_autofree gchar *name = hide_passwords(uri);

  if (g_str_equal(scheme, "file")) {
    g_autofree gchar *path = g_filename_from_uri(uri, NULL, error);

    return path && add_path(inputs, path, error);
  }
  if (!gst_uri_protocol_is_supported(GST_URI_SRC, scheme))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "cannot read %s: no GStreamer plugin here reads \"%s\" addresses", name,
                    scheme);
  add(inputs, name, uri, 0);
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
