/* How a graph starts, in terms that do not depend on its file's format. */
#pragma once

#include <glib.h>

typedef struct {
  /* The first operator that computes on the picture, as ONNX names it; or "". */
  const gchar *op;
  /* Doubles, or NULL. An arithmetic operator's constant is in @weights. A convolution has @biases
   * only if nothing but an activation follows, once any normalisation is folded in. */
  GArray *weights, *biases;
  gdouble scale, zero; /* of a quantiser before it; the scale is 0 if there is none */
  gboolean reverses;   /* the channels are reversed before it */
} NpuStart;

/* tflite-start.c: for the graph's @input. A file that is damaged, or not TFLite's, shows nothing.
 */
NpuStart npu_start_read_tflite(GBytes *contents, guint input);

static inline void npu_start_clear(NpuStart *self) {
  g_clear_pointer(&self->weights, g_array_unref);
  g_clear_pointer(&self->biases, g_array_unref);
  *self = (NpuStart){""};
}
