#include "runtime/model/big-cores.h"

/* The scheduler's measure of a core's speed; 0 where the kernel gives none. */
static guint64 read_capacity(const gchar *folder, guint id) {
  g_autofree gchar *path = g_strdup_printf("%s/cpu%u/cpu_capacity", folder, id), *text = NULL;

  return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoull(text, NULL, 10) : 0;
}

gboolean npu_drop_little_cores(cpu_set_t *set, const gchar *folder) {
  guint64 capacities[CPU_SETSIZE], greatest = 0;
  gint before = CPU_COUNT(set);

  for (guint id = 0; id < CPU_SETSIZE; id++) {
    capacities[id] = CPU_ISSET(id, set) ? read_capacity(folder, id) : 0;
    greatest = MAX(greatest, capacities[id]);
  }
  /* Little cores have about half of a big one's capacity, and middle ones over three quarters. */
  for (guint id = 0; id < CPU_SETSIZE; id++) {
    if (capacities[id] * 3 < greatest * 2)
      CPU_CLR(id, set);
  }
  return CPU_COUNT(set) < before;
}
