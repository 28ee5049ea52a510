/* Turning a frame upright for the model, and its results back into the frame's own pixels. In each
 * function @turn is one of the eight turns and mirrorings, and takes the frame to the upright
 * picture. */
#pragma once

#include <gst/video/video.h>
#include <npu/result.h>

#include "runtime/kernels/image.h"

/* Whether the width and the height change places. */
gboolean npu_turn_transposes(GstVideoOrientationMethod turn);

/* The turn that undoes @turn. */
GstVideoOrientationMethod npu_turn_invert(GstVideoOrientationMethod turn);

/* Where @rect, of a frame of that size, lies in the upright picture. */
NpuRect npu_turn_rect(GstVideoOrientationMethod turn, NpuRect rect, gint width, gint height);

/* Replaces @image by its upright copy, whose pixels are in @storage. */
void npu_turn_image(GstVideoOrientationMethod turn, NpuImage *image, GByteArray *storage);

/* Moves @result, to which the caller has the only reference, into a frame of that size. */
void npu_turn_result_back(GstVideoOrientationMethod turn, NpuResult *result, gint width,
                          gint height);
