/* The vectors of maps-vector.h. The including file first defines WIDTH, their size in bytes. */
#pragma once

#include "runtime/kernels/maps.h"

#define INLINE static inline __attribute__((always_inline))

typedef uint8_t Bytes __attribute__((vector_size(WIDTH)));
typedef uint16_t Shorts __attribute__((vector_size(WIDTH)));
typedef int32_t Ints __attribute__((vector_size(WIDTH)));
typedef uint32_t Words __attribute__((vector_size(WIDTH)));
typedef float Floats __attribute__((vector_size(WIDTH)));
typedef float FourFloats __attribute__((vector_size(16)));

enum {
  LANES = WIDTH / sizeof(float),
  EIGHT = 8 / LANES, /* the vectors that eight floats take */
};
