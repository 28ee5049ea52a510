/* A frame as a decoder gives it, and the memory for new frames. */
#pragma once

#include <gst/video/video.h>

GST_DEBUG_CATEGORY_EXTERN(npu_src_debug);

typedef struct {
  GstBuffer *buffer; /* its timestamp is its time in the input, or none */
  GstCaps *caps;
  GstVideoOrientationMethod turn; /* what would make it upright */
  guint n_dropped;                /* frames before it, of a camera that could not wait */
} NpuDecoded;

void npu_decoded_clear(NpuDecoded *self);

/* The turn for an EXIF orientation from 1 to 8; 0 is none. */
GstVideoOrientationMethod npu_turn_from_exif(guint orientation);

/* Returns a buffer of @size bytes from @pool, which is replaced if it is NULL or its buffers are
 * too small. Fresh memory for a 12-megapixel frame costs as much time as decoding it. */
GstBuffer *npu_frame_pool_acquire(GstBufferPool **pool, gsize size);
void npu_frame_pool_clear(GstBufferPool **pool);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NpuDecoded, npu_decoded_clear)
