/* Writes a pack. No time, owner, permission or source path enters it. */
#include "config.h"

#include <string.h>

#include "tools/pack/draft-private.h"
#include "tools/pack/index-write.h"

#if HAVE_ARCHIVE

#include <archive.h>
#include <archive_entry.h>

typedef struct {
  struct archive *archive;
  NpuPackWriteFunc write;
  gpointer sink;
  GError *error;
} Writer;

/* A failure is kept from libarchive, which would not free all that it holds after one. */
static la_ssize_t pass_on(struct archive *archive, void *data, const void *bytes, size_t size) {
  Writer *self = data;

  if (!self->error)
    self->write(self->sink, bytes, size, &self->error);
  return (la_ssize_t)size;
}

static gboolean add_member(Writer *self, const gchar *file, const gchar *bytes, gsize size) {
  struct archive_entry *entry = archive_entry_new();

  archive_entry_set_pathname(entry, file);
  archive_entry_set_mode(entry, AE_IFREG | 0644);
  archive_entry_set_size(entry, (la_int64_t)size);

  gboolean written = archive_write_header(self->archive, entry) == ARCHIVE_OK;
  archive_entry_free(entry);
  for (la_ssize_t count = 0; written && size > 0; bytes += count, size -= count) {
    count = archive_write_data(self->archive, bytes, size);
    written = count > 0;
  }
  if (!written && !self->error)
    g_set_error(&self->error, NPU_ERROR, NPU_ERROR_LIMIT,
                "cannot pack \"%s\": %s\nhint: a file's name may have 100 bytes", file,
                archive_error_string(self->archive));
  return written;
}

static gboolean write_archive(const NpuPackDraft *draft, const NpuPackIndex *index,
                              const gchar *text, NpuPackWriteFunc write, gpointer sink,
                              GError **error) {
  g_autofree gchar *sums = npu_pack_index_list_sums(index, text, strlen(text));
  Writer writer = {archive_write_new(), write, sink};

  archive_write_set_format_ustar(writer.archive);
  archive_write_set_bytes_per_block(writer.archive, 0);

  gboolean written =
      archive_write_open(writer.archive, &writer, NULL, pass_on, NULL) == ARCHIVE_OK &&
      add_member(&writer, NPU_PACK_INDEX, text, strlen(text)) &&
      add_member(&writer, NPU_PACK_SUMS, sums, strlen(sums));
  for (guint i = 0; written && i < index->files->len; i++) {
    const NpuPackSection *section = index->files->pdata[i];
    GBytes *bytes = g_hash_table_lookup(draft->contents, section->file);

    written = add_member(&writer, section->file, g_bytes_get_data(bytes, NULL), section->size);
  }
  written = written && archive_write_close(writer.archive) == ARCHIVE_OK;
  archive_write_free(writer.archive);
  if (writer.error)
    g_propagate_error(error, writer.error);
  else if (!written)
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "libarchive could not write the pack");
  return written && !writer.error;
}

#else

static gboolean write_archive(const NpuPackDraft *draft, const NpuPackIndex *index,
                              const gchar *text, NpuPackWriteFunc write, gpointer sink,
                              GError **error) {
  return npu_fail(error, NPU_ERROR_UNSUPPORTED, "this build has no libarchive, so makes no packs");
}

#endif

gboolean npu_pack_draft_write(NpuPackDraft *self, const gchar *name, NpuPackWriteFunc write,
                              gpointer sink, GError **error) {
  const NpuPackModel *models[NPU_PACK_MAX_MODELS + 1] = {NULL};
  g_auto(NpuPackIndex) index = {0};

  g_return_val_if_fail(self->models->len > 0 && self->models->len <= NPU_PACK_MAX_MODELS, FALSE);
  for (guint i = 0; i < self->models->len; i++) {
    NpuModelDraft *draft = self->models->pdata[i];

    if (!npu_pack_finish_model(self->arena, draft, error))
      return FALSE;
    models[i] = &draft->facts;
  }

  /* Reading it back applies every limit that a reader will. */
  g_autofree gchar *text = npu_pack_index_print(name ? name : models[0]->name, models);
  return npu_pack_index_parse(&index, NPU_PACK_INDEX, text, strlen(text), error) &&
         write_archive(self, &index, text, write, sink, error);
}
