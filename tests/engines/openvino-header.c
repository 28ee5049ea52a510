/* Our declarations of OpenVINO's calls, against the maker's header. */
#include <openvino/c/openvino.h>

#define NPU_OV(type) ov_##type##_t
#include "runtime/engines/openvino/api.h"
#include "tests/support/support.h"

#define CHECK_CALL(result, name, ...)                                                              \
  ck_assert_msg(__builtin_types_compatible_p(__typeof__(ov_##name), result(__VA_ARGS__)),          \
                "ov_" #name " has another type");

START_TEST(calls_have_their_types){NPU_OV_CALLS(CHECK_CALL)} END_TEST

#define CHECK_STRUCT(type, first, second)                                                          \
  ck_assert_uint_eq(sizeof(npu_ov_##type##_t), sizeof(ov_##type##_t));                             \
  ck_assert_uint_eq(offsetof(npu_ov_##type##_t, first), offsetof(ov_##type##_t, first));           \
  ck_assert_uint_eq(offsetof(npu_ov_##type##_t, second), offsetof(ov_##type##_t, second))

START_TEST(structs_have_their_layouts) {
  CHECK_STRUCT(version, buildNumber, description);
  CHECK_STRUCT(available_devices, devices, size);
  CHECK_STRUCT(shape, rank, dims);
  CHECK_STRUCT(dimension, min, max);
  CHECK_STRUCT(partial_shape, rank, dims);
}
END_TEST

#define CHECK_TYPE(name, number, ours) ck_assert_int_eq(name, number);

START_TEST(element_types_have_their_numbers){NPU_OV_TYPES(CHECK_TYPE)} END_TEST

int main(void) {
  TCase *tcase = tcase_create("openvino-header");
  tcase_add_test(tcase, calls_have_their_types);
  tcase_add_test(tcase, structs_have_their_layouts);
  tcase_add_test(tcase, element_types_have_their_numbers);
  return test_run("openvino-header", tcase);
}
