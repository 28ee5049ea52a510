/* Marks what libnpu exports for this project's own plugin, engines and command. No installed
 * header declares such a symbol, and it may change in any release. */
#pragma once

#include <npu/api.h>

#define NPU_PRIVATE NPU_API

/* Sets @error in the NPU_ERROR domain and returns FALSE. */
#define npu_fail(error, code, ...) (g_set_error((error), NPU_ERROR, (code), __VA_ARGS__), FALSE)
