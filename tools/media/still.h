/* Image files. gdk-pixbuf reads them, since GStreamer's decoders drop the EXIF orientation and
 * reduce every JPEG's colour to 4:2:0. */
#pragma once

#include <gst/gst.h>

/* Gives the upright picture as RGB. Fails with NPU_ERROR_UNSUPPORTED on a format that it does not
 * know, which GStreamer may. */
GstSample *still_decode(GBytes *file, GError **error);

/* The format that @path's extension names, for still_encode(), or NULL. */
const gchar *still_find_format(const gchar *path);

/* @sample is RGB. */
GBytes *still_encode(GstSample *sample, const gchar *format, GError **error);
