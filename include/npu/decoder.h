/* An application's own decoder, for a detector that no built-in family reads.
 *
 * It only turns rows of real values into boxes. Types, scales and tiles are read for it, and its
 * boxes go through the manifest's thresholds, filter and NMS, and are mapped back to the frame. */
#pragma once

#include <npu/api.h>
#include <npu/tensor-abi.h>

G_BEGIN_DECLS

/* A model's outputs for one picture, valid until the function that was given them returns. An
 * output is a list of rows in its logical order: a row is its last axis, and the batch axis is
 * left out. */
typedef struct NpuHeads NpuHeads;

/* Looks at the shapes before any frame, perhaps several times. May set @n_classes, against which
 * labels are then checked. Returns FALSE, with @error set, to refuse the model. */
typedef gboolean (*NpuDecoderCheckFunc)(const NpuHeads *heads, guint *n_classes, gpointer user_data,
                                        GError **error);

/* Adds one picture's boxes. Each element that uses the decoder calls this on its own thread. */
typedef void (*NpuDecoderFunc)(NpuHeads *heads, gpointer user_data);

/**
 * npu_decoder_register: (skip)
 * @type: what manifests will give as their decode type
 * @check: accepts or refuses a model
 * @decode: decodes a picture
 * @user_data: for both, until the process ends
 * @error: set if @type is taken
 *
 * Call this before loading a manifest that names @type.
 */
NPU_API gboolean npu_decoder_register(const gchar *type, NpuDecoderCheckFunc check,
                                      NpuDecoderFunc decode, gpointer user_data, GError **error);

/* The model's input size, in which boxes are given. */
NPU_API guint npu_heads_get_width(const NpuHeads *heads);
NPU_API guint npu_heads_get_height(const NpuHeads *heads);

NPU_API guint npu_heads_get_n_outputs(const NpuHeads *heads);
NPU_API const gchar *npu_heads_get_name(const NpuHeads *heads, guint output);
NPU_API const sima_ev_tensor_desc *npu_heads_get_tensor(const NpuHeads *heads, guint output);
NPU_API guint npu_heads_get_n_rows(const NpuHeads *heads, guint output);
NPU_API guint npu_heads_get_row_length(const NpuHeads *heads, guint output);

/* While decoding: a row's real values, valid until another row of that output is read. */
NPU_API const gfloat *npu_heads_read_row(NpuHeads *heads, guint output, guint row);

/* While decoding: offers a box by its top left corner and size. It is dropped if it is empty, if a
 * number is not finite, or if there is no such class. */
NPU_API void npu_heads_add_box(NpuHeads *heads, gfloat x, gfloat y, gfloat width, gfloat height,
                               gfloat score, gint class_id);

G_END_DECLS
