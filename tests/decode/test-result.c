/* Results: moving them, and their JSON and BBOX forms. */
#include <math.h>

#include "runtime/result/json.h"
#include "tests/decode/heads.h"

static NpuResult *make_result(void) {
  NpuResult *result = npu_result_new_detections();
  NpuDetection *first =
      npu_result_add_detection(result, &(NpuBox){10.5f, 20, 30.25f, 40}, 0.75f, 3, "cat");

  first->tracked = TRUE;
  first->track = 7;
  first->n_keypoints = 2;
  first->keypoints =
      g_memdup2((NpuKeypoint[]){{12, 22, 0.5f}, {-3, 30, 1}}, 2 * sizeof(NpuKeypoint));
  first->mask = npu_mask_new(&(NpuBox){10, 20, 4, 2}, &(NpuBox){0, 0, 160, 160}, 2, 2,
                             g_memdup2("\0\1\1\1", 4));
  first->result = npu_result_new();
  npu_result_add_class(first->result, 5, 0.05f, NULL);
  npu_result_add_detection(result, &(NpuBox){100, 100, 10, 10}, 0.5f, 0, NULL);
  return result;
}

static gchar *to_json(const NpuFrameInfo *info, const NpuResult *result) {
  GString *line = g_string_new(NULL);
  npu_json_append_frame(line, info, result);
  return g_string_free(line, FALSE);
}

START_TEST(json_carries_every_part) {
  g_autoptr(NpuResult) result = make_result();
  g_autofree gchar *line = to_json(&(NpuFrameInfo){"a.mp4", 12, 0.48, 160, 120}, result);

  ck_assert_str_eq(
      line,
      "{\"source\": \"a.mp4\", \"frame\": 12, \"time\": 0.48, \"width\": 160, \"height\": 120, "
      "\"detections\": [{\"label\": \"cat\", \"class\": 3, \"score\": 0.75, \"box\": [10.5, 20, "
      "30.25, 40], "
      "\"track\": 7, \"keypoints\": [[12, 22, 0.5], [-3, 30, 1]], \"mask\": {\"box\": [10, 20, 4, "
      "2], "
      "\"columns\": 2, \"rows\": 2, \"runs\": [[0, 1], [1, 3]]}, \"classes\": [{\"label\": \"5\", "
      "\"class\": 5, "
      "\"score\": 0.05}]}, {\"label\": \"0\", \"class\": 0, \"score\": 0.5, \"box\": [100, 100, "
      "10, 10]}]}\n");
}
END_TEST

START_TEST(json_survives_any_text) {
  g_autoptr(NpuResult) empty = npu_result_new_detections();
  g_autofree gchar *line = to_json(&(NpuFrameInfo){"\"\\\n\xff\xc3\xa9%s", 0, NAN, 1, 1}, empty);

  ck_assert_str_eq(
      line, "{\"source\": \"\\\"\\\\\\u000a\xef\xbf\xbd\xc3\xa9%s\", \"frame\": 0, \"time\": null, "
            "\"width\": 1, \"height\": 1, \"detections\": []}\n");
}
END_TEST

START_TEST(a_copy_follows_a_scale_and_a_crop) {
  g_autoptr(NpuResult) result = make_result();
  g_autoptr(NpuResult) copy =
      npu_result_copy_mapped(result, &(NpuMapping){2, 0.5, -30, 0, 100, 25});
  const NpuDetection *moved = npu_result_get_detection(copy, 0);
  gfloat x, y;

  ck_assert_uint_eq(npu_result_get_n_detections(copy), 1);
  assert_detection(copy, 0, 3, 0.75f, (NpuBox){0, 10, 51.5f, 15});
  ck_assert(npu_detection_get_keypoint(moved, 0, &x, &y, NULL) && x == -6 && y == 11);
  npu_mask_get_box(npu_detection_get_mask(moved), &x, NULL, NULL, &y);
  ck_assert(x == -10 && y == 1);
  assert_detection(result, 0, 3, 0.75f, (NpuBox){10.5f, 20, 30.25f, 40});
  npu_mask_get_box(npu_detection_get_mask(npu_result_get_detection(result, 0)), &x, NULL, NULL,
                   NULL);
  ck_assert(x == 10);
}
END_TEST

START_TEST(a_turned_box_stretches_along_the_frame) {
  g_autoptr(NpuResult) result = npu_result_new_detections();
  NpuDetection *upright = npu_result_add_detection(result, &(NpuBox){30, 45, 40, 10}, 1, 0, NULL);

  upright->oriented = TRUE;
  upright->angle = G_PI_2;
  npu_result_map(result, &(NpuMapping){3, 1, 0, 0, 300, 100});
  assert_detection(result, 0, 0, 1, (NpuBox){130, 35, 40, 30});
  ck_assert_float_eq_tol(upright->angle, G_PI_2, 1e-5f);
}
END_TEST

START_TEST(bbox_bytes_have_fixed_slots) {
  g_autoptr(NpuResult) result = make_result();
  gsize size = npu_bbox_size(3, NPU_BBOX_POSE | NPU_BBOX_MASKS);
  g_autofree guint32 *words = memset(g_malloc(size), 0xa5, size);
  const guint32 boxes[1 + 3 * 6] = {2,   11,  20, 30, 40,         0x3f400000, 3,
                                    100, 100, 10, 10, 0x3f000000, 0};
  const guint32 pose[9] = {12, 22, 0x3f000000, 0, 30, 0x3f800000};
  const guint8 *masks = (guint8 *)&words[1 + 3 * 6 + 3 * 17 * 3];

  ck_assert_uint_eq(npu_bbox_size(3, NPU_BBOX_BOXES), 76);
  ck_assert_uint_eq(size, 76 + 3 * 204 + 3 * 25600);
  npu_bbox_write(result, 3, NPU_BBOX_POSE | NPU_BBOX_MASKS, (guint8 *)words);
  ck_assert_mem_eq(words, boxes, sizeof boxes);
  ck_assert_mem_eq(words + G_N_ELEMENTS(boxes), pose, sizeof pose);
  for (guint i = 0; i < 3 * 25600; i++) {
    guint x = i % 160, y = i / 160;
    ck_assert(masks[i] == (x < 14 && ((y == 20 && x >= 12) || (y == 21 && x >= 10)) ? 255 : 0));
  }
  npu_bbox_write(result, 1, NPU_BBOX_BOXES, (guint8 *)words);
  ck_assert_uint_eq(words[0], 1);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("result");

  tcase_add_test(tcase, json_carries_every_part);
  tcase_add_test(tcase, json_survives_any_text);
  tcase_add_test(tcase, a_copy_follows_a_scale_and_a_crop);
  tcase_add_test(tcase, a_turned_box_stretches_along_the_frame);
  tcase_add_test(tcase, bbox_bytes_have_fixed_slots);
  return test_run("result", tcase);
}
