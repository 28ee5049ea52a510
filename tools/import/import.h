/* Manifests for SiMa model packs. */
#pragma once

#include "runtime/base/private.h"

/* The text of a manifest for the pack, or the pack's JSON, at @path. */
gchar *npu_mpk_import(const gchar *path, GError **error);
