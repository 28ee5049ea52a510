/* The best preprocess kernels against their C twins. Every row ends, or starts, at a page that
 * cannot be touched. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/kernels/kernels.h"

#define MAX_PIXELS 130
#define ROOM ((size_t)1 << 16) /* a multiple of every page size */
#define ROUNDS 16000

static NpuKernels twins[2];
static uint8_t *areas[12];
static uint64_t state = 1;

static int pick(int low, int high) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return low + (int)((state >> 33) % (uint32_t)(high - low + 1));
}

/* Often one of the two ends. */
static int pick_extreme(int low, int high) {
  const int which = pick(0, 3);
  return which == 0 ? low : which == 1 ? high : pick(low, high);
}

static uint8_t *new_area(void) {
  uint8_t *pages = mmap(NULL, 3 * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + ROOM, ROOM, PROT_READ | PROT_WRITE) != 0)
    abort();
  return pages + ROOM;
}

static uint8_t *random_row(int area, size_t size) {
  uint8_t *row = areas[area] + (pick(0, 3) ? ROOM - size : 0);
  for (size_t i = 0; i < size; i++)
    row[i] = pick_extreme(0, 255);
  return row;
}

static const NpuPacking packings[3][3] = {
    {{1, 1}, {1, 2, {0}}, {1, 2, {1}}},
    {{2, 2, {0, 1}}, {2, 2, {1, 0}}, {2, 4, {1, 3}}},
    {{3, 3, {2, 1, 0}}, {3, 4, {0, 1, 2}}, {3, 4, {3, 2, 1}}},
};

static void make_part(int index, int n_components, int n, NpuRowPart *part) {
  static _Alignas(32) uint8_t memory[3][4096];
  static NpuGather gathers[3];
  const NpuPacking *packing = &packings[n_components - 1][pick(0, 2)];
  const bool unscaled = pick(0, 3) == 0;
  const int ratio = unscaled ? NPU_TAP_ONE : pick(1, NPU_TAP_ONE << pick(0, 4));
  NpuTap taps[MAX_PIXELS] = {0};
  for (int i = 0, at = pick(0, 999); i < n; i++, at += ratio)
    taps[i] = (NpuTap){at / NPU_TAP_ONE, !unscaled && pick(0, 7) ? at % NPU_TAP_ONE : 0};
  const int row_bytes = (taps[n - 1].index + (unscaled ? 1 : 2)) * packing->step;
  const int size = row_bytes < NPU_GATHER_WINDOW ? NPU_GATHER_WINDOW : row_bytes;
  if (npu_gather_size(n) > sizeof memory[index])
    abort();
  npu_gather_plan(&gathers[index], memory[index], packing, taps, n, row_bytes);
  *part = (NpuRowPart){&gathers[index], random_row(index, size)};
  if (pick(0, 2)) {
    part->bottom = random_row(3 + index, size);
    part->weight = pick_extreme(1, NPU_ROW_WEIGHT_ONE - 1);
  }
}

/* A whole row of 4:2:0 video at a whole ratio. Now and then one tap or a row's weight is off. */
static void make_regular_part(int index, int size, int ratio, int n, NpuRowPart *part) {
  static _Alignas(32) uint8_t memory[3][4096];
  static NpuGather gathers[3];
  const int start = pick(0, 1) ? 0 : pick(1, 9), length = ratio * n / (index ? 2 : 1);
  const int row_bytes = (start + length) * size, odd_one = pick(0, 19) ? -1 : pick(0, n - 2);
  NpuTap taps[MAX_PIXELS] = {0};
  for (int i = 0; i < n; i++) {
    const double centre = ((i + 0.5) * ratio - 0.5) / (index ? 2 : 1);
    const int at =
        (int)((start + fmin(centre, length - 1)) * NPU_TAP_ONE) - (i == odd_one && i > 0);
    taps[i] = (NpuTap){at / NPU_TAP_ONE, at % NPU_TAP_ONE};
  }
  npu_gather_plan(&gathers[index], memory[index], &packings[size - 1][pick(0, size - 1)], taps, n,
                  row_bytes);
  if (gathers[index].ratio != (odd_one > 0 ? 0 : ratio))
    abort();
  *part = (NpuRowPart){&gathers[index], random_row(index, row_bytes)};
  if (!pick(0, 19))
    part->weight = pick(1, NPU_ROW_WEIGHT_ONE - 1);
  else if (ratio == 2)
    part->weight = index ? 0 : NPU_ROW_WEIGHT_ONE / 2;
  else if (index > 0)
    part->weight = pick_extreme(0, 127) * 256;
  if (part->weight)
    part->bottom = random_row(3 + index, row_bytes);
}

