#include "tools/commands/sites.h"

#include "manifest/yaml/text.h"
#include "runtime/secrets/secrets.h"
#include "tools/launch-line.h"

SiteShare sites_share;

gboolean sites_is_meant(const gchar *path) {
  return sites_share.machine || sites_share.cameras || site_file_is_one(path);
}

static Site *load(const gchar *path, GError **error) {
  sites_share.all = TRUE;
  return site_load(path, &sites_share, error);
}

CliStatus sites_check(const gchar *path) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_autoptr(GError) error = NULL;
  g_autoptr(Site) site = load(path, &error);

  if (!site)
    return cli_fail(error);
  for (guint i = 0; i < site->cameras->len; i++) {
    const SiteCamera *camera = site->cameras->pdata[i];
    g_autofree gchar *name = npu_text_printable(camera->name);

    g_string_append(text, name);
    for (guint k = 0; k < camera->elements->len; k++)
      g_string_append_printf(text, "%s %s", k ? " !" : ":",
                             ((SiteElement *)camera->elements->pdata[k])->factory);
    g_string_append_c(text, '\n');
  }
  return cli_print(text->str);
}

/* A line is pasted into shells and tickets, so a password that the file spells out is left out. */
static gchar *show_value(const gchar *name, const gchar *value) {
  if (!g_str_equal(name, "uri") || !g_regex_match_simple("://[^/{]*@|pass|token", value, 0, 0) ||
      strstr(value, "{NPU_CAMERA_") || !strstr(value, "://"))
    return g_strdup(value);

  gchar *shown = npu_uri_hide_secrets(value);
  if (!g_str_equal(shown, value))
    cli_message("warning: the line for %s lacks its secrets; give them as \"credentials\"", shown);
  return shown;
}

static gboolean append_element(GString *text, const SiteElement *element, GError **error) {
  g_string_append(text, element->factory);
  for (guint i = 0; i < element->properties->len; i += 2) {
    const gchar *name = element->properties->pdata[i];
    g_autofree gchar *value = show_value(name, element->properties->pdata[i + 1]);

    if (!launch_append_property(text, name, value, error))
      return FALSE;
  }
  return TRUE;
}

CliStatus sites_print_lines(const gchar *path) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_autoptr(GError) error = NULL;
  g_autoptr(Site) site = load(path, &error);

  for (guint i = 0; !error && i < site->cameras->len; i++) {
    const GPtrArray *elements = ((SiteCamera *)site->cameras->pdata[i])->elements;

    for (guint k = 0; k < elements->len && append_element(text, elements->pdata[k], &error); k++)
      g_string_append(text, k + 1 < elements->len ? " ! " : "\n");
  }
  return error ? cli_fail(error) : cli_print(text->str);
}
