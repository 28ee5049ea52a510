/* On a tensor buffer: the frame that it was made from, and how. */
#pragma once

#include <gst/gst.h>

#include "runtime/preprocess-meta.h"

typedef struct {
  GstMeta meta;
  GstBuffer *frame;
  NpuPreprocessMeta preprocess;
} NpuSourceMeta;

/* Adds a reference to @frame. */
void npu_source_meta_add(GstBuffer *tensors, GstBuffer *frame, const NpuPreprocessMeta *preprocess);

/* NULL for tensors that came from no frame. */
const NpuSourceMeta *npu_source_meta_get(GstBuffer *tensors);
