/* A pack in the making. */
#pragma once

#include <npu/pack.h>

#include "runtime/base/private.h"

typedef struct NpuPackDraft NpuPackDraft;

/* Is given the pack's bytes in order. */
typedef gboolean (*NpuPackWriteFunc)(gpointer sink, gconstpointer data, gsize size, GError **error);

NpuPackDraft *npu_pack_draft_new(void);
void npu_pack_draft_free(NpuPackDraft *self);

/* From now on, a manifest may name a device that this machine lacks. */
void npu_pack_draft_allow_any_device(NpuPackDraft *self);

/* Adds a model: a manifest with every file that it names, or a model's file alone. */
gboolean npu_pack_draft_add(NpuPackDraft *self, const gchar *path, GError **error);

/* Applies "KEY=VALUE" to every model that it suits, or "MODEL.KEY=VALUE" to one. */
gboolean npu_pack_draft_set(NpuPackDraft *self, const gchar *setting, GError **error);

/* The files that have been read.
 * Returns: (transfer none) (element-type filename) */
GPtrArray *npu_pack_draft_get_sources(const NpuPackDraft *self);

/* With no @name, the pack is named after its first model. */
gboolean npu_pack_draft_write(NpuPackDraft *self, const gchar *name, NpuPackWriteFunc write,
                              gpointer sink, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuPackDraft, npu_pack_draft_free)
