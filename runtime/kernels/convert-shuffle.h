/* Byte shuffles for blocks whose rows are too short for a vector but lie back to back, such as the
 * pixels of an RGB image. Every instruction set runs the same plans. */
#pragma once

#include "runtime/kernels/convert.h"

#define NPU_MAX_WAYS 4

/* Joins or splits the byte planes of @step bytes of whole rows, 9 to 16. */
typedef struct {
  ptrdiff_t step, sheet_bytes;
  uint8_t index[16]; /* for the 16 bytes that start there */
  uint8_t exact[16]; /* for their first 8 followed by their last 8, which stays inside */
} NpuPlaneShuffle;

bool npu_plan_plane_shuffle(NpuPlaneShuffle *plan, const NpuBlock *block);

/* Transposes @ways vectors of 16 bytes at a time, for @length bytes of the long rows. */
typedef struct {
  int ways;
  ptrdiff_t length;
  ptrdiff_t from_gap, to_gap;   /* between the vectors of one step */
  ptrdiff_t from_pace, to_pace; /* bytes moved for each byte of a long row */
  uint8_t index[NPU_MAX_WAYS * 16];
} NpuWeave;

bool npu_plan_weave(NpuWeave *plan, const NpuBlock *block);
