#include "gst/source/address.h"

#include <gst/gst.h>
#include <sys/stat.h>

#include "manifest/credentials.h"
#include "runtime/base/private.h"
#include "runtime/secrets/secrets.h"

gchar *npu_path_make_absolute(const gchar *path) {
  g_autofree gchar *folder = g_path_is_absolute(path) ? g_strdup("/") : g_get_current_dir();

  return g_build_filename(folder, path, NULL);
}

const gchar *npu_path_get_extension(const gchar *path) {
  const gchar *dot = strrchr(path, '.');

  return dot && dot > path && dot[-1] != '/' && !strchr(dot, '/') ? dot + 1 : "";
}

gboolean npu_path_has_extension(const gchar *path, const gchar *extensions) {
  g_autofree gchar *extension = g_ascii_strdown(npu_path_get_extension(path), -1);
  g_auto(GStrv) list = g_strsplit(extensions, " ", 0);

  return g_strv_contains((const gchar *const *)list, extension);
}

gboolean npu_path_names_raw_photo(const gchar *path) {
  return npu_path_has_extension(path, "arw cr2 cr3 dng nef orf pef raf rw2 srw");
}

/* Formats that few machines can decode are listed too, so that such a picture is reported. */
gboolean npu_path_names_picture(const gchar *path) {
  return npu_path_has_extension(path, "apng bmp dib gif jfi jfif jif jpe jpeg jpg mpo pbm pgm "
                                      "pjp pjpeg png pnm ppm tga tif tiff webp") ||
         npu_path_has_extension(path, "avif exr heic heif hif j2k jp2 jxl pam pcx psd qoi") ||
         npu_path_names_raw_photo(path);
}

gboolean npu_address_is_uri(const gchar *text) {
  const gchar *scheme = g_uri_peek_scheme(text);

  return scheme && g_str_has_prefix(text + strlen(scheme), "://") && gst_uri_is_valid(text);
}

/* Takes @path. */
static void set_path(NpuAddress *self, gchar *path) {
  g_autofree gchar *absolute = npu_path_make_absolute(path);
  struct stat info;

  if (stat(path, &info) == 0 && S_ISCHR(info.st_mode))
    self->uri = g_strconcat("v4l2://", absolute, NULL);
  else
    self->uri = g_filename_to_uri(absolute, NULL, NULL);
  self->filled_uri = g_strdup(self->uri);
  self->path = path;
  self->name = g_strdup(path);
}

static gboolean set_uri(NpuAddress *self, const gchar *uri, GError **error) {
  g_autofree gchar *name = npu_uri_hide_secrets(uri);
  const gchar *scheme = g_uri_peek_scheme(uri);

  if (g_str_equal(scheme, "file")) {
    gchar *path = g_filename_from_uri(uri, NULL, NULL);

    if (!path)
      return npu_fail(error, NPU_ERROR_INVALID, "cannot read %s: it is not a valid file URI", name);
    set_path(self, path);
    return TRUE;
  }
  if (!gst_uri_protocol_is_supported(GST_URI_SRC, scheme))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "cannot read %s: no GStreamer plugin here reads \"%s\" addresses", name,
                    scheme);

  g_autofree gchar *filled = npu_uri_fill_secrets(uri, error);
  if (!filled) {
    g_prefix_error(error, "cannot read %s: ", name);
    return FALSE;
  }

  /* In an element's message, a space would seem to end the address in the middle of a secret. */
  g_auto(GStrv) words = g_strsplit(filled, " ", -1);
  self->uri = g_strdup(uri);
  self->filled_uri = g_strjoinv("%20", words);
  self->name = g_steal_pointer(&name);
  self->rtsp = g_str_has_prefix(scheme, "rtsp");
  return TRUE;
}

gboolean npu_address_add_credentials(NpuAddress *self, const gchar *path, GError **error) {
  const gchar *host = strstr(self->filled_uri, "://") + strlen("://");
  g_autofree gchar *user = NULL;
  g_autofree gchar *password = NULL;

  if (self->path || host[strcspn(host, "@/")] == '@')
    return npu_fail(error, NPU_ERROR_INVALID,
                    "cannot read %s: \"credentials\" are for a URI that names no user", self->name);
  if (!npu_credentials_read(path, &user, &password, error))
    return FALSE;

  GString *uri = g_string_new_len(self->filled_uri, host - self->filled_uri);
  g_string_append_c(g_string_append_uri_escaped(uri, user, NULL, FALSE), ':');
  g_string_append_c(g_string_append_uri_escaped(uri, password, NULL, FALSE), '@');
  g_string_append(uri, host);
  g_free(self->filled_uri);
  self->filled_uri = g_string_free(uri, FALSE);
  return TRUE;
}

static gchar *get_uri_path(const gchar *uri) {
  const gchar *host = strstr(uri, "://") + strlen("://"), *path = host + strcspn(host, "/");

  return g_strndup(path, strcspn(path, "?#"));
}

/* Only we know that a part of the path was a secret. */
gchar *npu_address_hide_secrets(const NpuAddress *self, const gchar *text) {
  g_autoptr(GString) shown = g_string_new(text);

  if (!self->path) {
    g_autofree gchar *filled = get_uri_path(self->filled_uri);
    g_autofree gchar *written = get_uri_path(self->uri);

    if (strchr(written, '{') && strlen(filled) > 1)
      g_string_replace(shown, filled, written, 0);
  }
  return npu_text_hide_secrets(shown->str);
}

gchar *npu_address_get_basename(const NpuAddress *self) {
  g_autofree gchar *stem = g_strndup(self->name, strcspn(self->name, self->path ? "" : "?#"));

  return g_strdelimit(g_path_get_basename(stem), "/", '_');
}

gboolean npu_address_parse(NpuAddress *self, const gchar *text, GError **error) {
  *self = (NpuAddress){0};
  if (!npu_address_is_uri(text))
    set_path(self, g_strdup(text));
  else if (!set_uri(self, text, error))
    return FALSE;

  g_autofree gchar *basename = npu_address_get_basename(self);
  self->picture = !self->rtsp && npu_path_names_picture(basename);
  return TRUE;
}

void npu_address_clear(NpuAddress *self) {
  g_free(self->uri);
  g_free(self->filled_uri);
  g_free(self->path);
  g_free(self->name);
  *self = (NpuAddress){0};
}
