/* Finding an engine's devices. */
#pragma once

#include <npu/engine.h>

/* A copy of @name if the engine has that device; with no name, of its default device's. */
gchar *npu_find_device(const NpuEngine *engine, const gchar *name, GError **error);
