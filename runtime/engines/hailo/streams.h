/* A network on the device, with a stream for each input and output. Streams are first in, first
 * out: one thread may write while another reads, and each read is for the oldest frame written. */
#pragma once

#include "hailo/network.h"

typedef struct NpuHailoStreams NpuHailoStreams;

/* The device must be acquired. @network is kept, but not owned. */
NpuHailoStreams *npu_hailo_streams_open(const NpuHailoNetwork *network, guint queue_size,
                                        guint timeout_ms, GError **error);
void npu_hailo_streams_free(NpuHailoStreams *streams);

gboolean npu_hailo_streams_write(NpuHailoStreams *streams, const NpuEngineRequest *request,
                                 GError **error);
gboolean npu_hailo_streams_read(NpuHailoStreams *streams, const NpuEngineRequest *request,
                                GError **error);

/* Makes a write that is waiting fail, and all later use. It is for the thread that reads. */
void npu_hailo_streams_abort(NpuHailoStreams *streams);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuHailoStreams, npu_hailo_streams_free)
