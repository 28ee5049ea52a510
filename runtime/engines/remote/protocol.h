/* The messages of the Open Inference Protocol. */
#pragma once

#include "remote/http.h"

/* Adds the tensors of a model's metadata to @info. */
gboolean remote_read_metadata(const RemoteReply *reply, NpuModelInfo *info, GError **error);

gboolean remote_write_request(RemoteBody *body, const NpuEngineRequest *request, gboolean json,
                              GError **error);

/* Gives @request its outputs, but only if all of them are sound. */
gboolean remote_read_result(RemoteReply *reply, const NpuEngineRequest *request, GError **error);
