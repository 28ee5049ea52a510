#include "runtime/model/cores.h"

#include <unistd.h>

#include "runtime/model/big-cores.h"

/* The number that starts word @index of a file; 0 if there is none. */
static gint64 read_number(const gchar *folder, const gchar *name, guint index) {
  g_autofree gchar *path = g_build_filename(folder, name, NULL), *text = NULL;
  if (!g_file_get_contents(path, &text, NULL, NULL))
    return 0;
  g_auto(GStrv) words = g_strsplit(text, " ", -1);
  return index < g_strv_length(words) ? g_ascii_strtoll(words[index], NULL, 10) : 0;
}

static guint read_group_quota(const gchar *folder) {
  gint64 quota = read_number(folder, "cpu.max", 0), period = read_number(folder, "cpu.max", 1);
  if (period <= 0) {
    quota = read_number(folder, "cpu.cfs_quota_us", 0);
    period = read_number(folder, "cpu.cfs_period_us", 0);
  }
  return quota > 0 && period > 0 ? (guint)MIN((quota - 1) / period + 1, G_MAXINT) : G_MAXUINT;
}

guint npu_cores_read_quota(const gchar *membership, const gchar *root) {
  guint least = G_MAXUINT;
  g_auto(GStrv) lines = g_strsplit(membership, "\n", -1);
  for (gchar **line = lines; *line; line++) {
    g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
    if (g_strv_length(fields) != 3)
      continue;
    g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
    if (*controllers && !g_strv_contains((const gchar *const *)controllers, "cpu"))
      continue;
    /* Every group above the process's own limits it too. */
    for (gchar *end = fields[2] + strlen(fields[2]); end; end = strrchr(fields[2], '/')) {
      *end = '\0';
      g_autofree gchar *folder = g_build_filename(root, fields[1], fields[2], NULL);
      guint quota = read_group_quota(folder);
      least = MIN(least, quota);
    }
  }
  return least;
}

static guint process_quota(void) {
  g_autofree gchar *membership = NULL;
  return g_file_get_contents("/proc/self/cgroup", &membership, NULL, NULL)
             ? npu_cores_read_quota(membership, "/sys/fs/cgroup")
             : G_MAXUINT;
}

static void process_affinity(cpu_set_t *set) {
  if (sched_getaffinity(getpid(), sizeof *set, set) == 0)
    return;
  CPU_ZERO(set);
  for (guint id = 0; id < g_get_num_processors(); id++)
    CPU_SET(id, set);
}

static gboolean refuse_core(guint id, const cpu_set_t *allowed, GError **error) {
  g_autoptr(GString) list = g_string_new("");
  for (guint i = 0; i < CPU_SETSIZE; i++)
    if (CPU_ISSET(i, allowed))
      g_string_append_printf(list, "%s%u", list->len ? "," : "", i);
  return npu_fail(error, NPU_ERROR_NOT_FOUND, "this process may not run on core %u; it has %s", id,
                  list->str);
}

gboolean npu_cores_choose(NpuCores *cores, NpuCoreMode mode, const guint *ids, guint n_ids,
                          GError **error) {
  if ((guint)mode > NPU_CORES_GLOBAL)
    return npu_fail(error, NPU_ERROR_INVALID, "%d is not a core mode", mode);
  cpu_set_t allowed, chosen;
  process_affinity(&allowed);
  CPU_ZERO(&chosen);
  for (guint i = 0; i < n_ids; i++) {
    if (ids[i] >= CPU_SETSIZE || !CPU_ISSET(ids[i], &allowed))
      return refuse_core(ids[i], &allowed, error);
    CPU_SET(ids[i], &chosen);
  }

  *cores = (NpuCores){.mode = mode, .pinned = n_ids > 0};
  cores->confined = cores->pinned || npu_drop_little_cores(&allowed, "/sys/devices/system/cpu");
  for (guint id = 0; id < CPU_SETSIZE; id++)
    if (CPU_ISSET(id, n_ids ? &chosen : &allowed))
      cores->ids[cores->n_ids++] = id;
  guint quota = process_quota();
  cores->n_usable = MIN(cores->n_ids, quota);
  return TRUE;
}

static gboolean parse_range(gchar *text, GArray *ids) {
  g_auto(GStrv) ends = g_strsplit(g_strstrip(text), "-", 2);
  guint64 first, last;
  if (!ends[0] || !g_ascii_string_to_unsigned(ends[0], 10, 0, CPU_SETSIZE - 1, &first, NULL) ||
      !g_ascii_string_to_unsigned(ends[ends[1] != NULL], 10, first, CPU_SETSIZE - 1, &last, NULL))
    return FALSE;
  for (guint id = first; id <= last; id++)
    g_array_append_val(ids, id);
  return TRUE;
}

gboolean npu_cores_parse(NpuCores *cores, const gchar *mode, const gchar *list, GError **error) {
  static const gchar *const modes[] = {"single", "multi", "global"};
  guint index = 0;
  while (mode && index < G_N_ELEMENTS(modes) && g_ascii_strcasecmp(mode, modes[index]) != 0)
    index++;
  if (index == G_N_ELEMENTS(modes))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"core-mode\" is \"%s\", not single, multi or global", mode);

  g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(guint));
  g_auto(GStrv) ranges = g_strsplit(list ? list : "", ",", CPU_SETSIZE);
  for (gchar **range = ranges; *range; range++)
    if (!parse_range(*range, ids))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "option \"cores\" is \"%s\", not a list of processors such as 0,2-3", list);
  return npu_cores_choose(cores, index, (const guint *)ids->data, ids->len, error);
}

static void pin(const guint *ids, guint n_ids) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (guint i = 0; i < n_ids; i++)
    CPU_SET(ids[i], &set);
  sched_setaffinity(0, sizeof set, &set);
}

void npu_cores_pin(const NpuCores *cores, guint lane) {
  if (cores->pinned && cores->mode != NPU_CORES_GLOBAL)
    pin(&cores->ids[lane % cores->n_ids], 1);
  else
    npu_cores_pin_all(cores);
}

void npu_cores_pin_all(const NpuCores *cores) {
  if (cores->confined)
    pin(cores->ids, cores->n_ids);
}
