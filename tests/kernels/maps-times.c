/* The map kernels' times, for a row of 512 cells of 21 classes or of 32 prototypes. */
#include "tests/kernels/timing.h"

enum {
  CELLS = 512,
  CLASSES = 21,
  PROTOTYPES = 32,
};

static float values[CELLS * PROTOTYPES], sums[CELLS];
static uint8_t cells[CELLS];

static void best_floats(const NpuKernels *kernels, void *block) {
  kernels->maps.best_floats(block, cells);
}

static void best_bytes(const NpuKernels *kernels, void *block) {
  kernels->maps.best_bytes(block, 0x80, cells);
}

static void mix_floats(const NpuKernels *kernels, void *block) {
  kernels->maps.mix_floats(block, values, sums);
}

int main(void) {
  const uint8_t *data = (const uint8_t *)values;
  const size_t plane = CELLS * sizeof(float);

  for (size_t i = 0; i < sizeof values / sizeof *values; i++)
    values[i] = (float)(i * 37 % 101) / 7;
  time_kernel("best class, float planes", best_floats,
              &(NpuMapBlock){data, sizeof(float), plane, CELLS, CLASSES});
  time_kernel("best class, int8 cells", best_bytes,
              &(NpuMapBlock){data, CLASSES, 1, CELLS, CLASSES});
  time_kernel("mix float prototypes", mix_floats,
              &(NpuMapBlock){data, sizeof(float), plane, CELLS, PROTOTYPES});
  return 0;
}
