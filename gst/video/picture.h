/* The video that a model paints, for the decode type "image". */
#pragma once

#include "gst/stage/source-meta.h"
#include "runtime/decode/decoder.h"
#include "runtime/result/result.h"

/* Zero it to start. */
typedef struct {
  GstVideoInfo source; /* all zeros for tensors from a file */
  GstVideoInfo info;
  GstBufferPool *pool;
  GByteArray *upright, *turned; /* for a stream that is stored sideways */
  NpuMapping mapping;           /* from the source frame's pixels to those of @last */
  GstBuffer *last;              /* which stands in for a frame that the model did not see */
} NpuPictureOutput;

/* The caps of the pictures that are expected, for frames of @source with @meta. Both may be NULL.
 */
GstCaps *npu_picture_output_negotiate(NpuPictureOutput *self, const NpuDecoder *decoder,
                                      const GstCaps *source, const NpuPreprocessMeta *meta);
void npu_picture_output_clear(NpuPictureOutput *self);

/* Takes the picture of @decoder's last run. If its size was not expected, @pad gets new caps. */
gboolean npu_picture_output_paint(NpuPictureOutput *self, NpuDecoder *decoder, GstPad *pad,
                                  const NpuPreprocessMeta *meta, GstVideoOrientationMethod turn,
                                  GError **error);

/* Notes where the picture that was just painted lies in the frame that @item was made from. */
void npu_picture_output_place(NpuPictureOutput *self, const NpuSourceItem *item,
                              GstVideoOrientationMethod turn);

/* A buffer that shows the last picture, with the times of @frame; NULL if there is none yet. */
GstBuffer *npu_picture_output_get(const NpuPictureOutput *self, GstBuffer *frame);
