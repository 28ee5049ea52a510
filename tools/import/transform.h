/* The host kernels of a SiMa pack that take one tensor to one. */
#pragma once

#include "manifest/yaml/value.h"
#include "tools/import/flow.h"

/* Applies the kernel with its @params to @flow. A fault in @params is recorded in their document;
 * any other is put in @error, and reads on from "stage X ". */
typedef gboolean (*NpuMpkTransform)(const NpuNode *params, NpuFlow *flow, GError **error);

/* NULL for a kernel of another kind. */
NpuMpkTransform npu_mpk_find_transform(const gchar *kernel);
