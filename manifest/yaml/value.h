/* Typed values from nodes. Every function takes a NULL node, for a key that is absent. One that
 * returns FALSE leaves its result alone, and has recorded a fault unless the node was NULL. */
#pragma once

#include "manifest/yaml/document.h"

/* The value of @key, in any letter case and with any joiners; or NULL. */
const NpuNode *npu_node_get(const NpuNode *map, const gchar *key);
/* The same, but its absence is a fault. Unless @example is NULL, its hint shows "@key: @example".
 */
const NpuNode *npu_node_require(const NpuNode *map, const gchar *key, const gchar *example);
/* The value of @key if there is one, else @map: the place for a fault about that key. */
const NpuNode *npu_node_place(const NpuNode *map, const gchar *key);

/* Whether @node is a map, or a null, which is an empty one. Keys that are repeated, or in none of
 * the NULL-terminated arrays that follow, are faults that do not change the result. */
gboolean npu_node_check_keys(const NpuNode *node, ...) G_GNUC_NULL_TERMINATED;

/* Records a fault if @node's map has its key again, in another spelling. */
void npu_node_check_unique(const NpuNode *node);

/* A null is an empty list, and anything else that is not a list is a list of itself. */
guint npu_node_count(const NpuNode *node);
const NpuNode *npu_node_item(const NpuNode *node, guint index);
/* A null, which is a key with no value, is a fault here. */
gboolean npu_node_check_count(const NpuNode *node, guint limit);

gboolean npu_node_text(const NpuNode *node, const gchar **value);
gboolean npu_node_bool(const NpuNode *node, gboolean *value);
gboolean npu_node_int(const NpuNode *node, gint64 min, gint64 max, gint64 *value);
gboolean npu_node_float(const NpuNode *node, gdouble min, gdouble max, gfloat *value);
/* The index in @names, which ends in NULL. */
gboolean npu_node_choice(const NpuNode *node, const gchar *const *names, guint *value);
/* An absolute path, which the document keeps and lists. */
gboolean npu_node_file(const NpuNode *node, const gchar **path);
/* Lists @path as the file that @node stands for. */
void npu_node_list_file(const NpuNode *node, const gchar *path);
