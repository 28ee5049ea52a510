/* The parent of the elements that convert input i of their row to output i. */
#pragma once

#include "gst/stage/stage.h"
#include "runtime/tensor/converter.h"

typedef struct {
  GstNpuStage stage;
  NpuConverter *converters[SIMA_EV_MAX_IO];
} GstNpuConvert;

typedef struct {
  GstNpuStageClass parent_class;
} GstNpuConvertClass;

GType gst_npu_convert_get_type(void);
