/* OpenCV's way to decode a YOLOv8 head. */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef struct OpenCvDecoder OpenCvDecoder;

typedef struct {
  gfloat threshold, iou;
  gboolean reduce; /* take each cell's best score with reduce(), and transpose nothing */
} OpenCvSettings;

OpenCvDecoder *opencv_decoder_new(const OpenCvSettings *settings, gint classes, gint cells);
void opencv_decoder_free(OpenCvDecoder *self);

/* Lists the candidates in a [4 + classes, cells] head, and returns how many. */
guint opencv_decoder_find(OpenCvDecoder *self, const gfloat *head);
/* Runs NMSBoxes on the last list, all classes together, and returns how many are kept. */
guint opencv_decoder_suppress(OpenCvDecoder *self);
/* A kept box's x, y, width and height. */
void opencv_decoder_get_box(const OpenCvDecoder *self, guint index, gfloat box[4]);

G_END_DECLS
