/* Reading a TFLite file's inputs and outputs, without an engine and without its weights. */
#pragma once

#include <npu/engine.h>

/* Whether the file has TFLite's extension or its identifier. */
gboolean npu_tflite_recognise(const gchar *path);

/* Adds the tensors of the first signature, under its names, in the order of its graph. */
gboolean npu_tflite_describe(const gchar *path, NpuModelInfo *info, GError **error);

/* The names of the file's custom operators, for a message; NULL if there are none. */
gchar *npu_tflite_list_custom_operators(const gchar *path);

/* Whether a convolution or a dense layer of the first graph takes 8-bit values. */
gboolean npu_tflite_multiplies_bytes(const gchar *path);

/* LiteRT loses an output whose size only the last operator knows. This gives @contents, a TFLite
 * file, with a copying operator before each such output; or just @contents if it needs none.
 * Returns: (transfer full) */
GBytes *npu_tflite_copy_lists_out(GBytes *contents);
