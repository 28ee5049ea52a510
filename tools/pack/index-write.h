#pragma once

#include <npu/pack.h>

/* The JSON of a pack's index. */
gchar *npu_pack_index_print(const gchar *name, const NpuPackModel *const *models);
