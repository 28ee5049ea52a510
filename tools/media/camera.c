#include "tools/media/camera.h"

#include "tools/cli.h"
#include "tools/media/interrupt.h"

#define FRAME_PATIENCE (5 * GST_SECOND)
/* The first frame may follow a fall-back from UDP to TCP, and then a wait for a key frame. */
#define FIRST_FRAME_PATIENCE (15 * GST_SECOND)
#define FIRST_PAUSE (G_TIME_SPAN_SECOND / 4)
#define LONGEST_PAUSE (4 * G_TIME_SPAN_SECOND)
#define START_PATIENCE (10 * G_TIME_SPAN_SECOND)
#define REMINDER_INTERVAL (10 * G_TIME_SPAN_MINUTE)
#define BACKLOG_MS 1000

/* While no camera has answered, the addresses are more likely wrong than the cameras late. */
static _Atomic gboolean any_seen;

static void set_up_jitter_buffer(GstElement *manager, GstElement *buffer, guint session, guint ssrc,
                                 gpointer unused) {
  g_object_set(buffer, "faststart-min-packets", 2, NULL);
}

static void set_up_manager(GstElement *source, GstElement *manager, gpointer unused) {
  if (g_signal_lookup("new-jitterbuffer", G_OBJECT_TYPE(manager)))
    g_signal_connect(manager, "new-jitterbuffer", G_CALLBACK(set_up_jitter_buffer), NULL);
}

void camera_set_up_source(GstElement *bin, GstElement *source, gpointer unused) {
  if (!g_str_equal(G_OBJECT_TYPE_NAME(source), "GstRTSPSrc"))
    return;
  g_object_set(source, "latency", BACKLOG_MS, "drop-on-latency", TRUE, NULL);
  g_signal_connect(source, "new-manager", G_CALLBACK(set_up_manager), NULL);
}

GstClockTime camera_get_patience(const Camera *self) {
  return self->seen && !self->absent_since ? FRAME_PATIENCE : FIRST_FRAME_PATIENCE;
}

void camera_note_frame(Camera *self) {
  if (self->absent_since)
    cli_message("%s to %s after %.0f s", self->seen ? "reconnected" : "connected",
                self->input->name,
                (gdouble)(g_get_monotonic_time() - self->absent_since) / G_TIME_SPAN_SECOND);
  self->absent_since = 0;
  self->seen = TRUE;
  any_seen = TRUE;
}

/* Trying a wrong password again may lock the account. */
static gboolean is_hopeless(const Camera *self, const GError *cause, gint64 now) {
  return !self->seen &&
         (g_error_matches(cause, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_AUTHORIZED) ||
          g_error_matches(cause, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
          (!any_seen && self->absent_since && now - self->absent_since >= START_PATIENCE));
}

gboolean camera_wait_to_retry(Camera *self, const GError *cause, const _Atomic gboolean *give_up) {
  gint64 now = g_get_monotonic_time();

  if (interrupt_ends_wait(give_up) || is_hopeless(self, cause, now))
    return FALSE;
  if (!self->absent_since || now - self->reported_at >= REMINDER_INTERVAL) {
    cli_message("warning: %s %s, and will reconnect: %s",
                self->seen && !self->absent_since ? "lost" : "cannot reach", self->input->name,
                cause ? cause->message : "the server ended the stream");
    self->reported_at = now;
  }
  self->pause = self->absent_since ? MIN(2 * self->pause, LONGEST_PAUSE) : FIRST_PAUSE;
  if (!self->absent_since)
    self->absent_since = now;
  return interrupt_sleep_until(now + self->pause, give_up);
}
