/* What the user names with -i: videos, images, folders of images, URIs and cameras. */
#pragma once

#include "gst/source/address.h"

typedef struct {
  gchar *name; /* as the user would write it, but with no secrets */
  gchar *uri;
  gchar *path;     /* NULL unless it is on this machine */
  gboolean still;  /* its name says that it is one image */
  gboolean finite; /* a file, here or on a web server; not a camera, a pipe or another URI */
} Input;

/* Checks that each of @arguments can be read, and lists folders in the order of their names.
 * Returns: (element-type Input) (nullable) */
GPtrArray *inputs_expand(gchar **arguments, GError **error);

gboolean inputs_are_finite(const GPtrArray *inputs);

/* The last part of its name, which is not empty and has no slash. */
gchar *input_get_basename(const Input *self);
