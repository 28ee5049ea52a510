/* What may fail around every subject: its sink, its negotiation, its engine, and its neighbours. */
#include "tests/elements/stream.h"

static GstPadProbeReturn check_lead(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  Stream *stream = data;

  g_mutex_lock(&stream->lock);
  guint n_frames = stream->n_frames;
  g_mutex_unlock(&stream->lock);
  /* The policy "pass" holds the most: 64 frames for each model, beside those in flight and in a
   * join. */
  guint flags = stream->subject->flags, most = 72;
  if (flags & SUBJECT_PASSES && flags & SUBJECT_QUEUES)
    most += 20;
  if (flags & SUBJECT_PASSES && flags & SUBJECT_NESTS)
    most *= 2;
  ck_assert_uint_le(GST_BUFFER_PTS(info->data) / FRAME_TIME, n_frames + most);
  return GST_PAD_PROBE_OK;
}

START_TEST(a_slow_sink_holds_the_source_back) {
  g_autoptr(Stream) stream =
      stream_new(&subjects[_i], "", "identity name=sink sleep-time=1000 ! fakesink");

  if (!(subjects[_i].flags & SUBJECT_DROPS))
    gst_pad_add_probe(stream->parse->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, check_lead, stream,
                      NULL);
  stream_set_state(stream, GST_STATE_PLAYING);
  stream_finish(stream);
}
END_TEST

static GError *play_until_error(Stream *stream) {
  gst_element_set_state(stream->pipeline, GST_STATE_PLAYING);
  return stream_pop_error(stream);
}

static void wait_for_eos_after_error(Stream *stream) {
  if (!(stream->subject->flags & SUBJECT_QUEUES))
    stream_wait(stream, G_MAXUINT);
}

START_TEST(a_full_sink_is_the_first_error_and_eos_follows) {
  g_autoptr(Stream) stream =
      stream_new(&subjects[_i], "", "filesink name=sink location=/dev/full buffer-mode=unbuffered");
  g_autoptr(GError) error = play_until_error(stream);

  ck_assert_msg(error->domain == GST_RESOURCE_ERROR, "%s", error->message);
  wait_for_eos_after_error(stream);
}
END_TEST

START_TEST(a_sink_that_has_had_enough_ends_the_stream) {
  g_autoptr(Stream) stream =
      stream_new(&subjects[_i], "", "identity eos-after=2 ! fakesink name=sink");

  stream_set_state(stream, GST_STATE_PLAYING);
  stream_wait(stream, G_MAXUINT);
  ck_assert_uint_eq(stream->n_frames, 1);
  stream_set_state(stream, GST_STATE_READY);
}
END_TEST

static GstPadProbeReturn refuse_caps(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  if (GST_QUERY_TYPE(info->data) != GST_QUERY_ACCEPT_CAPS)
    return GST_PAD_PROBE_OK;
  gst_query_set_accept_caps_result(info->data, FALSE);
  return GST_PAD_PROBE_HANDLED;
}

/* The sink refuses only when it is given the caps, so the error is met inside the subject. */
START_TEST(eos_follows_a_negotiation_error) {
  g_autoptr(Stream) stream = stream_new(&subjects[_i], "", "fakesink name=sink");
  GstPad *pad = stream->sink->sinkpads->data;
  gulong probe =
      gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, refuse_caps, NULL, NULL);
  g_autoptr(GError) error = play_until_error(stream);

  ck_assert_msg(error->domain == GST_STREAM_ERROR, "%s", error->message);
  wait_for_eos_after_error(stream);
  gst_element_set_state(stream->pipeline, GST_STATE_NULL);
  ck_assert_uint_eq(stream->n_frames, 0);

  gst_pad_remove_probe(pad, probe);
  stream_set_state(stream, GST_STATE_PLAYING);
  stream_finish(stream);
}
END_TEST

typedef struct {
  const gchar *options, *message;
} Fault;

static const Fault faults[] = {
    {"fail-every: 1", "failed request"},
    {"vanish-after: 0", "has vanished"},
    {"stall-after: 0", "no answer within 20 ms"},
};

/* One frame meets the fault, and the policy decides. Either way the end of the stream comes out. */
static GstHarness *meet_fault(const Subject *subject, Fault fault, gboolean skip) {
  GstHarness *harness = subject_harness(subject, fault.options);
  g_autoptr(GError) error = NULL;

  subject_set(harness->element, "on-error", skip ? "skip" : "stop");
  if (strstr(fault.options, "stall"))
    subject_set(harness->element, "timeout", "20");
  rig_set_size(harness, 64, 64);
  gst_harness_push(harness, subject_frame(64, 64, 0));
  gst_harness_push_event(harness, gst_event_new_eos());
  rig_pull_until(harness, GST_EVENT_EOS);

  g_autoptr(GstMessage) message = rig_pop(harness, GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
  ck_assert_ptr_nonnull(message);
  ck_assert_int_eq(GST_MESSAGE_TYPE(message), skip ? GST_MESSAGE_WARNING : GST_MESSAGE_ERROR);
  (skip ? gst_message_parse_warning : gst_message_parse_error)(message, &error, NULL);
  assert_contains(error->message, fault.message);
  ck_assert_uint_eq(gst_harness_buffers_received(harness), skip);
  return harness;
}

START_TEST(a_policy_follows_an_engine_that_fails) {
  for (guint i = 0; i < 2 * G_N_ELEMENTS(faults); i++) {
    g_autoptr(GstHarness) harness = meet_fault(&subjects[_i], faults[i / 2], i % 2 == 1);
    g_autoptr(GstBuffer) out = gst_harness_try_pull(harness);

    ck_assert(!out || !subject_has_results(&subjects[_i], out));
  }
}
END_TEST

static gpointer flush_and_free(gpointer harness) {
  ck_assert(gst_harness_push_event(harness, gst_event_new_flush_start()));
  ck_assert(gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE)));
  rig_free(harness);
  return NULL;
}

