/* The remote engine's options, and its token. */
#pragma once

#include "remote/token.h"

#define REMOTE_MAX_ENDPOINTS 64
#define REMOTE_MIB (G_GUINT64_CONSTANT(1) << 20)

typedef struct {
  GPtrArray *endpoints; /* addresses, with no "/" at the end */
  gchar *route;         /* "/v2/models/NAME", perhaps with "/versions/N" */
  RemoteToken token;
  guint json;
  guint64 n_requests, retries, timeout_ms, connect_timeout_ms, max_reply_mib;
} RemoteSettings;

RemoteSettings *remote_settings_new(const NpuEngineConfig *config, GError **error);
void remote_settings_free(RemoteSettings *self);

/* A server's words, made fit for a message: one short line, without the token. */
gchar *remote_settings_quote(const RemoteSettings *self, const gchar *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemoteSettings, remote_settings_free)

NpuOptionKind remote_get_option_kind(const NpuEngineConfig *config, const NpuOption *option);
