/* The decode types "image" and "tensors" in a stream, with a model that changes nothing. */
#include "tests/elements/rig.h"

static GstHarness *open_identity(const gchar *before, const gchar *rest, const gchar *properties) {
  g_autofree gchar *manifest = rig_manifest(
      "identity-free.onnx", "  inputs: [{name: input, shape: [1, 3, 64, 64]}]\n", rest);

  return rig_harness("%s npuinfer name=bin manifest=%s %s", before, manifest, properties);
}

static GstVideoInfo get_info(GstHarness *harness) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  GstVideoInfo info;

  ck_assert(gst_video_info_from_caps(&info, caps));
  return info;
}

static guint32 read_pixel(GstBuffer *frame, const GstVideoInfo *info, gsize x, gsize y) {
  guint8 rgb[3];

  ck_assert_uint_eq(gst_buffer_extract(frame, y * info->stride[0] + 3 * x, rgb, 3), 3);
  return GST_READ_UINT24_BE(rgb);
}

static const struct {
  const gchar *resize, *tag;
  gint width, height, par_n;
} shapes[] = {
    {"letterbox", "rotate-0", 64, 32, 1},       {"stretch", "rotate-0", 64, 64, 2},
    {"letterbox", "rotate-90", 64, 32, 1},      {"stretch", "rotate-270", 64, 64, 2},
    {"letterbox", "flip-rotate-90", 64, 32, 1},
};

START_TEST(the_picture_has_no_border_and_lies_as_its_frame_does) {
  g_autofree gchar *rest =
      g_strdup_printf("preprocess: {resize: %s}\ndecode: {type: image}\n", shapes[_i].resize);
  g_autoptr(GstHarness) harness = open_identity("", rest, "");

  rig_set_size(harness, 128, 64);
  gst_harness_push_event(harness, gst_event_new_tag(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION,
                                                                     shapes[_i].tag, NULL)));

  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(128, 64, 3, (Area){0, 0, 32, 32}, 0x4080c0));
  GstVideoInfo info = get_info(harness);
  ck_assert_int_eq(info.width, shapes[_i].width);
  ck_assert_int_eq(info.height, shapes[_i].height);
  ck_assert(info.par_n == shapes[_i].par_n && info.par_d == 1);
  ck_assert_uint_eq(GST_BUFFER_PTS(out), 3 * FRAME_TIME);
  ck_assert_uint_eq(read_pixel(out, &info, 0, 0), 0x4080c0);
  ck_assert_uint_eq(read_pixel(out, &info, 63, 0), 0);
  ck_assert_uint_eq(read_pixel(out, &info, 0, info.height - 1), 0);
}
END_TEST

START_TEST(a_skipped_frame_repeats_the_picture_and_earlier_boxes_move_onto_it) {
  g_autofree gchar *detector = rig_detector(NULL);
  g_autofree gchar *before = g_strdup_printf("npuinfer manifest=%s !", detector);
  g_autoptr(GstHarness) harness =
      open_identity(before, "decode: {type: image}\n", "operate-on=frame interval=2");

  rig_set_size(harness, 128, 128);
  for (guint i = 0; i < 4; i++) {
    g_autoptr(GstBuffer) out = gst_harness_push_and_pull(
        harness, rig_frame(128, 128, i, (Area){32, 0, 32, 32}, i < 1 ? RED : BLUE));
    GstVideoInfo info = get_info(harness);

    ck_assert_uint_eq(GST_BUFFER_PTS(out), i * FRAME_TIME);
    ck_assert_uint_eq(read_pixel(out, &info, 24, 8), i < 2 ? RED : BLUE);
    rig_assert_detection(npu_gst_buffer_get_result(out), 0, i < 1 ? "red" : "blue",
                         (Area){16, 0, 16, 16});
  }
}
END_TEST

START_TEST(slices_make_no_picture) {
  g_autoptr(GstHarness) harness = open_identity("", "decode: {type: image}\n", "slice-size=64");

  rig_set_size(harness, 128, 64);
  gst_harness_push(harness, rig_frame(128, 64, 0, (Area){0}, 0));

  g_autofree gchar *error = rig_pop_error(harness);
  assert_contains(error, "makes one picture of a frame");
}
END_TEST

/* That is more than the model's pool holds. The stream is stored turned by a quarter. */
START_TEST(any_number_of_results_may_keep_their_tensors) {
  g_autoptr(GstHarness) harness =
      open_identity("", "preprocess: {range: [0, 255]}\ndecode: {type: tensors}\n", "");
  g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)gst_buffer_unref);

  rig_set_size(harness, 64, 64);
  gst_harness_push_event(
      harness, gst_event_new_tag(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, "rotate-90", NULL)));
  for (guint i = 0; i < 50; i++)
    g_ptr_array_add(frames, gst_harness_push_and_pull(
                                harness, rig_frame(64, 64, i, (Area){0, 48, 16, 16}, i << 16)));
  for (guint i = 0; i < frames->len; i++) {
    NpuArray *array = npu_result_get_array(npu_gst_buffer_get_result(frames->pdata[i]), "output");
    g_autoptr(GBytes) values = npu_array_read(array, NULL);
    const gdouble *to_frame = npu_array_get_transform(array);

    /* The model's top left is the frame's bottom left, and its rows run up the frame. */
    ck_assert_float_eq_tol(*(const gfloat *)g_bytes_get_data(values, NULL), i, 0.01);
    ck_assert(to_frame[2] == 0 && to_frame[5] == 64 && to_frame[0] == 0 && to_frame[3] == -1);
  }
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("pictures");

  tcase_add_loop_test(tcase, the_picture_has_no_border_and_lies_as_its_frame_does, 0,
                      G_N_ELEMENTS(shapes));
  tcase_add_test(tcase, a_skipped_frame_repeats_the_picture_and_earlier_boxes_move_onto_it);
  tcase_add_test(tcase, slices_make_no_picture);
  tcase_add_test(tcase, any_number_of_results_may_keep_their_tensors);
  return rig_run("pictures", tcase);
}
