#include "gst/events/album.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gst/events/event.h"
#include "runtime/base/text.h"

/* TIME_SOURCE_NAME_TYPE_LABEL_ID.jpg, which sorts by age and fits in 255 bytes. */
#define NAME_PATTERN "^\\d{8}T\\d{6}\\.\\d{3}Z(_[^_]*){5,}\\.jpg$"
#define MAX_PART_BYTES 40

/* A file takes whole blocks of the disk. */
#define BLOCK_BYTES 4096

struct NpuAlbum {
  gchar *folder;
  guint n_users; /* guarded by the lock of the table */

  GMutex lock;
  GTree *files; /* from each name to its blocks */
  guint64 n_blocks, max_blocks;
};

G_LOCK_DEFINE_STATIC(albums);
static GHashTable *albums;

static gsize count_blocks(gsize bytes) {
  return MAX((bytes + BLOCK_BYTES - 1) / BLOCK_BYTES, 1);
}

static gint compare_names(gconstpointer a, gconstpointer b, gpointer unused) {
  return strcmp(a, b);
}

static void remember(NpuAlbum *self, const gchar *name, gsize bytes) {
  self->n_blocks -= GPOINTER_TO_SIZE(g_tree_lookup(self->files, name));
  self->n_blocks += count_blocks(bytes);
  g_tree_insert(self->files, g_strdup(name), GSIZE_TO_POINTER(count_blocks(bytes)));
}

static NpuAlbum *album_new(const gchar *folder) {
  g_autoptr(GRegex) ours = g_regex_new(NAME_PATTERN, G_REGEX_RAW, 0, NULL);
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  NpuAlbum *self = g_new0(NpuAlbum, 1);

  self->folder = g_strdup(folder);
  self->files = g_tree_new_full(compare_names, NULL, g_free, NULL);
  g_mutex_init(&self->lock);
  for (const gchar *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree gchar *path = g_build_filename(folder, name, NULL);
    struct stat info;

    if (g_regex_match(ours, name, 0, NULL) && lstat(path, &info) == 0 && S_ISREG(info.st_mode))
      remember(self, name, info.st_size);
  }
  return self;
}

NpuAlbum *npu_album_open(const gchar *folder, guint64 max_bytes, GError **error) {
  g_autofree gchar *real =
      g_mkdir_with_parents(folder, 0750) == 0 && access(folder, R_OK | W_OK | X_OK) == 0
          ? realpath(folder, NULL)
          : NULL;

  if (!real) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "cannot keep snapshots in %s: %s", folder,
                g_strerror(errno));
    return NULL;
  }
  G_LOCK(albums);
  if (!albums)
    albums = g_hash_table_new(g_str_hash, g_str_equal);

  NpuAlbum *self = g_hash_table_lookup(albums, real);
  if (!self) {
    self = album_new(real);
    g_hash_table_insert(albums, self->folder, self);
  }
  self->n_users++;
  G_UNLOCK(albums);
  g_mutex_lock(&self->lock);
  self->max_blocks = max_bytes / BLOCK_BYTES;
  g_mutex_unlock(&self->lock);
  return self;
}

void npu_album_close(NpuAlbum *self) {
  G_LOCK(albums);
  if (--self->n_users == 0) {
    g_hash_table_remove(albums, self->folder);
    g_tree_unref(self->files);
    g_mutex_clear(&self->lock);
    g_free(self->folder);
    g_free(self);
  }
  G_UNLOCK(albums);
}

static gboolean make_room(NpuAlbum *self, gsize bytes, GError **error) {
  if (count_blocks(bytes) > self->max_blocks)
    return npu_fail(error, NPU_ERROR_LIMIT, "a picture of %zu bytes is over the folder's limit",
                    bytes);
  while (self->n_blocks + count_blocks(bytes) > self->max_blocks) {
    GTreeNode *oldest = g_tree_node_first(self->files);
    g_autofree gchar *path = g_build_filename(self->folder, g_tree_node_key(oldest), NULL);

    if (unlink(path) != 0 && errno != ENOENT)
      return npu_fail(error, NPU_ERROR_IO, "cannot delete %s: %s", path, g_strerror(errno));
    self->n_blocks -= GPOINTER_TO_SIZE(g_tree_node_value(oldest));
    g_tree_remove(self->files, g_tree_node_key(oldest));
  }
  return TRUE;
}

static gchar *make_name(gint64 utc, const gchar *source, GVariant *event) {
  g_autofree gchar *time = npu_text_from_utc(utc);
  const gchar *parts[] = {source, npu_event_get_text(event, "name"),
                          npu_event_get_text(event, "type"), npu_event_get_text(event, "label"),
                          npu_event_get_text(event, "id")};
  GString *name = g_string_new(time);

  g_string_replace(name, "-", "", 0);
  g_string_replace(name, ":", "", 0);
  for (guint i = 0; i < G_N_ELEMENTS(parts); i++) {
    g_autofree gchar *part = npu_text_escape(parts[i], MAX_PART_BYTES);

    g_string_append_printf(name, "_%s", part);
  }
  return g_string_free(g_string_append(name, ".jpg"), FALSE);
}

gchar *npu_album_add(NpuAlbum *self, GBytes *jpeg, gint64 utc, const gchar *source, GVariant *event,
                     GError **error) {
  g_autofree gchar *name = make_name(utc, source, event);
  g_autofree gchar *path = g_build_filename(self->folder, name, NULL);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  gsize size;
  const gchar *bytes = g_bytes_get_data(jpeg, &size);

  /* Someone may have cleared the snapshots away by deleting the folder. */
  g_mkdir_with_parents(self->folder, 0750);
  if (!make_room(self, size, error) ||
      !g_file_set_contents_full(path, bytes, (gssize)size,
                                G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                0640, error))
    return NULL;
  remember(self, name, size);
  return g_steal_pointer(&name);
}
