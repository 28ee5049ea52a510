#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static gchar *scratch;
static guint n_accepted;

GPtrArray *fuzz_list_targets(void) {
  const FuzzTarget *groups[] = {fuzz_manifest_targets, fuzz_file_targets, fuzz_site_targets,
                                fuzz_tensor_targets};
  GPtrArray *targets = g_ptr_array_new();

  for (guint i = 0; i < G_N_ELEMENTS(groups); i++) {
    for (const FuzzTarget *target = groups[i]; target->name; target++)
      g_ptr_array_add(targets, (gpointer)target);
  }
  return targets;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
  return remove(path);
}

void fuzz_remove(const gchar *path) {
  nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void end(void) {
  fuzz_remove(scratch);
}

static GBytes *read_file(const gchar *folder, const gchar *name) {
  g_autofree gchar *path = g_build_filename(folder, name, NULL);
  gchar *data;
  gsize size;

  if (!g_file_get_contents(path, &data, &size, NULL))
    g_error("cannot read %s", path);
  return g_bytes_new_take(data, size);
}

const gchar *fuzz_write(const gchar *name, gconstpointer data, gsize size) {
  gint fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

  if (fd < 0 || write(fd, data, size) != (gssize)size || ftruncate(fd, (off_t)size) != 0)
    g_error("cannot write %s", name);
  close(fd);
  return name;
}

void fuzz_begin(void) {
  g_autoptr(GDir) fixtures = g_dir_open(FIXTURES, 0, NULL);
  const gchar *name;

  g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  scratch = g_dir_make_tmp("npu-fuzz-XXXXXX", NULL);
  if (!fixtures || !scratch || chdir(scratch) != 0 || atexit(end) != 0)
    g_error("cannot copy the fixtures to a scratch folder");
  g_setenv("XDG_CACHE_HOME", scratch, TRUE);
  while ((name = g_dir_read_name(fixtures))) {
    g_autoptr(GBytes) bytes = strchr(name, '.') ? read_file(FIXTURES, name) : NULL;

    if (bytes)
      fuzz_write(name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
  }
}

void fuzz_add_files(GPtrArray *seeds, const gchar *folder, const gchar *pattern) {
  g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
  const gchar *name;

  while (dir && (name = g_dir_read_name(dir))) {
    if (g_pattern_match_simple(pattern, name))
      g_ptr_array_add(seeds, read_file(folder, name));
  }
}

GPtrArray *fuzz_list_seeds(const FuzzTarget *target) {
  g_autofree gchar *folder = g_build_filename(SOURCE_ROOT, "tests/fuzz/seeds", target->name, NULL);
  GPtrArray *seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

  fuzz_add_files(seeds, folder, "*");
  if (target->make_seeds)
    target->make_seeds(seeds);
  return seeds;
}

void fuzz_accept(void) {
  n_accepted++;
}

guint fuzz_count_accepted(void) {
  return n_accepted;
}

gboolean fuzz_check(gboolean succeeded, GError **error) {
  if (succeeded && *error)
    g_error("a call succeeded, and also said: %s", (*error)->message);
  if (!succeeded && (!*error || !*(*error)->message))
    g_error("a call failed with no message");
  g_clear_error(error);
  return succeeded;
}

void fuzz_take(const guint8 **data, gsize *left, gpointer out, gsize size) {
  gsize count = MIN(size, *left);

  memset(out, 0, size);
  if (count > 0)
    memcpy(out, *data, count);
  *data += count;
  *left -= count;
}

gpointer fuzz_repeat(const guint8 *data, gsize left, gsize size) {
  guint8 *block = g_malloc0(size);

  for (gsize at = 0; left > 0 && at < size; at += left)
    memcpy(block + at, data, MIN(left, size - at));
  return block;
}
