/* Building, checking and describing tensor descriptors. */
#pragma once

#include <npu/tensor.h>

#include "runtime/base/private.h"

/* The largest tensor or segment. */
#define NPU_MAX_TENSOR_BYTES (G_GUINT64_CONSTANT(1) << 32)
/* The largest multiple that a tile, a row or a pixel is padded to. */
#define NPU_MAX_TILE_ALIGN (1u << 20)

/* By sima_ev_axis_semantic. */
#define NPU_AXIS_LETTERS "?NCDHW"

/* Takes npu_dtype_name()'s names and "bf16", "fp16" and "fp32", in any case. */
sima_ev_dtype npu_dtype_from_name(const gchar *name);

/* Fills @desc as a dense, unquantised host tensor with no address. @axes is NULL, or a letter of
 * "NCDHW?" for each axis. */
gboolean npu_tensor_init(sima_ev_tensor_desc *desc, guint32 dtype, guint rank, const gint64 *sizes,
                         const gchar *axes, GError **error);

/* Device layouts by name. Tiled ones need every axis to have a meaning. */
typedef enum {
  NPU_LAYOUT_DENSE,
  NPU_LAYOUT_PIXEL_PADDED, /* the last axis padded to a multiple of @align bytes (16) */
  NPU_LAYOUT_COMPACT,      /* SiMa's three tile forms, of @tile */
  NPU_LAYOUT_PADDED,
  NPU_LAYOUT_BLOCKED,
  NPU_LAYOUT_NC1HWC2, /* @block channels (16), rows padded to a multiple of @align bytes (1) */
  NPU_LAYOUT_CHW16,
  NPU_LAYOUT_CHW32,
  NPU_LAYOUT_F8CR,
  NPU_LAYOUT_NHCW,
} NpuLayoutKind;

/* Zero in a number asks for its default; in @tile, for the whole axis. */
typedef struct {
  NpuLayoutKind kind;
  gint64 tile[4]; /* depth, height, width, channels */
  guint block;
  guint align;
} NpuLayout;

/* "dense", "pixel-padded", "compact", "padded", "blocked", "nc1hwc2", "chw16", "chw32", "f8cr",
 * "nhcw", in the enum's order, then NULL. */
const gchar *const *npu_layout_names(void);

/* Rewrites @desc's physical side, its logical strides and storage.nbytes from its type and sizes.
 * So call it after changing the type, too. Tile sizes are clipped to the tensor's. */
gboolean npu_tensor_set_layout(sima_ev_tensor_desc *desc, const NpuLayout *layout, GError **error);
/* Finds a named layout from which npu_tensor_set_layout() gives exactly @desc's physical side. */
gboolean npu_tensor_get_layout(const sima_ev_tensor_desc *desc, NpuLayout *layout);

/* Checks only the type, the logical sizes and the axes' meanings. */
gboolean npu_tensor_check_shape(const sima_ev_tensor_desc *desc, GError **error);

/* The bytes that @desc's physical layout takes, whatever its storage says. That includes the
 * padding after a strided tensor's last element, which its storage may leave out. */
gboolean npu_tensor_measure(const sima_ev_tensor_desc *desc, guint64 *nbytes, GError **error);

/* Checks every field without overflow. Addresses may be zero, as in a stage table. The functions
 * below need a valid descriptor. */
gboolean npu_tensor_validate(const sima_ev_tensor_desc *desc, GError **error);

guint64 npu_tensor_count(const sima_ev_tensor_desc *desc);
/* Whether the bytes are a row-major array with no gaps. */
gboolean npu_tensor_is_dense(const sima_ev_tensor_desc *desc);
/* The axis with that meaning, or -1. */
gint npu_tensor_find_axis(const sima_ev_tensor_desc *desc, sima_ev_axis_semantic axis);
/* Whether the sizes are equal and each element lies in the same bytes. */
gboolean npu_tensor_same_layout(const sima_ev_tensor_desc *a, const sima_ev_tensor_desc *b);
/* Whether the same bytes mean the same values: type, sizes, layout and quantisation. */
gboolean npu_tensor_same_format(const sima_ev_tensor_desc *a, const sima_ev_tensor_desc *b);

/* "[1,84,8400]" */
gchar *npu_tensor_shape_string(const sima_ev_tensor_desc *desc);
/* "NHWC", with "?" for an axis of no known meaning */
gchar *npu_tensor_axes_string(const sima_ev_tensor_desc *desc);
/* "dense" or "blocked-1x8x80x64": one word of letters, digits and "-", different for each layout */
gchar *npu_tensor_layout_string(const sima_ev_tensor_desc *desc);
/* All of it, for messages: "int8 [1,80,80,64] NHWC blocked-1x8x80x64 scale 0.25 zero-point -7" */
gchar *npu_tensor_to_string(const sima_ev_tensor_desc *desc);
