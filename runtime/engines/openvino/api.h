/* The part of OpenVINO's C API that we call. tests/engines/openvino-header.c checks it against the
 * maker's header, whose types it then uses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct ov_compiled_model ov_compiled_model_t;
typedef struct ov_core ov_core_t;
typedef struct ov_infer_request ov_infer_request_t;
typedef struct ov_model ov_model_t;
typedef struct ov_output_const_port ov_output_const_port_t;
typedef struct ov_tensor ov_tensor_t;

typedef struct {
  const char *buildNumber, *description;
} npu_ov_version_t;

typedef struct {
  char **devices;
  size_t size;
} npu_ov_available_devices_t;

typedef struct {
  int64_t rank, *dims;
} npu_ov_shape_t;

typedef struct {
  int64_t min, max;
} npu_ov_dimension_t;

typedef struct {
  npu_ov_dimension_t rank, *dims;
} npu_ov_partial_shape_t;

#ifndef NPU_OV
#define NPU_OV(type) npu_ov_##type##_t
#endif

/* X(the maker's name, its number, our type) */
#define NPU_OV_TYPES(X)                                                                            \
  X(BOOLEAN, 1, BOOL)                                                                              \
  X(BF16, 2, BF16)                                                                                 \
  X(F16, 3, FP16)                                                                                  \
  X(F32, 4, FP32)                                                                                  \
  X(I8, 7, INT8)                                                                                   \
  X(I16, 8, INT16)                                                                                 \
  X(I32, 9, INT32)                                                                                 \
  X(I64, 10, INT64)                                                                                \
  X(U8, 16, UINT8)                                                                                 \
  X(U16, 17, UINT16)                                                                               \
  X(U32, 18, UINT32)

/* X(result, name without "ov_", parameters). An enum is the integer type that it has in C. */
#define NPU_OV_CALLS(X)                                                                            \
  X(int, get_openvino_version, NPU_OV(version) *)                                                  \
  X(const char *, get_error_info, int)                                                             \
  X(const char *, get_last_err_msg, void)                                                          \
  X(void, free, const char *)                                                                      \
  X(int, core_create, ov_core_t **)                                                                \
  X(int, core_get_available_devices, const ov_core_t *, NPU_OV(available_devices) *)               \
  X(void, available_devices_free, NPU_OV(available_devices) *)                                     \
  X(int, core_get_property, const ov_core_t *, const char *, const char *, char **)                \
  X(int, core_set_property, const ov_core_t *, const char *, ...)                                  \
  X(int, core_read_model, const ov_core_t *, const char *, const char *, ov_model_t **)            \
  X(int, core_read_model_from_memory_buffer, const ov_core_t *, const char *, size_t,              \
    const ov_tensor_t *, ov_model_t **)                                                            \
  X(int, core_compile_model, const ov_core_t *, const ov_model_t *, const char *, size_t,          \
    ov_compiled_model_t **, ...)                                                                   \
  X(int, model_inputs_size, const ov_model_t *, size_t *)                                          \
  X(int, model_outputs_size, const ov_model_t *, size_t *)                                         \
  X(int, model_const_input_by_index, const ov_model_t *, size_t, ov_output_const_port_t **)        \
  X(int, model_const_output_by_index, const ov_model_t *, size_t, ov_output_const_port_t **)       \
  X(void, model_free, ov_model_t *)                                                                \
  X(int, port_get_any_name, const ov_output_const_port_t *, char **)                               \
  X(int, port_get_element_type, const ov_output_const_port_t *, unsigned *)                        \
  X(int, port_get_partial_shape, const ov_output_const_port_t *, NPU_OV(partial_shape) *)          \
  X(void, output_const_port_free, ov_output_const_port_t *)                                        \
  X(void, partial_shape_free, NPU_OV(partial_shape) *)                                             \
  X(int, shape_free, NPU_OV(shape) *)                                                              \
  X(int, compiled_model_get_property, const ov_compiled_model_t *, const char *, char **)          \
  X(int, compiled_model_create_infer_request, const ov_compiled_model_t *, ov_infer_request_t **)  \
  X(void, compiled_model_free, ov_compiled_model_t *)                                              \
  X(int, infer_request_set_input_tensor_by_index, ov_infer_request_t *, size_t,                    \
    const ov_tensor_t *)                                                                           \
  X(int, infer_request_set_output_tensor_by_index, ov_infer_request_t *, size_t,                   \
    const ov_tensor_t *)                                                                           \
  X(int, infer_request_get_output_tensor_by_index, const ov_infer_request_t *, size_t,             \
    ov_tensor_t **)                                                                                \
  X(int, infer_request_start_async, ov_infer_request_t *)                                          \
  X(int, infer_request_wait, ov_infer_request_t *)                                                 \
  X(int, infer_request_cancel, ov_infer_request_t *)                                               \
  X(void, infer_request_free, ov_infer_request_t *)                                                \
  X(int, tensor_create, unsigned, NPU_OV(shape), ov_tensor_t **)                                   \
  X(int, tensor_create_from_host_ptr, unsigned, NPU_OV(shape), void *, ov_tensor_t **)             \
  X(int, tensor_get_shape, const ov_tensor_t *, NPU_OV(shape) *)                                   \
  X(int, tensor_get_byte_size, const ov_tensor_t *, size_t *)                                      \
  X(int, tensor_data, const ov_tensor_t *, void **)                                                \
  X(void, tensor_free, ov_tensor_t *)
