/* The EXIF orientation of the formats whose decoders do not report it. */
#pragma once

#include <glib.h>

/* 1 to 8 for a PNG or WebP file that states one, else 0. */
guint exif_find_orientation(GBytes *file);
