/* Changes a manifest's preprocessing, and leaves the rest of its text as it is. @text is from
 * npu_text_decode(), and is that of a valid manifest. */
#pragma once

#include <npu/stage-abi.h>

#include "runtime/base/private.h"

/* Whether the manifest has that preprocess key. */
gboolean npu_manifest_states(const gchar *text, const gchar *key);

/* @text, which plans to @from, with the keys in which @to differs, each commented with @comment.
 * Where lines cannot simply be replaced, as in JSON, all is written anew without its comments. */
gchar *npu_manifest_set_preprocess(const gchar *text, const SimaPluginProcessCvuStagePayload *from,
                                   const SimaPluginProcessCvuStagePayload *to,
                                   const gchar *comment);
