#include "config.h"

#include "tools/import/source.h"

#include "manifest/yaml/text.h"

#if HAVE_ARCHIVE

#include "tools/import/tar.h"

static gboolean is_description(struct archive_entry *entry) {
  const gchar *path = archive_entry_pathname(entry);
  g_autofree gchar *name = g_path_get_basename(path ? path : "");

  /* macOS adds a "._" member beside each file. */
  return archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry) &&
         !g_str_has_prefix(name, "._") &&
         (g_str_equal(name, "mpk.json") || g_str_has_suffix(name, "_mpk.json"));
}

static gchar *read_text(NpuTar *tar, const gchar *name, GError **error) {
  g_autoptr(GString) bytes = npu_tar_read_start(tar, NPU_MAX_TEXT_BYTES + 1, error);

  if (!bytes) {
    g_prefix_error(error, "%s: ", name);
    return NULL;
  }
  return npu_text_decode(name, bytes->str, bytes->len, error);
}

static gboolean check_limits(struct archive_entry *entry, guint count, gint64 *room,
                             GError **error) {
  if (count > NPU_MPK_MAX_MEMBERS)
    return npu_fail(error, NPU_ERROR_LIMIT, "the archive has more than %d members, the limit",
                    NPU_MPK_MAX_MEMBERS);
  if (archive_entry_size(entry) > *room)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "the archive holds more than %d GiB, the limit\n"
                    "hint: extract the file that ends in mpk.json, and import that",
                    (gint)(NPU_MPK_MAX_BYTES >> 30));
  *room -= archive_entry_size(entry);
  return TRUE;
}

/* Reads to the end, so that a second description or a cut is noticed. */
static gchar *search(NpuTar *tar, const gchar *file, gchar **name, GError **error) {
  g_autofree gchar *text = NULL;
  g_autoptr(GError) fault = NULL;
  gint64 room = NPU_MPK_MAX_BYTES;
  struct archive_entry *entry;

  for (guint count = 1; (entry = npu_tar_next(tar, &fault)); count++) {
    if (archive_format(tar->archive) == ARCHIVE_FORMAT_RAW)
      return read_text(tar, *name = g_strdup(file), error);
    if (!check_limits(entry, count, &room, &fault))
      break;
    if (!is_description(entry))
      continue;

    g_autofree gchar *member = npu_text_printable(archive_entry_pathname(entry));
    if (text) {
      g_set_error(&fault, NPU_ERROR, NPU_ERROR_INVALID,
                  "it holds both %s and %s\nhint: extract the right one, and import that",
                  *name + strlen(file) + 1, member);
      break;
    }
    text = read_text(tar, *name = g_strconcat(file, ":", member, NULL), error);
    if (!text)
      return NULL;
  }
  if (!fault && !text)
    g_set_error(&fault, NPU_ERROR, NPU_ERROR_INVALID,
                "this is not a SiMa pack: it holds no mpk.json or *_mpk.json");
  if (!fault)
    return g_steal_pointer(&text);
  g_propagate_prefixed_error(error, g_steal_pointer(&fault), "%s: ", file);
  return NULL;
}

gchar *npu_mpk_read_source(const gchar *path, gchar **name, GError **error) {
  g_autofree gchar *file = npu_text_printable(path);
  g_autoptr(NpuTar) tar = npu_tar_open(path, error);

  if (!tar) {
    g_prefix_error(error, "%s: ", file);
    return NULL;
  }
  return search(tar, file, name, error);
}

#else

gchar *npu_mpk_read_source(const gchar *path, gchar **name, GError **error) {
  *name = npu_text_printable(path);
  if (!g_str_has_suffix(path, "gz") && !g_str_has_suffix(path, ".tar"))
    return npu_text_read(path, error);
  g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
              "%s: this build has no libarchive\n"
              "hint: extract the file that ends in mpk.json, and import that",
              *name);
  return NULL;
}

#endif
