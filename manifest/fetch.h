/* Models that a manifest names by URL. */
#pragma once

#include "runtime/base/private.h"

typedef struct {
  guint64 max_bytes;
  guint timeout_s; /* to connect, and for a transfer that stalls */
} NpuFetchLimits;

#define NPU_FETCH_LIMITS ((NpuFetchLimits){G_GUINT64_CONSTANT(16) << 30, 30})

/* The path, in the user's cache, of the file with the checksum @sha256 (64 lowercase digits). It is
 * downloaded from @url unless it is there and intact. Processes may call this at once. */
NPU_PRIVATE gchar *npu_fetch(const gchar *url, const gchar *sha256, NpuFetchLimits limits,
                             GError **error);

/* NULL if the file cannot be read. */
gchar *npu_file_sha256(const gchar *path);
