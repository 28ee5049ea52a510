#include "gst/source/container.h"

#define EBML_HEADER 0x1a45dfa3
#define EBML_SEGMENT 0x18538067
#define EBML_CLUSTER 0x1f43b675
#define TS_PACKET 188UL
#define TS_SYNC 0x47
#define FLV_TAG_HEADER 11

static guint64 read_big(const guint8 *data, gsize length) {
  guint64 value = 0;

  for (gsize i = 0; i < length; i++)
    value = value << 8 | data[i];
  return value;
}

/* A box is a size and a name. Phones append data of their own, so only boxes of video count. */
static NpuContainerState check_mp4(const guint8 *data, gsize size) {
  for (gsize at = 0; size - at >= 16;) {
    const guint8 *name = data + at + 4;
    guint64 length = read_big(data + at, 4);

    if (length == 1)
      length = read_big(data + at + 8, 8);
    if (length > size - at && (!memcmp(name, "mdat", 4) || !memcmp(name, "moof", 4)))
      return NPU_CONTAINER_CUT;
    if (length < 8 || length > size - at)
      break;
    at += length;
  }
  return NPU_CONTAINER_SOUND;
}

/* The place of the first set bit is the length of an EBML number. It is 9 if there is none. */
static gsize measure_number(guint8 first) {
  return first ? 9 - g_bit_storage(first) : 9;
}

/* An element is an id and a size. The walk enters the segment and its clusters, whose sizes a live
 * writer leaves unknown, and steps over every other element. */
static NpuContainerState check_matroska(const guint8 *data, gsize size) {
  gboolean whole = FALSE; /* the segment states its size, and the file is as long as that */

  for (gsize at = 0; at < size;) {
    gsize id_length = measure_number(data[at]);
    gsize size_length = id_length < size - at ? measure_number(data[at + id_length]) : 1;

    if (id_length > 4 || size_length > 8)
      return NPU_CONTAINER_DAMAGED;
    if (id_length + size_length > size - at)
      return NPU_CONTAINER_CUT;

    guint64 id = read_big(data + at, id_length), unknown = (1ULL << 7 * size_length) - 1;
    guint64 length = read_big(data + at + id_length, size_length) & unknown;
    gboolean enter = id == EBML_SEGMENT || id == EBML_CLUSTER;
    at += id_length + size_length;
    if (enter && length == unknown)
      continue;
    if (length > size - at)
      return whole ? NPU_CONTAINER_DAMAGED : NPU_CONTAINER_CUT;
    if (id == EBML_SEGMENT) {
      size = at + length;
      whole = TRUE;
    }
    at += enter ? 0 : length;
  }
  return NPU_CONTAINER_SOUND;
}

/* A large AVI file is several RIFF chunks. One that was written to a pipe states no size. */
static NpuContainerState check_avi(const guint8 *data, gsize size) {
  for (gsize at = 0; size - at >= 8 && !memcmp(data + at, "RIFF", 4);) {
    guint32 length = GUINT32_SWAP_LE_BE((guint32)read_big(data + at + 4, 4));

    if (length > size - at - 8)
      return length == G_MAXUINT32 ? NPU_CONTAINER_SOUND : NPU_CONTAINER_CUT;
    at += 8 + (gsize)length;
  }
  return NPU_CONTAINER_SOUND;
}

/* Each tag holds sound (8), video (9) or a script (18), and four bytes follow it. */
static NpuContainerState check_flv(const guint8 *data, gsize size) {
  guint64 at = read_big(data + 5, 4) + 4;

  for (; at + FLV_TAG_HEADER <= size; at += FLV_TAG_HEADER + read_big(data + at + 1, 3) + 4) {
    guint type = data[at] & 0x1f;

    if (type != 8 && type != 9 && type != 18)
      return NPU_CONTAINER_DAMAGED;
  }
  return at == size ? NPU_CONTAINER_SOUND : NPU_CONTAINER_CUT;
}

NpuContainerState npu_container_check(const guint8 *data, gsize size) {
  if (size < 16)
    return NPU_CONTAINER_SOUND;
  if (!memcmp(data + 4, "ftyp", 4) || !memcmp(data + 4, "moov", 4))
    return check_mp4(data, size);
  if (read_big(data, 4) == EBML_HEADER)
    return check_matroska(data, size);
  if (!memcmp(data + 8, "AVI ", 4))
    return check_avi(data, size);
  if (!memcmp(data, "FLV", 3))
    return check_flv(data, size);
  if (size > 2 * TS_PACKET && size % TS_PACKET != 0 && data[0] == TS_SYNC &&
      data[TS_PACKET] == TS_SYNC && data[2 * TS_PACKET] == TS_SYNC)
    return NPU_CONTAINER_CUT;
  return NPU_CONTAINER_SOUND;
}
