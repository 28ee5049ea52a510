/* Finding engines and their devices. */
#pragma once

#include <npu/engine.h>

/* The engine of that name or, with none, the one that suits the file at @path best. */
const NpuEngine *npu_find_engine(const gchar *name, const gchar *path, GError **error);

/* A copy of @name if the engine has that device; with no name, of its default device's. */
gchar *npu_find_device(const NpuEngine *engine, const gchar *name, GError **error);
