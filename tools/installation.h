/* The other parts of the installation that this program belongs to, wherever that now is. */
#pragma once

#include "tools/cli.h"

/* The path of @name in the folder of libraries. */
gchar *installation_find_in_libdir(const gchar *name);

/* The path of a test program or model: @built is its name in a build's folder of tests, and
 * @installed its name in our private folder of libraries. */
gchar *installation_find_test(const gchar *built, const gchar *installed);

/* This program's own path. */
gchar *installation_get_program(void);

/* After gst_init(). Prefers the plugin that came with this program to any that GStreamer found. */
gboolean installation_load_plugin(GError **error);

/* Replaces the process with one of tools/scripts/, and so returns only if that fails. */
CliStatus installation_run_script(const gchar *name, gchar **arguments);
