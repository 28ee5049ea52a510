/* Reading an engine's options. */
#include <npu/engine.h>

#include "runtime/base/private.h"

static const gchar *const runtime_options[] = {"core-mode", "cores", "fallback", NULL};

NpuOptionKind npu_engine_get_option_kind(const NpuEngine *engine, const NpuEngineConfig *config,
                                         const NpuOption *option) {
  if (g_strv_contains(runtime_options, option->key))
    return NPU_OPTION_SETTING;
  return engine && engine->get_option_kind ? engine->get_option_kind(config, option)
                                           : NPU_OPTION_UNKNOWN;
}

static gboolean is_known(const gchar *key, const gchar *const *known) {
  for (; *known; known++)
    if (g_str_has_suffix(*known, ".") ? g_str_has_prefix(key, *known) : g_str_equal(key, *known))
      return TRUE;
  return FALSE;
}

gboolean npu_options_check(const NpuEngineConfig *config, const gchar *engine,
                           const gchar *const *known, GError **error) {
  for (guint i = 0; i < config->n_options; i++) {
    if (is_known(config->options[i].key, known) ||
        is_known(config->options[i].key, runtime_options))
      continue;
    g_autoptr(GString) list = g_string_new("");
    for (; *known; known++)
      g_string_append_printf(list, "%s%s, ", *known, g_str_has_suffix(*known, ".") ? "KEY" : "");
    return npu_fail(
        error, NPU_ERROR_INVALID,
        "engine \"%s\" has no option \"%s\"\nhint: it takes %sfallback, core-mode and cores",
        engine, config->options[i].key, list->str);
  }
  return TRUE;
}

const gchar *npu_options_get(const NpuEngineConfig *config, const gchar *key) {
  for (guint i = 0; i < config->n_options; i++)
    if (g_str_equal(config->options[i].key, key))
      return config->options[i].value;
  return NULL;
}

gboolean npu_options_get_real(const NpuEngineConfig *config, const gchar *key, gdouble most,
                              gdouble *value, GError **error) {
  const gchar *text = npu_options_get(config, key);
  if (!text)
    return TRUE;
  gchar *end;
  *value = g_ascii_strtod(text, &end);
  if (end == text || *end || !(*value >= 0 && *value <= most))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"%s\" is \"%s\", not a number from 0 to %.0f", key, text, most);
  return TRUE;
}

gboolean npu_options_get_count(const NpuEngineConfig *config, const gchar *key, guint64 least,
                               guint64 most, guint64 *value, GError **error) {
  const gchar *text = npu_options_get(config, key);
  if (text && !g_ascii_string_to_unsigned(text, 10, least, most, value, NULL))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"%s\" is \"%s\", not a whole number from %" G_GUINT64_FORMAT
                    " to %" G_GUINT64_FORMAT,
                    key, text, least, most);
  return TRUE;
}

gboolean npu_options_get_choice(const NpuEngineConfig *config, const gchar *key,
                                const gchar *const *choices, guint *value, GError **error) {
  const gchar *text = npu_options_get(config, key);
  if (!text)
    return TRUE;
  for (*value = 0; choices[*value]; ++*value)
    if (g_ascii_strcasecmp(text, choices[*value]) == 0)
      return TRUE;
  g_autofree gchar *list = g_strjoinv(", ", (gchar **)choices);
  return npu_fail(error, NPU_ERROR_INVALID, "option \"%s\" is \"%s\", not one of %s", key, text,
                  list);
}
