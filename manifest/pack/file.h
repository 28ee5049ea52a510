/* Telling a pack from other files, and finding the pack that a path names. */
#pragma once

#include <glib.h>

#define NPU_TAR_BLOCK 512

/* Maps a regular file. The message does not name it. */
GBytes *npu_pack_map_file(const gchar *path, GError **error);

/* Whether @bytes start with the index's name or have ustar's mark. Either is enough, so that damage
 * to the other is reported as damage. */
gboolean npu_pack_has_mark(GBytes *bytes);

/* Whether @path is a regular file that starts as a pack does, even a damaged one. */
gboolean npu_pack_recognise(const gchar *path);

/* The pack that @path names, or NULL. For "PACK#MODEL", @name is what follows the "#", unless a
 * file has that whole name. */
gchar *npu_pack_split_reference(const gchar *path, const gchar **name);

/* The file that @path names: the pack of "PACK#MODEL", or else @path itself. */
gchar *npu_pack_find_file(const gchar *path);
