/* What a pack's manifests say, read without planning them: no model is opened, and no server is
 * asked. A pack is data, so its manifests may name nothing outside it. */
#pragma once

#include <npu/pack.h>

#include "manifest/yaml/value.h"

/* Parses the manifest of @model. It is left NULL for a model that has none. */
gboolean npu_pack_parse_manifest(const NpuPack *pack, const NpuPackModel *model,
                                 NpuDocument **document, GError **error);

/* The mappings of a manifest that name a model or an engine, in order.
 * Returns: (transfer container) (element-type NpuNode) */
GPtrArray *npu_pack_find_model_sections(const NpuDocument *document);
