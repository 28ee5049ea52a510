/* A result in other projects' metas: ROI meta, and GstAnalytics meta where GStreamer has it. */
#pragma once

#include <npu/gst.h>

#include "runtime/kernels/image.h"

/* One detection, as both kinds of meta state it. */
typedef struct {
  const NpuDetection *detection;
  gint parent;     /* the index of the detection that holds it, or -1 */
  NpuRect rect;    /* from the buffer's corner */
  gint id;         /* the same in both kinds */
  gpointer region; /* another element's ROI meta that it stands for, whose id it has; or NULL */
} NpuExported;

typedef struct {
  GstBuffer *buffer;
  const NpuResult *result; /* may be NULL */
  NpuRect picture;         /* the part of the buffer that the result's pixels count from */
  GArray *detections;      /* NpuExported, each after its parent */
  GHashTable *taken;       /* the ids that other elements' metas have */
} NpuExport;

/* Replaces what an earlier call put on the writable @buffer; a NULL @result only removes that.
 * Other elements' metas stay. */
void npu_export(GstBuffer *buffer, const NpuResult *result, NpuRect picture);
