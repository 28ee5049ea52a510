/* Manifests, frames and harnesses for the elements' tests.
 *
 * The fixture detector looks at a 64x64 canvas in cells of 16 pixels. A cell of pure red, green or
 * blue is a detection of that name, whose box is the cell. */
#pragma once

#include <gst/check/gstharness.h>
#include <gst/video/video.h>
#include <npu/gst.h>

#include "tests/support/support.h"

#define RED 0xff0000
#define GREEN 0x00ff00
#define BLUE 0x0000ff

#define FRAME_TIME (40 * GST_MSECOND)

typedef struct {
  gint x, y, width, height;
} Area;

/* Runs @tcase with GStreamer ready in each test. Skips all of it without ONNX Runtime. A test fails
 * if GStreamer's leak tracer finds an object alive after it, unless it has allowed that. */
int rig_run(const gchar *name, TCase *tcase);
void rig_allow_leaks(void);

/* How often to repeat something: @count, or the share of it that NPU_TEST_PERCENT asks for. */
guint rig_share(guint count);

/* A manifest for a fixture model. @model has further lines of that section, and @rest the rest. */
gchar *rig_manifest(const gchar *fixture, const gchar *model, const gchar *rest);

/* The detector's, on the CPU or, given @options, on the emulator. */
gchar *rig_detector(const gchar *options);

/* A harness around a launch line, with a bus. It hands over the messages of one type. */
GstHarness *rig_harness(const gchar *format, ...) G_GNUC_PRINTF(1, 2);
GstMessage *rig_pop(GstHarness *harness, GstMessageType type);
gchar *rig_pop_error(GstHarness *harness);
void rig_pull_until(GstHarness *harness, GstEventType wanted);
GstElement *rig_element(GstHarness *harness, const gchar *name);
void rig_free(GstHarness *harness);

/* Sets RGB caps of that size. */
void rig_set_size(GstHarness *harness, gint width, gint height);

/* A black RGB frame, the @index-th of its stream, with @area in @color. */
GstBuffer *rig_frame(gint width, gint height, guint index, Area area, guint32 color);
void rig_paint(GstBuffer *frame, gint width, Area area, guint32 color);

/* A 64x64 frame whose one red cell tells its @index, and the check of its result. */
GstBuffer *rig_numbered_frame(guint index);
void rig_assert_numbered(GstBuffer *frame, guint index);

/* Push @count such frames, from @first; pull and check them. */
void rig_push_numbered(GstHarness *harness, guint first, guint count);
void rig_pull_numbered(GstHarness *harness, guint first, guint count);

/* Sends EOS, and waits until it has come out. */
void rig_finish(GstHarness *harness);

/* The statistics of one stage of the npuinfer named "bin". */
GstStructure *rig_get_stats(GstHarness *harness, const gchar *stage);

void rig_assert_detection(const NpuResult *result, guint index, const gchar *label, Area box);

/* Runs a whole pipeline to its end. Gives NULL, or the text of its first error. */
gchar *rig_launch(const gchar *format, ...) G_GNUC_PRINTF(1, 2);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstHarness, rig_free)
