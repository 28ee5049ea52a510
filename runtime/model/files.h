/* The files that make up a model, and whether they have changed. */
#pragma once

#include <npu/engine.h>

/* The files that go with the model at @path, such as its weights, by their names from its folder.
 * Fails if the model names one outside that folder. @engine may be NULL.
 * Returns: (transfer full) (element-type utf8) (nullable) */
GPtrArray *npu_model_list_companions(const NpuEngine *engine, const gchar *path, GError **error);

/* Adds to @paths the model's own path and those of its companions. It owns what is added. */
gboolean npu_model_add_files(GPtrArray *paths, const NpuEngine *engine, const gchar *path,
                             GError **error);

/* A text that changes when one of the files is written, replaced or removed. Another name for a
 * file gives the same text. */
gchar *npu_files_identify(const gchar *const *paths, guint n_paths);
