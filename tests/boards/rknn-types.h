/* The types and numbers of librknnrt.so, under Rockchip's names. With Rockchip's own header on the
 * include path the stand-in is built against that instead, which checks our engine against it. */
#pragma once

#pragma GCC visibility push(default)
#if __has_include(<rknn_api.h>)
#include <rknn_api.h>
#else
#include <stdint.h>

#define RKNN_FLAG_DISABLE_PROC_HIGH_PRIORITY 0x2000
#define RKNN_ERR_FAIL (-1)
#define RKNN_ERR_MODEL_INVALID (-6)
#define RKNN_ERR_TARGET_PLATFORM_UNMATCH (-13)

typedef uint64_t rknn_context;
typedef int rknn_query_cmd, rknn_core_mask, rknn_mem_sync_mode;
typedef void rknn_init_extend, rknn_run_extend, rknn_output_extend;

enum {
  RKNN_QUERY_IN_OUT_NUM = 0,
  RKNN_QUERY_INPUT_ATTR = 1,
  RKNN_QUERY_OUTPUT_ATTR = 2,
  RKNN_QUERY_NATIVE_INPUT_ATTR = 8,
  RKNN_QUERY_NATIVE_OUTPUT_ATTR = 9,
  RKNN_TENSOR_FLOAT32 = 0,
  RKNN_TENSOR_FLOAT16 = 1,
  RKNN_TENSOR_INT8 = 2,
  RKNN_TENSOR_UINT8 = 3,
  RKNN_TENSOR_NCHW = 0,
  RKNN_TENSOR_NHWC = 1,
  RKNN_TENSOR_NC1HWC2 = 2,
  RKNN_TENSOR_UNDEFINED = 3,
  RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC = 2,
  RKNN_MEMORY_SYNC_TO_DEVICE = 1,
  RKNN_MEMORY_SYNC_FROM_DEVICE = 2,
};

typedef struct {
  uint32_t n_input, n_output;
} rknn_input_output_num;

typedef struct {
  uint32_t index, n_dims, dims[16];
  char name[256];
  uint32_t n_elems, size, fmt, type, qnt_type;
  int8_t fl;
  int32_t zp;
  float scale;
  uint32_t w_stride, size_with_stride;
  uint8_t pass_through;
  uint32_t h_stride;
} rknn_tensor_attr;

typedef struct {
  void *virt_addr;
  uint64_t phys_addr;
  int32_t fd, offset;
  uint32_t size, flags;
  void *priv_data;
} rknn_tensor_mem;

typedef struct {
  uint32_t index;
  void *buf;
  uint32_t size;
  uint8_t pass_through;
  uint32_t type, fmt;
} rknn_input;

typedef struct {
  uint8_t want_float, is_prealloc;
  uint32_t index;
  void *buf;
  uint32_t size;
} rknn_output;

int rknn_init(rknn_context *handle, void *model, uint32_t size, uint32_t flags,
              rknn_init_extend *more);
int rknn_dup_context(rknn_context *from, rknn_context *to);
int rknn_destroy(rknn_context handle);
int rknn_query(rknn_context handle, rknn_query_cmd query, void *answer, uint32_t size);
int rknn_set_core_mask(rknn_context handle, rknn_core_mask mask);
int rknn_inputs_set(rknn_context handle, uint32_t count, rknn_input inputs[]);
int rknn_run(rknn_context handle, rknn_run_extend *more);
int rknn_outputs_get(rknn_context handle, uint32_t count, rknn_output outputs[],
                     rknn_output_extend *more);
int rknn_outputs_release(rknn_context handle, uint32_t count, rknn_output outputs[]);
rknn_tensor_mem *rknn_create_mem(rknn_context handle, uint32_t size);
rknn_tensor_mem *rknn_create_mem_from_fd(rknn_context handle, int32_t fd, void *start,
                                         uint32_t size, int32_t offset);
int rknn_destroy_mem(rknn_context handle, rknn_tensor_mem *memory);
int rknn_set_io_mem(rknn_context handle, rknn_tensor_mem *memory, rknn_tensor_attr *attribute);
int rknn_mem_sync(rknn_context handle, rknn_tensor_mem *memory, rknn_mem_sync_mode mode);
#endif
#pragma GCC visibility pop
