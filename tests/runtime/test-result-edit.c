/* Building and changing results through the public header. */
#include <math.h>

#include "runtime/cascade/gather.h"
#include "runtime/result/result.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/support.h"

static void expect_json(const NpuResult *result, const gchar *with_single_quotes) {
  g_autofree gchar *expected = g_strdelimit(g_strdup(with_single_quotes), "'", '"');
  g_autofree gchar *json = npu_result_to_json(result);

  ck_assert_str_eq(json, expected);
}

static NpuArray *new_map(void) {
  g_autoptr(GBytes) values = g_bytes_new((gfloat[]){0.5f, -2}, 2 * sizeof(gfloat));

  return npu_array_new("float32", (gint64[]){1, 2}, 2, values, (gdouble[]){4, 0, 10, 0, 4, 20},
                       NULL);
}

START_TEST(builds_every_part_of_a_detection) {
  g_autoptr(NpuResult) result = npu_result_new();
  g_autoptr(GBytes) cells = g_bytes_new_static("\0\1", 2);
  g_autoptr(NpuMask) mask = npu_mask_new_from_bytes(1, 2, 4, 2, 2, 1, cells);

  expect_json(result, "{}");
  npu_result_add_box(result, 0, 0, 1, 1, 0.1f, 0, NULL);

  NpuDetection *found = npu_result_add_box(result, 0, 0, 1, 1, 0.1f, 0, NULL);
  npu_result_remove_detection(result, 0);
  npu_detection_set_box(found, 1, 2, 3, 4);
  npu_detection_set_score(found, 0.5f);
  npu_detection_set_class(found, 7, "sign");
  npu_detection_set_track(found, 9);
  npu_detection_set_angle(found, 0.25f);
  npu_detection_set_keypoints(found, (gfloat[]){5, 6, 1}, 3);
  npu_detection_set_mask(found, mask);
  npu_result_set_text(npu_detection_edit_result(found), "STOP\n");
  npu_result_mark_predicted(result);
  ck_assert_str_eq(npu_detection_get_text(found), "STOP\n");
  expect_json(result, "{'detections': [{'label': 'sign', 'class': 7, 'score': 0.5, "
                      "'box': [1, 2, 3, 4], 'track': 9, 'predicted': true, 'angle': 0.25, "
                      "'keypoints': [[5, 6, 1]], 'mask': {'box': [1, 2, 4, 2], 'columns': 2, "
                      "'rows': 1, 'runs': [[0, 1], [1, 1]]}, 'text': 'STOP\\u000a'}]}");
}
END_TEST

START_TEST(writes_any_value_as_json) {
  g_autoptr(NpuResult) result = npu_result_new();

  npu_result_set_value(
      result, "box",
      g_variant_new_parsed(
          "{'a': <(true, byte 200, int64 -5, 0.1, @mi nothing)>, 'b\"': <[{1, 'x'}]>}"));
  npu_result_set_value(result, "gone", g_variant_new_int32(1));
  npu_result_set_value(result, "n", g_variant_new_int32(1));
  npu_result_set_value(result, "events", g_variant_new_parsed("[{'id': <uint64 3>}]"));
  npu_result_set_value(result, "n", g_variant_new_double(NAN));
  npu_result_set_value(result, "gone", NULL);
  expect_json(result, "{'events': [{'id': 3}], 'values': {'box': {'a': [true, 200, -5, 0.1, null], "
                      "'b\\'': [[1, 'x']]}, 'n': null}}");
}
END_TEST

START_TEST(leaves_the_original_of_a_copy_alone) {
  g_autoptr(NpuResult) result = npu_result_new();
  NpuDetection *found = npu_result_add_box(result, 1, 2, 3, 4, 1, 0, "a");

  npu_result_set_text(npu_detection_edit_result(found), "old");
  npu_result_seal(result);
  ck_assert(npu_result_is_sealed(npu_detection_get_result(found)));

  g_autoptr(NpuResult) copy = npu_result_copy(result);
  npu_result_set_text(npu_detection_edit_result(npu_result_get_detection(copy, 0)), "new");
  ck_assert_str_eq(npu_detection_get_text(found), "old");
  ck_assert_str_eq(npu_detection_get_text(npu_result_get_detection(copy, 0)), "new");
}
END_TEST

