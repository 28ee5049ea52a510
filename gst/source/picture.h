/* Decodes an image file to RGB. GStreamer's own decoders drop the EXIF orientation, reduce a JPEG's
 * colour to 4:2:0, and never reach the end of a GIF. */
#pragma once

#include "gst/source/decoded.h"

#define NPU_MAX_PICTURE_FILE (1 << 30)

typedef struct NpuPictureFile NpuPictureFile;

/* Frames come from @pool, which must outlive the result. */
NpuPictureFile *npu_picture_file_new(GBytes *bytes, GstBufferPool **pool);
void npu_picture_file_free(NpuPictureFile *self);

/* Gives the picture, or an animation's next frame. FALSE with no error is the end. The error is
 * NPU_ERROR_UNSUPPORTED if the format is unknown here, in which case GStreamer may know it. */
gboolean npu_picture_file_next(NpuPictureFile *self, NpuDecoded *frame, GError **error);
