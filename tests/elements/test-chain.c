/* Frames through the three stages and npuinfer: plans, geometry, formats and the frame itself. */
#include "tests/elements/rig.h"

#define STAGES "npuprocesscvu manifest=%s ! npuprocessmla ! npuboxdecode name=last"
#define BIN "npuinfer manifest=%s name=last"

static GstHarness *chain(gboolean as_bin, const gchar *tail) {
  g_autofree gchar *manifest = rig_detector(NULL);

  return as_bin ? rig_harness(BIN "%s", manifest, tail) : rig_harness(STAGES "%s", manifest, tail);
}

/* 128x64 is halved and centred, 16 rows down. */
START_TEST(maps_boxes_back_and_keeps_the_frame) {
  g_autoptr(GstHarness) harness = chain(_i, "");
  Area area = {64, 32, 32, 32};
  GstBuffer *frame = rig_frame(128, 64, 3, area, GREEN);

  rig_set_size(harness, 128, 64);
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  ck_assert_ptr_eq(out, frame);
  rig_assert_detection(npu_gst_buffer_get_result(out), 0, "green", area);
}
END_TEST

static const gchar *const formats[] = {
    "NV12", "NV21", "I420", "YV12", "YUY2",  "UYVY",      "Y42B", "Y444",
    "BGR",  "RGBx", "BGRx", "xRGB", "xBGR",  "RGBA",      "BGRA", "ARGB",
    "ABGR", "NV16", "AYUV", "v210", "RGB16", "P010_10LE", "GBR",
};
static const gchar *const colorimetries[] = {"bt601", "bt709", "bt2020", "1:4:0:0"};

/* GStreamer's converter makes the frame. A wrong matrix or range moves the score by 0.08 or more.
 */
START_TEST(reads_every_format_and_colorimetry) {
  const gchar *format = formats[_i / G_N_ELEMENTS(colorimetries)];
  gboolean yuv =
      GST_VIDEO_FORMAT_INFO_IS_YUV(gst_video_format_get_info(gst_video_format_from_string(format)));
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness =
      rig_harness("videoconvert ! video/x-raw,format=%s,colorimetry=%s ! " BIN, format,
                  yuv ? colorimetries[_i % G_N_ELEMENTS(colorimetries)] : "sRGB", manifest);

  rig_set_size(harness, 64, 64);
  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(64, 64, 0, (Area){0, 0, 64, 64}, 0xd82018));
  const NpuResult *result = npu_gst_buffer_get_result(out);
  ck_assert_uint_eq(npu_result_get_n_detections(result), 16);
  ck_assert_str_eq(npu_detection_get_label(npu_result_get_detection(result, 0)), "red");
  ck_assert_float_eq_tol(npu_detection_get_score(npu_result_get_detection(result, 0)),
                         (0xd8 - 0x20 - 0x18) / 255.0, 0.03);
}
END_TEST

static const gchar *const odd_sizes[] = {"width=1,height=1", "width=3,height=2001",
                                         "width=641,height=479"};

START_TEST(takes_odd_sizes) {
  g_autofree gchar *manifest = rig_detector(NULL);

  for (gsize i = 0; i < G_N_ELEMENTS(odd_sizes); i++)
    ck_assert_pstr_eq(
        rig_launch("videotestsrc num-buffers=2 pattern=red ! video/x-raw,format=%s,%s ! " BIN
                   " ! npuoverlay ! npujson ! fakesink",
                   formats[_i], odd_sizes[i], manifest),
        NULL);
}
END_TEST

static GstBuffer *padded_frame(gint width, gint height, gint stride, gsize offset) {
  gsize size = offset + (gsize)stride * height;
  GstBuffer *frame = gst_buffer_new_wrapped(g_malloc0(size), size);

  gst_buffer_add_video_meta_full(frame, 0, GST_VIDEO_FORMAT_RGB, width, height, 1,
                                 (gsize[4]){offset}, (gint[4]){stride});
  return frame;
}

START_TEST(copies_a_padded_frame_only_for_a_sink_without_video_meta) {
  g_autoptr(GstHarness) harness = chain(FALSE, _i & 2 ? " ! tee ! identity" : "");
  gboolean sink_knows = _i & 1;
  Area area = {16, 32, 16, 16};
  GstBuffer *frame = padded_frame(64, 64, 301, 77);

  if (sink_knows)
    gst_harness_add_propose_allocation_meta(harness, GST_VIDEO_META_API_TYPE, NULL);
  rig_set_size(harness, 64, 64);
  rig_paint(frame, 64, area, RED);

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red", area);
  if (sink_knows) {
    ck_assert_uint_eq(gst_buffer_get_video_meta(out)->stride[0], 301);
  } else {
    g_autoptr(GstBuffer) plain = rig_frame(64, 64, 0, area, RED);
    GstMapInfo map;

    gst_buffer_map(plain, &map, GST_MAP_READ);
    ck_assert_uint_eq(gst_buffer_get_size(out), map.size);
    ck_assert_int_eq(gst_buffer_memcmp(out, 0, map.data, map.size), 0);
    gst_buffer_unmap(plain, &map);
  }
}
END_TEST

