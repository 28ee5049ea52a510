/* Writes a manifest for a model that has none. */
#pragma once

#include <npu/stage-abi.h>

#include "runtime/base/private.h"

/* Whether @path is a model's file, as opposed to a manifest or a pack. A pipe is not read. */
gboolean npu_guess_is_model(const gchar *path);

/* A commented short form that has been planned. Its paths are absolute. The comment of each value
 * that no file states starts with "guess". @engine may be NULL. */
gchar *npu_guess_manifest(const gchar *path, const gchar *engine, GError **error);
