/* Writes a manifest for a model that has none. */
#pragma once

#include <npu/stage-abi.h>

#include "runtime/base/private.h"

typedef struct {
  const gchar *engine;       /* or NULL */
  const GPtrArray *pictures; /* the user's, of NpuPicture; or NULL */
  gboolean assume_anchors;   /* write the usual ones, in place of no decoder */
  gboolean strict;           /* fail, in place of giving a manifest that has no certain decoder */
} NpuGuessOptions;

/* Whether @path is a model's file, as opposed to a manifest or a pack. A pipe is not read. */
gboolean npu_guess_is_model(const gchar *path);

/* A commented short form that has been planned. Its paths are absolute. The comment of each value
 * that no file states starts with "guess". @doubt is set to a message if the model takes a picture
 * but its decoder is not certain, and otherwise to NULL. It may be NULL if the options are strict.
 */
gchar *npu_guess_manifest(const gchar *path, const NpuGuessOptions *options, gchar **doubt,
                          GError **error);

/* The lines of such a manifest that hold guesses, which may be none. */
gchar *npu_guess_list_guesses(const gchar *manifest);
