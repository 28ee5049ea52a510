/* Running a model on zeros. */
#pragma once

#include <npu/model.h>

#include "runtime/base/private.h"

/* Shows that a launched model works, by running one request on zeros. The request is left out of
 * the model's statistics, and the next one has the same serial, so a replay keeps its place. */
NPU_PRIVATE gboolean npu_model_try(NpuModel *model, gint64 timeout_us, GError **error);
