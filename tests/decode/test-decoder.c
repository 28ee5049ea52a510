/* What every family shares: selection, options, mapping back, and refusals. */
#include <math.h>
#include <npu/decoder.h>

#include "tests/decode/heads.h"

enum {
  CELLS = 84, /* of a 64x64 input */
  CLASSES = 3,
};

/* A decoded YOLOv8 head. */
static Heads small_head(void) {
  Heads heads = heads_new("yolov8", 64, 64);
  heads_add(&heads, "output0", 1, 4 + CLASSES, CELLS);
  return heads;
}

static void put(Heads *heads, guint cell, guint class_id, gfloat score, NpuBox box) {
  const gfloat values[] = {box.x + box.width / 2, box.y + box.height / 2, box.width, box.height};
  gfloat(*channels)[CELLS] = heads->data[0];

  for (guint i = 0; i < 4; i++)
    channels[i][cell] = values[i];
  channels[4 + class_id][cell] = score;
}

static Heads crowd(void) {
  Heads heads = small_head();
  put(&heads, 9, 0, 0.9f, (NpuBox){10, 10, 20, 20});
  put(&heads, 9, 2, 0.5f, (NpuBox){10, 10, 20, 20});
  put(&heads, 3, 0, 0.8f, (NpuBox){12, 10, 20, 20});
  put(&heads, 70, 1, 0.7f, (NpuBox){11, 10, 20, 20});
  put(&heads, 83, 0, 0.4f, (NpuBox){40, 40, 10, 10});
  put(&heads, 0, 2, 0.2f, (NpuBox){40, 0, 10, 10});
  return heads;
}

static void assert_found(const Heads *heads, const gchar *expected) {
  g_autoptr(NpuResult) result = heads_decode(heads, NULL);
  g_autoptr(GString) text = g_string_new(NULL);

  for (guint i = 0; i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    g_string_append_printf(text, "%s%s:%.0f", i ? " " : "", detection->label,
                           detection->score * 10);
  }
  ck_assert_str_eq(text->str, expected);
}

START_TEST(limits_and_options) {
  g_auto(Heads) heads = crowd();
  const SimaPluginBoxDecodeStagePayload plain = heads.payload;

  assert_found(&heads, "0:9 1:7 0:4");
  heads.payload.agnostic_nms = TRUE;
  assert_found(&heads, "0:9 0:4");
  heads.payload = plain;
  heads.payload.multi_label = TRUE;
  assert_found(&heads, "0:9 1:7 2:5 0:4");
  heads.payload = plain;
  heads.payload.class_thresholds = (gfloat[]){0.5f, -1, 0.1f};
  heads.payload.class_thresholds_len = 3;
  assert_found(&heads, "0:9 1:7 2:2");
  heads.payload.keep_classes = (guint[]){2, 1};
  heads.payload.keep_classes_len = 2;
  assert_found(&heads, "1:7 2:2");
  heads.payload = plain;
  heads.payload.labels = (const gchar *[]){"cat", "dog", "bird"};
  heads.payload.labels_len = 3;
  heads.limits = (NpuDecodeLimits){0.3f, 1, 3};
  assert_found(&heads, "cat:9 cat:8 dog:7");
}
END_TEST

START_TEST(ties_go_to_the_first_cell_and_class) {
  g_auto(Heads) heads = small_head();

  put(&heads, 50, 0, 0.5f, (NpuBox){40, 0, 10, 10});
  put(&heads, 7, 2, 0.5f, (NpuBox){0, 0, 10, 10});
  put(&heads, 7, 1, 0.5f, (NpuBox){0, 0, 10, 10});
  assert_found(&heads, "1:5 0:5");
}
END_TEST

