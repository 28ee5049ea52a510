/* What a stream may do to every subject: its frames' shapes, its times, seeks, starts and stops. */
#include "tests/elements/stream.h"

static void push(GstHarness *harness, GstBuffer *frame) {
  ck_assert_int_eq(gst_harness_push(harness, frame), GST_FLOW_OK);
}

/* Sets the caps, and gives @rgb in that format with @padding more pixels on each row. */
static GstBuffer *convert(GstHarness *harness, GstBuffer *rgb, gint width, gint height,
                          GstVideoFormat format, guint padding) {
  GstVideoAlignment alignment = {.padding_top = padding ? 2 : 0, .padding_right = padding};
  GstVideoInfo from, to;
  GstVideoFrame source, target;

  gst_video_info_set_format(&from, GST_VIDEO_FORMAT_RGB, width, height);
  gst_video_info_set_format(&to, format, width, height);
  if (harness)
    gst_harness_set_src_caps(harness, gst_video_info_to_caps(&to));
  if (padding)
    gst_video_info_align(&to, &alignment);

  GstBuffer *frame = gst_buffer_new_wrapped(g_malloc0(to.size), to.size);
  GstVideoConverter *converter = gst_video_converter_new(&from, &to, NULL);
  if (padding)
    gst_buffer_add_video_meta_full(frame, 0, format, width, height, GST_VIDEO_INFO_N_PLANES(&to),
                                   to.offset, to.stride);
  ck_assert(gst_video_frame_map(&source, &from, rgb, GST_MAP_READ));
  ck_assert(gst_video_frame_map(&target, &to, frame, GST_MAP_WRITE));
  gst_video_converter_frame(converter, &source, &target);
  gst_video_frame_unmap(&source);
  gst_video_frame_unmap(&target);
  gst_video_converter_free(converter);
  gst_buffer_copy_into(frame, rgb, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  gst_buffer_unref(rgb);
  return frame;
}

static const GstVideoFormat formats[] = {GST_VIDEO_FORMAT_RGB, GST_VIDEO_FORMAT_NV12,
                                         GST_VIDEO_FORMAT_I420, GST_VIDEO_FORMAT_YUY2};

/* The detections of a red frame cover it, unless it is too thin to see. */
START_TEST(takes_odd_frames) {
  static const Area sizes[] = {
      {0, 0, 1, 1}, {0, 0, 3, 3}, {0, 0, 63, 31}, {0, 0, 1, 201}, {0, 0, 201, 1}};
  const Subject *subject = &subjects[_i];
  g_autoptr(GstHarness) harness = subject_harness(subject, "");

  for (guint i = 0; i < G_N_ELEMENTS(sizes) * G_N_ELEMENTS(formats); i++) {
    Area size = sizes[i / G_N_ELEMENTS(formats)];

    push(harness, convert(harness, rig_frame(size.width, size.height, i, size, RED), size.width,
                          size.height, formats[i % G_N_ELEMENTS(formats)], 0));

    g_autoptr(GstBuffer) out = gst_harness_pull(harness);
    ck_assert(out && subject_has_results(subject, out));
    if (MAX(size.width, size.height) < 200)
      subject_assert_found(subject, out, "red", size);
  }
}
END_TEST

static void assert_same_bytes(GstBuffer *actual, GstBuffer *expected) {
  GstMapInfo map;

  ck_assert(gst_buffer_map(expected, &map, GST_MAP_READ));
  ck_assert_uint_eq(gst_buffer_get_size(actual), map.size);
  ck_assert_int_eq(gst_buffer_memcmp(actual, 0, map.data, map.size), 0);
  gst_buffer_unmap(expected, &map);
}

static void try_padded(const Subject *subject, const gchar *around, gboolean sink_knows_meta) {
  g_autofree gchar *middle = subject_line(subject, "");
  g_autoptr(GString) line = g_string_new(around);

  g_string_replace(line, "@", middle, 0);

  g_autoptr(GstHarness) harness = rig_harness("%s", line->str);
  if (sink_knows_meta)
    gst_harness_add_propose_allocation_meta(harness, GST_VIDEO_META_API_TYPE, NULL);
  for (guint i = 0; i < G_N_ELEMENTS(formats); i++) {
    g_autoptr(GstBuffer) plain = gst_harness_push_and_pull(
        harness, convert(harness, subject_frame(128, 64, i), 128, 64, formats[i], 0));
    g_autoptr(GstBuffer) out = gst_harness_push_and_pull(
        harness, convert(NULL, subject_frame(128, 64, i), 128, 64, formats[i], 38));

    subject_assert_frame(subject, out, 128, 64, i);
    if (subject->flags & SUBJECT_JSON)
      continue;
    if (sink_knows_meta)
      ck_assert_uint_gt(gst_buffer_get_size(out), gst_buffer_get_size(plain));
    else
      assert_same_bytes(out, plain);
  }
}

/* A sink that knows no video meta gets the very bytes that a frame with no padding gives. */
START_TEST(takes_padded_frames) {
  static const gchar *const arounds[] = {
      "@",
      "@ ! tee ! identity",
      "tee name=t ! @ ! identity t. ! fakesink async=false",
  };

  for (guint i = 0; i < 2 * G_N_ELEMENTS(arounds); i++)
    try_padded(&subjects[_i], arounds[i / 2], i % 2 == 1);
}
END_TEST

static Area size_of(guint index) {
  return (Area){0, 0, index % 3 == 1 ? 128 : 64, index % 3 == 2 ? 128 : 64};
}

static GstPadProbeReturn check_caps_order(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  Area size = size_of((guint)(GST_BUFFER_PTS(info->data) / FRAME_TIME));
  GstVideoInfo video;

  ck_assert(gst_video_info_from_caps(&video, caps) && video.width == size.width &&
            video.height == size.height);
  return GST_PAD_PROBE_OK;
}

/* Three frames of other sizes are in flight at each change. */
START_TEST(follows_a_thousand_changes_of_caps) {
  const Subject *subject = &subjects[_i];
  g_autoptr(GstHarness) harness = subject_harness(subject, "");
  guint count = subject_share(_i, 1000), lag = 3;

  if (!(subject->flags & SUBJECT_JSON))
    gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, check_caps_order, NULL, NULL);
  for (guint i = 0; i < count + lag; i++) {
    if (i < count) {
      rig_set_size(harness, size_of(i).width, size_of(i).height);
      push(harness, subject_frame(size_of(i).width, size_of(i).height, i));
    }
    if (i >= lag) {
      g_autoptr(GstBuffer) out = gst_harness_pull(harness);

      subject_assert_frame(subject, out, size_of(i - lag).width, size_of(i - lag).height, i - lag);
    }
  }
}
END_TEST

