/* Where a tensor's elements are, in any physical layout. Offsets count bytes from the tensor's
 * first byte. A strided tensor is one tile, so one loop serves every layout. */
#pragma once

#include <npu/tensor-abi.h>
#include <stdbool.h>

/* Coordinates are in this order, whatever the logical one. A missing axis has size 1. */
enum {
  NPU_N,
  NPU_D,
  NPU_H,
  NPU_W,
  NPU_C,
  NPU_AXES
};

/* A box of elements whose offsets follow from strides. */
typedef struct {
  int64_t offset, nbytes; /* @nbytes includes the padding */
  int64_t start[NPU_AXES], size[NPU_AXES];
  /* In a tiled tensor, pixels are evenly spaced: pixel (d * height + y) * width + x of the tile is
   * that many times stride[NPU_W] from its start. */
  int64_t stride[NPU_AXES];
  /* stride[NPU_C] holds within a run of @block channels; runs are @block_stride apart. */
  int64_t block, block_stride;
  /* From one byte of a value to the next more significant: 1, unless there are byte planes. */
  int64_t byte_stride;
} NpuTile;

typedef struct {
  int64_t size[NPU_AXES];
  int64_t tile[NPU_AXES];  /* the size of an unclipped tile */
  int64_t tiles[NPU_AXES]; /* how many lie along each axis */
  int64_t count;           /* of tiles */
  int64_t nbytes;
  int element; /* bytes */
  bool tiled;
  /* The rest is private. */
  int order[NPU_AXES];
  int64_t step[1 << NPU_AXES];
  int64_t stride[NPU_AXES];
  int64_t block, align;
  uint32_t flags;
} NpuTiling;

/* 0 for an unknown type. */
int npu_element_size(uint32_t dtype);

/* NPU_N to NPU_C for a sima_ev_axis_semantic, or -1. */
int npu_tiling_axis(uint32_t semantic);

/* @desc is valid. False if an axis longer than 1 has no meaning, which only a strided tensor
 * allows. */
bool npu_tiling_init(NpuTiling *self, const sima_ev_tensor_desc *desc);

/* The tile that holds the element @at. Costs a few divisions: call it for a tile, or for a row of
 * one, and use the inline functions below for elements. */
void npu_tiling_find(const NpuTiling *self, const int64_t at[NPU_AXES], NpuTile *tile);

/* Tile number @index of self->count, in memory order. */
void npu_tiling_get(const NpuTiling *self, int64_t index, NpuTile *tile);

/* The offset of the first channel of a pixel of @tile. Coordinates are the tensor's. */
static inline int64_t npu_tile_pixel(const NpuTile *tile, int64_t n, int64_t d, int64_t y,
                                     int64_t x) {
  return tile->offset + (n - tile->start[NPU_N]) * tile->stride[NPU_N] +
         (d - tile->start[NPU_D]) * tile->stride[NPU_D] +
         (y - tile->start[NPU_H]) * tile->stride[NPU_H] +
         (x - tile->start[NPU_W]) * tile->stride[NPU_W];
}

/* What to add to that for the tensor's channel @c, which lies in @tile. */
static inline int64_t npu_tile_channel(const NpuTile *tile, int64_t c) {
  uint32_t local = (uint32_t)(c - tile->start[NPU_C]);

  if (local < tile->block)
    return local * tile->stride[NPU_C];
  return local / (uint32_t)tile->block * tile->block_stride +
         local % (uint32_t)tile->block * tile->stride[NPU_C];
}

/* The bytes of a valid strided layout: up to the end of its last element, and with the padding
 * that its strides imply after that. */
int64_t npu_strided_reach(const sima_ev_strided_desc *strided, int element);
int64_t npu_strided_nbytes(const sima_ev_strided_desc *strided, int element);
