/* Values as Python prints them, which is how exporters store lists and dictionaries. */
#pragma once

#include <glib.h>

/* @text with each quoted string written as YAML quotes it, so that a YAML parser reads a Python
 * list or dictionary. JSON, and YAML's flow style, keep their meaning. */
gchar *npu_python_to_yaml(const gchar *text);

/* Appends @text as a Python string. */
void npu_python_append_string(GString *out, const gchar *text);

/* Whether the printed dictionary @text, which may be NULL, maps @key to True. */
gboolean npu_python_has_true(const gchar *text, const gchar *key);