START_TEST(boxes_are_mapped_back_and_clipped) {
  g_auto(Heads) heads = small_head();
  NpuPreprocessMeta letterbox = {
      .original_width = 640, .original_height = 320, .affine = {10, 0, 0, 0, 10, -160}};

  put(&heads, 1, 0, 0.9f, (NpuBox){0, 0, 30, 10}); /* in the padding */
  put(&heads, 2, 0, 0.8f, (NpuBox){10, 20, 20, 10});
  put(&heads, 3, 0, 0.7f, (NpuBox){50, 40, 30, 20});
  heads.limits.top_k = 2;
  g_autoptr(NpuResult) result = heads_decode(&heads, &letterbox);
  assert_detection(result, 0, 0, 0.8f, (NpuBox){100, 40, 200, 100});
  assert_detection(result, 1, 0, 0.7f, (NpuBox){500, 240, 140, 80});
}
END_TEST

START_TEST(what_is_not_finite_is_dropped) {
  const gfloat bad = (gfloat[]){NAN, -NAN, INFINITY, -INFINITY}[_i];
  g_auto(Heads) heads = small_head();

  put(&heads, 1, 0, bad, (NpuBox){0, 0, 10, 10});
  put(&heads, 2, 0, 0.9f, (NpuBox){bad, 0, 10, 10});
  put(&heads, 3, 0, 0.9f, (NpuBox){0, 0, 10, bad});
  put(&heads, 4, 0, 0.9f, (NpuBox){20, 20, -10, 10});
  put(&heads, 5, 0, bad, (NpuBox){30, 30, 10, 10});
  put(&heads, 5, 1, 0.6f, (NpuBox){30, 30, 10, 10});
  assert_found(&heads, "1:6");
}
END_TEST

START_TEST(bad_class_ids_and_zero_rows_are_dropped) {
  static const gfloat rows[][6] = {{0, 0, 9, 9, 0.9f, -1},    {0, 0, 9, 9, 0.9f, 3},
                                   {0, 0, 9, 9, 0.9f, NAN},   {0, 0, 9, 9, NAN, 0},
                                   {0, 0, 9, 9, 0.9f, 1e30f}, {0, 0, 9, 9, 0.5f, 2}};
  g_auto(Heads) heads = heads_new("yolo26", 64, 64);

  memcpy(heads_add(&heads, "output0", 1, 300, 6), rows, sizeof rows);
  heads.payload.num_classes = 3;
  heads.limits.threshold = 0;
  assert_found(&heads, "2:5");
}
END_TEST

START_TEST(findings_are_reported) {
  g_auto(Heads) heads = small_head();
  SimaPluginBoxDecodeStagePayload found = {0};

  put(&heads, 1, 0, 0.9f, (NpuBox){0.25f, 0.5f, 0.5f, 0.25f});
  g_autoptr(NpuDecoder) decoder = heads_decoder(&heads);
  g_autoptr(NpuResult) result =
      npu_decoder_run(decoder, (const gconstpointer *)heads.data, 0, NULL, &heads.limits, NULL);
  g_autofree gchar *text = npu_decoder_describe(decoder);
  assert_detection(result, 0, 0, 0.9f, (NpuBox){16, 32, 32, 16});
  assert_contains(text, "channels first (detected), normalised boxes (detected)");
  npu_decoder_resolve(decoder, &found);
  ck_assert_uint_eq(found.num_classes, CLASSES);
  ck_assert_uint_eq(found.head_order, NPU_HEAD_ORDER_CHANNELS_FIRST);
  ck_assert_uint_eq(found.box_units, NPU_BOX_UNITS_AUTO);
}
END_TEST

/* 8 classes on an 8x8 map fit either way round, and here the axes are named wrongly or not at all.
 */
START_TEST(a_cube_is_read_as_its_neighbours_are) {
  const gchar *axes = (const gchar *[]){NULL, "NCHW", "NHWC"}[_i];
  g_auto(Heads) heads = heads_new("yolo26", 64, 64);

  for (gint64 side = 8; side >= 2; side /= 2) {
    heads_add_shape(&heads, "box", axes, (gint64[]){1, side, side, 4, 0});
    heads_add_shape(&heads, "cls", axes, (gint64[]){1, side, side, 8, 0});
  }
  memcpy((gfloat *)heads.data[0] + 4, (gfloat[]){1, 0, 1, 2}, 4 * sizeof(gfloat));
  ((gfloat *)heads.data[1])[8 + 5] = 0.9f;
  g_autoptr(NpuResult) result = heads_decode(&heads, NULL);
  assert_detection(result, 0, 5, 0.9f, (NpuBox){4, 4, 16, 16});

  heads.payload.head_order = NPU_HEAD_ORDER_CHANNELS_FIRST;
  g_autofree gchar *message = heads_refusal(&heads);
  assert_contains(message, "channels last");
}
END_TEST

