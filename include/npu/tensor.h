/* Working with tensor descriptors. */
#pragma once

#include <npu/api.h>
#include <npu/tensor-abi.h>

G_BEGIN_DECLS

/* In a descriptor's sizes, an axis that is not fixed. Such a descriptor has no strides. */
#define NPU_FREE_SIZE G_GINT64_CONSTANT(-1)

/* The bytes that one element takes, or 0 for an unknown type. */
NPU_API gsize npu_dtype_size(guint32 dtype);
/* "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "bool", "bfloat16", "float16" or
 * "float32"; "invalid" for an unknown type. */
NPU_API const gchar *npu_dtype_name(guint32 dtype);
NPU_API gboolean npu_dtype_is_float(guint32 dtype);

/* The first byte of a tensor that has a host address. */
static inline guint8 *npu_tensor_data(const sima_ev_tensor_desc *desc) {
  return (guint8 *)(guintptr)(desc->storage.addr + (guint64)desc->storage.storage_offset_bytes);
}

/* Makes @desc a dense tensor of that shape, and keeps its type, axes, quantisation and address. If
 * a size is free, the tensor has no strides and no bytes. */
NPU_API gboolean npu_tensor_set_shape(sima_ev_tensor_desc *desc, guint rank, const gint64 *sizes,
                                      GError **error);

/* The type, the shape and the axes, for a message: "float32 [1,3,?,?] NCHW".
 * Returns: (transfer full) */
NPU_API gchar *npu_tensor_describe(const sima_ev_tensor_desc *desc);

G_END_DECLS
