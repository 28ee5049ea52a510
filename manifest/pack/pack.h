/* An open pack, and its place in the loading of a plan. */
#pragma once

#include "manifest/pack/file.h"
#include "manifest/pack/index.h"
#include "runtime/base/private.h"

struct NpuPack {
  gchar *path; /* for messages */
  GBytes *bytes;
  GBytes *index_text, *sums_text;
  NpuPackIndex index;
};

/* The first of @model's sections of that type, or NULL. */
static inline const NpuPackSection *npu_pack_find_section(const NpuPackModel *model,
                                                          NpuSectionType type) {
  const NpuPackSection *const *section = model->sections;

  while (*section && (*section)->type != type)
    section++;
  return *section;
}

/* The path of the manifest that @path stands for. That is @path itself, unless it is a pack or
 * "PACK#MODEL": the pack is then verified, and unpacked into the user's cache. */
NPU_PRIVATE gchar *npu_pack_find_manifest(const gchar *path, GError **error);

/* Verifies the pack, unpacks it into the cache, and gives the path there of @model's first section
 * of that type. */
gchar *npu_pack_cache_section(const NpuPack *pack, const NpuPackModel *model, NpuSectionType type,
                              GError **error);

/* Whether @folder is in that cache, so that a manifest there came from a pack. */
gboolean npu_pack_cache_holds(const gchar *folder);
