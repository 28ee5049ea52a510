/* The EXIF orientation of an image, which most decoders do not report. */
#pragma once

#include <glib.h>

/* Returns 1 to 8 for a JPEG, PNG or WebP file that states an orientation, and otherwise 0. */
guint npu_exif_find_orientation(GBytes *file);
