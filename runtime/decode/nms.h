/* The one non-maximum suppression. Boxes are offered best first. */
#pragma once

#include <glib.h>

/* In the canvas's pixels. With an @angle, the edges are those before turning about the centre. */
typedef struct {
  gfloat left, top, right, bottom, angle;
} NpuEdges;

typedef struct NpuNms NpuNms;

NpuNms *npu_nms_new(void);
void npu_nms_free(NpuNms *self);

/* Forgets the boxes kept so far. */
void npu_nms_start(NpuNms *self, gfloat iou, gboolean oriented);

/* Keeps @box unless it overlaps a kept box of its @group by more than the IoU. */
gboolean npu_nms_offer(NpuNms *self, const NpuEdges *box, guint group);

/* Which of the kept boxes, counted in their order, is the first to overlap @box so; or -1. */
gint npu_nms_find(const NpuNms *self, const NpuEdges *box, guint group);
