/* A folder of snapshots that stays under a limit by losing its oldest. It counts and deletes only
 * files that have a snapshot's name. Those who open the same folder share one limit, the last
 * given. For any thread. */
#pragma once

#include <glib.h>

typedef struct NpuAlbum NpuAlbum;

/* Makes the folder if it is missing. */
NpuAlbum *npu_album_open(const gchar *folder, guint64 max_bytes, GError **error);
void npu_album_close(NpuAlbum *self);

/* @utc is in microseconds since 1970. Returns: the new file's name */
gchar *npu_album_add(NpuAlbum *self, GBytes *jpeg, gint64 utc, const gchar *source, GVariant *event,
                     GError **error);
