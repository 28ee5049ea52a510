/* The site's web server, on libsoup: the page, /metrics and /healthz. It changes nothing. */
#pragma once

#include "tools/serve/running.h"

typedef struct Page Page;

/* Listens where @place says, in the main context. Each request gets what @running has by then. */
Page *page_new(const Running *running, const SitePage *place, GError **error);
void page_free(Page *self);
