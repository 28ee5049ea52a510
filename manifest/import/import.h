/* Manifests for SiMa model packs. */
#pragma once

#include "runtime/private.h"

/* The text of a manifest for the pack, or the pack's JSON, at @path. */
NPU_PRIVATE gchar *npu_mpk_import(const gchar *path, GError **error);
