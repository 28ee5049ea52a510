#include "tools/import/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/private.h"

#define BLOCK_BYTES 65536

static gboolean fail(const NpuTar *self, GError **error) {
  const gchar *reason = archive_error_string(self->archive);

  return npu_fail(error, NPU_ERROR_INVALID,
                  "the file is cut short or damaged (%s)\nhint: copy or download it again",
                  reason ? reason : "no reason given");
}

/* A pipe that nobody writes must not block the opening. */
static gint open_file(const gchar *path, GError **error) {
  gint fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  gint fault = errno;
  struct stat status;

  if (fd >= 0 && fstat(fd, &status) == 0 && !S_ISDIR(status.st_mode)) {
    fcntl(fd, F_SETFL, 0);
    return fd;
  }
  if (fd >= 0) {
    fault = EISDIR;
    close(fd);
  }
  g_set_error(error, NPU_ERROR, fault == ENOENT ? NPU_ERROR_NOT_FOUND : NPU_ERROR_IO,
              "cannot be read: %s", g_strerror(fault));
  return -1;
}

NpuTar *npu_tar_open(const gchar *path, GError **error) {
  gint fd = open_file(path, error);

  if (fd < 0)
    return NULL;

  NpuTar *self = g_new(NpuTar, 1);
  *self = (NpuTar){archive_read_new(), fd};
  archive_read_support_format_tar(self->archive);
  archive_read_support_filter_gzip(self->archive);
  archive_read_support_format_raw(self->archive);
  archive_read_support_format_empty(self->archive);
  if (archive_read_open_fd(self->archive, self->fd, BLOCK_BYTES) == ARCHIVE_OK)
    return self;
  fail(self, error);
  npu_tar_free(self);
  return NULL;
}

void npu_tar_free(NpuTar *self) {
  archive_read_free(self->archive);
  close(self->fd);
  g_free(self);
}

struct archive_entry *npu_tar_next(NpuTar *self, GError **error) {
  struct archive_entry *entry;
  gint status = archive_read_next_header(self->archive, &entry);

  /* A warning is about a name that the locale cannot spell. */
  if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
    return entry;
  if (status != ARCHIVE_EOF)
    fail(self, error);
  return NULL;
}

static gssize read_block(NpuTar *self, gpointer data, gsize size, GError **error) {
  gssize count = archive_read_data(self->archive, data, size);

  return count >= 0 || fail(self, error) ? count : -1;
}

GString *npu_tar_read_start(NpuTar *self, gsize most, GError **error) {
  g_autoptr(GString) bytes = g_string_new(NULL);
  gchar block[16384];
  gssize count;

  while ((count = read_block(self, block, MIN(sizeof block, most - bytes->len), error)) > 0)
    g_string_append_len(bytes, block, count);
  return count == 0 ? g_steal_pointer(&bytes) : NULL;
}
