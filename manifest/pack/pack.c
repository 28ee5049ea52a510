/* Opens a pack, and accounts for each of its bytes. */
#include "config.h"

#include "manifest/pack/pack.h"

#include <string.h>

#include "manifest/yaml/text.h"

#define U64 "%" G_GUINT64_FORMAT
#define END_BYTES 1024
#define MAX_END_BYTES 20480 /* tar pads an archive to a record of 10240 bytes */
#define HINT "\nhint: copy or download the pack again"

static gboolean refuse(GError **error, const gchar *file, const gchar *format, ...)
    G_GNUC_PRINTF(3, 4);

static gboolean refuse(GError **error, const gchar *file, const gchar *format, ...) {
  va_list args;

  va_start(args, format);
  g_autofree gchar *fault = g_strdup_vprintf(format, args);
  va_end(args);
  return npu_fail(error, NPU_ERROR_INVALID, "section \"%s\" %s" HINT, file, fault);
}

#if HAVE_ARCHIVE

#include <archive.h>
#include <archive_entry.h>

typedef struct {
  struct archive *archive;
  GBytes *bytes;
  guint64 offset, size; /* of the member in hand */
} Walk;

static gboolean is_zero(const Walk *self, guint64 start, guint64 end) {
  const guint8 *data = g_bytes_get_data(self->bytes, NULL);

  while (start < end && data[start] == 0)
    start++;
  return start == end;
}

static guint64 padded_end(const Walk *self) {
  return (self->offset + self->size + NPU_TAR_BLOCK - 1) / NPU_TAR_BLOCK * NPU_TAR_BLOCK;
}

/* Steps to the next member, which must be the plain file @file, right after one header. */
static gboolean expect_member(Walk *self, const gchar *file, GError **error) {
  guint64 total = g_bytes_get_size(self->bytes);
  struct archive_entry *entry;

  self->offset = padded_end(self) + NPU_TAR_BLOCK;
  if (self->offset > total)
    return refuse(error, file, "is missing: the pack is truncated at byte " U64, total);
  if (archive_read_next_header(self->archive, &entry) != ARCHIVE_OK ||
      (guint64)archive_filter_bytes(self->archive, 0) != self->offset)
    return refuse(error, file, "is missing, or its header has been altered");
  if (g_strcmp0(archive_entry_pathname(entry), file) != 0) {
    g_autofree gchar *found = npu_text_printable(archive_entry_pathname(entry));

    return refuse(error, file, "is missing: \"%s\" is in its place", found);
  }
  if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
    return refuse(error, file, "is not a plain file");
  self->size = archive_entry_size(entry);
  if (self->size > total || padded_end(self) > total)
    return refuse(error, file, "is truncated: it ends at byte " U64 ", but the pack has " U64,
                  padded_end(self), total);
  return is_zero(self, self->offset + self->size, padded_end(self)) ||
         refuse(error, file, "has been altered: its padding is not zeros");
}

static GBytes *take_text(Walk *self, const gchar *file, GError **error) {
  if (!expect_member(self, file, error))
    return NULL;
  if (self->size <= NPU_MAX_TEXT_BYTES)
    return g_bytes_new_from_bytes(self->bytes, self->offset, self->size);
  refuse(error, file, "is larger than %zu MiB, the limit", NPU_MAX_TEXT_BYTES >> 20);
  return NULL;
}

static gboolean read_index(NpuPack *pack, GError **error) {
  gsize length, sums_length;
  const gchar *text = g_bytes_get_data(pack->index_text, &length);
  const gchar *sums = g_bytes_get_data(pack->sums_text, &sums_length);
  g_autofree gchar *sum = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, pack->index_text);

  if (sums_length < strlen(sum) || memcmp(sums, sum, strlen(sum)) != 0) {
    refuse(error, NPU_PACK_INDEX, "or its checksum in \"" NPU_PACK_SUMS "\" has been altered");
    return FALSE;
  }
  if (!npu_pack_index_parse(&pack->index, NPU_PACK_INDEX, text ? text : "", length, error))
    return FALSE;

  g_autofree gchar *expected = npu_pack_index_list_sums(&pack->index, text, length);
  return (sums_length == strlen(expected) && memcmp(sums, expected, sums_length) == 0) ||
         refuse(error, NPU_PACK_SUMS, "has been altered: it disagrees with the index");
}

static void share_offsets(const NpuPackIndex *index, GHashTable *files) {
  for (const NpuPackModel *const *model = index->models; *model; model++) {
    for (const NpuPackSection *const *section = (*model)->sections; *section; section++) {
      const NpuPackSection *first = g_hash_table_lookup(files, (*section)->file);

      ((NpuPackSection *)*section)->offset = first->offset;
    }
  }
}

