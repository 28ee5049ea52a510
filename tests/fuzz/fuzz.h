/* Fuzz targets. One program holds them all: libFuzzer drives it in "./dev fuzz", and replay.c in
 * the tests. It has no downloader and loads no engine module (see engines.c), and it runs in a
 * scratch folder that holds the fixture models. */
#pragma once

#include <glib.h>

typedef struct {
  const gchar *name;
  void (*run)(const guint8 *data, gsize size);
  /* Nullable. Appends a GBytes for each seed that is made, and so is not in seeds/NAME/. */
  void (*make_seeds)(GPtrArray *seeds);
} FuzzTarget;

/* Each ends in one with no name. */
extern const FuzzTarget fuzz_manifest_targets[];
extern const FuzzTarget fuzz_file_targets[];
extern const FuzzTarget fuzz_site_targets[];
extern const FuzzTarget fuzz_tensor_targets[];

/* Returns: (transfer container) (element-type FuzzTarget) */
GPtrArray *fuzz_list_targets(void);

/* Makes the scratch folder, and enters it. It is removed when the program ends. */
void fuzz_begin(void);

/* The seeds of @target, of both kinds. Returns: (transfer full) (element-type GBytes) */
GPtrArray *fuzz_list_seeds(const FuzzTarget *target);

/* Appends a GBytes for each file in @folder whose name matches @pattern. */
void fuzz_add_files(GPtrArray *seeds, const gchar *folder, const gchar *pattern);

/* Writes a file in the scratch folder, and returns @name. */
const gchar *fuzz_write(const gchar *name, gconstpointer data, gsize size);
void fuzz_remove(const gchar *path);

/* Counts the input as one that the product took. */
void fuzz_accept(void);
guint fuzz_count_accepted(void);

/* Aborts unless the call gave either a result or a message, and passes on @succeeded. */
gboolean fuzz_check(gboolean succeeded, GError **error);

/* Takes @size bytes from the front of the input, and zeros once it has run out. */
void fuzz_take(const guint8 **data, gsize *left, gpointer out, gsize size);
/* @size bytes, in a block of exactly that size, that repeat the input. */
gpointer fuzz_repeat(const guint8 *data, gsize left, gsize size);
