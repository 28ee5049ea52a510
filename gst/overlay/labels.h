/* Text on a coloured plate, rendered with Pango and kept for the next frame. */
#pragma once

#include <cairo.h>
#include <glib.h>

/* For one thread at a time. */
typedef struct NpuLabels NpuLabels;

NpuLabels *npu_labels_new(void);
void npu_labels_free(NpuLabels *self);

/* @text is plain text, of letters @size pixels high, in black or white on @color (0xAARRGGBB).
 * Returns: (transfer none): an image, valid until the next call */
cairo_surface_t *npu_labels_get(NpuLabels *self, const gchar *text, gint size, guint32 color);

/* A bright colour of its own for each class. */
guint32 npu_class_color(gint class_id);
