/* Which parts of a frame a model runs on. */
#pragma once

#include <npu/result.h>

#include "runtime/preprocess/meta.h"

#define NPU_MAX_REGIONS 4096

typedef enum {
  NPU_REGION_FRAME,
  NPU_REGION_DETECTION,
  NPU_REGION_FIXED,
  NPU_REGION_SLICE,
} NpuRegionKind;

typedef struct {
  NpuRegionKind kind;
  NpuRect rect;
  guint index;   /* among the fixed regions, or in npu_result_flatten() of the earlier result */
  NpuCut cut;    /* if it has a width, the model sees this in place of @rect */
  gpointer data; /* the caller's, which each piece of the region has too */
} NpuRegion;

/* Reads "X,Y,WIDTH,HEIGHT;..." into an array of NpuRect. */
GArray *npu_regions_parse(const gchar *text, GError **error);

/* These append NpuRegions, clipped to @area, to @regions. */

/* The outermost detections whose sides are at least @min_size. With @labels, which may be NULL,
 * those of any depth that have one of them. */
void npu_regions_add_detections(GArray *regions, NpuRect area, const NpuResult *earlier,
                                const gchar *const *labels, guint min_size);

/* Fails for one that lies wholly outside. */
gboolean npu_regions_add_fixed(GArray *regions, NpuRect area, const GArray *fixed, GError **error);

/* Evenly spread squares of @size that overlap by at least that fraction, and then all of @area, for
 * objects larger than a slice. */
gboolean npu_regions_add_slices(GArray *regions, NpuRect area, guint size, gdouble overlap,
                                GError **error);
