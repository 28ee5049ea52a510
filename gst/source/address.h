/* What a user may name as a source: a path or a URI. */
#pragma once

#include <glib.h>

typedef struct {
  gchar *uri;        /* with any {NPU_CAMERA_NAME} still in it */
  gchar *filled_uri; /* with those filled in, for the source element alone */
  gchar *path;       /* NULL unless it is a file, a pipe or a device of this machine */
  gchar *name; /* for results and messages: the path as it was given, or a URI with no secret */
  gboolean rtsp;
  gboolean picture; /* its name says that it is an image file, which may be an animated GIF */
} NpuAddress;

/* A path need not exist. Errors have the form "cannot read NAME: cause". */
gboolean npu_address_parse(NpuAddress *self, const gchar *text, GError **error);
void npu_address_clear(NpuAddress *self);

/* Puts the user and the password from the file at @path into the filled URI. */
gboolean npu_address_add_credentials(NpuAddress *self, const gchar *path, GError **error);

/* @text, which may quote the filled URI, without any secret. */
gchar *npu_address_hide_secrets(const NpuAddress *self, const gchar *text);

/* The last part of its name, without a query. It is not empty and has no slash. */
gchar *npu_address_get_basename(const NpuAddress *self);

/* Whether @text starts with a scheme and "://". */
gboolean npu_address_is_uri(const gchar *text);

/* Whether @path ends in one of @extensions, in either case. They have no dots, and a space between
 * each two. */
gboolean npu_path_has_extension(const gchar *path, const gchar *extensions);
gboolean npu_path_names_picture(const gchar *path);
gboolean npu_path_names_raw_photo(const gchar *path);

/* The extension of @path without its dot, or "". */
const gchar *npu_path_get_extension(const gchar *path);

/* The result is not canonical, since only the system can resolve "link/..". */
gchar *npu_path_make_absolute(const gchar *path);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NpuAddress, npu_address_clear)
