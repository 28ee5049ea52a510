/* A named line or zone, as a user draws it on the picture. */
#pragma once

#include <glib.h>

#define NPU_MAX_SHAPES 256
#define NPU_MAX_SHAPE_POINTS 256
#define NPU_MAX_SHAPE_LABELS 1024
#define NPU_DEFAULT_MARGIN 0.25f

typedef struct {
  gdouble x, y;
} NpuPoint;

/* As seen by someone who walks on the picture from a line's first point to its last. */
typedef enum {
  NPU_SIDE_LEFT = -1,
  NPU_SIDE_NONE,
  NPU_SIDE_RIGHT,
} NpuSide;

typedef struct {
  gchar *name;
  gboolean is_zone;
  NpuPoint *points; /* fractions of the frame; no two neighbours are equal */
  guint n_points;
  GStrv labels;  /* NULL for all */
  gfloat margin; /* how far past it an object must be, as a share of the object's size */
  gfloat dwell;  /* of a zone: seconds, or 0 for no such event */
  NpuSide to;    /* of a line: the only crossings that count, or NONE for both kinds */
} NpuShape;

/* An empty array that owns its NpuShapes. */
GPtrArray *npu_shapes_new(void);

gboolean npu_shape_takes_label(const NpuShape *self, const gchar *label);
const gchar *npu_side_get_name(NpuSide side);
