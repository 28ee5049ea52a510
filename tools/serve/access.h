/* Who may see the page. */
#pragma once

#include "tools/site/site.h"

/* Whether @header, a request's Host or NULL, names this server. Otherwise a web site could point
 * its own name at us, and read the page through its visitor's browser. */
gboolean access_knows_host(const SitePage *page, const gchar *header);

/* Whether @header, a request's Authorization or NULL, has the token, or none is needed. It is a
 * bearer token, or the password of any user. */
gboolean access_has_token(const SitePage *page, const gchar *header);
