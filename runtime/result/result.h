/* The inside of results, and moving them. Nothing in a sealed result may be written to. */
#pragma once

#include <npu/result.h>

#include "runtime/base/private.h"

typedef struct {
  gfloat x, y, width, height;
} NpuBox;

typedef struct {
  gfloat x, y, score;
} NpuKeypoint;

/* Every label is from g_intern_string(), so a result outlives its model. */
typedef struct {
  gint class_id;
  gfloat score;
  const gchar *label;
} NpuClass;

struct NpuMask {
  NpuBox box;
  NpuBox canvas; /* the model's whole input, in the frame's pixels */
  guint columns, rows;
  GBytes *cells;
};

struct NpuDetection {
  NpuBox box;
  gfloat score;
  gint class_id;
  const gchar *label;
  gboolean tracked, oriented;
  guint64 track;
  gfloat angle;
  guint n_keypoints;
  NpuKeypoint *keypoints; /* owned, as are the next two */
  NpuMask *mask;
  NpuResult *result;
  gboolean predicted, sealed;
  gboolean unsearched; /* a later model should have looked for objects in it, and did not */
};

/* A member is NULL unless the model gives that kind of result. */
struct NpuResult {
  GPtrArray *detections; /* NpuDetection */
  GArray *classes;       /* NpuClass */
  GArray *embedding;     /* gfloat */
  NpuMask *mask;
  GArray *parts; /* NpuPart */
  gboolean predicted, sealed;
  gboolean
      unsearched; /* one of the models that look for objects in the frame left some of it out */
};

/* x' = x * scale_x + y * skew_x + offset_x, and y' = y * scale_y + x * skew_y + offset_y, into a
 * frame of @width by @height. It never mirrors. */
typedef struct {
  gdouble scale_x, scale_y, offset_x, offset_y;
  gint width, height;
  gdouble skew_x, skew_y;
} NpuMapping;

static inline gboolean npu_mapping_turns(const NpuMapping *self) {
  return self->skew_x != 0 || self->skew_y != 0 || self->scale_x < 0;
}

/* Appends a detection. A NULL @label stands for the class's number.
 * Returns: (transfer none): the detection, for the caller to complete */
NPU_PRIVATE NpuDetection *npu_result_add_detection(NpuResult *self, const NpuBox *box, gfloat score,
                                                   gint class_id, const gchar *label);

/* The same, for a caller that has interned the label. Takes what @parts owns. */
NpuDetection *npu_result_append(NpuResult *self, const NpuDetection *parts);
const gchar *npu_intern_label(const gchar *label, gint class_id);

/* Makes @self a detector's result, if it is not one. */
NPU_PRIVATE void npu_result_ensure_detections(NpuResult *self);

/* Whether @result is of no kind, as that of a frame which no model has seen. */
NPU_PRIVATE gboolean npu_result_is_blank(const NpuResult *result);

/* Every detection, each before those that are nested in it.
 * Returns: (transfer container) */
NPU_PRIVATE GPtrArray *npu_result_flatten(const NpuResult *result);

/* Best first. */
gint npu_detection_compare(const NpuDetection *a, const NpuDetection *b);
NPU_PRIVATE void npu_result_sort_detections(NpuResult *self);

/* Takes @cells, from g_malloc(). */
NPU_PRIVATE NpuMask *npu_mask_new(const NpuBox *box, const NpuBox *canvas, guint columns,
                                  guint rows, guint8 *cells);

/* A mask with a place of its own and the same cells. NULL gives NULL. */
NpuMask *npu_mask_copy(const NpuMask *self);

/* Forbids changes at every depth, before other threads can see @self. */
NPU_PRIVATE void npu_result_seal(NpuResult *self);

/* Adds what @from holds to @self, and leaves @from fit only to be freed. Lists grow; anything else
 * replaces what has the same name. */
void npu_result_merge(NpuResult *self, NpuResult *from);

/* The same numbers, at the place to which @mapping takes them.
 * Returns: (transfer full) */
NPU_PRIVATE NpuArray *npu_array_move(NpuArray *self, const NpuMapping *mapping);

/* Moves everything in @self, clips boxes to the frame, and drops those with nothing left. A
 * mapping that turns makes every box an oriented one. */
NPU_PRIVATE void npu_result_map(NpuResult *self, const NpuMapping *mapping);
NPU_PRIVATE NpuResult *npu_result_copy_mapped(const NpuResult *self, const NpuMapping *mapping);

/* The corners of @self's box, turned by its angle, as x and y, clockwise from the top left. */
NPU_PRIVATE void npu_detection_get_corners(const NpuDetection *self, gfloat corners[4][2]);

typedef struct {
  gfloat left, top, right, bottom;
} NpuBounds;

/* The upright box around those corners, clipped to a frame of that size. */
NPU_PRIVATE NpuBounds npu_detection_get_bounds(const NpuDetection *self, gint width, gint height);
