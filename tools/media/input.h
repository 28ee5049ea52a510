/* What the user names with -i: videos, images, folders of images, URIs and cameras. */
#pragma once

#include <glib.h>

typedef struct {
  gchar *name; /* as the user would write it */
  gchar *uri;
  gchar *path;     /* NULL unless it is on this machine */
  gboolean still;  /* its name says that it is an image */
  gboolean finite; /* a file, here or on a web server; not a camera, a pipe or another URI */
  gboolean rtsp;
} Input;

/* Checks that each of @arguments can be read, and lists folders in the order of their names.
 * Returns: (element-type Input) (nullable) */
GPtrArray *inputs_expand(gchar **arguments, GError **error);

/* @text without the user names and passwords of the URIs in it. */
gchar *hide_passwords(const gchar *text);

/* The last part of its name, which is not empty and has no slash. */
gchar *input_get_basename(const Input *self);

/* Not canonical: "link/.." is for the system to resolve. */
gchar *path_make_absolute(const gchar *path);

/* The extension of @path without its dot, or "". */
const gchar *path_get_extension(const gchar *path);
