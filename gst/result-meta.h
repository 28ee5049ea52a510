/* On a frame: what was found in it. */
#pragma once

#include <npu/gst.h>

#include "runtime/base/private.h"
#include "runtime/kernels/image.h"

/* Where the picture that the caps describe, of that size, lies in @buffer. That is at its corner,
 * unless a crop meta of that size says otherwise. */
NPU_PRIVATE NpuRect npu_picture_locate(GstBuffer *buffer, gint width, gint height);

/* Attaches @result, in the pixels of a picture of that size, to a writable @buffer, in every form
 * that elements read. It replaces any earlier result. */
NPU_PRIVATE void npu_result_meta_set(GstBuffer *buffer, NpuResult *result, gint width, gint height);

/* The result for a picture of that size: moved by a later crop meta, and NULL if an element has
 * changed the size without telling its metas. A frame that was skipped has a blank one. */
NPU_PRIVATE NpuResult *npu_result_meta_get(GstBuffer *buffer, gint width, gint height);
