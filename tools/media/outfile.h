/* An output file that takes the place of an old one only once it is whole. Its errors are
 * G_FILE_ERRORs that name it. */
#pragma once

#include <glib.h>

typedef struct Outfile Outfile;

typedef enum {
  OUTFILE_WHOLE, /* it appears when it is committed */
  OUTFILE_GROWS, /* it appears with its first bytes, and stays whatever happens */
} OutfileMode;

/* "-" is standard output. That, a device and a pipe are written directly. */
Outfile *outfile_new(const gchar *path, OutfileMode mode, GError **error);

/* Removes the file, unless it has appeared. */
void outfile_free(Outfile *self);

/* Whoever writes to the descriptor of a file that grows calls outfile_reveal() after each write. */
int outfile_get_fd(const Outfile *self);
gboolean outfile_reveal(Outfile *self, GError **error);

/* Waits for a slow reader; but after Ctrl-C, not for one that has stopped reading. */
gboolean outfile_write(Outfile *self, gconstpointer data, gsize size, GError **error);
gboolean outfile_commit(Outfile *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outfile, outfile_free)
