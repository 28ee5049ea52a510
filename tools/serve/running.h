/* What is running now. It belongs to the main thread. */
#pragma once

#include <gst/gst.h>

#include "tools/serve/camera.h"
#include "tools/site/site.h"

typedef struct {
  Site *site;
  GPtrArray *cameras; /* Camera */
  /* An idle npumqttsink, or NULL. It keeps the shared connection and queue while cameras come and
   * go, and posts their news. */
  GstElement *broker;
  guint64 n_reloads;
  gboolean reload_failed; /* the last one */
} Running;

static inline Camera *running_find_camera(const Running *self, const gchar *name) {
  for (guint i = 0; i < self->cameras->len; i++) {
    if (g_strcmp0(camera_get_config(self->cameras->pdata[i])->name, name) == 0)
      return self->cameras->pdata[i];
  }
  return NULL;
}
