#include "tests/elements/rig.h"

#include <npu/model.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/elements/tsan-bridge.h"

/* In a child, so that each test is forked from a process with no threads. */
static gboolean engine_loads(void) {
  int status = 1;
  pid_t child = fork();

  if (child == 0) {
    g_autofree gchar *path = test_fixture_path("identity.onnx");
    NpuModel *model = npu_model_new(path, NULL, NULL, NULL, 0, NULL);

    _exit(model && npu_model_launch(model, NULL) ? 0 : 1);
  }
  return waitpid(child, &status, 0) == child && status == 0;
}

static GstTracer *leak_tracer;
static gboolean leaks_allowed;

/* The tracer's one lock would order all the threads, and so hide their races. In one process, what
 * a failed test left running would hold up the check for ever. */
static gboolean traces_leaks(void) {
  return !RIG_UNDER_TSAN && g_strcmp0(g_getenv("CK_FORK"), "no") != 0;
}

static void start_test(void) {
  GList *tracers = gst_tracing_get_active_tracers();

  for (GList *link = tracers; link; link = link->next) {
    if (g_str_equal(G_OBJECT_TYPE_NAME(link->data), "GstLeaksTracer"))
      leak_tracer = link->data;
  }
  g_list_free_full(tracers, gst_object_unref);
  ck_assert_int_eq(leak_tracer != NULL, traces_leaks());
  leaks_allowed = FALSE;
}

static void end_test(void) {
  g_autoptr(GstStructure) report = NULL;

  if (!leak_tracer || leaks_allowed)
    return;
  /* A pool's thread may hold an element for a moment after it has stopped. */
  gst_task_cleanup_all();
  g_signal_emit_by_name(leak_tracer, "get-live-objects", &report);
  if (gst_value_list_get_size(gst_structure_get_value(report, "live-objects-list")))
    ck_abort_msg("leaked: %.1500s", gst_structure_to_string(report));
}

void rig_allow_leaks(void) {
  leaks_allowed = TRUE;
}

guint rig_share(guint count) {
  const gchar *text = g_getenv("NPU_TEST_PERCENT");

  return text ? MAX(1, count * (guint)g_ascii_strtoull(text, NULL, 10) / 100) : count;
}

int rig_run(const gchar *name, TCase *tcase) {
  if (!engine_loads()) {
    g_print("SKIP: the elements' tests need ONNX Runtime, which is not installed\n");
    return 77;
  }
  if (traces_leaks())
    g_setenv("GST_TRACERS", "leaks", TRUE);
  gst_init(NULL, NULL);
#if RIG_UNDER_TSAN
  tsan_bridge_start();
#endif
  tcase_add_checked_fixture(tcase, start_test, end_test);
  return test_run(name, tcase);
}

gchar *rig_manifest(const gchar *fixture, const gchar *model, const gchar *rest) {
  static guint count;
  g_autofree gchar *path = test_fixture_path(fixture);
  g_autofree gchar *name = g_strdup_printf("manifest-%u.yaml", count);
  g_autofree gchar *text = g_strdup_printf("version: 1\nname: model-%u\nmodel:\n  path: '%s'\n%s%s",
                                           count++, path, model, rest);

  return test_write_file(name, text, -1);
}

gchar *rig_detector(const gchar *options) {
  g_autofree gchar *model =
      options ? g_strdup_printf("  engine: emulator\n  options: {%s}\n", options) : g_strdup("");

  return rig_manifest("detector.onnx", model, "decode: {type: yolov8}\n");
}

GstHarness *rig_harness(const gchar *format, ...) {
  g_autoptr(GError) error = NULL;
  va_list args;

  va_start(args, format);
  g_autofree gchar *line = g_strdup_vprintf(format, args);
  va_end(args);

  g_autoptr(GstElement) bin = gst_parse_bin_from_description(line, TRUE, &error);
  assert_no_error(error);
  gst_object_ref_sink(bin);

  GstBus *bus = gst_bus_new();
  gst_element_set_bus(bin, bus);
  g_object_set_data_full(G_OBJECT(bin), "bus", bus, gst_object_unref);
  return gst_harness_new_with_element(bin, "sink", "src");
}

GstMessage *rig_pop(GstHarness *harness, GstMessageType type) {
  return gst_bus_pop_filtered(g_object_get_data(G_OBJECT(harness->element), "bus"), type);
}

static gchar *error_text(GstMessage *message) {
  g_autoptr(GError) error = NULL;

  gst_message_parse_error(message, &error, NULL);
  return g_strdup(error->message);
}

gchar *rig_pop_error(GstHarness *harness) {
  g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
      g_object_get_data(G_OBJECT(harness->element), "bus"), 30 * GST_SECOND, GST_MESSAGE_ERROR);

  ck_assert_msg(message, "no error was posted");
  return error_text(message);
}

void rig_pull_until(GstHarness *harness, GstEventType wanted) {
  for (GstEventType type = 0; type != wanted;) {
    g_autoptr(GstEvent) event = gst_harness_pull_event(harness);

    ck_assert_ptr_nonnull(event);
    type = GST_EVENT_TYPE(event);
  }
}

