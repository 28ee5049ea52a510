/* Frames that are tagged as turned or mirrored. GStreamer's videoflip is the reference. */
#include "gst/video/turn.h"
#include "runtime/result/result.h"
#include "tests/elements/rig.h"

static const gchar *const tags[] = {"rotate-0",        "rotate-90",      "rotate-180",
                                    "rotate-270",      "flip-rotate-0",  "flip-rotate-90",
                                    "flip-rotate-180", "flip-rotate-270"};

static void send_tag(GstHarness *harness, const gchar *tag) {
  ck_assert(gst_harness_push_event(
      harness, gst_event_new_tag(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, tag, NULL))));
}

/* A picture with no symmetry, whose colours change only between blocks of 16 pixels. */
static GstBuffer *show_model(const gchar *manifest, const gchar *format, const gchar *flip,
                             const gchar *tag) {
  g_autoptr(GstHarness) harness = rig_harness(
      "videoconvert chroma-mode=none dither=none ! video/x-raw,format=%s,chroma-site=jpeg ! "
      "videoflip video-direction=%s ! queue ! npuprocesscvu manifest=%s",
      format, flip, manifest);
  GstBuffer *frame = rig_frame(64, 32, 0, (Area){0, 0, 16, 16}, RED);

  rig_paint(frame, 64, (Area){32, 16, 32, 16}, 0x4080c0);
  rig_set_size(harness, 64, 32);
  send_tag(harness, tag);
  return gst_harness_push_and_pull(harness, frame);
}

static const gchar *const formats[] = {"RGB",  "BGRx", "GRAY8", "NV12",
                                       "I420", "Y444", "YUY2",  "UYVY"};

/* This also shows that a frame is not turned twice. Chroma is interpolated at the blocks' edges. */
START_TEST(the_model_sees_what_videoflip_would_give) {
  g_autofree gchar *manifest = rig_detector(NULL);

  for (gsize i = 0; i < G_N_ELEMENTS(tags); i++) {
    g_autoptr(GstBuffer) ours = show_model(manifest, formats[_i], "identity", tags[i]);
    g_autoptr(GstBuffer) theirs = show_model(manifest, formats[_i], "auto", tags[i]);
    static gfloat a[3][64][64], b[3][64][64];

    ck_assert_uint_eq(gst_buffer_extract(ours, 0, a, sizeof a), sizeof a);
    ck_assert_uint_eq(gst_buffer_extract(theirs, 0, b, sizeof b), sizeof b);
    for (guint at = 0; at < 3 * 64 * 64; at++) {
      guint c = at / 64 / 64, y = at / 64 % 64, x = at % 64;

      if ((x + 1) % 16 > 1 && (y + 1) % 16 > 1 && ABS(a[c][y][x] - b[c][y][x]) > 0.005)
        ck_abort_msg("%s, %s: %g is not %g at %u,%u", formats[_i], tags[i], a[c][y][x], b[c][y][x],
                     x, y);
    }
  }
}
END_TEST

/* Inside a region, and again inside the detection that was found there. */
START_TEST(boxes_stay_in_the_pixels_of_the_frame) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness(
      "npuinfer manifest=%s regions=64,0,64,64 ! npuinfer manifest=%s", manifest, manifest);
  Area area = {80, 32, 16, 16};

  rig_set_size(harness, 160, 96);
  for (guint i = 0; i < G_N_ELEMENTS(tags); i++) {
    send_tag(harness, tags[i]);

    g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, rig_frame(160, 96, i, area, RED));
    const NpuResult *result = npu_gst_buffer_get_result(out);
    rig_assert_detection(result, 0, "red", area);
    ck_assert_uint_eq(
        npu_result_get_n_detections(npu_detection_get_result(npu_result_get_detection(result, 0))),
        16);
  }
}
END_TEST

/* A frame of 100x50 is turned clockwise, so the upright picture's top left is the frame's bottom
 * left. */
START_TEST(keypoints_masks_and_angles_are_turned_back) {
  static const guint8 upright[] = {1, 2, 3, 4, 5, 6}, stored[] = {3, 6, 2, 5, 1, 4};
  g_autoptr(NpuResult) result = npu_result_new_detections();
  NpuBox box = {10, 20, 30, 8};
  NpuDetection *found = npu_result_add_detection(result, &box, 1, 0, "a");

  found->oriented = TRUE;
  found->angle = 0.25f;
  found->n_keypoints = 1;
  found->keypoints = g_memdup2(&(NpuKeypoint){10, 20, 1}, sizeof(NpuKeypoint));
  found->mask = npu_mask_new(&box, &box, 3, 2, g_memdup2(upright, sizeof upright));
  npu_turn_result_back(GST_VIDEO_ORIENTATION_90R, result, 100, 50);
  rig_assert_detection(result, 0, "a", (Area){20, 10, 8, 30});
  ck_assert(found->keypoints->x == 20 && found->keypoints->y == 40 && found->angle == 0.25f);
  ck_assert_uint_eq(npu_mask_get_columns(found->mask), 2);
  ck_assert_mem_eq(npu_mask_get_cells(found->mask, NULL), stored, sizeof stored);

  npu_turn_result_back(GST_VIDEO_ORIENTATION_HORIZ, result, 100, 50);
  ck_assert(found->keypoints->x == 80 && found->angle == -0.25f);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("orientation");

  tcase_add_loop_test(tcase, the_model_sees_what_videoflip_would_give, 0, G_N_ELEMENTS(formats));
  tcase_add_test(tcase, boxes_stay_in_the_pixels_of_the_frame);
  tcase_add_test(tcase, keypoints_masks_and_angles_are_turned_back);
  return rig_run("orientation", tcase);
}
