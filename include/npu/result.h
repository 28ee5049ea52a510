/* What a model found in one frame.
 *
 * Results, detections, masks and arrays are reference-counted. A result that is on a frame is
 * sealed: it never changes, so any thread may read it. To change one, copy it, change the copy, and
 * put that on the frame. Masks and arrays never change.
 *
 * Positions are in the frame's pixels, where whole numbers are the edges between pixels. Any out
 * parameter may be NULL. */
#pragma once

#include <glib-object.h>
#include <npu/api.h>
#include <npu/tensor-abi.h>

G_BEGIN_DECLS

typedef struct NpuResult NpuResult;
typedef struct NpuDetection NpuDetection;
typedef struct NpuMask NpuMask;
typedef struct NpuArray NpuArray;

#define NPU_TYPE_RESULT (npu_result_get_type())
#define NPU_TYPE_DETECTION (npu_detection_get_type())
#define NPU_TYPE_MASK (npu_mask_get_type())
#define NPU_TYPE_ARRAY (npu_array_get_type())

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

/* Whether a detector gave this result, even if it found nothing. */
NPU_API gboolean npu_result_has_detections(const NpuResult *result);

/* Whether no model saw this frame, and the result was carried over from earlier ones. */
NPU_API gboolean npu_result_is_predicted(const NpuResult *result);

/**
 * npu_result_get_text:
 * @result: a result
 *
 * Returns: (nullable): what a model read, which is the value named "text"
 */
NPU_API const gchar *npu_result_get_text(const NpuResult *result);

/**
 * npu_result_get_value:
 * @result: a result
 * @name: the value's name
 *
 * Returns: (transfer none) (nullable): the value
 */
NPU_API GVariant *npu_result_get_value(const NpuResult *result, const gchar *name);

/**
 * npu_result_get_array:
 * @result: a result
 * @name: the array's name
 *
 * Returns: (transfer none) (nullable): the array
 */
NPU_API NpuArray *npu_result_get_array(const NpuResult *result, const gchar *name);

/**
 * npu_result_list_names:
 * @result: a result
 *
 * Returns: (transfer full): the names of its values and arrays, in the order of their making
 */
NPU_API gchar **npu_result_list_names(const NpuResult *result);

/**
 * npu_result_to_json:
 * @result: a result
 *
 * Returns: (transfer full): an object with the fields that a frame's JSON line has for it
 */
NPU_API gchar *npu_result_to_json(const NpuResult *result);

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

/* Whether no model saw this box in this frame: it was carried over from earlier ones. */
NPU_API gboolean npu_detection_is_predicted(const NpuDetection *detection);

/**
 * npu_detection_get_text:
 * @detection: a detection
 *
 * Returns: (nullable): what a later model read in this box
 */
NPU_API const gchar *npu_detection_get_text(const NpuDetection *detection);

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

/* An array of numbers, such as a model's output or a depth map, and its place on the frame. */
NPU_API GType npu_array_get_type(void);
NPU_API NpuArray *npu_array_ref(NpuArray *array);
NPU_API void npu_array_unref(NpuArray *array);

/**
 * npu_array_get_shape:
 * @array: an array
 * @rank: (out) (optional): the number of axes
 *
 * Returns: (array length=rank) (transfer none): the size of each axis
 */
NPU_API const gint64 *npu_array_get_shape(const NpuArray *array, guint *rank);

/**
 * npu_array_get_tensor: (skip)
 * @array: an array
 *
 * Returns: (transfer none): the numbers as they are stored, with their type, layout and address
 */
NPU_API const sima_ev_tensor_desc *npu_array_get_tensor(const NpuArray *array);

/**
 * npu_array_read:
 * @array: an array
 * @dtype: (out) (optional) (transfer none): the name of the type that is given, such as "float32"
 *
 * Gives the real values in row-major order. Those of a quantised or a 16-bit floating type come as
 * float32; other integers keep their type. Nothing is copied if they are stored in that way.
 *
 * Returns: (transfer full): the values
 */
NPU_API GBytes *npu_array_read(const NpuArray *array, const gchar **dtype);

/**
 * npu_array_get_transform:
 * @array: an array
 *
 * Six numbers a to f take a point (x, y) to (a x + b y + c, d x + e y + f) in the frame. For a
 * model's output, the point is in the pixels of the model's input. For a map, it is in cells.
 *
 * Returns: (array fixed-size=6) (transfer none) (nullable): %NULL if the array has no place
 */
NPU_API const gdouble *npu_array_get_transform(const NpuArray *array);

/* Building and changing results. */

/**
 * npu_result_new:
 *
 * Returns: (transfer full): a result that holds nothing
 */
NPU_API NpuResult *npu_result_new(void);

/**
 * npu_result_new_detections:
 *
 * Returns: (transfer full): a detector's result, with nothing found yet
 */
NPU_API NpuResult *npu_result_new_detections(void);

/**
 * npu_result_copy:
 * @result: a result
 *
 * Returns: (transfer full): a copy that is not sealed, at any depth
 */
NPU_API NpuResult *npu_result_copy(const NpuResult *result);

NPU_API gboolean npu_result_is_sealed(const NpuResult *result);

/**
 * npu_result_add_box:
 * @result: a result that is not sealed
 * @x: the left edge
 * @y: the top edge
 * @width: the width
 * @height: the height
 * @score: from 0 to 1
 * @class_id: the class
 * @label: (nullable): the class's name, or %NULL for its number
 *
 * Each distinct label is kept until the process ends. Give words that vary as text or as a value.
 *
 * Returns: (transfer none): the new detection, which comes last until the result is on a frame
 */
