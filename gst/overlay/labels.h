/* Text on coloured plates, which keep clear of each other. */
#pragma once

#include "gst/overlay/canvas.h"

/* It keeps the words that Pango has rendered for later frames. For one thread at a time. */
typedef struct NpuLabels NpuLabels;

/* Two pieces of plain text, side by side. They are rendered apart, so that a score which changes
 * does not render its label again. */
typedef struct {
  const gchar *words[2]; /* the second may be NULL */
  gint size;             /* of the letters, in pixels */
  guint32 color;         /* of the plate; the letters are black or white */
  gboolean leftward;     /* it ends at the box's left side, in place of starting there */
} NpuLabel;

typedef enum {
  NPU_LABEL_ABOVE, /* the box, or inside it. It is drawn even if it finds no free place */
  NPU_LABEL_BELOW, /* the box. It is left out if it finds none */
  NPU_LABEL_LIST,  /* down the picture's left side; the box is not read */
} NpuLabelPlace;

NpuLabels *npu_labels_new(void);
void npu_labels_free(NpuLabels *self);

/* Gives @label a place by @box. Earlier labels have the first choice, and lie on top. */
void npu_labels_add(NpuLabels *self, const NpuCanvas *canvas, const NpuLabel *label, NpuRect box,
                    NpuLabelPlace place);

/* Paints those that were added, and forgets them. */
void npu_labels_paint(NpuLabels *self, const NpuCanvas *canvas);
