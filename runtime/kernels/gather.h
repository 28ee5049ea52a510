/* A horizontal two-tap resampling, planned as byte shuffles, so that one kernel serves every ratio
 * and every packing of components.
 *
 * A lane is eight samples: 8 / slots pixels of one component, then the same pixels of the next. It
 * picks its sixteen bytes from 1, 2, 4 or 8 windows on the row, each serving an equal share of its
 * pixels. A vector is two lanes, 16 pixels apart, since that is how AVX2 packs them into bytes.
 * 2 * slots vectors make a step of 32 pixels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NPU_GATHER_WINDOW 16
/* A plan is filled to a multiple of this many pixels. */
#define NPU_PIXEL_STEP 32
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
  /* For a plane of bytes or of RGB, unscaled: so many steps may be read straight from the row,
   * as whole windows from byte @plain_start on, with the same result. */
  int n_plain_steps, plain_start;
  /* A regular gather makes whole steps of one pixel for every @ratio (1 to 3; else 0) of the frame,
   * from byte @regular_start of a plane of bytes or of pairs. If @halved, the plane is chroma that
   * is sited with the even pixels, and its last pixel is repeated. */
  int ratio, regular_start;
  bool halved;
  NpuPacking packing;
} NpuGather;

/* The ratio, if both are regular and belong together, or else 0. */
static inline int npu_gather_find_ratio(const NpuGather *luma, const NpuGather *chroma) {
  return !luma->halved && chroma->halved && luma->ratio == chroma->ratio ? luma->ratio : 0;
}

/* The first pixel of a lane, which is counted from the plan's start. */
static inline int npu_gather_lane_pixel(int slots, int lane) {
  const int vector = lane / 2;
  return vector / (2 * slots) * NPU_PIXEL_STEP + lane % 2 * 16 + vector % (2 * slots) * (8 / slots);
}

/* The bytes that a plan for @n pixels can take. */
size_t npu_gather_size(int n);

/* Plans @n pixels in @memory, which is aligned to 32 bytes. @taps do not go backwards. No window
 * passes @row_bytes; a row shorter than a window has to be read from a longer copy. */
void npu_gather_plan(NpuGather *gather, void *memory, const NpuPacking *packing, const NpuTap *taps,
                     int n, int row_bytes);