GstElement *rig_element(GstHarness *harness, const gchar *name) {
  GstElement *element = gst_bin_get_by_name(GST_BIN(harness->element), name);

  ck_assert_ptr_nonnull(element);
  gst_object_unref(element);
  return element;
}

void rig_free(GstHarness *harness) {
  g_autoptr(GstBus) bus = gst_object_ref(g_object_get_data(G_OBJECT(harness->element), "bus"));

  gst_harness_teardown(harness);
  gst_bus_set_flushing(bus, TRUE);
}

void rig_set_size(GstHarness *harness, gint width, gint height) {
  gst_harness_set_src_caps(
      harness,
      gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, "RGB", "width", G_TYPE_INT, width,
                          "height", G_TYPE_INT, height, "framerate", GST_TYPE_FRACTION, 25, 1,
                          "pixel-aspect-ratio", GST_TYPE_FRACTION, 1, 1, NULL));
}

void rig_paint(GstBuffer *frame, gint width, Area area, guint32 color) {
  const GstVideoMeta *meta = gst_buffer_get_video_meta(frame);
  gsize stride = meta ? meta->stride[0] : GST_ROUND_UP_4(3 * width);
  const guint8 pixel[] = {color >> 16, color >> 8, color};
  GstMapInfo map;

  gst_buffer_map(frame, &map, GST_MAP_WRITE);
  for (gsize y = area.y; y < (gsize)area.y + area.height; y++) {
    for (gsize x = area.x; x < (gsize)area.x + area.width; x++)
      memcpy(map.data + (meta ? meta->offset[0] : 0) + y * stride + 3 * x, pixel, 3);
  }
  gst_buffer_unmap(frame, &map);
}

GstBuffer *rig_frame(gint width, gint height, guint index, Area area, guint32 color) {
  gsize size = (gsize)GST_ROUND_UP_4(3 * width) * height;
  GstBuffer *frame = gst_buffer_new_wrapped(g_malloc0(size), size);

  rig_paint(frame, width, area, color);
  GST_BUFFER_PTS(frame) = index * FRAME_TIME;
  GST_BUFFER_DURATION(frame) = FRAME_TIME;
  return frame;
}

static Area numbered_cell(guint index) {
  return (Area){16 * (gint)(index % 4), 16 * (gint)(index / 4 % 4), 16, 16};
}

GstBuffer *rig_numbered_frame(guint index) {
  return rig_frame(64, 64, index, numbered_cell(index), RED);
}

void rig_assert_numbered(GstBuffer *frame, guint index) {
  ck_assert_ptr_nonnull(frame);
  ck_assert_uint_eq(GST_BUFFER_PTS(frame), index * FRAME_TIME);
  rig_assert_detection(npu_gst_buffer_get_result(frame), 0, "red", numbered_cell(index));
  ck_assert_uint_eq(npu_result_get_n_detections(npu_gst_buffer_get_result(frame)), 1);
}

void rig_push_numbered(GstHarness *harness, guint first, guint count) {
  for (guint i = first; i < first + count; i++)
    ck_assert_int_eq(gst_harness_push(harness, rig_numbered_frame(i)), GST_FLOW_OK);
}

void rig_pull_numbered(GstHarness *harness, guint first, guint count) {
  for (guint i = first; i < first + count; i++) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);

    rig_assert_numbered(out, i);
  }
}

void rig_finish(GstHarness *harness) {
  ck_assert(gst_harness_push_event(harness, gst_event_new_eos()));
  rig_pull_until(harness, GST_EVENT_EOS);
}

GstStructure *rig_get_stats(GstHarness *harness, const gchar *stage) {
  g_autoptr(GstStructure) all = NULL;
  GstStructure *stats = NULL;

  g_object_get(rig_element(harness, "bin"), "stats", &all, NULL);
  ck_assert(gst_structure_get(all, stage, GST_TYPE_STRUCTURE, &stats, NULL));
  return stats;
}

void rig_assert_detection(const NpuResult *result, guint index, const gchar *label, Area box) {
  gfloat x, y, width, height;

  ck_assert_ptr_nonnull(result);

  const NpuDetection *detection = npu_result_get_detection(result, index);
  ck_assert_ptr_nonnull(detection);
  ck_assert_str_eq(npu_detection_get_label(detection), label);
  npu_detection_get_box(detection, &x, &y, &width, &height);
  ck_assert_float_eq_tol(x, box.x, 0.01);
  ck_assert_float_eq_tol(y, box.y, 0.01);
  ck_assert_float_eq_tol(width, box.width, 0.01);
  ck_assert_float_eq_tol(height, box.height, 0.01);
}

gchar *rig_launch(const gchar *format, ...) {
  g_autoptr(GError) error = NULL;
  va_list args;

  va_start(args, format);
  g_autofree gchar *line = g_strdup_vprintf(format, args);
  va_end(args);

  g_autoptr(GstElement) pipeline = gst_parse_launch(line, &error);
  assert_no_error(error);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);

  g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
      GST_ELEMENT_BUS(pipeline), 60 * GST_SECOND, GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
  ck_assert_msg(message, "hangs: %s", line);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  return GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR ? error_text(message) : NULL;
}
