/* The paint kernels, of each instruction set, against their definitions in double precision. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/kernels/kernels.h"

enum {
  CASES = 1500,
  MAX_WIDTH = 80,
  MAX_ROWS = 4,
  STRIDE = MAX_WIDTH * NPU_PAINT_MAX_SIZE + 3,
  SIZE = STRIDE * (MAX_ROWS + 1),
};

static int below(int limit) {
  static uint64_t state = 1;

  state = state * 6364136223846793005u + 1442695040888963407u;
  return (int)((state >> 33) % (uint64_t)limit);
}

static void randomise(uint8_t *bytes, size_t count) {
  for (size_t i = 0; i < count; i++)
    bytes[i] = (uint8_t)(int[]){0, 255, below(256), below(256)}[below(4)];
}

static bool check_blend(const NpuPaintKernels *kernels) {
  uint8_t seen[SIZE], expected[SIZE], alpha[MAX_WIDTH * MAX_ROWS];
  uint8_t ink[NPU_PAINT_BLOCK * NPU_PAINT_MAX_SIZE];
  int start = below(32), size = 1 + below(NPU_PAINT_MAX_SIZE);
  NpuBlend b = {seen + start,     alpha,           ink, STRIDE, (ptrdiff_t)below(2) * MAX_WIDTH,
                below(MAX_WIDTH), below(MAX_ROWS), size};

  randomise(seen, sizeof seen);
  randomise(alpha, sizeof alpha);
  randomise(ink, sizeof ink);
  memcpy(expected, seen, sizeof seen);
  for (int y = 0; y < b.rows; y++) {
    for (int i = 0; i < b.width * size; i++) {
      uint8_t *byte = &expected[start + y * STRIDE + i];
      int column = i / size;
      double share = alpha[y * b.alpha_stride + column] / 255.0;

      *byte = (uint8_t)lround(*byte + share * (ink[i % (NPU_PAINT_BLOCK * size)] - *byte));
    }
  }
  kernels->blend(&b);
  return memcmp(seen, expected, sizeof seen) == 0;
}

static bool check_stroke(const NpuPaintKernels *kernels) {
  uint8_t alpha[MAX_WIDTH * MAX_ROWS + 1];
  int width = NPU_PAINT_BLOCK * (1 + below(MAX_WIDTH / NPU_PAINT_BLOCK)), rows = below(MAX_ROWS);
  NpuStroke s = {.end_x = below(4) ? (float)below(600) / 7 : 0,
                 .end_y = below(4) ? (float)below(200) / 7 - 14 : 0,
                 .reach = 1 + (float)below(40) / 7,
                 .slope = 255.0f / (float)(1 + below(2)),
                 .x = (float)-below(100) / 7,
                 .y = (float)below(70) / 7 - 7,
                 .step_x = (float)(1 + below(2)),
                 .step_y = (float)(1 + below(2))};
  double length = hypot((double)s.end_x, s.end_y), angle = atan2((double)s.end_y, s.end_x);

  s.inverse_square = length > 0 ? (float)(1 / (length * length)) : 0;
  memset(alpha, 77, sizeof alpha);
  kernels->measure_stroke(&s, alpha, width, rows);
  for (int i = 0; i < width * rows; i++) {
    int column = i % width, row = i / width;
    double x = s.x + (double)s.step_x * column, y = s.y + (double)s.step_y * row;
    double along = x * cos(angle) + y * sin(angle), across = y * cos(angle) - x * sin(angle);
    double distance = hypot(fmax(0, fmax(-along, along - length)), across);

    if (fabs(alpha[i] - fmin(255, fmax(0, (s.reach - distance) * s.slope))) > 1.05)
      return false;
  }
  return alpha[(size_t)width * rows] == 77;
}

static bool check_tint(const NpuPaintKernels *kernels) {
  uint8_t seen[STRIDE], expected[STRIDE], rows[4][STRIDE];
  int start = below(32), count = below(STRIDE - 32), weight = below(NPU_PAINT_WEIGHT_ONE + 1);
  double share = (double)weight / NPU_PAINT_WEIGHT_ONE;

  randomise(seen, sizeof seen);
  randomise((uint8_t *)rows, sizeof rows);
  memcpy(expected, seen, sizeof seen);
  for (int i = 0; i < count; i++) {
    double color = round(rows[0][i] + share * (rows[2][i] - rows[0][i]));
    double keep = round(rows[1][i] + share * (rows[3][i] - rows[1][i]));

    expected[start + i] = (uint8_t)fmin(255, color + round(seen[start + i] * keep / 255));
  }
  kernels->tint(seen + start, (NpuTintRow){rows[0], rows[1]}, (NpuTintRow){rows[2], rows[3]},
                weight, (size_t)count);
  return memcmp(seen, expected, sizeof seen) == 0;
}

int main(void) {
  const NpuCpu sets[] = {NPU_CPU_C, npu_cpu_detect()};

  for (size_t set = 0; set < 2; set++) {
    NpuKernels kernels;

    npu_kernels_init(&kernels, sets[set]);
    for (int i = 0; i < CASES; i++) {
      const char *wrong = !check_blend(&kernels.paint)    ? "blend"
                          : !check_stroke(&kernels.paint) ? "measure_stroke"
                          : !check_tint(&kernels.paint)   ? "tint"
                                                          : NULL;

      if (wrong) {
        printf("%s %s is wrong in case %d\n", npu_cpu_name(sets[set]), wrong, i);
        return EXIT_FAILURE;
      }
    }
  }
  return EXIT_SUCCESS;
}