NPU_API NpuDetection *npu_result_add_box(NpuResult *result, gfloat x, gfloat y, gfloat width,
                                         gfloat height, gfloat score, gint class_id,
                                         const gchar *label);
NPU_API void npu_result_remove_detection(NpuResult *result, guint index);

/**
 * npu_result_add_class:
 * @result: a result that is not sealed
 * @class_id: the class
 * @score: its score
 * @label: (nullable): its name, or %NULL for its number
 *
 * Appends a class. Add the best first.
 */
NPU_API void npu_result_add_class(NpuResult *result, gint class_id, gfloat score,
                                  const gchar *label);
NPU_API void npu_result_clear_classes(NpuResult *result);

/**
 * npu_result_set_embedding:
 * @result: a result that is not sealed
 * @values: (array length=length) (nullable): the vector, which is copied
 * @length: the number of values; 0 removes the embedding
 */
NPU_API void npu_result_set_embedding(NpuResult *result, const gfloat *values, guint length);

/**
 * npu_result_set_mask:
 * @result: a result that is not sealed
 * @mask: (nullable): a semantic segmentation
 */
NPU_API void npu_result_set_mask(NpuResult *result, const NpuMask *mask);

/**
 * npu_result_set_text:
 * @result: a result that is not sealed
 * @text: (nullable): the text; bytes that are not UTF-8 are replaced
 */
NPU_API void npu_result_set_text(NpuResult *result, const gchar *text);

/**
 * npu_result_set_value:
 * @result: a result that is not sealed
 * @name: any name; "text" and "events" are ours, and have their own place in JSON
 * @value: (nullable): replaces any value or array of that name; a floating reference is sunk
 *
 * A value has no position, so it stays as it is when the frame is scaled or cropped.
 */
NPU_API void npu_result_set_value(NpuResult *result, const gchar *name, GVariant *value);

/**
 * npu_result_set_array:
 * @result: a result that is not sealed
 * @name: any name
 * @array: (nullable): replaces any value or array of that name
 */
NPU_API void npu_result_set_array(NpuResult *result, const gchar *name, NpuArray *array);

/* Marks the result, with its detections and all that they hold, as carried over from other frames.
 */
NPU_API void npu_result_mark_predicted(NpuResult *result);

/* These need a detection whose result is not sealed. */
NPU_API void npu_detection_set_box(NpuDetection *detection, gfloat x, gfloat y, gfloat width,
                                   gfloat height);
NPU_API void npu_detection_set_score(NpuDetection *detection, gfloat score);
NPU_API void npu_detection_set_track(NpuDetection *detection, guint64 track);
NPU_API void npu_detection_set_angle(NpuDetection *detection, gfloat angle);

/**
 * npu_detection_set_class:
 * @detection: a detection of a result that is not sealed
 * @class_id: the class
 * @label: (nullable): its name, or %NULL for its number
 */
NPU_API void npu_detection_set_class(NpuDetection *detection, gint class_id, const gchar *label);

/**
 * npu_detection_set_keypoints:
 * @detection: a detection of a result that is not sealed
 * @values: (array length=length) (nullable): x, y and score for each keypoint
 * @length: three times the number of keypoints
 */
NPU_API void npu_detection_set_keypoints(NpuDetection *detection, const gfloat *values,
                                         guint length);

/**
 * npu_detection_set_mask:
 * @detection: a detection of a result that is not sealed
 * @mask: (nullable): the object's shape
 */
NPU_API void npu_detection_set_mask(NpuDetection *detection, const NpuMask *mask);

/**
 * npu_detection_edit_result:
 * @detection: a detection of a result that is not sealed
 *
 * A detection's text, classes, values and inner boxes are set on this result.
 *
 * Returns: (transfer none): what npu_detection_get_result() gives, made if there was none
 */
NPU_API NpuResult *npu_detection_edit_result(NpuDetection *detection);

/**
 * npu_mask_new_from_bytes:
 * @x: the left edge of the grid
 * @y: the top edge of the grid
 * @width: the width of the grid
 * @height: the height of the grid
 * @columns: of cells
 * @rows: of cells
 * @cells: a byte for each, row by row
 *
 * Returns: (transfer full): the mask
 */
NPU_API NpuMask *npu_mask_new_from_bytes(gfloat x, gfloat y, gfloat width, gfloat height,
                                         guint columns, guint rows, GBytes *cells);

/**
 * npu_array_new:
 * @dtype: such as "float32" or "uint8"
 * @shape: (array length=rank): the size of each axis
 * @rank: the number of axes
 * @values: in row-major order; they are not copied
 * @transform: (array fixed-size=6) (nullable): see npu_array_get_transform(); %NULL for no place
 * @error: set if the type is unknown, or @values has not the size of @shape
 *
 * Returns: (transfer full) (nullable): the array
 */
NPU_API NpuArray *npu_array_new(const gchar *dtype, const gint64 *shape, guint rank, GBytes *values,
                                const gdouble *transform, GError **error);

/**
 * npu_array_new_from_tensor: (skip)
 * @tensor: of any type and layout; its address is not read
 * @segment: the memory from whose start its storage offset counts; it is not copied
 * @transform: (array fixed-size=6) (nullable): see npu_array_get_transform(); %NULL for no place
 * @error: set if @tensor is not valid, or does not fit in @segment
 *
 * Returns: (transfer full) (nullable): the array
 */
NPU_API NpuArray *npu_array_new_from_tensor(const sima_ev_tensor_desc *tensor, GBytes *segment,
                                            const gdouble *transform, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuResult, npu_result_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuDetection, npu_detection_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuMask, npu_mask_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuArray, npu_array_unref)

G_END_DECLS
