/* A horizontal two-tap resampling, planned as byte shuffles, so that one kernel serves every ratio
 * and every packing of components.
 *
 * A lane is eight samples: 8 / slots pixels of one component, then the same pixels of the next. It
 * picks its sixteen bytes from 1, 2, 4 or 8 windows on the row, each serving an equal share of its
 * pixels. A vector is two lanes, 8 pixels apart, and @slots vectors make a block of 16 pixels. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NPU_GATHER_WINDOW 16
#define NPU_GATHER_BLOCK 16
#define NPU_TAP_ONE 256

/* A position in a row: @weight (below NPU_TAP_ONE) of the way from pixel @index to the next. */
typedef struct {
  int32_t index, weight;
} NpuTap;

/* Where a plane's components are. All of two neighbouring pixels fit in one window. */
typedef struct {
  int n_components; /* 1 to 3 */
  int step;         /* bytes from a pixel to the next */
  int offsets[3];
} NpuPacking;

typedef struct {
  uint8_t select[2][16];  /* two for each sample: 16 * window + byte */
  uint8_t weights[2][16]; /* each pair sums to NPU_TAP_ONE */
} NpuGatherVector;

typedef struct {
  int slots; /* the components, rounded up to 1, 2 or 4 */
  int windows;
  NpuGatherVector *vectors;
  uint32_t *starts; /* of each window of each lane of each vector */
} NpuGather;

/* The bytes that a plan for @n pixels can take. */
size_t npu_gather_size(int n);

/* Plans @n pixels in @memory, which is aligned to 32 bytes. @taps do not go backwards. No window
 * passes @row_bytes; a row shorter than a window has to be read from a longer copy. */
void npu_gather_plan(NpuGather *gather, void *memory, const NpuPacking *packing, const NpuTap *taps,
                     int n, int row_bytes);

/* Calls @function(..., slots, windows, @flag) with those three as constants. */
#define NPU_GATHER_SPECIALIZE(gather, flag, function, ...)                                         \
  switch ((gather)->slots * NPU_GATHER_WINDOW + (gather)->windows) {                               \
    NPU_GATHER_CASE(1, 1, flag, function, __VA_ARGS__)                                             \
    NPU_GATHER_CASE(1, 2, flag, function, __VA_ARGS__)                                             \
    NPU_GATHER_CASE(1, 4, flag, function, __VA_ARGS__)                                             \
    NPU_GATHER_CASE(1, 8, flag, function, __VA_ARGS__)                                             \
    NPU_GATHER_CASE(2, 1, flag, function, __VA_ARGS__)                                             \
    NPU_GATHER_CASE(2, 2, flag, function, __VA_ARGS__)                                             \
    NPU_GATHER_CASE(2, 4, flag, function, __VA_ARGS__)                                             \
    NPU_GATHER_CASE(4, 1, flag, function, __VA_ARGS__)                                             \
    NPU_GATHER_CASE(4, 2, flag, function, __VA_ARGS__)                                             \
  }

#define NPU_GATHER_CASE(slots, windows, flag, function, ...)                                       \
  case (slots)*NPU_GATHER_WINDOW + (windows):                                                      \
    if (flag)                                                                                      \
      function(__VA_ARGS__, slots, windows, 1);                                                    \
    else                                                                                           \
      function(__VA_ARGS__, slots, windows, 0);                                                    \
    break;
