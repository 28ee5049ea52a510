/* One row of a letterbox from 1080p, with both rows of every plane blended. */
#include <stdalign.h>
#include <stdio.h>

#include "tests/kernels/timing.h"

#define WIDTH 1920

static uint8_t frame[2][3 * WIDTH], tables[256 * 4], tensor[3][640 * 4];

static void draw(const NpuKernels *kernels, void *row) {
  kernels->preprocess.draw_row(row);
}

static NpuRowPart make_part(int index, NpuPacking packing, int width, int n) {
  static alignas(32) uint8_t memory[2][16384];
  static NpuGather gathers[2];
  NpuTap taps[640];
  for (int i = 0; i < n; i++) {
    const int at = ((2 * i + 1) * width - n) * (NPU_TAP_ONE / 2) / n;
    taps[i] = (NpuTap){at / NPU_TAP_ONE, at % NPU_TAP_ONE};
  }
  npu_gather_plan(&gathers[index], memory[index], &packing, taps, n, width * packing.step);
  return (NpuRowPart){&gathers[index], frame[0], frame[1], NPU_ROW_WEIGHT_ONE / 4};
}

static void time_row(bool yuv, int n, NpuStoreKind kind) {
  const NpuMatrix matrix = {.identity = !yuv};
  const NpuStore store = {kind, 3, kind != NPU_STORE_FP32, .tables = {tables, tables, tables}};
  NpuRow row = {yuv ? NPU_PARTS_1_2 : NPU_PARTS_3, .matrix = &matrix, .store = &store,
                .out = {tensor[0], tensor[1], tensor[2]}, .n = n};
  char name[80];
  row.parts[0] = make_part(0, yuv ? (NpuPacking){1, 1} : (NpuPacking){3, 3, {2, 1, 0}}, WIDTH, n);
  row.parts[1] = make_part(1, (NpuPacking){2, 2, {0, 1}}, WIDTH / 2, n);
  snprintf(name, sizeof name, "preprocess a row, %s to %d, %s", yuv ? "NV12" : "BGR", n,
           kind == NPU_STORE_FP32    ? "float32 NCHW"
           : kind == NPU_STORE_BYTES ? "int8 NHWC of any scale"
                                     : "int8 NHWC");
  time_kernel(name, draw, &row);
}

int main(void) {
  time_row(true, 640, NPU_STORE_FP32);
  time_row(true, 640, NPU_STORE_FLIPPED);
  time_row(true, 640, NPU_STORE_BYTES);
  time_row(true, 416, NPU_STORE_FP32);
  time_row(true, 416, NPU_STORE_FLIPPED);
  time_row(false, 416, NPU_STORE_FLIPPED);
  return 0;
}
