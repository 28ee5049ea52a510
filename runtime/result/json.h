/* Results as JSON Lines. */
#pragma once

#include <npu/result.h>

#include "runtime/base/private.h"

typedef struct {
  const gchar *source; /* any bytes; NULL is written as null */
  guint64 frame;
  gdouble time; /* seconds; NAN is written as null */
  gint width, height;
  gint64 utc;       /* when a live frame was taken, in microseconds since 1970; else 0 */
  gdouble duration; /* seconds; written only for sound, whose width is 0 */
} NpuFrameInfo;

/* Appends an object with the fields of @event, an a{sv}, and its frame's source and times. */
NPU_PRIVATE void npu_json_append_event(GString *out, const NpuFrameInfo *info, GVariant *event);

/* Appends one line of valid UTF-8, with its newline, whatever the locale. @result may be NULL. */
NPU_PRIVATE void npu_json_append_frame(GString *out, const NpuFrameInfo *info,
                                       const NpuResult *result);
