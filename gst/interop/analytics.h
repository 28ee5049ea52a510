/* Results as GstAnalytics meta, which GStreamer has from 1.24. */
#pragma once

#include "gst/interop/export.h"

/* Notes the ids of other elements' entries as taken. */
void npu_analytics_prepare(NpuExport *export);

/* Replaces our entries. Other elements' keep their ids, and their relations to our detections. */
void npu_analytics_write(const NpuExport *export);
