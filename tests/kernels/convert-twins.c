/* The conversion kernels against their C twins, to the bit. Each side of a block ends where an
 * unreadable page begins, and the bytes between its rows must stay as they were. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/tiling.h"

#define ARENA ((ptrdiff_t)1 << 19)
#define PARAMETERS 4096
#define ROUNDS 400

static const uint32_t dtypes[] = {SIMA_EV_DTYPE_INT8,   SIMA_EV_DTYPE_UINT8, SIMA_EV_DTYPE_INT16,
                                  SIMA_EV_DTYPE_UINT16, SIMA_EV_DTYPE_INT32, SIMA_EV_DTYPE_BF16,
                                  SIMA_EV_DTYPE_FP16,   SIMA_EV_DTYPE_INT64};

static NpuKernels plain, best;
static uint8_t *source_end, *target_end, *wanted;
static float scales[PARAMETERS];
static int32_t zero_points[PARAMETERS];
static int passed, failed;

static uint32_t random_bits(void) {
  static uint64_t state = 1;

  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 32);
}

static ptrdiff_t below(ptrdiff_t limit) {
  return (ptrdiff_t)(random_bits() % (uint32_t)limit);
}

static uint8_t *guarded_end(void) {
  uint8_t *start = mmap(NULL, 2 * ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  if (start == MAP_FAILED || mprotect(start, ARENA, PROT_READ | PROT_WRITE) != 0) {
    perror("cannot map the test's memory");
    exit(1);
  }
  return start + ARENA;
}

static ptrdiff_t some_gap(void) {
  return below(2) ? 0 : below(9);
}

/* A view that is contiguous along @along and ends at @end. */
static NpuView random_view(uint8_t *end, const ptrdiff_t *count, int along, uint32_t dtype,
                           bool planes) {
  NpuView view = {.byte_stride = 1, .dtype = dtype, .element = npu_element_size(dtype)};
  int across = NPU_X + NPU_Y - along;
  ptrdiff_t extent = count[along] * view.element;

  view.stride[along] = view.element;
  if (planes && view.element > 1) {
    view.byte_stride = count[along] + some_gap() + (count[along] == 1);
    view.stride[along] = 1;
    extent = (view.element - 1) * view.byte_stride + count[along];
  }
  view.stride[across] = extent + some_gap();
  extent += (count[across] - 1) * view.stride[across];
  view.stride[NPU_Z] = extent + some_gap();
  view.data = end - extent - (count[NPU_Z] - 1) * view.stride[NPU_Z];
  return view;
}

static NpuBlock random_block(uint32_t from, bool from_planes, uint32_t to, bool to_planes,
                             int to_along) {
  NpuBlock block = {
      {below(4) ? 1 + below(below(2) ? 8 : 100) : 16, 1 + below(below(2) ? 5 : 40), 1 + below(3)}};

  block.from = random_view(source_end, block.count, NPU_X, from, from_planes);
  block.to = random_view(target_end, block.count, to_along, to, to_planes);
  for (uint8_t *byte = block.from.data; byte < source_end; byte++)
    *byte = (uint8_t)random_bits();
  return block;
}

static void choose_quant(NpuBlock *block, uint32_t dtype) {
  int bits = npu_element_size(dtype) < 4 ? 8 * npu_element_size(dtype) : 32;
  bool is_unsigned = dtype == SIMA_EV_DTYPE_UINT8 || dtype == SIMA_EV_DTYPE_UINT16;

  block->quant = (NpuQuantView){scales, zero_points, {0}, below(2) ? 0 : below(5), below(2)};
  if (below(2)) {
    for (int direction = 0; direction < NPU_DIRECTIONS; direction++)
      block->quant.stride[direction] = below(direction == NPU_X ? 2 : 3);
  }
  for (int i = 0; i < 200; i++) {
    uint32_t any = below(8) ? random_bits() : 0x80000000u - (uint32_t)below(2);

    scales[i] = below(2) ? 1 : (float)(1 + below(4000)) / 1024;
    zero_points[i] = is_unsigned ? (int32_t)(any >> (32 - bits)) : (int32_t)any >> (32 - bits);
  }
}

/* Most random bits are floats that saturate or vanish, so mix in ties and edges. */
static void choose_floats(const NpuBlock *block) {
  static const uint32_t edges[] = {0x7f800000, 0x7fc00000, 0x7f800001, 0x7fffffff, 0x7f7fffff,
                                   0x4f000000, 0x4effffff, 0x4f800000, 0x4f7fffff, 0x477ff000,
                                   0x477fefff, 0x33000000, 0x33000001, 0x387fe000, 0x3f808000,
                                   0x3f818000, 0x00000001, 0x00000000};

  for (ptrdiff_t i = 0; i < block->count[NPU_Y] * block->count[NPU_Z]; i++) {
    uint8_t *row = block->from.data + i % block->count[NPU_Y] * block->from.stride[NPU_Y] +
                   i / block->count[NPU_Y] * block->from.stride[NPU_Z];

    for (ptrdiff_t x = 0; x < block->count[NPU_X]; x++) {
      float tie = (float)(below(2) ? below(1200) - 600 : below(280000) - 140000) / 2;
      uint32_t edge = edges[below(sizeof edges / sizeof *edges)] | random_bits() << 31;

      if (below(4))
        memcpy(row + 4 * x, below(4) ? (void *)&tie : (void *)&edge, 4);
    }
  }
}

static void compare(const char *name, NpuBlockFunc twin, NpuBlockFunc kernel,
                    const NpuBlock *block) {
  uint8_t *start = block->to.data - 64;
  size_t length = target_end - start;

  memset(start, 0xa5, length);
  twin(block);
  memcpy(wanted, start, length);
  memset(start, 0xa5, length);
  kernel(block);
  if (memcmp(wanted, start, length) == 0) {
    passed++;
  } else if (failed++ < 20) {
    printf("%s differs from its twin: types %u to %u, %td by %td by %td values\n", name,
           block->from.dtype, block->to.dtype, block->count[NPU_X], block->count[NPU_Y],
           block->count[NPU_Z]);
  }
}

static void compare_type(uint32_t dtype) {
  NpuBlock block = random_block(dtype, below(2), SIMA_EV_DTYPE_FP32, false, NPU_X);

  choose_quant(&block, dtype);
  compare("to_float", plain.convert.to_float, best.convert.to_float, &block);

  block = random_block(SIMA_EV_DTYPE_FP32, false, dtype, below(2), NPU_X);
  choose_quant(&block, dtype);
  choose_floats(&block);
  compare("from_float", plain.convert.from_float, best.convert.from_float, &block);

  block = random_block(dtype, below(2), dtype, below(2), NPU_X);
  compare("copy", plain.convert.copy, best.convert.copy, &block);

  block = random_block(dtype, false, dtype, false, NPU_Y);
  compare("transpose", plain.convert.transpose, best.convert.transpose, &block);
}

int main(void) {
  npu_kernels_init(&plain, NPU_CPU_C);
  npu_kernels_init(&best, npu_cpu_detect());
  if (best.cpu == NPU_CPU_C) {
    puts("SKIP: this build or processor has only the C kernels");
    return 77;
  }
  source_end = guarded_end();
  target_end = guarded_end();
  wanted = guarded_end() - ARENA;
  for (int round = 0; round < ROUNDS; round++) {
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
      compare_type(dtypes[i]);
  }
  printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