/* Results are in the picture that the caps describe: the crop, or the whole frame. */
START_TEST(honours_crop_meta) {
  g_autoptr(GstHarness) harness = chain(FALSE, "");
  gboolean caps_are_cropped = _i;
  GstBuffer *frame = padded_frame(100, 90, 300, 0);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);

  crop->x = 21;
  crop->y = 11;
  crop->width = crop->height = 64;
  rig_paint(frame, 100, (Area){0, 0, 21, 90}, BLUE);
  rig_paint(frame, 100, (Area){37, 43, 16, 16}, RED);
  rig_set_size(harness, caps_are_cropped ? 64 : 100, caps_are_cropped ? 64 : 90);

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  if (!caps_are_cropped)
    gst_buffer_remove_meta(out, &gst_buffer_get_video_crop_meta(out)->meta);
  ck_assert_uint_eq(npu_result_get_n_detections(npu_gst_buffer_get_result(out)), 1);
  rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red",
                       caps_are_cropped ? (Area){16, 32, 16, 16} : (Area){37, 43, 16, 16});
}
END_TEST

START_TEST(refuses_a_frame_that_is_too_short) {
  g_autoptr(GstHarness) harness = chain(FALSE, "");

  rig_set_size(harness, 64, 64);
  ck_assert_int_eq(gst_harness_push(harness, gst_buffer_new_allocate(NULL, 100, NULL)),
                   GST_FLOW_ERROR);

  g_autofree gchar *error = rig_pop_error(harness);
  assert_contains(error, "100 bytes, but RGB 64x64 takes 12288");
}
END_TEST

START_TEST(passes_on_the_end_of_a_stream_with_no_frames) {
  g_autoptr(GstHarness) harness = chain(_i, "");

  rig_finish(harness);
  ck_assert_ptr_null(rig_pop(harness, GST_MESSAGE_ERROR));
}
END_TEST

static guint count_found(GstHarness *harness, guint32 color) {
  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(64, 64, 0, (Area){0, 0, 16, 16}, color));

  return npu_result_get_n_detections(npu_gst_buffer_get_result(out));
}

START_TEST(changes_the_threshold_while_playing) {
  g_autoptr(GstHarness) harness = chain(_i, "");

  rig_set_size(harness, 64, 64);
  ck_assert_uint_eq(count_found(harness, 0x800000), 1);
  g_object_set(rig_element(harness, "last"), "threshold", 0.6, NULL);
  ck_assert_uint_eq(count_found(harness, 0x800000), 0);
  g_object_set(rig_element(harness, "last"), "threshold", -1.0, NULL);
  ck_assert_uint_eq(count_found(harness, 0x800000), 1);
}
END_TEST

static GstContext *context_of_two(gchar **second_name) {
  g_autofree gchar *first =
      rig_manifest("detector.onnx", "", "decode: {type: yolov8, labels: [a, b, c]}\n");
  g_autofree gchar *second = rig_detector(NULL);
  g_autoptr(NpuPlan) first_plan = npu_plan_load(first, NULL);
  g_autoptr(NpuPlan) second_plan = npu_plan_load(second, NULL);
  GstContext *context = npu_gst_context_new(first_plan);

  npu_gst_context_add_plan(context, second_plan);
  *second_name = g_strdup(npu_plan_get_table(second_plan)->name);
  return context;
}

START_TEST(takes_a_table_from_the_context_by_name) {
  g_autofree gchar *name = NULL;
  g_autoptr(GstContext) context = context_of_two(&name);
  g_autoptr(GstHarness) harness = rig_harness(
      "npuprocesscvu plan-name=%s ! npuprocessmla ! npuboxdecode", _i ? name : "absent");

  gst_element_set_context(harness->element, context);
  rig_set_size(harness, 64, 64);
  gst_harness_push(harness, rig_numbered_frame(5));
  if (_i) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);
    rig_assert_numbered(out, 5);
  } else {
    g_autofree gchar *error = rig_pop_error(harness);
    assert_contains(error, name);
    assert_contains(error, "plan-name");
  }
}
END_TEST

static const struct {
  const gchar *line, *first, *second;
} wrong_lines[] = {
    {"npuprocesscvu name=first ! npuprocessmla", "first has no manifest", "manifest=FILE"},
    {"npuprocesscvu name=first manifest=@ ! ( npuboxdecode name=last )", "last cannot",
     "follow first"},
    {"npuinfer", "has no manifest", "manifest=FILE"},
    {"npuinfer manifest=/absent.yaml", "/absent.yaml", "No such file"},
    {"npuprocesscvu manifest=@ ! npuboxdecode", "shape=1x7x16", "shape=1x3x64x64"},
    {"npuprocesscvu name=first manifest=@ ! npuboxdecode name=last", "last cannot follow", "first"},
    {"npuprocesscvu manifest=@ stage-id=prep", "no such stage", "\"preprocess\" (npuprocesscvu)"},
    {"npuprocesscvu manifest=@ stage-id=decode", "another element", "\"decode\" (npuboxdecode)"},
    {"npuprocesscvu manifest=@ ! npuquant", "can run no stage", "\"infer\""},
    {"npuprocesscvu manifest=@ ! application/x-npu-tensors,dtype=int8", "dtype=float32",
     "dtype=int8"},
};

