/* From maps of the picture to masks: each cell's best class, and instance masks from prototypes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* stretch() and cut() may use all their arrays up to the next multiple of this many items. */
#define NPU_MAP_GROUP 32

/* Evenly spaced cells of evenly spaced channels, at any alignment. Strides count bytes. A kernel
 * may load the bytes between values, but none past the last. */
typedef struct {
  const uint8_t *data;
  size_t cell_stride, channel_stride;
  size_t cells, channels;
} NpuMapBlock;

/* A byte b means ((b ^ flip) - zero_point) * scale. @flip is 0x80 for signed bytes, else 0. */
typedef struct {
  uint8_t flip;
  int32_t zero_point;
  float scale;
} NpuByteCoding;

typedef struct {
  /* The place of the first greatest finite value, or 0 if there is none. */
  size_t (*find_best)(const float *values, size_t count);
  /* The same for each cell, of at most 256 channels. */
  void (*best_floats)(const NpuMapBlock *block, uint8_t *best);
  void (*best_bytes)(const NpuMapBlock *block, uint8_t flip, uint8_t *best);
  /* Unsigned integers of 1, 4 or 8 bytes as bytes. Those over @last, at most 255, become 0. */
  void (*take_ids)(const uint8_t *ids, size_t size, size_t count, uint32_t last, uint8_t *cells);
  /* Adds to the count of each cell's value. */
  void (*count)(const uint8_t *cells, size_t count, uint32_t counts[256]);

  /* Each cell's channels times their weights, summed. So that a mask does not depend on how its
   * prototypes are stored, all add in one order: every eighth product into s0 to s7, and then
   * ((s0 + s4) + (s1 + s5)) + ((s2 + s6) + (s3 + s7)). */
  void (*mix_floats)(const NpuMapBlock *block, const float *weights, float *sums);
  void (*mix_bytes)(const NpuMapBlock *block, const NpuByteCoding *coding, const float *weights,
                    float *sums);
  /* Output i lies @weights[i] of the way from line[befores[i]] to the next value. @befores never
   * fall, and NPU_MAP_GROUP values past the last of them can be read. */
  void (*stretch)(const float *line, const int32_t *befores, const float *weights, size_t count,
                  float *out);
  /* 1 where the value @weight of the way from @above to @below is positive, else 0. */
  void (*cut)(const float *above, const float *below, float weight, size_t count, uint8_t *cells);
} NpuMapKernels;

/* The C twins, to which vectors leave what they cannot reach. */
extern const NpuMapKernels npu_map_kernels_c;
extern const NpuMapKernels npu_map_kernels_avx2;
extern const NpuMapKernels npu_map_kernels_neon;
