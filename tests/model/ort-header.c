/* Our declarations of ONNX Runtime's calls, against the maker's header. */
#include <onnxruntime_c_api.h>

#include "common/onnx/onnx.h"
#include "runtime/engines/onnxruntime/api.h"
#include "tests/support/support.h"

#define SAME_TYPE(ours, theirs, name)                                                              \
  __builtin_types_compatible_p(__typeof__(((ours *)NULL)->name), __typeof__(((theirs *)NULL)->name))

#define CHECK_CALL(place, result, name, ...)                                                       \
  ck_assert_msg(offsetof(OrtApi, name) == (place) * sizeof(void *), #name " has moved");           \
  ck_assert_msg(SAME_TYPE(NpuOrtApi, OrtApi, name), #name " has another type");

START_TEST(calls_have_their_places_and_types) {
  NPU_ORT_CALLS(CHECK_CALL)
  ck_assert_uint_eq(offsetof(NpuOrtApiBase, GetApi), offsetof(OrtApiBase, GetApi));
  ck_assert_uint_eq(offsetof(NpuOrtApiBase, GetVersionString),
                    offsetof(OrtApiBase, GetVersionString));
}
END_TEST

#define CHECK_CONSTANT(name) ck_assert_int_eq(NPU_##name, name)
#define CHECK_TYPE(ours, theirs)                                                                   \
  ck_assert_int_eq(npu_dtype_to_onnx(SIMA_EV_DTYPE_##ours), ONNX_TENSOR_ELEMENT_DATA_TYPE_##theirs)

START_TEST(constants_have_their_values) {
  CHECK_CONSTANT(ORT_LOGGING_LEVEL_WARNING);
  CHECK_CONSTANT(ORT_DISABLE_ALL);
  CHECK_CONSTANT(ORT_ENABLE_BASIC);
  CHECK_CONSTANT(ORT_ENABLE_EXTENDED);
  CHECK_CONSTANT(ORT_ENABLE_ALL);
  CHECK_CONSTANT(OrtDeviceAllocator);
  CHECK_CONSTANT(OrtMemTypeDefault);
  CHECK_CONSTANT(OrtHardwareDeviceType_CPU);
  CHECK_CONSTANT(OrtHardwareDeviceType_GPU);
  CHECK_CONSTANT(OrtHardwareDeviceType_NPU);
  CHECK_TYPE(INT8, INT8);
  CHECK_TYPE(UINT8, UINT8);
  CHECK_TYPE(INT16, INT16);
  CHECK_TYPE(UINT16, UINT16);
  CHECK_TYPE(INT32, INT32);
  CHECK_TYPE(UINT32, UINT32);
  CHECK_TYPE(INT64, INT64);
  CHECK_TYPE(BOOL, BOOL);
  CHECK_TYPE(BF16, BFLOAT16);
  CHECK_TYPE(FP16, FLOAT16);
  CHECK_TYPE(FP32, FLOAT);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("ort-header");
  tcase_add_test(tcase, calls_have_their_places_and_types);
  tcase_add_test(tcase, constants_have_their_values);
  return test_run("ort-header", tcase);
}
