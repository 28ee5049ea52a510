#include "common/options.h"

#include "common/makers.h"

#define TRUSTED_VARIABLE "NPU_TRUSTED_OPTIONS"

static gboolean has_word(const gchar *text, const gchar *word) {
  g_auto(GStrv) words = g_strsplit_set(text ? text : "", ", ", -1);
  return *word && g_strv_contains((const gchar *const *)words, word);
}

NpuOptionKind npu_maker_get_option_kind(const NpuMakerOptions *lists, const gchar *key) {
  for (const NpuMakerOptions *list = lists; list->prefix; list++) {
    if (!g_str_has_prefix(key, list->prefix))
      continue;
    if (has_word(list->settings, key + strlen(list->prefix)))
      return NPU_OPTION_SETTING;
    if (has_word(list->locals, key + strlen(list->prefix)))
      return NPU_OPTION_LOCAL;
  }
  return has_word(g_getenv(TRUSTED_VARIABLE), key) ? NPU_OPTION_LOCAL : NPU_OPTION_UNKNOWN;
}

static void append_keys(GString *text, const gchar *prefix, const gchar *keys) {
  g_auto(GStrv) words = g_strsplit(keys ? keys : "", " ", -1);
  for (gchar **word = words; *word; word++)
    g_string_append_printf(text, "%s%s, ", prefix, *word);
}

gboolean npu_maker_check_option(const NpuMakerOptions *lists, const gchar *engine, const gchar *key,
                                GError **error) {
  if (npu_maker_get_option_kind(lists, key) != NPU_OPTION_UNKNOWN)
    return TRUE;
  const gchar *prefix = "";
  for (const NpuMakerOptions *list = lists; list->prefix; list++)
    if (*list->prefix && g_str_has_prefix(key, list->prefix))
      prefix = list->prefix;

  g_autoptr(GString) known = g_string_new("");
  for (const NpuMakerOptions *list = lists; list->prefix; list++) {
    if (g_str_equal(list->prefix, prefix)) {
      append_keys(known, prefix, list->settings);
      append_keys(known, prefix, list->locals);
    } else if (!*prefix) {
      g_string_append_printf(known, "%sKEY, ", list->prefix);
    }
  }
  return npu_fail(error, NPU_ERROR_INVALID,
                  "engine \"%s\" has no option \"%s\"\nhint: it takes %sfallback, core-mode and "
                  "cores. To pass on another of its maker's options, name the key "
                  "in the variable " TRUSTED_VARIABLE,
                  engine, key, known->str);
}
