/* The tensor descriptor. Its layout is fixed to the byte, and it needs only libc.
 *
 * Sizes count elements and strides count bytes. Enum values are stored in plain unsigned fields.
 * Reserved fields are zero. Values from 0x100 up are this project's additions. */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#define SIMA_EV_ABI_VERSION_1 1
#define SIMA_EV_MAX_RANK 8
#define SIMA_EV_MAX_IO 32

typedef enum sima_ev_dtype {
  SIMA_EV_DTYPE_INVALID,
  SIMA_EV_DTYPE_INT8,
  SIMA_EV_DTYPE_INT16,
  SIMA_EV_DTYPE_INT32,
  SIMA_EV_DTYPE_BF16,
  SIMA_EV_DTYPE_FP16,
  SIMA_EV_DTYPE_FP32,
  SIMA_EV_DTYPE_UINT8,
  SIMA_EV_DTYPE_UINT16,
  SIMA_EV_DTYPE_UINT32,
  SIMA_EV_DTYPE_INT64 = 0x100,
  SIMA_EV_DTYPE_BOOL, /* one byte, 0 or 1 */
} sima_ev_dtype;

typedef enum sima_ev_layout_kind {
  SIMA_EV_LAYOUT_STRIDED,
  SIMA_EV_LAYOUT_TILED,
  SIMA_EV_LAYOUT_OPAQUE, /* storage.nbytes bytes that only an engine can read */
} sima_ev_layout_kind;

typedef enum sima_ev_axis_semantic {
  SIMA_EV_AXIS_UNKNOWN,
  SIMA_EV_AXIS_N,
  SIMA_EV_AXIS_C,
  SIMA_EV_AXIS_D,
  SIMA_EV_AXIS_H,
  SIMA_EV_AXIS_W,
} sima_ev_axis_semantic;

typedef enum sima_ev_addr_space {
  SIMA_EV_ADDR_BUS,
  SIMA_EV_ADDR_PHYS,
  SIMA_EV_ADDR_HOST = 0x100, /* a pointer in this process */
} sima_ev_addr_space;

typedef enum sima_ev_quant_scheme {
  SIMA_EV_QUANT_NONE,
  SIMA_EV_QUANT_PER_TENSOR_AFFINE,
  SIMA_EV_QUANT_PER_AXIS_AFFINE,
} sima_ev_quant_scheme;

typedef enum sima_ev_round_mode {
  SIMA_EV_ROUND_DEFAULT, /* to even */
  SIMA_EV_ROUND_TO_ZERO,
  SIMA_EV_ROUND_TO_EVEN,
  SIMA_EV_ROUND_TO_POS_INF,
  SIMA_EV_ROUND_TO_NEG_INF,
} sima_ev_round_mode;

/* Bits of sima_ev_tiled_desc.flags. */
enum {
  /* A wide value is split into bytes: each run of channels is stored once for each byte, the
   * least significant first. */
  SIMA_EV_TILED_BYTE_PLANES = 1u << 0,
  /* A tile holds all its pixels for one block of channels, then for the next. Without this bit
   * it holds all the channels of one pixel, then of the next. */
  SIMA_EV_TILED_CHANNEL_BLOCKS = 1u << 1,
};

/* The tensor is the @nbytes bytes from @addr + @storage_offset_bytes. In a stage table @addr is
 * zero, and the offset counts from the start of the tensor's segment. */
typedef struct sima_ev_storage_desc {
  uint64_t addr;
  uint64_t nbytes;
  uint32_t addr_space;
  uint32_t alignment_bytes; /* of @addr: a power of two, or 0 for no promise */
  int64_t storage_offset_bytes;
  uint64_t reserved0;
} sima_ev_storage_desc;

typedef struct sima_ev_strided_desc {
  uint32_t rank;
  uint8_t axis_semantics[SIMA_EV_MAX_RANK];
  uint8_t reserved0[4];
  int64_t sizes[SIMA_EV_MAX_RANK];
  int64_t strides_bytes[SIMA_EV_MAX_RANK];
} sima_ev_strided_desc;

/* The tensor is cut into tiles, clipped at its edges, which follow one another. Every axis has a
 * meaning, and a tile holds one batch item. Inside a tile the order is depth, row, column,
 * channel, whatever the logical order. The arrays are indexed by logical axis. */
typedef struct sima_ev_tiled_desc {
  uint32_t rank;
  uint8_t axis_semantics[SIMA_EV_MAX_RANK];
  /* Logical axis numbers in the order that tiles advance, slowest first. */
  uint8_t tile_axis_order[SIMA_EV_MAX_RANK];
  /* On the channel axis, a tile's channels are padded to a multiple of this; 0 or 1 for no
   * padding, and always so on the other axes. */
  uint8_t inner_block[SIMA_EV_MAX_RANK];
  uint8_t reserved0[4];
  int64_t tile_sizes[SIMA_EV_MAX_RANK];
  /* Each tile is padded to a multiple of this, which need not be a power of two; 0 means 1. */
  uint32_t tile_align_bytes;
  uint32_t flags;
} sima_ev_tiled_desc;

/* As in ONNX: real = (stored - zero_point) * scale. Per axis, the two addresses are host pointers
 * to @param_count floats and int32_t. */
