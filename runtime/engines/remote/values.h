/* A dense tensor's values as a JSON array. */
#pragma once

#include <npu/engine.h>

gboolean remote_values_write(GString *out, const sima_ev_tensor_desc *tensor, GError **error);

/* Fills @out with the bytes of a tensor like @desc, from the flat or nested array at @text. A NUL
 * comes somewhere after @text. */
gboolean remote_values_read(const gchar *text, const sima_ev_tensor_desc *desc, GString *out,
                            GError **error);
