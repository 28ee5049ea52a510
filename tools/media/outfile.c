#include "tools/media/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/media/interrupt.h"

#define POLL_INTERVAL_MS 100
#define PATIENCE_MS 2000

struct Outfile {
  gchar *name;
  gchar *path;    /* with links followed */
  gchar *partial; /* the file that is being written, if it is ours to remove */
  int fd;
  OutfileMode mode;
  gboolean may_block; /* it is not a regular file */
  off_t size;         /* of the writes that were whole */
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

  if (fd >= 0 && old)
    fchmod(fd, old->st_mode & 0777);
  self->partial = fd >= 0 ? g_steal_pointer(&partial) : NULL;
  return fd;
}

static int open_output(Outfile *self, const gchar *path) {
  struct stat info;
  gboolean exists = stat(path, &info) == 0;

  if (g_str_equal(path, "-") || (exists && is_standard_output(&info)))
    return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  if (exists && !S_ISREG(info.st_mode))
    return open(path, O_WRONLY | O_CLOEXEC);
  if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
    return -1;
  self->path = exists ? realpath(path, NULL) : g_strdup(path);
  return self->path ? open_beside(self, exists ? &info : NULL) : -1;
}

Outfile *outfile_new(const gchar *path, OutfileMode mode, GError **error) {
  Outfile *self = g_new0(Outfile, 1);
  struct stat info;

  self->name = g_strdup(g_str_equal(path, "-") ? "to standard output" : path);
  self->mode = mode;
  self->fd = open_output(self, path);
  if (self->fd >= 0 && fstat(self->fd, &info) == 0) {
    self->may_block = !S_ISREG(info.st_mode);
    return self;
  }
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

static gboolean wait_for_room(const Outfile *self) {
  for (gint waited = 0; waited < PATIENCE_MS; waited += interrupt_has_come() ? POLL_INTERVAL_MS : 0)
    if (g_poll(&(GPollFD){self->fd, G_IO_OUT}, 1, POLL_INTERVAL_MS) > 0)
      return TRUE;
  errno = ETIMEDOUT;
  return FALSE;
}

/* A pipe that has room takes PIPE_BUF bytes without blocking. */
static gboolean write_all(const Outfile *self, const guint8 *data, gsize size) {
  for (gsize done = 0; done < size;) {
    if (self->may_block && !wait_for_room(self))
      return FALSE;

    gssize written =
        write(self->fd, data + done, MIN(size - done, self->may_block ? PIPE_BUF : size));
    if (written >= 0)
      done += written;
    else if (errno != EAGAIN && errno != EINTR)
      return FALSE;
  }
  return TRUE;
}

static gboolean appear(Outfile *self, GError **error) {
  if (self->partial && rename(self->partial, self->path) != 0)
    return fail(self, error);
  g_clear_pointer(&self->partial, g_free);
  return TRUE;
}

gboolean outfile_reveal(Outfile *self, GError **error) {
  return self->mode == OUTFILE_WHOLE || !self->partial || lseek(self->fd, 0, SEEK_CUR) == 0 ||
         appear(self, error);
}

gboolean outfile_write(Outfile *self, gconstpointer data, gsize size, GError **error) {
  if (write_all(self, data, size)) {
    self->size += (off_t)size;
    return outfile_reveal(self, error);
  }
  fail(self, error);
  if (self->path && ftruncate(self->fd, self->size) == 0)
    lseek(self->fd, self->size, SEEK_SET);
  return FALSE;
}

gboolean outfile_commit(Outfile *self, GError **error) {
  return (!self->path || fsync(self->fd) == 0 || fail(self, error)) && appear(self, error);
}
