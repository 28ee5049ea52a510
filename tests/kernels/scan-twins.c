/* The scan kernels against their C twins, and those against the definition. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/kernels/kernels.h"

enum {
  ARENA = 1 << 16, /* a multiple of any page size */
  CASES = 6000,
};

static uint32_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 32);
}

static NpuScanFunc choose(const NpuKernels *kernels, size_t size) {
  return size == 1 ? kernels->scan.find8 : size == 2 ? kernels->scan.find16 : kernels->scan.find32;
}

/* Fills the block, and lists the hits that it put there. The gaps between rows hold hits too. */
static size_t plant(const NpuScanBlock *block, size_t size, uint8_t *data, uint32_t *hits) {
  uint64_t values = UINT64_C(1) << 8 * size, misses = values - block->range - 1;
  uint32_t rarity = 1u << next_random() % 9;
  size_t count = 0;

  for (uint32_t row = 0; row < block->rows; row++) {
    size_t length = row + 1 < block->rows ? block->stride / size : block->width;
    for (uint32_t x = 0; x < length; x++) {
      bool hit = x >= block->width || misses == 0 || next_random() % rarity == 0;
      uint64_t span = hit ? block->range + UINT64_C(1) : misses;
      uint64_t step = (uint64_t[]){0, span - 1, next_random() % span}[next_random() % 3];
      uint32_t value = (uint32_t)(block->low + (hit ? 0 : block->range + UINT64_C(1)) + step);
      memcpy(data + row * block->stride + x * size, &value, size);
      if (hit && x < block->width)
        hits[count++] = row * block->width + x;
    }
  }
  return count;
}

static int compare_hits(const void *a, const void *b) {
  return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

static bool run_case(const NpuKernels kernels[2], uint8_t *arena) {
  static uint32_t expected[ARENA], found[ARENA];
  size_t size = (size_t)1 << next_random() % 3;
  uint32_t top = UINT32_MAX >> (32 - 8 * size);
  NpuScanBlock block = {.rows = 1 + next_random() % 40};

  block.width = 1 + next_random() % (next_random() % 2 ? 20 : 12000 / block.rows);
  block.stride = block.width * size + (next_random() % 2 ? next_random() % 40 : 0);
  block.low = (uint32_t[]){0, top, top / 2, next_random() & top}[next_random() % 4];
  block.range = (uint32_t[]){0, top, top / 2, next_random() & top}[next_random() % 4];
  /* It touches an unreadable page at one end or the other. */
  size_t bytes = (block.rows - 1) * block.stride + block.width * size;
  uint8_t *data = next_random() % 4 ? arena + ARENA - bytes : arena;
  block.data = data;

  size_t count = plant(&block, size, data, expected);
  for (int i = 0; i < 2; i++) {
    size_t length = choose(&kernels[i], size)(&block, found);
    qsort(found, length, sizeof *found, compare_hits);
    if (length != count || memcmp(found, expected, count * sizeof *found) != 0) {
      printf("%s: %u rows of %u values of %zu bytes differ\n", npu_cpu_name(kernels[i].cpu),
             block.rows, block.width, size);
      return false;
    }
  }
  return true;
}

static bool run_bins_case(const NpuKernels kernels[2], uint8_t *arena) {
  static const float extremes[] = {NAN, INFINITY, -INFINITY, 3e38f, -3e38f, 0, 1e-40f};
  size_t bins = (size_t[]){8, 16, 16, 11, 17}[next_random() % 5];
  float *logits = (float *)(arena + ARENA) - 4 * bins, spread = (float)(1 << next_random() % 9),
        means[2][4];

  for (size_t i = 0; i < 4 * bins; i++)
    logits[i] = next_random() % 100 ? ((float)next_random() * 0x1p-32f - 0.5f) * spread
                                    : extremes[next_random() % 7];
  for (int i = 0; i < 2; i++)
    kernels[i].scan.mean_bins(logits, bins, means[i]);
  for (int side = 0; side < 4; side++) {
    if (isnan(means[0][side]) ? !isnan(means[1][side])
                              : !(fabsf(means[0][side] - means[1][side]) < 1e-5f)) {
      printf("the mean of %zu bins is %g, not %g\n", bins, means[1][side], means[0][side]);
      return false;
    }
  }
  return true;
}

int main(void) {
  uint8_t *pages = mmap(NULL, (size_t)3 * ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  NpuKernels kernels[2];
  int failed = 0;

  if (pages == MAP_FAILED || mprotect(pages + ARENA, ARENA, PROT_READ | PROT_WRITE) != 0)
    return EXIT_FAILURE;
  npu_kernels_init(&kernels[0], NPU_CPU_C);
  npu_kernels_init(&kernels[1], npu_cpu_detect());
  for (int i = 0; i < CASES; i++)
    failed += !run_case(kernels, pages + ARENA) || !run_bins_case(kernels, pages + ARENA);
  printf("%d passed, %d failed\n", CASES - failed, failed);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
