#include "tools/installation.h"

#include <errno.h>
#include <gst/gst.h>
#include <unistd.h>

#include "tools/layout.h"

gchar *installation_get_program(void) {
  gchar *path = g_file_read_link("/proc/self/exe", NULL);

  return path ? path : g_find_program_in_path("gst-npu");
}

static gchar *find_from_program(const gchar *folder, const gchar *name) {
  g_autofree gchar *program = installation_get_program();
  g_autofree gchar *path = g_build_filename(program ? program : "/", "..", folder, name, NULL);

  return g_canonicalize_filename(path, NULL);
}

gchar *installation_find_in_libdir(const gchar *name) {
  return find_from_program(LIBDIR_FROM_BINDIR, name);
}

gboolean installation_load_plugin(GError **error) {
  g_autofree gchar *path = installation_find_in_libdir("gstreamer-1.0/libgstnpu.so");

  if (!g_file_test(path, G_FILE_TEST_EXISTS))
    return TRUE;
  g_autoptr(GstPlugin) plugin = gst_plugin_load_file(path, error);
  return plugin != NULL;
}

static gboolean is_uninstalled(void) {
  g_autofree gchar *build_mark = find_from_program(".", "layout.h");

  return g_file_test(build_mark, G_FILE_TEST_EXISTS);
}

gchar *installation_find_test(const gchar *built, const gchar *installed) {
  return is_uninstalled() ? find_from_program("../tests", built)
                          : find_from_program(LIBDIR_FROM_BINDIR "/gst-npu", installed);
}

static gchar *find_script(const gchar *name) {
  return is_uninstalled() ? find_from_program("scripts", name)
                          : find_from_program(DATADIR_FROM_BINDIR "/gst-npu/scripts", name);
}

CliStatus installation_run_script(const gchar *name, gchar **arguments) {
  g_autofree gchar *script = find_script(name);
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

  if (!g_file_test(script, G_FILE_TEST_EXISTS)) {
    cli_message("%s is missing\nhint: install gst-npu again", script);
    return CLI_FAILED;
  }
  g_strv_builder_add(builder, "python3");
  g_strv_builder_add(builder, "-B");
  g_strv_builder_add(builder, script);
  for (gchar **argument = arguments; *argument; argument++)
    g_strv_builder_add(builder, *argument);

  g_auto(GStrv) command = g_strv_builder_end(builder);
  execvp(command[0], command);
  cli_message("cannot run python3: %s\nhint: \"%s\" needs Python 3.10 or later, with pip or venv",
              g_strerror(errno), g_get_prgname());
  return CLI_FAILED;
}