typedef struct sima_ev_quant_desc {
  uint32_t scheme;
  uint32_t quant_axis;
  float scale;
  int32_t zero_point;
  uint64_t scale_addr;
  uint64_t zero_point_addr;
  uint32_t param_count;
  uint32_t reserved0;
} sima_ev_quant_desc;

/* @logical is the shape, with the strides of a dense row-major array. @physical is where the
 * elements really are; when strided it has the same axes and sizes, with its own strides. */
typedef struct sima_ev_tensor_desc {
  uint32_t dtype;
  uint32_t logical_kind; /* always SIMA_EV_LAYOUT_STRIDED */
  uint32_t physical_kind;
  uint32_t flags; /* no bit is defined: zero */
  sima_ev_storage_desc storage;
  sima_ev_strided_desc logical;
  union {
    sima_ev_strided_desc strided;
    sima_ev_tiled_desc tiled;
  } physical;
  sima_ev_quant_desc quant;
} sima_ev_tensor_desc;

#define SIMA_EV_ASSERT_AT(type, field, offset)                                                     \
  static_assert(offsetof(type, field) == (offset), #type "." #field " has moved")

static_assert(sizeof(sima_ev_storage_desc) == 40, "sima_ev_storage_desc has changed size");
SIMA_EV_ASSERT_AT(sima_ev_storage_desc, addr, 0);
SIMA_EV_ASSERT_AT(sima_ev_storage_desc, nbytes, 8);
SIMA_EV_ASSERT_AT(sima_ev_storage_desc, addr_space, 16);
SIMA_EV_ASSERT_AT(sima_ev_storage_desc, alignment_bytes, 20);
SIMA_EV_ASSERT_AT(sima_ev_storage_desc, storage_offset_bytes, 24);
SIMA_EV_ASSERT_AT(sima_ev_storage_desc, reserved0, 32);

static_assert(sizeof(sima_ev_strided_desc) == 144, "sima_ev_strided_desc has changed size");
SIMA_EV_ASSERT_AT(sima_ev_strided_desc, rank, 0);
SIMA_EV_ASSERT_AT(sima_ev_strided_desc, axis_semantics, 4);
SIMA_EV_ASSERT_AT(sima_ev_strided_desc, reserved0, 12);
SIMA_EV_ASSERT_AT(sima_ev_strided_desc, sizes, 16);
SIMA_EV_ASSERT_AT(sima_ev_strided_desc, strides_bytes, 80);

static_assert(sizeof(sima_ev_tiled_desc) == 104, "sima_ev_tiled_desc has changed size");
SIMA_EV_ASSERT_AT(sima_ev_tiled_desc, rank, 0);
SIMA_EV_ASSERT_AT(sima_ev_tiled_desc, axis_semantics, 4);
SIMA_EV_ASSERT_AT(sima_ev_tiled_desc, tile_axis_order, 12);
SIMA_EV_ASSERT_AT(sima_ev_tiled_desc, inner_block, 20);
SIMA_EV_ASSERT_AT(sima_ev_tiled_desc, reserved0, 28);
SIMA_EV_ASSERT_AT(sima_ev_tiled_desc, tile_sizes, 32);
SIMA_EV_ASSERT_AT(sima_ev_tiled_desc, tile_align_bytes, 96);
SIMA_EV_ASSERT_AT(sima_ev_tiled_desc, flags, 100);

static_assert(sizeof(sima_ev_quant_desc) == 40, "sima_ev_quant_desc has changed size");
SIMA_EV_ASSERT_AT(sima_ev_quant_desc, scheme, 0);
SIMA_EV_ASSERT_AT(sima_ev_quant_desc, quant_axis, 4);
SIMA_EV_ASSERT_AT(sima_ev_quant_desc, scale, 8);
SIMA_EV_ASSERT_AT(sima_ev_quant_desc, zero_point, 12);
SIMA_EV_ASSERT_AT(sima_ev_quant_desc, scale_addr, 16);
SIMA_EV_ASSERT_AT(sima_ev_quant_desc, zero_point_addr, 24);
SIMA_EV_ASSERT_AT(sima_ev_quant_desc, param_count, 32);
SIMA_EV_ASSERT_AT(sima_ev_quant_desc, reserved0, 36);

static_assert(sizeof(sima_ev_tensor_desc) == 384, "sima_ev_tensor_desc has changed size");
SIMA_EV_ASSERT_AT(sima_ev_tensor_desc, dtype, 0);
SIMA_EV_ASSERT_AT(sima_ev_tensor_desc, logical_kind, 4);
SIMA_EV_ASSERT_AT(sima_ev_tensor_desc, physical_kind, 8);
SIMA_EV_ASSERT_AT(sima_ev_tensor_desc, flags, 12);
SIMA_EV_ASSERT_AT(sima_ev_tensor_desc, storage, 16);
SIMA_EV_ASSERT_AT(sima_ev_tensor_desc, logical, 56);
SIMA_EV_ASSERT_AT(sima_ev_tensor_desc, physical, 200);
SIMA_EV_ASSERT_AT(sima_ev_tensor_desc, quant, 344);

#undef SIMA_EV_ASSERT_AT
