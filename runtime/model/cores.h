/* Which processors a model runs on. */
#pragma once

#include <npu/model.h>
#include <sched.h>

#include "runtime/base/private.h"

typedef struct {
  NpuCoreMode mode;
  gboolean pinned;   /* the user chose them */
  gboolean confined; /* threads are kept on them: they are pinned, or are the big cores */
  guint n_usable;    /* how many of them can be busy at once */
  guint n_ids;
  guint ids[CPU_SETSIZE];
} NpuCores;

/* With no @ids, takes all that the process may use but little cores. Changes nothing if it fails.
 */
gboolean npu_cores_choose(NpuCores *cores, NpuCoreMode mode, const guint *ids, guint n_ids,
                          GError **error);
/* The same from the options' words, such as "global" and "0,2-3"; either may be NULL. */
gboolean npu_cores_parse(NpuCores *cores, const gchar *mode, const gchar *list, GError **error);

/* Keeps the calling thread on the cores; if the user chose them, on the one for @lane. */
void npu_cores_pin(const NpuCores *cores, guint lane);
void npu_cores_pin_all(const NpuCores *cores);

/* The process's CPU quota in whole cores, rounded up; G_MAXUINT if it has none. @membership is the
 * text of /proc/self/cgroup, and @root is where control groups are mounted. */
NPU_PRIVATE guint npu_cores_read_quota(const gchar *membership, const gchar *root);
