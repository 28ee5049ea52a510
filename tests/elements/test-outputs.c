/* npujson and npuoverlay. */
#include <json-glib/json-glib.h>

#include "tests/elements/rig.h"

#define ODD_LABEL "<b>\"é\" %s & \\"

static gchar *odd_manifest(void) {
  return rig_manifest("detector.onnx", "",
                      "decode: {type: yolov8, labels: ['" ODD_LABEL "', g, b]}\n");
}

static JsonNode *pull_line(GstHarness *harness, GstBuffer *frame) {
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  gsize size = gst_buffer_get_size(out);
  g_autofree gchar *line = g_malloc0(size + 1);

  gst_buffer_extract(out, 0, line, size);
  ck_assert_ptr_eq(strchr(line, '\n'), line + size - 1);

  JsonNode *node = json_from_string(line, NULL);
  ck_assert_msg(node, "not JSON: %s", line);
  return node;
}

START_TEST(writes_a_line_for_each_frame) {
  g_autofree gchar *manifest = odd_manifest();
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s ! npujson source=cam", manifest);

  rig_set_size(harness, 64, 64);
  g_autoptr(JsonNode) empty = pull_line(harness, rig_frame(64, 64, 0, (Area){0}, 0));
  ck_assert_uint_eq(json_array_get_length(
                        json_object_get_array_member(json_node_get_object(empty), "detections")),
                    0);

  g_autoptr(JsonNode) node = pull_line(harness, rig_numbered_frame(6));
  JsonObject *line = json_node_get_object(node);
  JsonObject *found =
      json_array_get_object_element(json_object_get_array_member(line, "detections"), 0);
  ck_assert_str_eq(json_object_get_string_member(line, "source"), "cam");
  ck_assert_int_eq(json_object_get_int_member(line, "frame"), 1);
  ck_assert_int_eq(json_object_get_int_member(line, "width"), 64);
  ck_assert_double_eq(json_object_get_double_member(line, "time"), 0.24);
  ck_assert_str_eq(json_object_get_string_member(found, "label"), ODD_LABEL);
  ck_assert_double_eq(json_array_get_double_element(json_object_get_array_member(found, "box"), 0),
                      32);
}
END_TEST

START_TEST(names_the_file_that_upstream_reads) {
  static const guint8 black[64 * 64 * 3];
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autofree gchar *input = test_write_file("é 100%.rgb", black, sizeof black);
  g_autofree gchar *output = test_tmp_path("out.jsonl");
  g_autofree gchar *text = NULL;

  ck_assert_pstr_eq(
      rig_launch("filesrc location=\"%s\" ! rawvideoparse format=rgb width=64 height=64 ! "
                 "npuinfer manifest=%s ! npujson ! filesink location=%s",
                 input, manifest, output),
      NULL);
  ck_assert(g_file_get_contents(output, &text, NULL, NULL));
  assert_contains(text, input);
}
END_TEST

static guint32 pixel_at(GstBuffer *frame, gsize x, gsize y) {
  guint8 rgb[3];

  gst_buffer_extract(frame, 3 * (y * 512 + x), rgb, 3);
  return (guint32)rgb[0] << 16 | (guint32)rgb[1] << 8 | rgb[2];
}

static gint distance(guint32 a, guint32 b) {
  gint most = 0;

  for (gint shift = 0; shift < 24; shift += 8)
    most = MAX(most, ABS((gint)(a >> shift & 0xff) - (gint)(b >> shift & 0xff)));
  return most;
}

static const gchar *const formats[] = {"RGB", "BGRx", "NV12", "I420", "YUY2", "Y444", "v210"};

START_TEST(draws_boxes_and_labels) {
  g_autofree gchar *manifest = odd_manifest();
  g_autoptr(GstHarness) harness = rig_harness(
      "videoconvert ! video/x-raw,format=%s ! npuinfer manifest=%s ! npuoverlay ! videoconvert ! "
      "video/x-raw,format=RGB ! identity",
      formats[_i], manifest);
  GstBuffer *frame = rig_frame(512, 512, 0, (Area){140, 140, 104, 104}, RED);
  guint ink = 0;

  rig_paint(frame, 512, (Area){268, 396, 104, 104}, BLUE);
  rig_set_size(harness, 512, 512);

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  guint32 first = pixel_at(out, 128, 200), second = pixel_at(out, 256, 450);
  ck_assert_int_gt(distance(first, 0), 80);
  ck_assert_int_gt(distance(second, 0), 80);
  ck_assert_int_gt(distance(first, second), 40);
  ck_assert_int_gt(distance(pixel_at(out, 200, 254), 0), 80);
  ck_assert_int_lt(distance(pixel_at(out, 200, 200), RED), 8);
  ck_assert_int_lt(distance(pixel_at(out, 120, 200), 0), 8);

  /* The plate above the box has the box's colour, with letters on it. */
  guint32 plate = pixel_at(out, 160, 127);
  for (gsize x = 132; x < 200; x++)
    ink += distance(pixel_at(out, x, 121), plate) > 60;
  ck_assert_int_gt(distance(plate, 0), 80);
  ck_assert_uint_gt(ink, 10);
  ck_assert_uint_lt(ink, 60);
}
END_TEST

START_TEST(leaves_a_shared_frame_alone) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness("npuinfer manifest=%s ! npuoverlay", manifest);
  g_autoptr(GstBuffer) frame = rig_frame(512, 512, 0, (Area){128, 128, 128, 128}, RED);

  rig_set_size(harness, 512, 512);
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, gst_buffer_ref(frame));
  ck_assert_uint_eq(pixel_at(frame, 128, 200), RED);
  ck_assert_uint_ne(pixel_at(out, 128, 200), RED);
  ck_assert_ptr_null(npu_gst_buffer_get_result(frame));
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("outputs");

  tcase_add_test(tcase, writes_a_line_for_each_frame);
  tcase_add_test(tcase, names_the_file_that_upstream_reads);
  tcase_add_loop_test(tcase, draws_boxes_and_labels, 0, G_N_ELEMENTS(formats));
  tcase_add_test(tcase, leaves_a_shared_frame_alone);
  return rig_run("outputs", tcase);
}
