/* The bearer token, and the servers that may have it. A manifest chooses its endpoints and may come
 * from a stranger, so both are taken from the environment alone. */
#pragma once

#include <npu/engine.h>

typedef struct {
  gchar *variable;  /* the one that holds it; the others add to this name */
  gchar *value;     /* NULL if there is no token */
  GPtrArray *hosts; /* see remote_token_suits() */
} RemoteToken;

/* @variable is the option "token-env", or NULL. Clear @self even after a failure. */
gboolean remote_token_read(RemoteToken *self, const gchar *variable, GError **error);
void remote_token_clear(RemoteToken *self);

/* Whether there is a token, and the user has named @endpoint's host for it. An "http" endpoint must
 * have been named with that scheme. */
gboolean remote_token_suits(const RemoteToken *self, const gchar *endpoint);

/* What to do about an endpoint that has refused a request for want of the right token. */
gchar *remote_token_advise(const RemoteToken *self, const gchar *endpoint);
