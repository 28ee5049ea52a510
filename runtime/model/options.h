/* Reading an engine's options. */
#pragma once

#include <npu/engine.h>

#include "runtime/base/private.h"

/* Refuses a key that is not in @known. A known key that ends in "." stands for all that start so.
 */
NPU_PRIVATE gboolean npu_options_check(const NpuEngineConfig *config, const gchar *engine,
                                       const gchar *const *known, GError **error);

/* NULL if it is not given. */
NPU_PRIVATE const gchar *npu_options_get(const NpuEngineConfig *config, const gchar *key);

/* These leave @value alone if the option is not given. A choice is its index in @choices. */
NPU_PRIVATE gboolean npu_options_get_real(const NpuEngineConfig *config, const gchar *key,
                                          gdouble most, gdouble *value, GError **error);
NPU_PRIVATE gboolean npu_options_get_count(const NpuEngineConfig *config, const gchar *key,
                                           guint64 least, guint64 most, guint64 *value,
                                           GError **error);
NPU_PRIVATE gboolean npu_options_get_choice(const NpuEngineConfig *config, const gchar *key,
                                            const gchar *const *choices, guint *value,
                                            GError **error);