static void make_regular_source(NpuRow *row) {
  const int ratio = pick(1, 3), size = pick(1, 2);
  row->n = pick(1, MAX_PIXELS / NPU_PIXEL_STEP) * NPU_PIXEL_STEP;
  row->kind = size == 1 ? NPU_PARTS_1_1_1 : NPU_PARTS_1_2;
  for (int i = 0; i < 4 - size; i++)
    make_regular_part(i, i ? size : 1, ratio, row->n, &row->parts[i]);
  if (size == 1 && row->parts[2].weight && pick(0, 9))
    row->parts[2].weight = row->parts[1].weight;
}

static void make_source(NpuRow *row) {
  static const int components[][3] = {{1}, {1, 2}, {1, 1, 1}, {3}, {0}};
  const size_t whole = (size_t)(row->n + NPU_PIXEL_STEP - 1) / NPU_PIXEL_STEP * NPU_PIXEL_STEP;
  row->kind = pick(NPU_PARTS_1, NPU_PARTS_NONE);
  for (int i = 0; i < 3; i++) {
    if (components[row->kind][i])
      make_part(i, components[row->kind][i], row->n, &row->parts[i]);
    if (row->kind == NPU_PARTS_NONE)
      row->samples[i] = (const int16_t *)random_row(i, whole * sizeof(int16_t));
  }
}

static int16_t pick_gain(void) {
  return (int16_t)pick(-3 * NPU_GAIN_ONE, 3 * NPU_GAIN_ONE);
}

static void make_table(NpuStore *store, int c) {
  static const uint32_t dtypes[] = {SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_FP16, SIMA_EV_DTYPE_BF16};
  static const float one = 1;
  static const int32_t zero = 0;
  const int element = (int)npu_store_element(store->kind);
  uint8_t *table = random_row(6 + c, (size_t)256 * element);
  float values[256];
  store->tables[c] = table;
  store->scales[c] = ldexpf((float)pick(-999, 999), pick(-32, 4));
  store->biases[c] = store->scales[c] * (float)pick(-999, 999) / 3;
  if (store->kind < NPU_STORE_FP32)
    return;
  for (int i = 0; i < 256; i++)
    values[i] = fmaf((float)i, store->scales[c], store->biases[c]);
  npu_from_float_c(&(NpuBlock){{256, 1, 1},
                               {(uint8_t *)values, {4}, 1, SIMA_EV_DTYPE_FP32, 4},
                               {table, {element}, 1, dtypes[store->kind - NPU_STORE_FP32], element},
                               {&one, &zero}});
}

/* The same row by way of lines, which must give what the C twin gives without them. */
static NpuRow with_lines(const NpuRow *row, const NpuPreprocessKernels *kernels, bool all) {
  static int16_t memory[2][3][MAX_PIXELS + NPU_PIXEL_STEP];
  const int n_parts = row->kind == NPU_PARTS_3 ? 1 : row->kind == NPU_PARTS_1_2 ? 2 : 3;
  NpuRow lined = *row;
  lined.kind = all || row->kind == NPU_PARTS_3 ? NPU_PARTS_LINES : NPU_PARTS_1_LINES;
  lined.parts[1].weight = row->parts[n_parts > 1].weight;
  for (int side = 0; side < 2; side++) {
    int16_t *const lines[3] = {memory[side][0], memory[side][1], memory[side][2]};
    for (int i = 0; i < n_parts; i++) {
      const NpuRowPart *part = &row->parts[i];
      if (!side || part->weight)
        kernels->make_lines(part->gather, side ? part->bottom : part->top, row->n, lines + i);
    }
    for (int c = 0; c < 3; c++)
      (side ? lined.below : lined.samples)[c] = lines[c];
  }
  return lined;
}

