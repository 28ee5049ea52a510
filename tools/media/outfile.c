#include "tools/media/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "manifest/pack/pack.h"

struct Outfile {
  gchar *name;
  gchar *path;    /* with links followed */
  gchar *partial; /* the file that is being written, if it is ours to remove */
  int fd;
};

static gboolean fail(const Outfile *self, GError **error) {
  int number = errno;

  g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(number), "cannot write %s: %s",
              self->name, g_strerror(number));
  return FALSE;
}

static gboolean is_standard_output(const struct stat *info) {
  struct stat out;

  return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == info->st_dev &&
         out.st_ino == info->st_ino;
}

static int open_beside(Outfile *self, const struct stat *old) {
  g_autofree gchar *folder = g_path_get_dirname(self->path);
  g_autofree gchar *partial = g_build_filename(folder, ".gst-npu-XXXXXX", NULL);
  int fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0666);

  if (fd >= 0) {
    self->partial = g_steal_pointer(&partial);
    if (old)
      fchmod(fd, old->st_mode & 0777);
  }
  return fd;
}

static int open_output(Outfile *self, const gchar *path, OutfileMode mode) {
  struct stat info;
  gboolean exists = stat(path, &info) == 0;

  if (g_str_equal(path, "-") || (exists && is_standard_output(&info)))
    return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  if (exists && !S_ISREG(info.st_mode))
    return open(path, O_WRONLY | O_CLOEXEC);
  if (exists) {
    self->path = realpath(path, NULL);
    return self->path && access(path, W_OK) == 0 ? open_beside(self, &info) : -1;
  }
  if (errno != ENOENT)
    return -1;

  self->path = g_strdup(path);
  if (mode == OUTFILE_WHOLE)
    return open_beside(self, NULL);
  int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (fd >= 0)
    self->partial = g_strdup(path);
  return fd;
}

Outfile *outfile_new(const gchar *path, OutfileMode mode, GError **error) {
  Outfile *self = g_new0(Outfile, 1);

  self->name = g_strdup(g_str_equal(path, "-") ? "to standard output" : path);
  self->fd = open_output(self, path, mode);
  if (self->fd >= 0)
    return self;
  fail(self, error);
  outfile_free(self);
  return NULL;
}

void outfile_free(Outfile *self) {
  if (self->fd >= 0)
    close(self->fd);
  if (self->partial)
    unlink(self->partial);
  g_free(self->name);
  g_free(self->path);
  g_free(self->partial);
  g_free(self);
}

int outfile_get_fd(const Outfile *self) {
  return self->fd;
}

gboolean outfile_write(Outfile *self, gconstpointer data, gsize size, GError **error) {
  for (gsize done = 0; done < size;) {
    gssize written = write(self->fd, (const guint8 *)data + done, size - done);

    if (written >= 0)
      done += written;
    else if (errno == EAGAIN)
      g_poll(&(GPollFD){self->fd, G_IO_OUT}, 1, -1);
    else if (errno != EINTR)
      return fail(self, error);
  }
  return TRUE;
}

gboolean outfile_commit(Outfile *self, GError **error) {
  if (self->partial && (fsync(self->fd) != 0 || rename(self->partial, self->path) != 0))
    return fail(self, error);
  g_clear_pointer(&self->partial, g_free);
  return TRUE;
}

FileClaims *file_claims_new(void) {
  return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* NULL for what is not a regular file, and cannot become one. */
static gchar *identify(const gchar *path) {
  g_autofree gchar *folder = g_path_get_dirname(path);
  g_autofree gchar *name = g_path_get_basename(path);
  struct stat info;
  gboolean exists = stat(path, &info) == 0;

  if (exists ? !S_ISREG(info.st_mode) : stat(folder, &info) != 0)
    return NULL;
  return g_strdup_printf("%ju:%ju/%s", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino,
                         exists ? "" : name);
}

void file_claims_add(FileClaims *self, const gchar *path, const gchar *role) {
  g_autofree gchar *file = path ? npu_pack_find_file(path) : NULL;
  gchar *identity = file ? identify(file) : NULL;

  if (identity)
    g_hash_table_insert(self, identity, (gpointer)role);
}

gboolean file_claims_add_output(FileClaims *self, const gchar *path, GError **error) {
  g_autofree gchar *identity = identify(path);
  const gchar *role = identity ? g_hash_table_lookup(self, identity) : NULL;

  if (role)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "cannot write %s: it is also %s\nhint: choose another name or folder", path,
                    role);
  file_claims_add(self, path, "another output");
  return TRUE;
}
