/* The EXIF orientation of an image, which most decoders do not report. */
#pragma once

#include <glib.h>

/* 1 to 8 for a JPEG, PNG or WebP file that states one, else 0. */
guint exif_find_orientation(GBytes *file);

/* The "video-direction" of videoflip that makes it upright. For 0, the stream's own tag decides. */
const gchar *exif_name_turn(guint orientation);