static const struct {
  const gchar *type;
  guint side, classes;
  gint64 shapes[2][5];
  const gchar *says[2];
} refusals[] = {
    {"yolo", 640, 0, {{1, 84, 8400}}, {"no decoder \"yolo\"", "yolov8, "}},
    {"yolox", 640, 0, {{1, 84, 8400}}, {"\"out\" [1,84,8400]", "\"type: yolov8\""}},
    {"yolox", 640, 80, {{1, 84, 8400}}, {"[1,84,8400]", "\"type: yolov8\""}},
    {"yolov8", 416, 0, {{1, 3549, 85}}, {"\"type: yolox\"", "81 classes"}},
    {"yolov8", 640, 0, {{1, 25200, 85}}, {"does not fit", "\"type: yolov5\""}},
    {"yolov8", 640, 0, {{1, 128, 6}}, {"does not fit", "\"type: yolo26\""}},
    {"yolov8", 640, 3, {{1, 84, 8400}}, {"3 classes are stated", "holds 80 classes"}},
    {"yolov8", 640, 0, {{1, 84, 2100}}, {"640x640", "those of a 320x320 input"}},
    {"yolox", 640, 0, {{1, 3549, 85}}, {"640x640", "those of a 416x416 input"}},
    {"detr", 416, 0, {{1, 3549, 85}}, {"classes + 1", "\"type: yolox\""}},
    {"detr", 640, 92, {{1, 100, 92}, {1, 100, 4}}, {"holds 91 classes", "hint: "}},
    {"yolox", 640, 0, {{1, 100, 92}, {1, 100, 4}}, {"does not fit", "\"type: detr\""}},
    {"yolov8", 640, 0, {{1, 100, 92}, {1, 100, 4}}, {"does not fit", "\"type: detr\""}},
    {"yolov8", 224, 0, {{1, 1000}}, {"does not fit", "\"type: classification\""}},
    {"classification", 640, 0, {{1, 84, 8400}}, {"does not fit", "\"type: yolov8\""}},
    {"semantic", 640, 0, {{1, 84, 8400}}, {"does not fit", "\"type: yolov8\""}},
    {"ssd", 300, 0, {{1, 2000, 4}, {1, 2000, 21}}, {"2000 boxes", "priors"}},
    {"yolov8", 0, 0, {{1, 84, 8400}}, {"0x0", "hint: "}},
};

START_TEST(wrong_manifests_are_explained) {
  g_auto(Heads) heads = heads_new(refusals[_i].type, refusals[_i].side, refusals[_i].side);

  for (guint i = 0; i < 2 && refusals[_i].shapes[i][0]; i++)
    heads_add_shape(&heads, "out", NULL, refusals[_i].shapes[i]);
  heads.payload.num_classes = refusals[_i].classes;
  g_autofree gchar *message = heads_refusal(&heads);
  assert_contains(message, refusals[_i].says[0]);
  assert_contains(message, refusals[_i].says[1]);
}
END_TEST

