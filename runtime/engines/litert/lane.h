/* Running requests on one of LiteRT's compiled models, which serves one thread at a time. */
#pragma once

#include "litert/library.h"

typedef struct NpuLiteRtLane NpuLiteRtLane;

/* Takes @compiled. @environment and @info must outlive the lane. */
NpuLiteRtLane *npu_litert_lane_new(LiteRtEnvironment *environment, LiteRtCompiledModel *compiled,
                                   const NpuModelInfo *info);
void npu_litert_lane_free(NpuLiteRtLane *lane);

gboolean npu_litert_lane_run(NpuLiteRtLane *lane, const NpuEngineRequest *request, GError **error);
void npu_litert_lane_set_interrupted(NpuLiteRtLane *lane, gboolean interrupted);
