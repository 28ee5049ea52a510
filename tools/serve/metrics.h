/* A site's figures in Prometheus's text format. */
#pragma once

#include "tools/serve/running.h"

gchar *metrics_to_text(const Running *running);
