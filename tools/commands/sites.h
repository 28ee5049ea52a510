/* What the commands that take a site file share. */
#pragma once

#include "tools/cli.h"
#include "tools/site/site.h"

extern SiteShare sites_share;

/* Two GOptionEntry values, which fill that in. */
#define SITES_OPTIONS                                                                              \
  {"machine",                                                                                      \
   0,                                                                                              \
   0,                                                                                              \
   G_OPTION_ARG_FILENAME,                                                                          \
   &sites_share.machine,                                                                           \
   "Take the site's cameras that have this \"machine\"",                                           \
   "NAME"},                                                                                        \
  {                                                                                                \
    "camera", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &sites_share.cameras,                             \
        "Take only this camera of the site; may be repeated", "NAME"                               \
  }

/* Whether @path is a site, or those options say so. */
gboolean sites_is_meant(const gchar *path);

/* These take every machine's cameras, unless the options choose. */
CliStatus sites_check(const gchar *path);
CliStatus sites_print_lines(const gchar *path);
