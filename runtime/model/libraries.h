/* Where engines and their makers' libraries are looked for. */
#pragma once

#include <npu/engine.h>

/* The folders that may hold engines, in the order of the search. */
GPtrArray *npu_list_module_folders(void);

/* A handle for dlsym(), which lasts as long as the process. */
gpointer npu_open_shared_object(const gchar *path, GError **error);
