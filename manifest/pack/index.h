/* A pack's index, and its JSON. */
#pragma once

#include <npu/pack.h>

#include "manifest/arena.h"
#include "runtime/base/private.h"

#define NPU_PACK_VERSION 1
#define NPU_PACK_INDEX "pack.json"
#define NPU_PACK_SUMS "pack.sha256"

#define NPU_PACK_MAX_MODELS 64
#define NPU_PACK_MAX_SECTIONS 4096                                 /* of all models */
#define NPU_PACK_MAX_FILE_BYTES ((G_GINT64_CONSTANT(1) << 33) - 1) /* ustar's own limit */
#define NPU_PACK_MAX_PATH 255
#define NPU_PACK_MAX_TENSORS 4096 /* of a section */

typedef struct {
  const gchar *name;
  const NpuPackModel *const *models;
  GPtrArray *files; /* the first NpuPackSection of each file, in the archive's order */
  NpuArena *arena;
} NpuPackIndex;

/* In the order of their enums, then NULL. */
extern const gchar *const npu_section_type_names[];
extern const gchar *const npu_core_mode_names[];

/* Messages call the text @name. Offsets are left at zero. Clear @index even after a failure. */
gboolean npu_pack_index_parse(NpuPackIndex *index, const gchar *name, const gchar *bytes,
                              gsize length, GError **error);
void npu_pack_index_clear(NpuPackIndex *index);

/* What NPU_PACK_SUMS holds, in the format of sha256sum. @text is the index's JSON. */
gchar *npu_pack_index_list_sums(const NpuPackIndex *index, const gchar *text, gsize length);

/* Whether @path is relative, and made only of plain names: it cannot leave a folder. */
gboolean npu_pack_is_safe_path(const gchar *path);

/* Ends @list with NULL, and gives its items to @arena. @list: (transfer full) */
static inline gpointer npu_pack_close_list(NpuArena *arena, GPtrArray *list) {
  g_ptr_array_add(list, NULL);
  return npu_arena_take(arena, g_ptr_array_free(list, FALSE));
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NpuPackIndex, npu_pack_index_clear)
