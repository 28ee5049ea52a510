/* One camera of a running site. It has a pipeline and a thread of its own, which starts that again
 * after a failure, so nothing that it does holds up another. For any thread. */
#pragma once

#include "tools/site/camera-keys.h"

#define CAMERA_RECENT_EVENTS 50

typedef struct Camera Camera;

typedef struct {
  const gchar *state; /* "starting", "running", "stalled", "offline", "failed" or "ended" */
  gchar *cause;       /* of that state, or NULL */
  gdouble frame_rate, inference_rate;
  guint64 frames, inferred, dropped, restarts, events;
  guint64 snapshots, lost_snapshots;
  GVariant *zones;   /* as on a frame, or NULL */
  GPtrArray *recent; /* GVariant: the last events, oldest first, each with "utc" and "camera" */
} CameraStatus;

Camera *camera_new(SiteCamera *config, GError **error);
const SiteCamera *camera_get_config(const Camera *self);

/* Starts it, or has one that has failed try again at once. */
void camera_start(Camera *self);

/* The first returns at once, so that many can stop together; the second waits. */
void camera_stop(Camera *self);
void camera_free(Camera *self);

CameraStatus camera_get_status(Camera *self);
void camera_status_clear(CameraStatus *status);

/* A JPEG of a frame that came after the monotonic time @since. If there is none yet, it gives NULL
 * and has the next one encoded. */
GBytes *camera_get_picture(Camera *self, gint64 since);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CameraStatus, camera_status_clear)
