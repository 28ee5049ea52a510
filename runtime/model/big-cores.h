/* Processors whose cores differ in speed. */
#pragma once

#include <glib.h>
#include <sched.h>

/* Takes the cores out of @set that are much slower than its fastest, and says if there were any.
 * @folder is where sysfs describes the cores. */
gboolean npu_drop_little_cores(cpu_set_t *set, const gchar *folder);
