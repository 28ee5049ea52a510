/* What passes through the worker's standard input and output. It reads a job and one float head,
 * and then answers each turn, a guint32, until its input ends. */
#pragma once

#include <glib.h>

enum {
  WORKER_MAX_BOXES = 100
};

typedef struct {
  guint32 side, channels, cells;
  guint32 copies; /* of the head, to rotate through */
  gfloat threshold, iou;
} WorkerJob;

typedef struct {
  gdouble milliseconds; /* of the thread's processor time */
  guint32 version[3];   /* GStreamer's */
  guint32 n_boxes;
  gfloat boxes[WORKER_MAX_BOXES][4];
} WorkerAnswer;