static gboolean find_sections(Walk *self, const NpuPackIndex *index, GError **error) {
  g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
  guint64 total = g_bytes_get_size(self->bytes);
  const gchar *last = NPU_PACK_SUMS;

  for (guint i = 0; i < index->files->len; i++) {
    NpuPackSection *section = index->files->pdata[i];

    last = section->file;
    if (!expect_member(self, last, error))
      return FALSE;
    if (self->size != section->size)
      return refuse(error, last, "has been altered: it has " U64 " bytes, not " U64, self->size,
                    section->size);
    section->offset = self->offset;
    g_hash_table_insert(files, (gpointer)last, section);
  }
  share_offsets(index, files);
  if (total - padded_end(self) < END_BYTES)
    return refuse(error, last, "is not followed by the archive's end: the pack is truncated");
  if (total - padded_end(self) > MAX_END_BYTES || total % NPU_TAR_BLOCK != 0 ||
      !is_zero(self, padded_end(self), total))
    return refuse(error, last, "is followed by bytes that the index does not list");
  return TRUE;
}

static gboolean read_archive(NpuPack *pack, GError **error) {
  Walk walk = {archive_read_new(), pack->bytes};

  archive_read_support_format_tar(walk.archive);
  gboolean sound = (archive_read_open_memory(walk.archive, g_bytes_get_data(pack->bytes, NULL),
                                             g_bytes_get_size(pack->bytes)) == ARCHIVE_OK ||
                    refuse(error, NPU_PACK_INDEX, "has a truncated or altered header")) &&
                   (pack->index_text = take_text(&walk, NPU_PACK_INDEX, error)) &&
                   (pack->sums_text = take_text(&walk, NPU_PACK_SUMS, error)) &&
                   read_index(pack, error) && find_sections(&walk, &pack->index, error);
  archive_read_free(walk.archive);
  return sound;
}

#else

static gboolean read_archive(NpuPack *pack, GError **error) {
  return npu_fail(error, NPU_ERROR_UNSUPPORTED, "this build has no libarchive, so reads no packs");
}

#endif

NpuPack *npu_pack_open(const gchar *path, GError **error) {
  g_return_val_if_fail(path, NULL);

  NpuPack *pack = g_new0(NpuPack, 1);
  pack->path = npu_text_printable(path);
  pack->bytes = npu_pack_map_file(path, error);
  if (pack->bytes && !npu_pack_has_mark(pack->bytes))
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "this is not a pack\nhint: \"gst-npu pack MANIFEST -o FILE\" makes one");
  else if (pack->bytes && read_archive(pack, error))
    return pack;
  g_prefix_error(error, "%s: ", pack->path);
  npu_pack_free(pack);
  return NULL;
}

void npu_pack_free(NpuPack *pack) {
  if (!pack)
    return;
  npu_pack_index_clear(&pack->index);
  g_bytes_unref(pack->sums_text);
  g_bytes_unref(pack->index_text);
  g_bytes_unref(pack->bytes);
  g_free(pack->path);
  g_free(pack);
}

const gchar *npu_pack_get_name(const NpuPack *pack) {
  return pack->index.name;
}

const NpuPackModel *const *npu_pack_get_models(const NpuPack *pack) {
  return pack->index.models;
}

const NpuPackModel *npu_pack_find_model(const NpuPack *pack, const gchar *name, GError **error) {
  const NpuPackModel *const *models = pack->index.models;
  g_autoptr(GString) names = g_string_new(NULL);

  for (guint i = 0; models[i]; i++) {
    if (name ? g_str_equal(models[i]->name, name) : i == 0 && !models[1])
      return models[i];
    g_string_append_printf(names, "%s\"%s\"", i > 0 ? ", " : "", models[i]->name);
  }
  if (name)
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "%s has no model \"%s\"\nhint: it holds %s",
                pack->path, name, names->str);
  else
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "%s holds several models: %s\nhint: name one, as in %s#MODEL", pack->path,
                names->str, pack->path);
  return NULL;
}

GBytes *npu_pack_read_section(const NpuPack *pack, const NpuPackSection *section, GError **error) {
  g_autoptr(GBytes) bytes = g_bytes_new_from_bytes(pack->bytes, section->offset, section->size);
  g_autofree gchar *sum = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);

  if (g_str_equal(sum, section->sha256))
    return g_steal_pointer(&bytes);
  refuse(error, section->file, "has been altered: its SHA-256 checksum is %s, not %s", sum,
         section->sha256);
  g_prefix_error(error, "%s: ", pack->path);
  return NULL;
}
