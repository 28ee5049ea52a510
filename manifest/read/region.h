/* The key "region" of a preprocess: how a detection becomes the picture. */
#pragma once

#include "manifest/read/reader.h"

/* @node may be NULL. */
void npu_region_read(const NpuNode *node, NpuRegionShape *shape);

/* Checks the places of fit-keypoints against an input of that size. */
gboolean npu_region_check_places(const NpuNode *node, const NpuRegionShape *shape, gint64 width,
                                 gint64 height);