static const struct {
  const gchar *type;
  guint side;
  gint64 shapes[4][5];
} rankings[] = {
    {"yolov8", 640, {{1, 84, 8400}}},
    {"yolov8", 640, {{1, 8400, 84}}},
    {"yolov8", 640, {{1, 6, 8400}}},
    {"yolov8", 640, {{1, 144, 80, 80}, {1, 144, 40, 40}, {1, 144, 20, 20}}},
    {"yolox", 416, {{1, 3549, 85}}},
    {"yolox", 416, {{1, 3549, 7}}},
    {"yolox", 416, {{1, 85, 52, 52}, {1, 85, 26, 26}, {1, 85, 13, 13}}},
    {"yolov5", 640, {{1, 25200, 85}}},
    {"yolov5", 640, {{1, 255, 80, 80}, {1, 255, 40, 40}, {1, 255, 20, 20}}},
    {"yolo26", 640, {{1, 300, 6}}},
    {"yolo26-pose", 640, {{1, 300, 57}}},
    {"yolo26-seg", 640, {{1, 300, 38}, {1, 32, 160, 160}}},
    {"yolov8-pose", 256, {{1, 56, 1344}}},
    {"yolov8-seg", 320, {{1, 116, 2100}, {1, 32, 80, 80}}},
    {"nanodet-plus", 320, {{1, 2125, 112}}},
    {"picodet", 320, {{1, 2125, 4}, {1, 80, 2125}}},
    {"ssd", 300, {{1, 1917, 4}, {1, 1917, 91}}},
    {"ssd-postprocessed", 300, {{1, 10, 4}, {1, 10}, {1, 10}, {1}}},
    {"efficientdet", 320, {{1, 19206, 90}, {1, 19206, 4}}},
    {"detr", 640, {{1, 100, 92}, {1, 100, 4}}},
    {"rt-detr", 640, {{1, 300, 84}}},
    {"rt-detr", 640, {{1, 300, 80}, {1, 300, 4}}},
    {"centernet", 512, {{1, 80, 128, 128}, {1, 2, 128, 128}, {1, 2, 128, 128}}},
    {"movenet", 192, {{1, 1, 17, 3}}},
    {"movenet", 256, {{1, 6, 56}}},
    {"semantic", 513, {{1, 513, 513}}},
    {"semantic", 512, {{1, 150, 128, 128}}},
    {"classification", 160, {{1, 1001}}},
    {"classification", 224, {{1, 1000, 1, 1}}},
    {"embedding", 112, {{1, 512}}},
};

START_TEST(shapes_suggest_their_family) {
  g_auto(Heads) heads = heads_new(rankings[_i].type, rankings[_i].side, rankings[_i].side);

  for (guint i = 0; i < 4 && rankings[_i].shapes[i][0]; i++)
    heads_add_shape(&heads, "out", NULL, rankings[_i].shapes[i]);
  g_autoptr(GArray) readings =
      npu_decoder_list_readings(&heads.payload, heads.descs, heads.names, heads.count);
  ck_assert_pstr_eq(g_array_index(readings, NpuReading, 0).type, rankings[_i].type);

  /* What was detected can be stated. */
  g_autoptr(NpuDecoder) first = heads_decoder(&heads);
  SimaPluginBoxDecodeStagePayload again = heads.payload;
  npu_decoder_resolve(first, &heads.payload);
  g_autoptr(NpuDecoder) second = heads_decoder(&heads);
  npu_decoder_resolve(second, &again);
  ck_assert_uint_eq(again.num_classes, heads.payload.num_classes);
  ck_assert_uint_eq(again.head_order, heads.payload.head_order);
}
END_TEST

static void assert_sound(const NpuResult *result, gfloat side) {
  for (guint i = 0; i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *found = npu_result_get_detection(result, i);
    const NpuBox *box = &found->box;
    ck_assert(found->score > 0 && found->score <= 1 && box->width > 0 && box->height > 0);
    ck_assert(isfinite(box->x) && isfinite(box->y) && isfinite(box->width) &&
              isfinite(box->height));
    ck_assert(found->oriented || (box->x >= 0 && box->x + box->width <= side * 1.0001f));
    for (guint j = 0; j < found->n_keypoints; j++)
      ck_assert(isfinite(found->keypoints[j].x) && isfinite(found->keypoints[j].score));
  }
  for (guint i = 0; i < npu_result_get_n_classes(result); i++)
    ck_assert(isfinite(g_array_index(result->classes, NpuClass, i).score));
}

