/* Checks a video file's outer structure. Demuxers stop at a cut, or step over damage, and then end
 * as if all were well. */
#pragma once

#include <glib.h>

typedef enum {
  NPU_CONTAINER_SOUND, /* or of a format that is not checked */
  NPU_CONTAINER_CUT,
  NPU_CONTAINER_DAMAGED,
} NpuContainerState;

/* Knows MP4 and QuickTime, Matroska and WebM, AVI, FLV and MPEG-TS. */
NpuContainerState npu_container_check(const guint8 *data, gsize size);
