#include "tools/media/window.h"

#include <unistd.h>

#include "runtime/base/private.h"
#include "tools/cli.h"
#include "tools/media/interrupt.h"
#include "tools/media/pipe.h"

#define IMAGE_TIME GST_SECOND
#define REDRAW_TIME (100 * GST_MSECOND)

struct Window {
  Pipe *pipe;
  gboolean closed;
  GstSample *image; /* the last frame, if it was an image */
  GstClockTime frame_time;
  GstClockTime shown_at;
};

/* autovideosink is not used: with no screen, it would show nothing and say nothing. */
static const gchar *find_sink(void) {
  static const gchar *const sinks[][2] = {
      {"xvimagesink", "DISPLAY"},
      {"ximagesink", "DISPLAY"},
      {"waylandsink", "WAYLAND_DISPLAY"},
      {"kmssink", NULL},
  };

  for (gsize i = 0; i < G_N_ELEMENTS(sinks); i++) {
    g_autoptr(GstElement) sink =
        !sinks[i][1] || g_getenv(sinks[i][1]) ? gst_element_factory_make(sinks[i][0], NULL) : NULL;

    if (!sink)
      continue;
    gboolean works = gst_element_set_state(sink, GST_STATE_PAUSED) != GST_STATE_CHANGE_FAILURE;
    gst_element_set_state(sink, GST_STATE_NULL);
    if (works)
      return sinks[i][0];
  }
  return NULL;
}

Window *window_new(GError **error) {
  const gchar *sink = find_sink();

  if (!sink) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "cannot show the picture: no X11, Wayland or KMS display can be opened\n"
                "hint: write it to a file with -o");
    return NULL;
  }

  g_autofree gchar *description = g_strdup_printf(
      "npuoverlay name=in ! videoconvert ! videoscale ! %s sync=false async=false", sink);
  g_autoptr(Pipe) pipe = pipe_new(description, error);
  if (!pipe || !pipe_start(pipe, error))
    return NULL;

  Window *self = g_new0(Window, 1);
  self->pipe = g_steal_pointer(&pipe);
  return self;
}

void window_free(Window *self) {
  g_clear_pointer(&self->image, gst_sample_unref);
  pipe_free(self->pipe);
  g_free(self);
}

gboolean window_is_closed(const Window *self) {
  return self->closed;
}

static gboolean draw(Window *self, GstSample *sample, GError **error) {
  g_autoptr(GError) cause = NULL;

  if (self->closed || pipe_push(self->pipe, gst_sample_get_caps(sample),
                                gst_buffer_ref(gst_sample_get_buffer(sample)), &cause))
    return TRUE;
  /* This is how the sinks say that their window is gone. */
  self->closed = g_error_matches(cause, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND);
  return self->closed ||
         npu_fail(error, NPU_ERROR_FAILED, "cannot show the picture: %s", cause->message);
}

/* An image is drawn again and again, which follows a resize and notices a close. */
static void wait_until(Window *self, GstClockTime time) {
  for (GstClockTime now; (now = gst_util_get_timestamp()) < time;) {
    if (self->closed || interrupt_has_come() || (self->image && !draw(self, self->image, NULL)))
      return;
    g_usleep(GST_TIME_AS_USECONDS(MIN(time - now, REDRAW_TIME)));
  }
}

static GstClockTime find_delay(const Window *self, const FeedFrame *frame) {
  if (self->image)
    return IMAGE_TIME;
  if (frame->index == 0 || !GST_CLOCK_TIME_IS_VALID(frame->time) || frame->time < self->frame_time)
    return 0;
  return MIN(frame->time - self->frame_time, IMAGE_TIME);
}

gboolean window_show(Window *self, const FeedFrame *frame, GError **error) {
  GstClockTime due = frame->live ? 0 : self->shown_at + find_delay(self, frame);

  self->shown_at = MAX(due, gst_util_get_timestamp());
  self->frame_time = frame->time;
  wait_until(self, due);
  g_clear_pointer(&self->image, gst_sample_unref);
  if (frame->input->still)
    self->image = gst_sample_ref(frame->sample);
  return draw(self, frame->sample, error);
}

void window_linger(Window *self) {
  gboolean attended = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);

  if (!self->image || self->closed || interrupt_has_come())
    return;
  if (attended)
    cli_message("close the window, or press Ctrl-C");
  wait_until(self, attended ? GST_CLOCK_TIME_NONE : self->shown_at + IMAGE_TIME);
}
