/* The files of a plan, as they were when it was made. A plan whose table depends on the frame is
 * planned again at each new size, by which time its files may have been replaced or removed. */
#pragma once

#include "runtime/base/private.h"

typedef struct NpuSnapshot NpuSnapshot;

/* Reads the files at @paths, which are absolute, into memory. Plans of the same files share one
 * snapshot.
 * Returns: (transfer full) (nullable) */
NpuSnapshot *npu_snapshot_take(const gchar *const *paths, GError **error);
NpuSnapshot *npu_snapshot_ref(NpuSnapshot *self);
void npu_snapshot_unref(NpuSnapshot *self);

/* Leaves @root NULL while the files are as they were. Otherwise it is a temporary folder, kept by
 * the snapshot, that has the old contents of each file at the root followed by the file's path. */
gboolean npu_snapshot_restore(NpuSnapshot *self, const gchar **root, GError **error);
