/* The map kernels against their C twins, on blocks that end at an unreadable page. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/kernels/kernels.h"

enum {
  ARENA = 1 << 19, /* a multiple of any page size */
  CASES = 400,
  MAX_CELLS = 160, /* a multiple of NPU_MAP_GROUP */
};

static NpuKernels kernels[2];
static uint8_t *arena;
static int failed;

static uint32_t pick(uint32_t count) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 32) % count;
}

/* Few different values, so that there are ties. */
static float pick_float(bool wild) {
  static const float extremes[] = {NAN, INFINITY, -INFINITY, 3e38f, -3e38f, -0.f};

  return wild && pick(2) ? extremes[pick(6)] : ((float)pick(41) - 20) / 7;
}

static void compare(const char *name, const void *a, const void *b, size_t size) {
  if (memcmp(a, b, size) != 0) {
    printf("%s: the twins of %s differ\n", npu_cpu_name(kernels[1].cpu), name);
    failed++;
  }
}

static NpuMapBlock make_block(size_t size, size_t channels, bool wild) {
  NpuMapBlock block = {.cells = 1 + pick(MAX_CELLS), .channels = channels};
  size_t step = size * (pick(8) ? 1 : 2), gap = pick(2) ? pick(9) : 0;
  bool planes = pick(2);

  block.cell_stride = planes ? step : step * channels + gap;
  block.channel_stride = planes ? step * block.cells + gap : step;
  size_t bytes =
      (block.cells - 1) * block.cell_stride + (channels - 1) * block.channel_stride + size;
  uint8_t *data = pick(4) ? arena + ARENA - bytes : arena;
  uint32_t values = pick(4) ? 256 : 2;

  for (size_t i = 0; i < bytes; i++)
    data[i] = (uint8_t)pick(values);
  for (size_t i = 0; size > 1 && i < block.cells * channels; i++)
    memcpy(data + i / channels * block.cell_stride + i % channels * block.channel_stride,
           &(float){pick_float(wild)}, size);
  block.data = data;
  return block;
}

static void try_best(void) {
  size_t channels = (size_t[]){2 + pick(40), 2 + pick(8), 32, 256, 2 + pick(255)}[pick(5)];
  NpuMapBlock block = make_block(4, channels, pick(2));
  uint8_t best[2][MAX_CELLS + 1] = {{0}}, flip = pick(2) ? 0x80 : 0;
  size_t places[2];

  for (int i = 0; i < 2; i++) {
    kernels[i].maps.best_floats(&block, best[i]);
    places[i] = kernels[i].maps.find_best((const float *)(arena + ARENA) - channels, channels);
  }
  compare("best_floats", best[0], best[1], sizeof *best);
  compare("find_best", places, places + 1, sizeof *places);
  block = make_block(1, channels, false);
  for (int i = 0; i < 2; i++)
    kernels[i].maps.best_bytes(&block, flip, best[i]);
  compare("best_bytes", best[0], best[1], sizeof *best);
}

static void try_ids(void) {
  static const uint64_t extremes[] = {UINT64_MAX, UINT64_C(1) << 32 | 3, 1u << 31, 257, 255};
  size_t size = (size_t[]){1, 4, 8}[pick(3)], count = 1 + pick(MAX_CELLS);
  uint8_t *ids = arena + ARENA - size * count, cells[2][MAX_CELLS + 1] = {{0}};
  uint32_t last = pick(2) ? 255 : pick(30), run = 1u << pick(8), counts[2][256] = {{0}};
  uint64_t id = 1;

  for (size_t i = 0; i < count; i++) {
    id = pick(run) ? id : pick(4) ? pick(30) : extremes[pick(5)];
    memcpy(ids + i * size, &id, size);
  }
  for (int i = 0; i < 2; i++) {
    kernels[i].maps.take_ids(ids, size, count, last, cells[i]);
    kernels[i].maps.count(ids, size * count, counts[i]);
  }
  compare("take_ids", cells[0], cells[1], sizeof *cells);
  compare("count", counts[0], counts[1], sizeof *counts);
}

static void try_mix(void) {
  size_t channels = pick(4) ? 8 * (1 + pick(8)) : 1 + pick(64);
  NpuByteCoding coding = {pick(2) ? 0x80 : 0, (int32_t)pick(256), 0.013f};
  float weights[64], sums[2][MAX_CELLS + 1] = {{0}};

  for (size_t i = 0; i < channels; i++)
    weights[i] = pick_float(false);
  NpuMapBlock block = make_block(4, channels, false);
  for (int i = 0; i < 2; i++)
    kernels[i].maps.mix_floats(&block, weights, sums[i]);
  compare("mix_floats", sums[0], sums[1], sizeof *sums);
  block = make_block(1, channels, false);
  for (int i = 0; i < 2; i++)
    kernels[i].maps.mix_bytes(&block, &coding, weights, sums[i]);
  compare("mix_bytes", sums[0], sums[1], sizeof *sums);
}

static void try_enlarging(void) {
  float line[2 * MAX_CELLS + NPU_MAP_GROUP + 1], weights[MAX_CELLS], out[2][MAX_CELLS] = {{0}};
  float step = (float)(1 + pick(16)) / 8;
  size_t count = 1 + pick(MAX_CELLS);
  uint8_t cells[2][MAX_CELLS];
  int32_t befores[MAX_CELLS];

  for (size_t i = 0; i < sizeof line / sizeof *line; i++)
    line[i] = pick_float(false);
  for (size_t i = 0; i < MAX_CELLS; i++) {
    befores[i] = (int32_t)((float)i * step);
    weights[i] = (float)i * step - (float)befores[i];
  }
  for (int i = 0; i < 2; i++) {
    kernels[i].maps.stretch(line, befores, weights, count, out[i]);
    kernels[i].maps.cut(line, line + MAX_CELLS, step / 2, count, cells[i]);
  }
  compare("stretch", out[0], out[1], count * sizeof **out);
  compare("cut", cells[0], cells[1], count);
}

int main(void) {
  uint8_t *pages = mmap(NULL, (size_t)3 * ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  if (pages == MAP_FAILED || mprotect(pages + ARENA, ARENA, PROT_READ | PROT_WRITE) != 0)
    return EXIT_FAILURE;
  arena = pages + ARENA;
  npu_kernels_init(&kernels[0], NPU_CPU_C);
  npu_kernels_init(&kernels[1], npu_cpu_detect());
  for (int i = 0; i < CASES; i++) {
    try_best();
    try_ids();
    try_mix();
    try_enlarging();
  }
  printf("%d cases, %d differences\n", CASES, failed);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
