/* Reads a tar archive from start to end. Messages do not name the file. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <npu/api.h>

typedef struct {
  struct archive *archive;
  gint fd;
} NpuTar;

/* The file may be compressed with gzip, and one that is no archive reads as a single
 * member in ARCHIVE_FORMAT_RAW. */
NpuTar *npu_tar_open(const gchar *path, GError **error);
void npu_tar_free(NpuTar *self);

/* The next member. NULL with no error is the end. */
struct archive_entry *npu_tar_next(NpuTar *self, GError **error);

/* The member, as far as its first @most bytes. */
GString *npu_tar_read_start(NpuTar *self, gsize most, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuTar, npu_tar_free)
