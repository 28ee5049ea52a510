/* Outputs recorded from real models, against the boxes that another program found in them. */
#include <json-glib/json-glib.h>

#include "tests/decode/heads.h"

static const struct {
  const gchar *key, *type;
  guint side;
  struct {
    const gchar *file;
    gint64 shape[4];
  } tensors[4];
} cases[] = {
    {"yolov5", "yolov5", 320, {{"yolov5_decoder_input.raw", {1, 6300, 85}}}},
    {"yolov8", "yolov8", 320, {{"yolov8_decoder_input.raw", {1, 2100, 84}}}},
    {"yolov10", "yolov10", 640, {{"yolov10_decoder_input.raw", {1, 300, 6}}}},
    {"ssd_raw",
     "ssd",
     300,
     {{"mobilenetssd_tensors.0.0", {1, 1917, 4}}, {"mobilenetssd_tensors.1.0", {1, 1917, 91}}}},
    {"ssd_postprocessed",
     "ssd",
     300,
     {{"mobilenetssd_postprocess_tensors.0.0", {1}},
      {"mobilenetssd_postprocess_tensors.1.0", {1, 100}},
      {"mobilenetssd_postprocess_tensors.2.0", {1, 100}},
      {"mobilenetssd_postprocess_tensors.3.0", {1, 100, 4}}}},
};

static void load(Heads *heads, const gchar *file, const gint64 *shape) {
  g_autofree gchar *folder = test_data_path("tensors"),
                   *path = g_build_filename(folder, file, NULL);
  g_autofree gchar *bytes = NULL;
  gfloat *values = heads_add_shape(heads, "out", NULL, shape);
  gsize length;

  ck_assert(g_file_get_contents(path, &bytes, &length, NULL));
  ck_assert_uint_eq(length, heads->descs[heads->count - 1].storage.nbytes);
  memcpy(values, bytes, length);
}

/* The SSD's priors are generated here, so this also shows that they are the recorded ones. */
START_TEST(recorded_tensors) {
  g_auto(Heads) heads = heads_new(cases[_i].type, cases[_i].side, cases[_i].side);
  g_autoptr(JsonParser) parser = json_parser_new();
  g_autofree gchar *path = test_data_path("expected/tensors.json");

  ck_assert(json_parser_load_from_file(parser, path, NULL));
  JsonObject *expected = json_object_get_object_member(
      json_node_get_object(json_parser_get_root(parser)), cases[_i].key);
  JsonArray *boxes = json_object_get_array_member(expected, "boxes");
  heads.limits.threshold = json_object_get_double_member(expected, "conf");
  if (!json_object_get_null_member(expected, "iou"))
    heads.limits.nms_iou = json_object_get_double_member(expected, "iou");
  for (guint i = 0; i < 4 && cases[_i].tensors[i].file; i++)
    load(&heads, cases[_i].tensors[i].file, cases[_i].tensors[i].shape);

  g_autoptr(NpuResult) result = heads_decode(&heads, NULL);
  ck_assert_uint_eq(npu_result_get_n_detections(result), json_array_get_length(boxes));
  for (guint i = 0; i < json_array_get_length(boxes); i++) {
    JsonObject *box = json_array_get_object_element(boxes, i);
    gfloat at[4];
    for (guint j = 0; j < 4; j++) {
      gdouble edge =
          json_array_get_double_element(json_object_get_array_member(box, "xyxy_norm"), j);
      at[j] = CLAMP(edge, 0, 1) * cases[_i].side;
    }
    assert_detection(result, i, json_object_get_int_member(box, "cls"),
                     json_object_get_double_member(box, "score"),
                     (NpuBox){at[0], at[1], at[2] - at[0], at[3] - at[1]});
  }
}
END_TEST

int main(void) {
  if (!test_has_data("tensors"))
    return 77;

  TCase *tcase = tcase_create("recorded");
  tcase_add_loop_test(tcase, recorded_tensors, 0, G_N_ELEMENTS(cases));
  return test_run("decode-recorded", tcase);
}