static bool rows_agree(void) {
  NpuMatrix matrix = {pick(0, 2) == 0, (int16_t)pick(0, 9000),     pick_gain(),
                      pick_gain(),     {pick_gain(), pick_gain()}, pick_gain()};
  NpuStore store = {pick(NPU_STORE_FLIPPED, NPU_STORE_BF16), pick(0, 3) ? 3 : 1};
  NpuRow row = {.matrix = &matrix, .store = &store, .n = pick(1, MAX_PIXELS)};
  store.packed = store.n_channels == 3 && pick(0, 1);
  store.flip = pick_extreme(0, 255);
  if (pick(0, 1))
    matrix.gain = (int16_t)pick_extreme(0, 2 * NPU_GAIN_ONE - 1);
  if (pick(0, 3))
    make_source(&row);
  else
    make_regular_source(&row);
  const bool lines = row.kind != NPU_PARTS_1 && row.kind != NPU_PARTS_NONE && pick(0, 1);
  if (lines && row.kind == NPU_PARTS_1_1_1) {
    row.parts[1].weight = row.parts[2].weight = row.parts[2].weight ? row.parts[1].weight : 0;
  }
  for (int c = 0; c < store.n_channels; c++)
    make_table(&store, c);

  const int n_rows = store.packed ? 1 : store.n_channels;
  const size_t size = row.n * npu_store_element(store.kind) * (store.packed ? 3 : 1) + pick(0, 1);
  uint8_t results[2][3][sizeof(float) * 3 * MAX_PIXELS + 1] = {0};
  for (int twin = 0; twin < 2; twin++) {
    for (int i = 0; i < n_rows; i++)
      row.out[i] = memset(areas[9 + i] + ROOM - size, 0xa5, size);
    const NpuPreprocessKernels *kernels = &twins[twin && (!lines || pick(0, 3))].preprocess;
    const NpuRow drawn = twin && lines ? with_lines(&row, kernels, pick(0, 1)) : row;
    kernels->draw_row(&drawn);
    for (int i = 0; i < n_rows; i++)
      memcpy(results[twin][i], row.out[i], size);
  }
  return memcmp(results[0], results[1], sizeof results[0]) == 0;
}

#define MAX_TAPS 40

/* Weights that add up to one, with lobes below zero as a cubic has. */
static NpuFilter make_filter(int n, int reach) {
  static int32_t firsts[MAX_PIXELS + NPU_FILTER_GROUP], counts[MAX_PIXELS + NPU_FILTER_GROUP];
  static int16_t weights[(MAX_PIXELS + NPU_FILTER_GROUP) * (MAX_TAPS + 16)];
  const int n_taps = pick(1, pick(0, 1) ? 9 : MAX_TAPS), pitch = npu_filter_pitch(n_taps);
  memset(firsts, 0, sizeof firsts);
  memset(weights, 0, sizeof weights);
  for (int i = 0; i < n; i++) {
    int16_t *own = weights + (size_t)i * pitch;
    const int lobe = pick(0, NPU_FILTER_ONE / 5);
    firsts[i] = pick_extreme(0, reach);
    counts[i] = pick_extreme(1, n_taps);
    own[pick(0, counts[i] - 1)] = (int16_t)-lobe;
    for (int left = NPU_FILTER_ONE + lobe, share; left > 0; left -= share) {
      share = left < 1000 ? left : pick(1, left / 3);
      own[pick(0, counts[i] - 1)] += (int16_t)share;
    }
  }
  return (NpuFilter){n_taps, pitch, firsts, counts, weights, pick(1, 9)};
}

static bool filters_down_agree(void) {
  const int step = pick(2, 4), n_pixels = pick(1, 50), n = step * n_pixels, stride = n + pick(0, 9);
  const NpuFilter filter = make_filter(1, 3);
  const size_t size = n * sizeof(int16_t);
  const uint8_t *rows = random_row(0, (filter.firsts[0] + filter.counts[0] - 1) * stride + n);
  int16_t *sums[2], *lines[2];
  for (int twin = 0; twin < 2; twin++) {
    const NpuFilterKernels *kernels = &twins[twin].preprocess.filter;
    sums[twin] = (int16_t *)random_row(2 + twin, size);
    lines[twin] = (int16_t *)random_row(4 + twin, size);
    kernels->down(&filter, 0, rows, stride, n, sums[twin]);
    kernels->split(sums[twin], step, n_pixels, lines[twin], n_pixels);
  }
  return memcmp(sums[0], sums[1], size) == 0 && memcmp(lines[0], lines[1], size) == 0;
}

