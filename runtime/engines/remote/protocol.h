/* The messages of the Open Inference Protocol. */
#pragma once

#include "remote/http.h"

/* Adds the tensors of a model's metadata to @info. */
gboolean remote_read_metadata(const RemoteBody *reply, NpuModelInfo *info, GError **error);

gboolean remote_write_request(RemoteBody *body, const NpuEngineRequest *request, gboolean json,
                              GError **error);

/* Gives @request its outputs, but only if all of them are sound. @scratch holds a GString for each
 * output that has come as JSON, to be used again. */
gboolean remote_read_result(const RemoteBody *reply, const NpuEngineRequest *request,
                            GPtrArray *scratch, GError **error);
