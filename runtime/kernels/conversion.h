/* A whole conversion. The tensor is cut into a few boxes in which both sides have plain strides,
 * and each box goes through the kernels in pieces that stay in the first-level cache. */
#pragma once

#include "runtime/kernels/convert.h"
#include "runtime/kernels/tiling.h"

typedef enum {
  NPU_CONVERT_COPY,      /* the bits stay as they are */
  NPU_CONVERT_CAST_WIDE, /* between integers too wide for float32 */
  NPU_CONVERT_REAL,      /* through float32 */
} NpuConvertMethod;

typedef struct {
  uint32_t dtype;
  /* One entry each, or one for each index along @quant_axis. They outlive the conversion. */
  const float *scale;
  const int32_t *zero_point;
  int quant_axis; /* -1 for none */
  /* A side is tiled or has strides. With a tiled side, the axes are NPU_N to NPU_C. */
  NpuTiling tiling;
  int64_t stride[SIMA_EV_MAX_RANK];
} NpuConversionSide;

typedef struct {
  const NpuConvertKernels *kernels;
  NpuConvertMethod method;
  sima_ev_round_mode rounding;
  bool multiply; /* to.scale holds multipliers */
  int rank;
  int64_t size[SIMA_EV_MAX_RANK];
  NpuConversionSide from, to;
  int64_t to_nbytes;
} NpuConversion;

/* Writes all @to_nbytes bytes at @to. */
void npu_conversion_run(const NpuConversion *self, const uint8_t *from, uint8_t *to);

/* What moves along a box's loops: the two tensors, in bytes, and their parameters, in entries. */
enum {
  NPU_FROM,
  NPU_TO,
  NPU_FROM_QUANT,
  NPU_TO_QUANT,
  NPU_OPERANDS
};

typedef struct {
  int64_t count;
  int64_t stride[NPU_OPERANDS];
} NpuLoop;

/* Each of a tiled tensor's axes gives a loop over tiles, over blocks and over elements. */
#define NPU_MAX_LOOPS (3 * NPU_AXES)

typedef struct {
  int64_t start[NPU_OPERANDS];
  int64_t byte_stride[2]; /* for NPU_FROM and NPU_TO */
  int depth;
  NpuLoop loops[NPU_MAX_LOOPS]; /* in any order, each longer than 1 */
} NpuBox;

/* Reorders @box's loops as it goes. */
void npu_conversion_run_box(const NpuConversion *self, NpuBox *box, const uint8_t *from,
                            uint8_t *to);
