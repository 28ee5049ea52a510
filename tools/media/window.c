#include "tools/media/window.h"

#include <unistd.h>

#include "runtime/base/private.h"
#include "tools/cli.h"
#include "tools/media/interrupt.h"

#define POLL_INTERVAL (G_TIME_SPAN_SECOND / 10)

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

Pipe *window_new(GError **error) {
  const gchar *sink = find_sink();

  if (!sink) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "cannot show the picture: no X11, Wayland or KMS display can be opened\n"
                "hint: write it to a file with -o");
    return NULL;
  }

  g_autofree gchar *description =
      g_strdup_printf("videoconvert name=in ! videoscale ! %s sync=false async=false", sink);
  g_autoptr(Pipe) pipe = pipe_new(description, error);
  return pipe && pipe_start(pipe, error) ? g_steal_pointer(&pipe) : NULL;
}

/* This is how the sinks say that their window is gone. */
gboolean window_is_closed(Pipe *window) {
  g_autoptr(GError) error = NULL;

  return !pipe_check(window, &error) &&
         g_error_matches(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND);
}

gboolean window_show(Pipe *window, GstSample *sample, GError **error) {
  g_autoptr(GError) cause = NULL;

  return pipe_push(window, gst_sample_get_caps(sample),
                   gst_buffer_ref(gst_sample_get_buffer(sample)), &cause) ||
         window_is_closed(window) ||
         npu_fail(error, NPU_ERROR_FAILED, "cannot show the picture: %s", cause->message);
}

void window_linger(Pipe *window) {
  gboolean attended = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
  gint64 end = attended ? G_MAXINT64 : g_get_monotonic_time() + G_TIME_SPAN_SECOND;

  if (attended && !window_is_closed(window) && !interrupt_has_come())
    cli_message("close the window, or press Ctrl-C");
  while (!window_is_closed(window) && !interrupt_has_come() && g_get_monotonic_time() < end)
    g_usleep(POLL_INTERVAL);
}
