/* What a model found in one frame.
 *
 * Results, detections and masks are reference-counted and never change, so any thread may read
 * them. Positions are in the frame's pixels, where whole numbers are the edges between pixels.
 * Any out parameter may be NULL. */
#pragma once

#include <glib-object.h>
#include <npu/api.h>

G_BEGIN_DECLS

typedef struct NpuResult NpuResult;
typedef struct NpuDetection NpuDetection;
typedef struct NpuMask NpuMask;

#define NPU_TYPE_RESULT (npu_result_get_type())
#define NPU_TYPE_DETECTION (npu_detection_get_type())
#define NPU_TYPE_MASK (npu_mask_get_type())

NPU_API GType npu_result_get_type(void);
NPU_API NpuResult *npu_result_ref(NpuResult *result);
NPU_API void npu_result_unref(NpuResult *result);

NPU_API guint npu_result_get_n_detections(const NpuResult *result);

/**
 * npu_result_get_detection:
 * @result: a result
 * @index: from 0, best first
 *
 * Returns: (transfer none) (nullable): the detection, or %NULL past the last
 */
NPU_API NpuDetection *npu_result_get_detection(const NpuResult *result, guint index);

NPU_API guint npu_result_get_n_classes(const NpuResult *result);

/**
 * npu_result_get_class:
 * @result: a classifier's result
 * @index: from 0, best first
 * @class_id: (out) (optional): the class
 * @score: (out) (optional): its score
 * @label: (out) (optional) (transfer none): its name
 *
 * Returns: %FALSE past the last class
 */
NPU_API gboolean npu_result_get_class(const NpuResult *result, guint index, gint *class_id,
                                      gfloat *score, const gchar **label);

/**
 * npu_result_get_embedding:
 * @result: a result
 * @length: (out) (optional): the number of values
 *
 * Returns: (array length=length) (transfer none) (nullable): the feature vector
 */
NPU_API const gfloat *npu_result_get_embedding(const NpuResult *result, guint *length);

/**
 * npu_result_get_mask:
 * @result: a result
 *
 * Returns: (transfer none) (nullable): a semantic segmentation: each cell holds a class
 */
NPU_API NpuMask *npu_result_get_mask(const NpuResult *result);

NPU_API GType npu_detection_get_type(void);
NPU_API NpuDetection *npu_detection_ref(NpuDetection *detection);
NPU_API void npu_detection_unref(NpuDetection *detection);

/**
 * npu_detection_get_box:
 * @detection: a detection
 * @x: (out) (optional): the left edge
 * @y: (out) (optional): the top edge
 * @width: (out) (optional): the width
 * @height: (out) (optional): the height
 *
 * The box is clipped to the frame, unless it has an angle: then it is the box before turning.
 */
NPU_API void npu_detection_get_box(const NpuDetection *detection, gfloat *x, gfloat *y,
                                   gfloat *width, gfloat *height);

NPU_API gfloat npu_detection_get_score(const NpuDetection *detection);
NPU_API gint npu_detection_get_class_id(const NpuDetection *detection);

/**
 * npu_detection_get_label:
 * @detection: a detection
 *
 * Returns: the class's name, or its number as text if the model has no labels
 */
NPU_API const gchar *npu_detection_get_label(const NpuDetection *detection);

/**
 * npu_detection_get_track:
 * @detection: a detection
 * @track: (out) (optional): the id that follows this object from frame to frame
 *
 * Returns: whether it is tracked
 */
NPU_API gboolean npu_detection_get_track(const NpuDetection *detection, guint64 *track);

/**
 * npu_detection_get_angle:
 * @detection: a detection
 * @angle: (out) (optional): radians, clockwise on the screen, about the box's centre
 *
 * Returns: whether the box is oriented
 */
NPU_API gboolean npu_detection_get_angle(const NpuDetection *detection, gfloat *angle);

NPU_API guint npu_detection_get_n_keypoints(const NpuDetection *detection);

/**
 * npu_detection_get_keypoint:
 * @detection: a detection
 * @index: in the model's order
 * @x: (out) (optional): across, possibly outside the frame
 * @y: (out) (optional): down
 * @score: (out) (optional): 1 if the model gives none
 *
 * Returns: %FALSE past the last keypoint
 */
NPU_API gboolean npu_detection_get_keypoint(const NpuDetection *detection, guint index, gfloat *x,
                                            gfloat *y, gfloat *score);

/**
 * npu_detection_get_mask:
 * @detection: a detection
 *
 * Returns: (transfer none) (nullable): the object's shape: cells are 1 inside it and 0 outside
 */
NPU_API NpuMask *npu_detection_get_mask(const NpuDetection *detection);

/**
 * npu_detection_get_result:
 * @detection: a detection
 *
 * Returns: (transfer none) (nullable): what later models found in this box
 */
NPU_API NpuResult *npu_detection_get_result(const NpuDetection *detection);

NPU_API GType npu_mask_get_type(void);
NPU_API NpuMask *npu_mask_ref(NpuMask *mask);
NPU_API void npu_mask_unref(NpuMask *mask);

/**
 * npu_mask_get_box:
 * @mask: a mask
 * @x: (out) (optional): the left edge
 * @y: (out) (optional): the top edge
 * @width: (out) (optional): the width
 * @height: (out) (optional): the height
 *
 * The part of the frame that the grid of cells covers. Its edge cells may overhang the frame.
 */
NPU_API void npu_mask_get_box(const NpuMask *mask, gfloat *x, gfloat *y, gfloat *width,
                              gfloat *height);

NPU_API guint npu_mask_get_columns(const NpuMask *mask);
NPU_API guint npu_mask_get_rows(const NpuMask *mask);

/**
 * npu_mask_get_cells:
 * @mask: a mask
 * @length: (out) (optional): columns times rows
 *
 * Returns: (array length=length) (transfer none): the cells, row by row
 */
NPU_API const guint8 *npu_mask_get_cells(const NpuMask *mask, gsize *length);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuResult, npu_result_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuDetection, npu_detection_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuMask, npu_mask_unref)

G_END_DECLS
