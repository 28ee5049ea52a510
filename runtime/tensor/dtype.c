/* The types of tensors' elements. */
#include <npu/tensor.h>

#include "runtime/kernels/tiling.h"

gsize npu_dtype_size(guint32 dtype) {
  return npu_element_size(dtype);
}

const gchar *npu_dtype_name(guint32 dtype) {
  static const gchar *const names[] = {
      [SIMA_EV_DTYPE_INT8] = "int8",     [SIMA_EV_DTYPE_UINT8] = "uint8",
      [SIMA_EV_DTYPE_INT16] = "int16",   [SIMA_EV_DTYPE_UINT16] = "uint16",
      [SIMA_EV_DTYPE_INT32] = "int32",   [SIMA_EV_DTYPE_UINT32] = "uint32",
      [SIMA_EV_DTYPE_INT64] = "int64",   [SIMA_EV_DTYPE_BOOL] = "bool",
      [SIMA_EV_DTYPE_BF16] = "bfloat16", [SIMA_EV_DTYPE_FP16] = "float16",
      [SIMA_EV_DTYPE_FP32] = "float32",
  };

  return dtype < G_N_ELEMENTS(names) && names[dtype] ? names[dtype] : "invalid";
}

gboolean npu_dtype_is_float(guint32 dtype) {
  return dtype == SIMA_EV_DTYPE_BF16 || dtype == SIMA_EV_DTYPE_FP16 || dtype == SIMA_EV_DTYPE_FP32;
}