/* Half of the seeks find the sink holding its preroll, and each tenth comes after EOS. */
START_TEST(gives_no_frame_from_before_a_seek) {
  g_autoptr(Stream) stream = stream_new(&subjects[_i], "latency-ms: 0.5", "fakesink name=sink");
  g_autoptr(GRand) random = g_rand_new_with_seed(_i);

  stream_set_state(stream, GST_STATE_PAUSED);
  for (guint i = 0; i < subject_share(_i, 100) + 1; i++) {
    gboolean to_end = i % 10 == 1, plays = to_end || g_rand_boolean(random);
    guint target = to_end ? STREAM_FRAMES - 3 : (guint)g_rand_int_range(random, 0, 80);

    stream_seek(stream, target);
    stream_set_state(stream, plays ? GST_STATE_PLAYING : GST_STATE_PAUSED);
    stream_wait(stream, plays ? (guint)g_rand_int_range(random, 1, 4) : 1);
    ck_assert_uint_eq(stream->first, target);
    if (to_end)
      stream_finish(stream);
  }
}
END_TEST

/* A gap comes first, and then after each frame, which it must not overtake. */
START_TEST(passes_gaps_and_frames_without_times) {
  static const GstClockTime times[] = {GST_CLOCK_TIME_NONE, GST_SECOND, 0, 0, GST_CLOCK_TIME_NONE};
  const Subject *subject = &subjects[_i];
  g_autoptr(GstHarness) harness = subject_harness(subject, "latency-ms: 2");

  rig_set_size(harness, 64, 64);
  ck_assert(gst_harness_push_event(harness, gst_event_new_gap(0, GST_CLOCK_TIME_NONE)));
  rig_pull_until(harness, GST_EVENT_GAP);
  for (guint i = 0; i < G_N_ELEMENTS(times); i++) {
    GstBuffer *frame = subject_frame(64, 64, i), *empty = gst_buffer_new();

    GST_BUFFER_PTS(frame) = times[i];
    GST_BUFFER_DURATION(frame) = GST_CLOCK_TIME_NONE;
    push(harness, frame);
    ck_assert(gst_harness_push_event(harness, gst_event_new_gap(i * FRAME_TIME, FRAME_TIME)));
    rig_pull_until(harness, GST_EVENT_GAP);

    g_autoptr(GstBuffer) out = gst_harness_try_pull(harness);
    subject_assert_frame(subject, out, 64, 64, i);
    ck_assert_uint_eq(GST_BUFFER_PTS(out), times[i]);

    GST_BUFFER_PTS(empty) = i * FRAME_TIME;
    GST_BUFFER_FLAG_SET(empty, GST_BUFFER_FLAG_GAP);
    push(harness, empty);
    rig_pull_until(harness, GST_EVENT_GAP);
  }
}
END_TEST