START_TEST(explains_a_wrong_line) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GString) line = g_string_new(wrong_lines[_i].line);

  g_string_replace(line, "@", manifest, 0);
  g_autofree gchar *error = rig_launch("videotestsrc num-buffers=3 ! %s ! fakesink", line->str);
  ck_assert_ptr_nonnull(error);
  assert_contains(error, wrong_lines[_i].first);
  assert_contains(error, wrong_lines[_i].second);
}
END_TEST

START_TEST(warns_of_a_mean_that_does_not_suit_the_range) {
  g_autofree gchar *manifest = rig_manifest(
      "detector.onnx", "", "preprocess: {mean: [103, 116, 123]}\ndecode: {type: yolov8}\n");
  g_autoptr(GstHarness) harness = rig_harness(BIN, manifest);
  g_autoptr(GstMessage) message = rig_pop(harness, GST_MESSAGE_WARNING);
  g_autoptr(GError) warning = NULL;

  ck_assert_ptr_nonnull(message);
  gst_message_parse_warning(message, &warning, NULL);
  assert_contains(warning->message, "mean");
}
END_TEST

START_TEST(lets_the_sink_choose_the_source_format) {
  g_autoptr(GstHarness) harness = chain(FALSE, " ! video/x-raw,format=NV12,width=320 ! identity");
  g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(harness->srcpad, NULL);
  g_autoptr(GstCaps) good = gst_caps_from_string("video/x-raw,format=NV12,width=320");
  g_autoptr(GstCaps) bad = gst_caps_from_string("video/x-raw,format=RGB;video/x-raw,width=64");

  ck_assert(gst_caps_can_intersect(caps, good));
  ck_assert(!gst_caps_can_intersect(caps, bad));
}
END_TEST

START_TEST(emits_bbox_bytes_when_the_caps_ask) {
  g_autoptr(GstHarness) harness = chain(_i, " ! application/x-npu-bbox ! identity");
  const gint32 expected[] = {1, 64, 32, 32, 32, 0x3f800000, 1, 0};

  rig_set_size(harness, 128, 64);
  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(128, 64, 0, (Area){64, 32, 32, 32}, GREEN));
  ck_assert_uint_eq(gst_buffer_get_size(out), 4 + 100 * 24);
  ck_assert_int_eq(gst_buffer_memcmp(out, 0, expected, sizeof expected), 0);
}
END_TEST

START_TEST(posts_each_result) {
  g_autoptr(GstHarness) harness = chain(_i, " post-messages=true");
  g_autoptr(NpuResult) result = NULL;

  rig_set_size(harness, 64, 64);
  gst_buffer_unref(gst_harness_push_and_pull(harness, rig_numbered_frame(1)));

  g_autoptr(GstMessage) message = rig_pop(harness, GST_MESSAGE_ELEMENT);
  ck_assert(gst_message_has_name(message, "npu-result"));
  gst_structure_get(gst_message_get_structure(message), "result", NPU_TYPE_RESULT, &result, NULL);
  rig_assert_detection(result, 0, "red", (Area){16, 0, 16, 16});
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("chain");

  tcase_add_loop_test(tcase, maps_boxes_back_and_keeps_the_frame, 0, 2);
  tcase_add_loop_test(tcase, reads_every_format_and_colorimetry, 0,
                      G_N_ELEMENTS(formats) * G_N_ELEMENTS(colorimetries));
  tcase_add_loop_test(tcase, takes_odd_sizes, 0, G_N_ELEMENTS(formats));
  tcase_add_loop_test(tcase, copies_a_padded_frame_only_for_a_sink_without_video_meta, 0, 4);
  tcase_add_loop_test(tcase, honours_crop_meta, 0, 2);
  tcase_add_test(tcase, refuses_a_frame_that_is_too_short);
  tcase_add_loop_test(tcase, passes_on_the_end_of_a_stream_with_no_frames, 0, 2);
  tcase_add_loop_test(tcase, changes_the_threshold_while_playing, 0, 2);
  tcase_add_loop_test(tcase, takes_a_table_from_the_context_by_name, 0, 2);
  tcase_add_loop_test(tcase, explains_a_wrong_line, 0, G_N_ELEMENTS(wrong_lines));
  tcase_add_test(tcase, warns_of_a_mean_that_does_not_suit_the_range);
  tcase_add_test(tcase, lets_the_sink_choose_the_source_format);
  tcase_add_loop_test(tcase, emits_bbox_bytes_when_the_caps_ask, 0, 2);
  tcase_add_loop_test(tcase, posts_each_result, 0, 2);
  return rig_run("chain", tcase);
}
