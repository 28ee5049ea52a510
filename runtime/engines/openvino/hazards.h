/* Models that OpenVINO would get wrong, or crash on. */
#pragma once

#include <npu/engine.h>

gboolean npu_ov_check_hazards(const NpuEngineConfig *config, GError **error);
