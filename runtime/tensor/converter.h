/* Converts a tensor between any two types, layouts and quantisations, in one pass. */
#pragma once

#include <npu/tensor-abi.h>

#include "runtime/base/private.h"

/* Immutable, so threads may share one. */
typedef struct NpuConverter NpuConverter;

/* The two tensors hold the same elements. Axes are matched by meaning when both name all of theirs,
 * else in order; axes of size 1 do not count, and a dense side may be a reshape of the other.
 * A nonzero @multiplier replaces the division by @to's scale. Storage addresses are not read;
 * per-axis parameters are copied. */
NPU_PRIVATE NpuConverter *npu_converter_new(const sima_ev_tensor_desc *from,
                                            const sima_ev_tensor_desc *to,
                                            sima_ev_round_mode rounding, gfloat multiplier,
                                            GError **error);
NPU_PRIVATE void npu_converter_free(NpuConverter *self);

/* The pointers are those of the segments: each descriptor's storage offset is added. Writes every
 * byte of the output's window, padding as zeros, and allocates nothing. */
NPU_PRIVATE void npu_converter_run(const NpuConverter *self, gconstpointer from, gpointer to);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuConverter, npu_converter_free)
