/* Lines and zones in YAML, as npuzones and a site's cameras have them. */
#pragma once

#include "manifest/yaml/document.h"
#include "runtime/zones/shape.h"

#define NPU_MAX_NAME_BYTES 200

/* Reads the values of "lines" and "zones", which may be NULL, and records their faults.
 * Returns: (element-type NpuShape) */
GPtrArray *npu_zones_read(const NpuNode *lines, const NpuNode *zones);

/* Reads a whole file's @text, which is from npu_text_decode(). */
GPtrArray *npu_zones_parse(const gchar *name, const gchar *text, GError **error);

/* Whether @map is a mapping from the user's own names, with at most @limit of them. A name that is
 * repeated, empty or too long is a fault that does not change the result. */
gboolean npu_node_check_names(const NpuNode *map, guint limit, const gchar *example);

/* Whether @root, which may be NULL, states no "version" or this one. */
gboolean npu_node_check_version(const NpuNode *root, gint64 known);

/* A label, or a list of them; NULL if @node is. */
GStrv npu_node_labels(const NpuNode *node);
