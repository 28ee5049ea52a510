#include "manifest/snapshot.h"

#include <ftw.h>
#include <pthread.h>
#include <stdio.h>

#include "runtime/model/files.h"

#define MAX_OPEN_FOLDERS 16

struct NpuSnapshot {
  guint refs;
  gchar **paths;
  gchar *identity;
  GPtrArray *contents; /* a GBytes for each path, or NULL for a file that was absent */
  gchar *root;         /* NULL until a file changes */
};

/* It guards the list, and each snapshot's references and root. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GSList *snapshots;

static gchar *identify(const gchar *const *paths) {
  return npu_files_identify(paths, g_strv_length((gchar **)paths));
}

static gboolean read_files(GPtrArray *contents, const gchar *const *paths, GError **error) {
  for (; *paths; paths++) {
    g_autoptr(GError) cause = NULL;
    gchar *bytes = NULL;
    gsize size = 0;

    if (g_file_test(*paths, G_FILE_TEST_IS_REGULAR) &&
        !g_file_get_contents(*paths, &bytes, &size, &cause))
      return npu_fail(error, NPU_ERROR_IO, "%s", cause->message);
    g_ptr_array_add(contents, bytes ? g_bytes_new_take(bytes, size) : NULL);
  }
  return TRUE;
}

static NpuSnapshot *find_or_read(const gchar *const *paths, GError **error) {
  g_autoptr(GPtrArray) contents = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  g_autofree gchar *identity = identify(paths);
  NpuSnapshot *self;

  for (const GSList *link = snapshots; link; link = link->next) {
    self = link->data;
    if (g_str_equal(self->identity, identity) &&
        g_strv_equal((const gchar *const *)self->paths, paths))
      return self;
  }
  if (!read_files(contents, paths, error))
    return NULL;
  self = g_new0(NpuSnapshot, 1);
  self->paths = g_strdupv((gchar **)paths);
  self->identity = g_steal_pointer(&identity);
  self->contents = g_steal_pointer(&contents);
  snapshots = g_slist_prepend(snapshots, self);
  return self;
}

NpuSnapshot *npu_snapshot_take(const gchar *const *paths, GError **error) {
  pthread_mutex_lock(&lock);
  NpuSnapshot *self = find_or_read(paths, error);
  if (self)
    self->refs++;
  pthread_mutex_unlock(&lock);
  return self;
}

NpuSnapshot *npu_snapshot_ref(NpuSnapshot *self) {
  pthread_mutex_lock(&lock);
  self->refs++;
  pthread_mutex_unlock(&lock);
  return self;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  remove(path);
  return 0;
}

static void remove_folder(gchar *folder) {
  nftw(folder, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
  g_free(folder);
}

void npu_snapshot_unref(NpuSnapshot *self) {
  pthread_mutex_lock(&lock);
  gboolean last = --self->refs == 0;
  if (last)
    snapshots = g_slist_remove(snapshots, self);
  pthread_mutex_unlock(&lock);
  if (!last)
    return;
  g_clear_pointer(&self->root, remove_folder);
  g_ptr_array_unref(self->contents);
  g_free(self->identity);
  g_strfreev(self->paths);
  g_free(self);
}

static gboolean write_file(const gchar *root, const gchar *path, GBytes *bytes, GError **error) {
  g_autofree gchar *copy = g_build_filename(root, path, NULL);
  g_autofree gchar *folder = g_path_get_dirname(copy);

  g_mkdir_with_parents(folder, 0700);
  return g_file_set_contents_full(copy, g_bytes_get_data(bytes, NULL),
                                  (gssize)g_bytes_get_size(bytes), G_FILE_SET_CONTENTS_NONE, 0600,
                                  error);
}

static gboolean write_files(NpuSnapshot *self, GError **error) {
  g_autoptr(GError) cause = NULL;

  self->root = g_dir_make_tmp("gst-npu-XXXXXX", &cause);
  for (guint i = 0; !cause && self->paths[i]; i++) {
    if (self->contents->pdata[i])
      write_file(self->root, self->paths[i], self->contents->pdata[i], &cause);
  }
  if (cause) {
    g_clear_pointer(&self->root, remove_folder);
    return npu_fail(error, NPU_ERROR_IO,
                    "the model's files have changed, and their old contents cannot be put back: "
                    "%s\nhint: set TMPDIR to a folder that can be written",
                    cause->message);
  }
  g_debug("the files of a plan have changed, so their old contents are read from %s", self->root);
  return TRUE;
}

gboolean npu_snapshot_restore(NpuSnapshot *self, const gchar **root, GError **error) {
  g_autofree gchar *identity = identify((const gchar *const *)self->paths);

  pthread_mutex_lock(&lock);
  gboolean ok = self->root || g_str_equal(identity, self->identity) || write_files(self, error);
  *root = self->root;
  pthread_mutex_unlock(&lock);
  return ok;
}
