/* The scan kernels' times. A scan is over 3,072 values of which three pass. */
#include <string.h>

#include "tests/kernels/timing.h"

#define VALUES 3072

static uint8_t values[4 * VALUES];
static uint32_t hits[VALUES];

static void scan(const NpuKernels *kernels, void *data) {
  size_t size = *(const size_t *)data;
  NpuScanBlock block = {values, size * VALUES, 1, VALUES, 1, 100};

  (size == 1   ? kernels->scan.find8
   : size == 2 ? kernels->scan.find16
               : kernels->scan.find32)(&block, hits);
}

static void decode_box(const NpuKernels *kernels, void *logits) {
  float means[4];

  kernels->scan.mean_bins(logits, 16, means);
}

int main(void) {
  static const char *const names[] = {"scan 8-bit scores", "scan 16-bit scores",
                                      "scan 32-bit scores"};

  for (int i = 0; i < 3; i++) {
    size_t size = (size_t)1 << i;
    memset(values, 0, sizeof values);
    values[100 * size] = values[1500 * size] = values[2900 * size] = 50;
    time_kernel(names[i], scan, &size);
  }
  float logits[64];
  for (int i = 0; i < 64; i++)
    logits[i] = (float)(i % 7);
  time_kernel("one box from 4 x 16 bins", decode_box, logits);
  return 0;
}
