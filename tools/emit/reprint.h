/* Writes comments, and parts of a manifest that has been read, as YAML. */
#pragma once

#include "manifest/yaml/document.h"

/* One line, whatever the arguments hold. */
void npu_write_comment(GString *out, const gchar *format, ...) G_GNUC_PRINTF(2, 3);

/* @edits (nullable) gives the text to write for a key's or a value's node; NULL for a value drops
 * its entry. Aliases are spelt out, and comments are lost. */

/* The entry whose value is @node, which may be NULL, on lines of its own. */
void npu_write_entry(GString *out, const NpuNode *node, guint indent, GHashTable *edits);

/* @node on one line. */
void npu_write_node(GString *out, const NpuNode *node, GHashTable *edits);