/* Every family that accepts these shapes, on wild values. */
START_TEST(any_bits_give_a_sound_result) {
  g_auto(Heads) heads = heads_new(NULL, rankings[_i].side, rankings[_i].side);
  g_autofree const gchar **types = npu_decoder_list_types();
  g_autoptr(GRand) rand = g_rand_new_with_seed(_i);
  guint accepted = 0;

  for (guint i = 0; i < 4 && rankings[_i].shapes[i][0]; i++) {
    gfloat *values = heads_add_shape(&heads, "out", NULL, rankings[_i].shapes[i]);
    for (guint64 j = 0, count = npu_tensor_count(&heads.descs[i]);
         j<count; j += count> 50000 ? 7 : 1) {
      guint32 bits = g_rand_int(rand);
      memcpy(&values[j], &bits, sizeof bits);
      values[j] = bits % 3 ? (gfloat)(bits % 1000) / 400 : values[j];
    }
  }
  heads.limits.top_k = 10;
  for (const gchar **type = types; *type; type++) {
    heads.payload.decode_type = *type;
    g_autoptr(NpuDecoder) decoder =
        npu_decoder_new(&heads.payload, heads.descs, heads.names, heads.count, NULL);
    if (!decoder)
      continue;
    g_autoptr(NpuResult) result =
        npu_decoder_run(decoder, (const gconstpointer *)heads.data, 0, NULL, &heads.limits, NULL);
    assert_sound(result, rankings[_i].side);
    accepted++;
  }
  ck_assert_uint_gt(accepted, 0);
}
END_TEST

static gboolean check_rows(const NpuHeads *heads, guint *n_classes, gpointer data, GError **error) {
  *n_classes = 2;
  return npu_heads_get_row_length(heads, 0) == 3 ||
         npu_fail(error, NPU_ERROR_INVALID, "rows are not of 3");
}

/* A row is x, score and class. */
static void decode_rows(NpuHeads *heads, gpointer side) {
  for (guint i = 0; i < npu_heads_get_n_rows(heads, 0); i++) {
    const gfloat *row = npu_heads_read_row(heads, 0, i);
    npu_heads_add_box(heads, row[0], 0, *(gfloat *)side, *(gfloat *)side, row[1], (gint)row[2]);
  }
}

START_TEST(an_application_adds_a_decoder) {
  static const gfloat rows[][3] = {{0, 0.6f, 1},  {1, 0.9f, 1}, {30, 0.1f, 0},
                                   {60, 0.5f, 0}, {9, 1, 2},    {NAN, 1, 0}};
  static gfloat side = 10;
  g_auto(Heads) heads = heads_new("rows", 64, 64);
  g_auto(Heads) wrong = heads_new("rows", 64, 64);

  ck_assert(npu_decoder_register("rows", check_rows, decode_rows, &side, NULL));
  ck_assert(!npu_decoder_register("yolox", check_rows, decode_rows, &side, NULL));
  memcpy(heads_add(&heads, "out", 1, G_N_ELEMENTS(rows), 3), rows, sizeof rows);
  g_autoptr(NpuResult) result = heads_decode(&heads, NULL);
  ck_assert_uint_eq(npu_result_get_n_detections(result), 2);
  assert_detection(result, 0, 1, 0.9f, (NpuBox){1, 0, 10, 10});
  assert_detection(result, 1, 0, 0.5f, (NpuBox){60, 0, 4, 10});

  heads_add(&wrong, "out", 1, 3, 5);
  g_autofree gchar *message = heads_refusal(&wrong);
  assert_contains(message, "rows are not of 3");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("decoder");

  tcase_add_test(tcase, limits_and_options);
  tcase_add_test(tcase, ties_go_to_the_first_cell_and_class);
  tcase_add_test(tcase, boxes_are_mapped_back_and_clipped);
  tcase_add_loop_test(tcase, what_is_not_finite_is_dropped, 0, 4);
  tcase_add_test(tcase, bad_class_ids_and_zero_rows_are_dropped);
  tcase_add_test(tcase, findings_are_reported);
  tcase_add_loop_test(tcase, a_cube_is_read_as_its_neighbours_are, 0, 3);
  tcase_add_loop_test(tcase, wrong_manifests_are_explained, 0, G_N_ELEMENTS(refusals));
  tcase_add_loop_test(tcase, shapes_suggest_their_family, 0, G_N_ELEMENTS(rankings));
  tcase_add_loop_test(tcase, any_bits_give_a_sound_result, 0, G_N_ELEMENTS(rankings));
  tcase_add_test(tcase, an_application_adds_a_decoder);
  return test_run("decoder", tcase);
}