/* Each stage has one buffer and the sink takes a frame every 40 ms, so soon every thread waits. */
START_TEST(starts_and_stops_at_any_moment) {
  g_autoptr(Stream) stream = stream_new(&subjects[_i], "", "fakesink name=sink sync=true");
  /* This keeps the model loaded for most of the starts, which makes them quicker. */
  g_autoptr(Stream) keeper = stream_new(&subjects[_i], "", "fakesink name=sink");
  g_autoptr(GRand) random = g_rand_new_with_seed(_i);
  guint count = subject_share(_i, 500);

  subject_set(stream->pipeline, "max-buffers", "1");
  for (guint i = 0; i < count; i++) {
    GstState state = g_rand_boolean(random) ? GST_STATE_PLAYING : GST_STATE_PAUSED;

    if (i == count / 5)
      stream_set_state(keeper, GST_STATE_PAUSED);
    if (g_rand_boolean(random))
      stream_set_state(stream, state);
    else
      gst_element_set_state(stream->pipeline, state);
    g_usleep(g_rand_int_range(random, 0, 1500));
    stream_set_state(stream, GST_STATE_READY);
    if (i % 4 == 0)
      stream_set_state(stream, GST_STATE_NULL);
  }
  g_object_set(stream->sink, "sync", FALSE, NULL);
  stream_set_state(stream, GST_STATE_PLAYING);
  stream_finish(stream);
}
END_TEST

START_TEST(a_seek_lands_on_a_frame_with_results) {
  static const Subject every_seventh = {"interval", "npuinfer manifest=@ interval=7"};
  g_autoptr(Stream) stream = stream_new(&every_seventh, "", "fakesink name=sink");

  for (guint i = 0; i < 5; i++) {
    stream_set_state(stream, GST_STATE_PAUSED);
    stream_seek(stream, 10 * i);
  }
}
END_TEST

static void swap_while_playing(const Subject *subject) {
  g_autoptr(Stream) stream = stream_new(subject, "", "fakesink name=sink");
  g_autoptr(GstPad) pad = gst_pad_get_peer(stream->parse->srcpads->data);
  g_autofree gchar *manifest = NULL;

  g_object_get(GST_PAD_PARENT(pad), "manifest", &manifest, NULL);
  stream_set_state(stream, GST_STATE_PLAYING);
  for (guint count = 1; count < rig_share(STREAM_FRAMES); count += 20) {
    stream_wait(stream, count);
    g_object_set(GST_PAD_PARENT(pad), "manifest", manifest, NULL);
  }
  stream_finish(stream);
}

/* A join is tried with its branches in both orders. */
START_TEST(loses_no_frame_at_a_swap) {
  Subject subject = subjects[_i];

  swap_while_playing(&subject);
  if (subject.flags & SUBJECT_QUEUES) {
    g_auto(GStrv) rows = g_strsplit(subject.stages, "\n", 3);
    g_autofree gchar *reordered = g_strjoin("\n", rows[1], rows[0], rows[2], NULL);

    subject.stages = reordered;
    swap_while_playing(&subject);
  }
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("streams");

  tcase_add_loop_test(tcase, takes_odd_frames, 0, subject_count());
  tcase_add_loop_test(tcase, takes_padded_frames, 0, subject_count());
  tcase_add_loop_test(tcase, follows_a_thousand_changes_of_caps, 0, subject_count());
  tcase_add_loop_test(tcase, gives_no_frame_from_before_a_seek, 0, subject_count());
  tcase_add_loop_test(tcase, passes_gaps_and_frames_without_times, 0, subject_count());
  tcase_add_loop_test(tcase, starts_and_stops_at_any_moment, 0, subject_count());
  tcase_add_loop_test(tcase, loses_no_frame_at_a_swap, 0, subject_count());
  tcase_add_test(tcase, a_seek_lands_on_a_frame_with_results);
  return rig_run("streams", tcase);
}
