/* The kernels that conversions are made of. Each works on a block of rows, reads and writes only
 * the elements of that block, and takes pointers of any alignment. Its two sides do not overlap. */
#pragma once

#include <npu/tensor-abi.h>
#include <stdbool.h>

/* A block's directions: along a row, from row to row, from one sheet of rows to the next. */
enum {
  NPU_X,
  NPU_Y,
  NPU_Z,
  NPU_DIRECTIONS
};

/* Rows shorter than this are too short for a vector. */
#define NPU_SHORT_ROW 8

typedef struct {
  uint8_t *data; /* never written on a block's @from side */
  ptrdiff_t stride[NPU_DIRECTIONS];
  ptrdiff_t byte_stride; /* between the bytes of one value: 1, unless they lie in planes */
  uint32_t dtype;
  int element;
} NpuView;

/* The integer side's parameters. Strides count entries, and stride[NPU_X] is 0 or 1. */
typedef struct {
  const float *scale;
  const int32_t *zero_point;
  ptrdiff_t stride[NPU_DIRECTIONS];
  sima_ev_round_mode rounding;
  bool multiply; /* @scale holds multipliers */
} NpuQuantView;

typedef struct {
  ptrdiff_t count[NPU_DIRECTIONS];
  NpuView from, to;
  NpuQuantView quant;
} NpuBlock;

typedef void (*NpuBlockFunc)(const NpuBlock *block);

/* Rows are contiguous: stride[NPU_X] is the element's size, or 1 with byte planes. Only
 * transpose differs. */
typedef struct {
  /* Any type to float32, and back. The float32 side has no byte planes. */
  NpuBlockFunc to_float, from_float;
  /* Between views of one type, of which either or both may have byte planes. */
  NpuBlockFunc copy;
  /* Between views of one type with no planes: @from is contiguous along x, and @to along y. */
  NpuBlockFunc transpose;
} NpuConvertKernels;

void npu_convert_kernels_init_c(NpuConvertKernels *kernels);
void npu_convert_kernels_init_avx2(NpuConvertKernels *kernels);
void npu_convert_kernels_init_neon(NpuConvertKernels *kernels);

/* The C twins, which also take the blocks that the others leave. */
void npu_to_float_c(const NpuBlock *block);
void npu_from_float_c(const NpuBlock *block);
void npu_copy_c(const NpuBlock *block);
void npu_transpose_c(const NpuBlock *block);

void npu_copy_avx2(const NpuBlock *block);
void npu_transpose_avx2(const NpuBlock *block);
void npu_copy_neon(const NpuBlock *block);
void npu_transpose_neon(const NpuBlock *block);

/* Copies between views of one type with any strides. */
void npu_copy_elements(const NpuBlock *block);
/* Saturates one integer type of 32 or 64 bits to another, exactly. */
void npu_cast_wide(const NpuBlock *block);
