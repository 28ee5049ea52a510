#include "gst/source/exif.h"

#define TAG_ORIENTATION 0x0112
#define ENTRY_SIZE 12

static guint read_16(const guint8 *data, gboolean big) {
  return big ? data[0] << 8 | data[1] : data[1] << 8 | data[0];
}

static guint64 read_32(const guint8 *data, gboolean big) {
  return (guint64)read_16(data + (big ? 0 : 2), big) << 16 | read_16(data + (big ? 2 : 0), big);
}

/* A TIFF header, which some writers put after JPEG's prefix, points to a list of entries. */
static guint parse_exif(const guint8 *data, gsize size) {
  if (size >= 6 && memcmp(data, "Exif\0\0", 6) == 0) {
    data += 6;
    size -= 6;
  }
  if (size < 8)
    return 0;

  gboolean big = data[0] == 'M';
  guint64 at = read_32(data + 4, big) + 2;
  for (guint left = at <= size ? read_16(data + at - 2, big) : 0; left && at + ENTRY_SIZE <= size;
       left--, at += ENTRY_SIZE)
    if (read_16(data + at, big) == TAG_ORIENTATION && read_16(data + at + 8, big) <= 8)
      return read_16(data + at + 8, big);
  return 0;
}

/* JPEG's segments are a marker and a length that counts itself, up to the first scan. */
static guint parse_jpeg(const guint8 *data, gsize size) {
  for (gsize at = 2; at + 10 <= size && data[at] == 0xff && data[at + 1] != 0xda;) {
    if (data[at + 1] == 0xe1 && memcmp(data + at + 4, "Exif\0\0", 6) == 0)
      return parse_exif(data + at + 4, size - at - 4);
    at += data[at + 1] == 0xff ? 1 : 2 + read_16(data + at + 2, TRUE);
  }
  return 0;
}

/* PNG's chunks are a length, a name, data and a checksum; WebP's a name, a length and even data. */
guint npu_exif_find_orientation(GBytes *file) {
  gsize size;
  const guint8 *data = g_bytes_get_data(file, &size);
  gboolean png = size >= 8 && memcmp(data, "\x89PNG", 4) == 0;

  if (size >= 2 && read_16(data, TRUE) == 0xffd8)
    return parse_jpeg(data, size);
  if (!png && (size < 12 || memcmp(data + 8, "WEBP", 4) != 0))
    return 0;
  for (guint64 at = png ? 8 : 12; at + 8 <= size;) {
    guint64 length = read_32(data + at + (png ? 0 : 4), png);

    if (memcmp(data + at + (png ? 4 : 0), png ? "eXIf" : "EXIF", 4) == 0)
      return parse_exif(data + at + 8, MIN(length, size - at - 8));
    at += 8 + length + (png ? 4 : length % 2);
  }
  return 0;
}
