/* The pool that libav's decoders are offered, so that no frame is copied on its way out of them. */
#pragma once

#include <gst/gst.h>

GstBufferPool *npu_libav_pool_new(void);
