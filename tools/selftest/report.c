#include "tools/selftest/report.h"

#include "runtime/secrets/secrets.h"
#include "tools/cli.h"
#include "tools/installation.h"

#define DETAIL_INDENT 11

/* The system's own folders tell nothing about the user. */
static void hide(SelftestReport *report, const gchar *folder) {
  g_autofree gchar *path = g_canonicalize_filename(folder, NULL);

  if (!g_regex_match_simple("^/(usr(/.*)?)?$", path, 0, 0))
    g_ptr_array_add(report->hidden, g_steal_pointer(&path));
}

static gint put_longer_first(gconstpointer a, gconstpointer b) {
  return (gint)strlen(*(const gchar *const *)b) - (gint)strlen(*(const gchar *const *)a);
}

void selftest_report_init(SelftestReport *report, gchar **files) {
  static const gchar *const variables[] = {"NPU_LIBRARY_PATH", "NPU_MODULE_PATH",
                                           "LD_LIBRARY_PATH"};
  g_autofree gchar *program = installation_get_program();
  g_autofree gchar *prefix = g_build_filename(program ? program : "/", "..", "..", NULL);

  *report = (SelftestReport){.hidden = g_ptr_array_new_with_free_func(g_free)};
  hide(report, prefix);
  hide(report, ".");
  hide(report, g_get_home_dir());
  hide(report, g_get_user_data_dir());
  hide(report, g_get_user_cache_dir());
  for (gsize i = 0; i < G_N_ELEMENTS(variables); i++) {
    const gchar *value = g_getenv(variables[i]);
    g_auto(GStrv) folders = g_strsplit(value ? value : "", G_SEARCHPATH_SEPARATOR_S, -1);

    for (gchar **folder = folders; *folder; folder++)
      hide(report, *folder);
  }
  for (gchar **file = files; *file; file++) {
    g_autofree gchar *folder = g_path_get_dirname(*file);

    hide(report, folder);
  }
  g_ptr_array_sort(report->hidden, put_longer_first);
}

void selftest_report_clear(SelftestReport *report) {
  g_clear_pointer(&report->hidden, g_ptr_array_unref);
}

/* Only where @folder is a whole path, or the start of one. */
static void replace_folder(GString *text, const gchar *folder) {
  for (const gchar *at = text->str; (at = strstr(at, folder)); at++) {
    gssize start = at - text->str;
    gchar next = at[strlen(folder)];

    if (g_ascii_isalnum(next) || next == '-' || next == '_')
      continue;
    g_string_insert(g_string_erase(text, start, (gssize)strlen(folder)), start, "...");
    at = text->str + start;
  }
}

void selftest_report_print(SelftestReport *report, gint indent, const gchar *text) {
  g_autofree gchar *safe = npu_text_hide_secrets(text);
  g_autoptr(GString) shown = g_string_new(safe), out = g_string_new("");

  for (guint i = 0; i < report->hidden->len; i++)
    replace_folder(shown, report->hidden->pdata[i]);
  while (g_string_replace(shown, "..., ...,", "...,", 0) > 0)
    continue;
  g_autofree gchar *valid = g_utf8_make_valid(shown->str, -1);
  g_auto(GStrv) lines = g_strsplit(g_strchomp(valid), "\n", -1);
  for (gchar **line = lines; *line; line++)
    g_string_append_printf(out, "%*s%s\n", **line ? indent : 0, "", *line);
  report->unwritable = report->unwritable || cli_print(out->str) != CLI_OK;
}

void selftest_report_add(SelftestReport *report, SelftestVerdict verdict, const gchar *name,
                         const gchar *detail) {
  static const gchar *const words[] = {"passed", "skipped", "FAILED"};
  g_autofree gchar *line = g_strdup_printf("%-7s  %s", words[verdict], name);

  report->counts[verdict]++;
  selftest_report_print(report, 2, line);
  selftest_report_print(report, DETAIL_INDENT, detail);
}
