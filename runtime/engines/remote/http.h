/* One request at a time, over connections that are kept alive. */
#pragma once

#include "remote/reply.h"
#include "remote/settings.h"

/* A request is JSON, which raw tensors may follow. Its memory is used again for each request. */
typedef struct {
  GString *bytes;
  gsize json_size;
} RemoteBody;

typedef struct RemoteHttp RemoteHttp;

/* @settings must outlive it. */
RemoteHttp *remote_http_new(const RemoteSettings *settings, GError **error);
void remote_http_free(RemoteHttp *self);

/* Posts @request to the model at @endpoint; with none, gets its metadata. The reply lasts until the
 * next call. NPU_ERROR_IO and NPU_ERROR_TIMED_OUT are the failures that may pass with time. */
RemoteReply *remote_http_ask(RemoteHttp *self, const gchar *endpoint, const RemoteBody *request,
                             GError **error);
gboolean remote_http_pause(RemoteHttp *self, guint ms, GError **error);
/* From any thread. While it is on, those two fail with NPU_ERROR_CANCELLED. */
void remote_http_set_interrupted(RemoteHttp *self, gboolean interrupted);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemoteHttp, remote_http_free)
