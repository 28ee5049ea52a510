/* Values as YAML, in its one-line style. */
#pragma once

#include "manifest/table/schema.h"

/* In quotes unless every YAML reader takes it as text. */
void npu_write_text(GString *out, const gchar *text);

/* Whether the field has a key, and a value that says more than its absence would. */
gboolean npu_field_is_worth_writing(const NpuField *field, gconstpointer parent);

/* Long lists are folded, and indented to suit a stage's key. */
void npu_write_field(GString *out, const NpuField *field, gconstpointer parent);
