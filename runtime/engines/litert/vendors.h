/* The libraries through which LiteRT reaches each vendor's NPU. */
#pragma once

#include <glib.h>

typedef struct {
  gchar *name;     /* in lower case, such as "qualcomm" */
  gchar *dispatch; /* the library that runs a compiled model */
  gchar *compiler; /* the same vendor's compiler plugin, or NULL */
  gchar *problem;  /* why it cannot be used, or NULL */
} NpuLiteRtVendor;

/* The vendors whose dispatch libraries are on the search path or in LiteRT's wheel.
 * Returns: (transfer full) (element-type NpuLiteRtVendor) */
GPtrArray *npu_litert_list_vendors(void);
