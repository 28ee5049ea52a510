#include "runtime/result/bbox.h"

#include <math.h>
#include <string.h>

#include "runtime/result/result.h"

enum {
  COUNT_BYTES = 4,
  BOX_BYTES = 24,
  POSE_POINTS = 17,
  POSE_BYTES = POSE_POINTS * 12,
  MASK_SIDE = 160,
  MASK_BYTES = MASK_SIDE * MASK_SIDE,
};

static guint8 *put_word(guint8 *at, guint32 value) {
  value = GUINT32_TO_LE(value);
  memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

static guint8 *put_float(guint8 *at, gfloat value) {
  guint32 bits;
  memcpy(&bits, &value, sizeof bits);
  return put_word(at, bits);
}

static gint32 whole(gfloat value) {
  return (gint32)lroundf(CLAMP(value, -1e9f, 1e9f));
}

static void put_box(guint8 *at, const NpuDetection *detection) {
  const NpuBox *box = &detection->box;
  at = put_word(at, whole(box->x));
  at = put_word(at, whole(box->y));
  at = put_word(at, whole(box->x + box->width) - whole(box->x));
  at = put_word(at, whole(box->y + box->height) - whole(box->y));
  at = put_float(at, detection->score);
  put_word(at, detection->class_id);
}

static void put_pose(guint8 *at, const NpuDetection *detection) {
  for (guint i = 0; i < MIN(detection->n_keypoints, POSE_POINTS); i++) {
    const NpuKeypoint *point = &detection->keypoints[i];
    at = put_word(at, whole(MAX(point->x, 0)));
    at = put_word(at, whole(MAX(point->y, 0)));
    at = put_float(at, point->score);
  }
}

/* For each step across the canvas, the mask's cell there, or -1. */
static void find_cells(gint cells[MASK_SIDE], gfloat canvas_start, gfloat canvas_length,
                       gfloat start, gfloat length, guint count) {
  for (guint i = 0; i < MASK_SIDE; i++) {
    gdouble cell = (canvas_start + (i + 0.5) * canvas_length / MASK_SIDE - start) / length * count;
    cells[i] = cell >= 0 && cell < count ? (gint)cell : -1;
  }
}

/* The slot covers the model's whole input, padding included, as a prototype does. */
static void put_mask(guint8 *at, const NpuMask *mask) {
  const guint8 *cells = npu_mask_get_cells(mask, NULL);
  const NpuBox *canvas = &mask->canvas, *box = &mask->box;
  gint columns[MASK_SIDE], rows[MASK_SIDE];
  find_cells(columns, canvas->x, canvas->width, box->x, box->width, mask->columns);
  find_cells(rows, canvas->y, canvas->height, box->y, box->height, mask->rows);
  for (guint y = 0; y < MASK_SIDE; y++, at += MASK_SIDE) {
    for (guint x = 0; rows[y] >= 0 && x < MASK_SIDE; x++)
      at[x] = columns[x] >= 0 && cells[(gsize)rows[y] * mask->columns + columns[x]] ? 255 : 0;
  }
}

gsize npu_bbox_size(guint top_k, NpuBboxParts parts) {
  gsize slot = BOX_BYTES + (parts & NPU_BBOX_POSE ? POSE_BYTES : 0) +
               (parts & NPU_BBOX_MASKS ? MASK_BYTES : 0);
  return COUNT_BYTES + top_k * slot;
}

void npu_bbox_write(const NpuResult *result, guint top_k, NpuBboxParts parts, guint8 *bytes) {
  guint count = result ? MIN(npu_result_get_n_detections(result), top_k) : 0;
  guint8 *poses = bytes + npu_bbox_size(top_k, NPU_BBOX_BOXES);
  guint8 *masks = bytes + npu_bbox_size(top_k, parts & NPU_BBOX_POSE);
  memset(bytes, 0, npu_bbox_size(top_k, parts));
  guint8 *boxes = put_word(bytes, count);
  for (gsize i = 0; i < count; i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    put_box(boxes + i * BOX_BYTES, detection);
    if (parts & NPU_BBOX_POSE)
      put_pose(poses + i * POSE_BYTES, detection);
    if (parts & NPU_BBOX_MASKS && detection->mask)
      put_mask(masks + i * MASK_BYTES, detection->mask);
  }
}
