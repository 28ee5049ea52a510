/* An application's own decoder, for a model that no built-in type or description reads.
 *
 * It only turns real values into a result, in the pixels of the model's input. Types, scales and
 * tiles are read for it, and the result is mapped back to the frame. */
#pragma once

#include <npu/api.h>
#include <npu/result.h>
#include <npu/tensor-abi.h>

G_BEGIN_DECLS

/* A model's outputs for one picture, valid until the function that was given them returns. An
 * output is a list of rows in its logical order: a row is its last axis, and the batch axis is
 * left out. */
typedef struct NpuHeads NpuHeads;

/**
 * NpuDecoderCheckFunc:
 * @heads: the outputs' names and shapes
 * @n_classes: (out): may be set; labels are then checked against it
 * @user_data: (closure): what was registered with it
 * @error: says why the model is refused
 *
 * Looks at the shapes before any frame, perhaps several times.
 *
 * Returns: %FALSE to refuse the model
 */
typedef gboolean (*NpuDecoderCheckFunc)(const NpuHeads *heads, guint *n_classes, gpointer user_data,
                                        GError **error);

/**
 * NpuDecoderFunc:
 * @heads: one picture's outputs
 * @user_data: (closure): what was registered with it
 *
 * Adds boxes to @heads, or sets its result. Each element that uses the decoder calls this on its
 * own thread.
 */
typedef void (*NpuDecoderFunc)(NpuHeads *heads, gpointer user_data);

/**
 * npu_decoder_register: (skip)
 * @type: what manifests will give as their decode type
 * @check: (nullable): accepts or refuses a model
 * @decode: decodes a picture
 * @user_data: for both, until the process ends
 * @error: set if @type is taken
 *
 * Call this before loading a manifest that names @type.
 */
NPU_API gboolean npu_decoder_register(const gchar *type, NpuDecoderCheckFunc check,
                                      NpuDecoderFunc decode, gpointer user_data, GError **error);

/**
 * npu_decoder_register_full:
 * @type: what manifests will give as their decode type
 * @decode: (scope notified) (closure user_data) (destroy destroy): decodes a picture
 * @user_data: for @decode
 * @destroy: (nullable): frees @user_data if this fails; a decoder lasts until the process ends
 * @error: set if @type is taken
 *
 * The form for bindings. The decoder accepts any model, and can refuse one with npu_heads_fail().
 *
 * Returns: whether it is registered
 */
NPU_API gboolean npu_decoder_register_full(const gchar *type, NpuDecoderFunc decode,
                                           gpointer user_data, GDestroyNotify destroy,
                                           GError **error);

#ifndef __GI_SCANNER__
/* A module defines this, and registers its decoder in it. When a manifest names an unknown TYPE,
 * libnpu-decoder-TYPE.so is loaded from a folder of NPU_MODULE_PATH, or from that of the engines.
 */
__attribute__((visibility("default"))) gboolean npu_decoder_module_init(GError **error);
#endif

/* The model's input size, in which positions are given. */
NPU_API guint npu_heads_get_width(const NpuHeads *heads);
NPU_API guint npu_heads_get_height(const NpuHeads *heads);

NPU_API guint npu_heads_get_n_outputs(const NpuHeads *heads);
NPU_API const gchar *npu_heads_get_name(const NpuHeads *heads, guint output);

/**
 * npu_heads_get_tensor: (skip)
 * @heads: a model's outputs
 * @output: from 0
 *
 * Returns: (transfer none): its type, shape and layout, for the whole batch
 */
NPU_API const sima_ev_tensor_desc *npu_heads_get_tensor(const NpuHeads *heads, guint output);
NPU_API guint npu_heads_get_n_rows(const NpuHeads *heads, guint output);
NPU_API guint npu_heads_get_row_length(const NpuHeads *heads, guint output);

/* The rest are for use while decoding. */

/**
 * npu_heads_read_row: (skip)
 * @heads: a model's outputs
 * @output: from 0
 * @row: from 0
 *
 * Returns: the row's real values, valid until another row of that output is read
 */
NPU_API const gfloat *npu_heads_read_row(NpuHeads *heads, guint output, guint row);

/**
 * npu_heads_get_array:
 * @heads: a model's outputs
 * @output: from 0
 *
 * This picture's part of an output, with a batch of 1. npu_array_read() gives its real values. It
 * stays valid after decoding, so it can be put on a result.
 *
 * Returns: (transfer full) (nullable): %NULL, having failed the frame, if the batch cannot be split
 */
NPU_API NpuArray *npu_heads_get_array(NpuHeads *heads, guint output);

/**
 * npu_heads_get_label:
 * @heads: a model's outputs
 * @class_id: a class
 *
 * Returns: the manifest's name for it, or its number as text
 */
NPU_API const gchar *npu_heads_get_label(const NpuHeads *heads, guint class_id);

/* What a score of that class must exceed in this frame. */
NPU_API gfloat npu_heads_get_threshold(const NpuHeads *heads, guint class_id);

/**
 * npu_heads_add_box:
 * @heads: a model's outputs
 * @x: the left edge
 * @y: the top edge
 * @width: the width
 * @height: the height
 * @score: from 0 to 1
 * @class_id: the class
 *
 * Offers a box to the manifest's thresholds, filter and NMS. It is also dropped if it is empty, if
 * a number is not finite, or if there is no such class.
 *
 * Returns: (transfer none) (nullable): the detection, to be given an angle, keypoints, a mask or a
 *   result of its own; %NULL if its score or its class has ruled it out already
 */
NPU_API NpuDetection *npu_heads_add_box(NpuHeads *heads, gfloat x, gfloat y, gfloat width,
                                        gfloat height, gfloat score, gint class_id);

/**
 * npu_heads_set_result:
 * @heads: a model's outputs
 * @result: a result of any kind, which is copied
 *
 * Gives the picture's result as it is, with no threshold or NMS. Offered boxes are added to it.
 */
NPU_API void npu_heads_set_result(NpuHeads *heads, const NpuResult *result);

/* Stops the pipeline with an error that has this text, once the decoder has returned. */
NPU_API void npu_heads_fail(NpuHeads *heads, const gchar *message);

G_END_DECLS