/* These engines ignore every interruption, and keep their request's memory for an hour. Each has
 * other options, and so is a device of its own. All stop at once, as each takes two seconds. */
START_TEST(an_engine_that_hangs_times_out_and_is_left_behind) {
  g_autoptr(GPtrArray) threads = g_ptr_array_new();

  rig_allow_leaks();
  for (gint i = 0; i < 3 * subject_count(); i++) {
    g_autofree gchar *options =
        g_strdup_printf("backend: none, queue-depth: 1, stall-after: 0, stall-ms: %d", 3600000 - i);
    GstHarness *harness;

    if (i % 3 < 2) {
      harness = meet_fault(&subjects[i / 3], (Fault){options, "no answer within 20 ms"}, i % 3);
    } else {
      /* The flush comes with the request still in flight. */
      harness = subject_harness(&subjects[i / 3], options);
      rig_set_size(harness, 64, 64);
      gst_harness_push(harness, subject_frame(64, 64, 0));
      g_usleep(2000);
    }
    g_ptr_array_add(threads, g_thread_new("stop", flush_and_free, harness));
  }
  for (guint i = 0; i < threads->len; i++)
    g_thread_join(threads->pdata[i]);
}
END_TEST

/* Checks the frame that is in flight, and leaves the next one so. */
static void carry_on(const Subject *subject, GstHarness *harness, guint *index) {
  g_autoptr(GstBuffer) out = gst_harness_pull(harness);

  subject_assert_frame(subject, out, 64, 64, *index);
  ck_assert_int_eq(gst_harness_push(harness, subject_frame(64, 64, ++*index)), GST_FLOW_OK);
}

static const gchar *const failing_tails[] = {
    "filesink name=sink location=/absent/folder/file",
    "fakesink name=sink filesrc location=/absent/file ! fakesink",
    "fakesink name=sink state-error=paused-to-playing",
    "identity error-after=1 ! fakesink name=sink",
};

/* Others join, stall in their sink, fail to start, fail while playing, and end. */
START_TEST(neighbours_on_the_same_model_disturb_nothing) {
  const Subject *subject = &subjects[_i];
  g_autoptr(GstHarness) harness = subject_harness(subject, "latency-ms: 0.2");
  Stream *stalled = stream_new(subject, "latency-ms: 0.2", "fakesink name=sink");
  guint index = 0;

  rig_set_size(harness, 64, 64);
  gst_harness_push(harness, subject_frame(64, 64, index));
  stream_set_state(stalled, GST_STATE_PAUSED);
  for (guint i = 0; i < G_N_ELEMENTS(failing_tails); i++) {
    g_autoptr(Stream) failing = stream_new(subject, "latency-ms: 0.2", failing_tails[i]);

    carry_on(subject, harness, &index);
    g_error_free(play_until_error(failing));
    carry_on(subject, harness, &index);
  }
  stream_set_state(stalled, GST_STATE_PLAYING);
  carry_on(subject, harness, &index);
  stream_finish(stalled);
  stream_free(stalled);
  carry_on(subject, harness, &index);
  carry_on(subject, harness, &index);
  ck_assert_ptr_null(rig_pop(harness, GST_MESSAGE_ERROR | GST_MESSAGE_WARNING));
}
END_TEST

/* What the test above rests on. The device fails its second request, whoever makes it. */
START_TEST(pipelines_share_a_model_whose_failure_reaches_only_one) {
  g_autoptr(GstHarness) first = subject_harness(subjects, "fail-after: 1");
  g_autoptr(GstHarness) second = subject_harness(subjects, "fail-after: 1");

  rig_set_size(first, 64, 64);
  rig_set_size(second, 64, 64);
  gst_buffer_unref(gst_harness_push_and_pull(first, subject_frame(64, 64, 0)));
  gst_harness_push(second, subject_frame(64, 64, 0));

  g_autofree gchar *error = rig_pop_error(second);
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(first, subject_frame(64, 64, 1));
  assert_contains(error, "failed request 2");
  subject_assert_frame(subjects, out, 64, 64, 1);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("failures");

  tcase_add_loop_test(tcase, a_slow_sink_holds_the_source_back, 0, subject_count());
  tcase_add_loop_test(tcase, a_full_sink_is_the_first_error_and_eos_follows, 0, subject_count());
  tcase_add_loop_test(tcase, a_sink_that_has_had_enough_ends_the_stream, 0, subject_count());
  tcase_add_loop_test(tcase, eos_follows_a_negotiation_error, 0, subject_count());
  tcase_add_loop_test(tcase, a_policy_follows_an_engine_that_fails, 0, subject_count());
  tcase_add_loop_test(tcase, neighbours_on_the_same_model_disturb_nothing, 0, subject_count());
  tcase_add_test(tcase, pipelines_share_a_model_whose_failure_reaches_only_one);
  tcase_add_test(tcase, an_engine_that_hangs_times_out_and_is_left_behind);
  return rig_run("failures", tcase);
}