START_TEST(moves_and_gathers_what_has_a_name) {
  g_autoptr(NpuResult) earlier = npu_result_new();
  g_autoptr(NpuArray) map = new_map();
  NpuResult *found = npu_result_new();

  npu_result_add_box(earlier, 10, 20, 8, 4, 1, 0, "a");
  npu_result_set_array(found, "depth", map);
  npu_result_set_value(found, "age", g_variant_new_int32(31));

  NpuGather *gather = npu_gather_new(earlier, 100, 100);
  npu_gather_add(gather, &(NpuRegion){.kind = NPU_REGION_DETECTION, .rect = {10, 20, 8, 4}}, found);

  g_autoptr(NpuResult) whole = npu_gather_finish(gather, &(NpuDecodeLimits){.top_k = 1}, NULL);
  npu_result_map(
      whole, &(NpuMapping){.scale_x = 2, .scale_y = 3, .offset_x = 1, .width = 200, .height = 300});
  expect_json(whole,
              "{'detections': [{'label': 'a', 'class': 0, 'score': 1, 'box': [21, 60, 16, 12], "
              "'values': {'age': 31}, 'arrays': {'depth': {'shape': [1, 2], 'transform': [8, 0, "
              "21, 0, 12, 60], 'values': [0.5, -2]}}}]}");
  ck_assert_double_eq(npu_array_get_transform(map)[0], 4);
}
END_TEST

START_TEST(reads_an_array_in_place_or_dequantised) {
  static const gint8 stored[] = {99, 3, 5};
  g_autoptr(GBytes) segment = g_bytes_new_static(stored, sizeof stored);
  sima_ev_tensor_desc tensor;
  const gchar *dtype = NULL;

  ck_assert(npu_tensor_init(&tensor, SIMA_EV_DTYPE_INT8, 1, (gint64[]){2}, NULL, NULL));
  tensor.storage.storage_offset_bytes = 1;

  g_autoptr(NpuArray) plain = npu_array_new_from_tensor(&tensor, segment, NULL, NULL);
  g_autoptr(GBytes) same = npu_array_read(plain, &dtype);
  ck_assert_ptr_eq(g_bytes_get_data(same, NULL), stored + 1);
  ck_assert_str_eq(dtype, "int8");

  tensor.quant =
      (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, .scale = 0.5f, .zero_point = 4};

  g_autoptr(NpuArray) quantised = npu_array_new_from_tensor(&tensor, segment, NULL, NULL);
  g_autoptr(GBytes) real = npu_array_read(quantised, &dtype);
  const gfloat *values = g_bytes_get_data(real, NULL);
  ck_assert_float_eq(values[0], -0.5f);
  ck_assert_float_eq(values[1], 0.5f);
  ck_assert_str_eq(dtype, "float32");

  tensor.storage.storage_offset_bytes = 2;
  ck_assert_ptr_null(npu_array_new_from_tensor(&tensor, segment, NULL, NULL));
  ck_assert_ptr_null(npu_array_new("float32", (gint64[]){1}, 1, segment, NULL, NULL));
  ck_assert_ptr_null(npu_array_new("float64", (gint64[]){1}, 1, segment, NULL, NULL));
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("edit");

  tcase_add_test(tcase, builds_every_part_of_a_detection);
  tcase_add_test(tcase, writes_any_value_as_json);
  tcase_add_test(tcase, leaves_the_original_of_a_copy_alone);
  tcase_add_test(tcase, moves_and_gathers_what_has_a_name);
  tcase_add_test(tcase, reads_an_array_in_place_or_dequantised);
  return test_run("edit", tcase);
}
