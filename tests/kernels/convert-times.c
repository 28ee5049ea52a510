/* The conversion kernels' times, each over 3,072 values. */
#include "runtime/kernels/tiling.h"
#include "tests/kernels/timing.h"

#define VALUES 3072

typedef enum {
  ROWS,
  PLANES,
  COLUMNS
} Order;

typedef struct {
  const char *name;
  ptrdiff_t length; /* of a row */
  uint32_t from_dtype, to_dtype;
  Order from, to;
  bool multiply;
} Case;

static const Case cases[] = {
    {"quantise to int8", 384, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_INT8},
    {"quantise to int8, multiplying", 384, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_INT8,
     .multiply = true},
    {"quantise to int16", 384, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_INT16},
    {"quantise to int32", 384, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_INT32},
    {"cast to bf16", 384, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_BF16},
    {"cast to fp16", 384, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_FP16},
    {"dequantise int8 blocks", 16, SIMA_EV_DTYPE_INT8, SIMA_EV_DTYPE_FP32},
    {"dequantise int32", 384, SIMA_EV_DTYPE_INT32, SIMA_EV_DTYPE_FP32},
    {"cast bf16 blocks", 16, SIMA_EV_DTYPE_BF16, SIMA_EV_DTYPE_FP32, PLANES},
    {"cast fp16", 384, SIMA_EV_DTYPE_FP16, SIMA_EV_DTYPE_FP32},
    {"join bf16 planes", 16, SIMA_EV_DTYPE_BF16, SIMA_EV_DTYPE_BF16, PLANES},
    {"split bf16 RGB into planes", 3, SIMA_EV_DTYPE_BF16, SIMA_EV_DTYPE_BF16, ROWS, PLANES},
    {"transpose int8", 64, SIMA_EV_DTYPE_INT8, SIMA_EV_DTYPE_INT8, ROWS, COLUMNS},
    {"transpose float32", 64, SIMA_EV_DTYPE_FP32, SIMA_EV_DTYPE_FP32, ROWS, COLUMNS},
    {"transpose int8 RGB", 3, SIMA_EV_DTYPE_INT8, SIMA_EV_DTYPE_INT8, ROWS, COLUMNS},
};

static float source[VALUES], target[VALUES];

static NpuView view_of(float *data, uint32_t dtype, Order order, ptrdiff_t length) {
  int element = npu_element_size(dtype);
  NpuView view = {(uint8_t *)data, {element, length * element}, 1, dtype, element};

  if (order == PLANES) {
    view.stride[NPU_X] = 1;
    view.byte_stride = length;
  } else if (order == COLUMNS) {
    view.stride[NPU_X] = VALUES / length * element;
    view.stride[NPU_Y] = element;
  }
  return view;
}

static void run_case(const NpuKernels *kernels, void *data) {
  static const float scale = 0.25f;
  static const int32_t zero_point = -7;
  const Case *work = data;
  NpuBlock block = {{work->length, VALUES / work->length, 1},
                    view_of(source, work->from_dtype, work->from, work->length),
                    view_of(target, work->to_dtype, work->to, work->length),
                    {&scale, &zero_point, .multiply = work->multiply}};

  if (work->to == COLUMNS)
    kernels->convert.transpose(&block);
  else if (work->from_dtype == work->to_dtype)
    kernels->convert.copy(&block);
  else if (work->to_dtype == SIMA_EV_DTYPE_FP32)
    kernels->convert.to_float(&block);
  else
    kernels->convert.from_float(&block);
}

int main(void) {
  for (int i = 0; i < VALUES; i++)
    source[i] = (float)(i % 200) / 7;
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    time_kernel(cases[i].name, run_case, (void *)&cases[i]);
  return 0;
}