static bool filters_across_agree(void) {
  const int n = pick(1, MAX_PIXELS), n_lines = pick(1, 3), reach = pick(0, 200);
  const NpuFilter filter = make_filter(n, reach);
  const size_t groups = (n + NPU_FILTER_GROUP - 1) / NPU_FILTER_GROUP;
  const int16_t *lines[3];
  int16_t *samples[2][3];
  bool same = true;
  for (int c = 0; c < n_lines; c++) {
    lines[c] = (int16_t *)random_row(c, (reach + filter.pitch) * sizeof(int16_t));
    for (int twin = 0; twin < 2; twin++)
      samples[twin][c] =
          (int16_t *)random_row(3 + 3 * twin + c, groups * NPU_FILTER_GROUP * sizeof(int16_t));
  }
  for (int twin = 0; twin < 2; twin++)
    twins[twin].preprocess.filter.across(&filter, lines, n_lines, n, samples[twin]);
  for (int c = 0; c < n_lines; c++)
    same = same && memcmp(samples[0][c], samples[1][c], n * sizeof(int16_t)) == 0;
  return same;
}

/* Lines start inside the plane or near it, and often run off it. */
static bool warps_agree(void) {
  const int n = pick(1, 300), groups = (n + NPU_WARP_GROUP - 1) / NPU_WARP_GROUP;
  NpuWarpLine line = {.width = pick_extreme(1, 40),
                      .height = pick(1, 20),
                      .packing = packings[pick(0, 2)][pick(0, 2)],
                      .mask = pick(0, 3) ? -1 : -NPU_WARP_ONE};
  const int row_bytes = line.width * line.packing.step, stride = row_bytes + pick(0, 9);
  const ptrdiff_t last_row = (ptrdiff_t)(line.height - 1) * stride;
  const int reach = pick(0, 19) ? NPU_WARP_ONE >> pick(0, 4) : INT32_MAX / 2;
  int16_t *samples[2][3];
  bool same = true;
  line.stride = pick(0, 3) ? stride : -stride;
  line.pixels = random_row(0, last_row + row_bytes) + (line.stride < 0 ? last_row : 0);
  for (int axis = 0; axis < 2; axis++) {
    line.start[axis] = pick(-NPU_WARP_ONE, (axis ? line.height : line.width) * NPU_WARP_ONE);
    line.step[axis] = pick(-reach, reach);
  }
  for (int twin = 0; twin < 2; twin++) {
    for (int c = 0; c < 3; c++)
      samples[twin][c] =
          c < line.packing.n_components
              ? (int16_t *)random_row(3 + 3 * twin + c, sizeof(int16_t) * groups * NPU_WARP_GROUP)
              : NULL;
    twins[twin].preprocess.warp(&line, n, samples[twin]);
  }
  for (int c = 0; c < line.packing.n_components; c++)
    same = same && memcmp(samples[0][c], samples[1][c], n * sizeof(int16_t)) == 0;
  return same;
}

int main(void) {
  int failed = 0;
  npu_kernels_init(&twins[0], NPU_CPU_C);
  npu_kernels_init(&twins[1], npu_cpu_detect());
  for (size_t i = 0; i < sizeof areas / sizeof *areas; i++)
    areas[i] = new_area();
  for (int round = 0; round < ROUNDS; round++) {
    const bool agree = round % 5 == 0   ? filters_down_agree() && filters_across_agree()
                       : round % 5 == 1 ? warps_agree()
                                        : rows_agree();
    if (!agree && failed++ < 10)
      printf("round %d: %s differs from C\n", round, npu_cpu_name(twins[1].cpu));
  }
  printf("%d passed, %d failed\n", ROUNDS - failed, failed);
  return failed > 0;
}
