/* How a site is doing, for the page and for /healthz. */
#pragma once

#include "tools/serve/running.h"

/* The cameras, the broker and the last events, as JSON. */
gchar *status_to_json(const Running *running);

/* Whether every camera runs and the broker is connected. Appends a line for each thing that is
 * wrong to @report, or "ok". */
gboolean status_check_health(const Running *running, GString *report);

/* The path of the snapshot of a recent event, or NULL. */
gchar *status_find_snapshot(const Running *running, const gchar *camera, const gchar *id);
