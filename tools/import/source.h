/* Finds a SiMa pack's JSON. Nothing is written to disk. */
#pragma once

#include <npu/api.h>

#define NPU_MPK_MAX_MEMBERS 10000
#define NPU_MPK_MAX_BYTES (G_GINT64_CONSTANT(4) << 30) /* of all members, uncompressed */

/* The text of @path, or of the one mpk.json or *_mpk.json in it if it is a tar archive. Either may
 * be compressed with gzip. @name receives what messages should call the text. */
gchar *npu_mpk_read_source(const gchar *path, gchar **name, GError **error);
