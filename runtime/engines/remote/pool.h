/* Spreads requests over the endpoints, and moves them off one that fails. */
#pragma once

#include "remote/http.h"

typedef struct RemotePool RemotePool;

/* Takes what it needs from a reply. If it fails, the request goes to another endpoint. */
typedef gboolean (*RemoteReadFunc)(RemoteReply *reply, gpointer data, GError **error);

/* @settings must outlive it. */
RemotePool *remote_pool_new(const RemoteSettings *settings);
void remote_pool_free(RemotePool *self);

/* As remote_http_ask(), with retries. Threads may call at once, each with its own @http. */
gboolean remote_pool_ask(RemotePool *self, RemoteHttp *http, const RemoteBody *request,
                         RemoteReadFunc read, gpointer data, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemotePool, remote_pool_free)
