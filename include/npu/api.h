/* Symbol visibility and the error domain. */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

#define NPU_API __attribute__((visibility("default")))

#define NPU_ERROR (npu_error_quark())

/* An error's message names the cause. It may span lines, and end in one that starts "hint: ". */
typedef enum {
  NPU_ERROR_FAILED,
  NPU_ERROR_INVALID,     /* an argument, tensor, table or file is wrong */
  NPU_ERROR_UNSUPPORTED, /* valid, but beyond this build, engine or machine */
  NPU_ERROR_NOT_FOUND,   /* a file, engine or device is absent */
  NPU_ERROR_IO,
  NPU_ERROR_LIMIT,  /* a stated limit was passed, or memory ran out */
  NPU_ERROR_STATE,  /* the call came in the wrong order */
  NPU_ERROR_ENGINE, /* the engine or its device failed */
  NPU_ERROR_TIMED_OUT,
  NPU_ERROR_CANCELLED,
} NpuError;

NPU_API GQuark npu_error_quark(void);

G_END_DECLS
