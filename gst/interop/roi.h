/* Results as GstVideoRegionOfInterestMeta, in DL Streamer's conventions. */
#pragma once

#include "gst/interop/export.h"
#include "runtime/base/private.h"

/* Removes our regions, and our params from the others, whose ids it notes as taken. */
void npu_roi_prepare(NpuExport *export);

/* Finds the region of another element that @item stands for, and gives @item it and its id. */
gboolean npu_roi_find(const NpuExport *export, NpuExported *item);

/* One meta for each detection. One that stands for a region adds its later results to that. */
void npu_roi_write(const NpuExport *export);

/* GStreamer has just moved the regions of @from to @to, and left their params behind. This removes
 * ours, which could not be told from another element's later. */
void npu_roi_remove_moved(GstBuffer *to, GstBuffer *from);

/* Takes @result, which may be NULL, and gives it with other elements' regions as detections too.
 * @picture is the part of the buffer that its pixels count from. */
NPU_PRIVATE NpuResult *npu_roi_import(GstBuffer *buffer, NpuResult *result, NpuRect picture);
