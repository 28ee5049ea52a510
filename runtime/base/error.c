#include <npu/api.h>

GQuark npu_error_quark(void) {
  return g_quark_from_static_string("npu-error-quark");
}
