/* The process's loaded copies, shared by every model with the same files and settings. */
#pragma once

#include "runtime/model/queue.h"

/* Joins the copy with these settings, loading it if need be. With @park it is then kept, even with
 * no user, until one joins without @park or a few newer ones push it out. */
NpuQueue *npu_copies_join(const NpuEngine *engine, const NpuEngineConfig *config,
                          const NpuCores *cores, gboolean park, GError **error);

/* Loads a copy that no other model can join. */
NpuQueue *npu_copies_load_alone(const NpuEngine *engine, const NpuEngineConfig *config,
                                const NpuCores *cores, GError **error);

/* A copy that has @stalled takes no new users. */
void npu_copies_leave(NpuQueue *queue, gboolean stalled);
