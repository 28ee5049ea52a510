/* Runs a site until SIGINT or SIGTERM, and reads its file again at SIGHUP. */
#pragma once

#include "tools/site/site.h"

/* Fails only if the site cannot start. */
gboolean service_run(const gchar *path, const SiteShare *share, GError **error);
