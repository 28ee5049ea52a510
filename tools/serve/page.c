#include "tools/serve/page.h"

#include <libsoup/soup.h>

#include "tools/serve/access.h"
#include "tools/serve/log.h"
#include "tools/serve/metrics.h"
#include "tools/serve/status.h"

#define PICTURE_POLL_MS 15
#define PICTURE_PATIENCE (2 * G_TIME_SPAN_SECOND)
#define TEXT "text/plain; charset=utf-8"

struct Page {
  const Running *running;
  SoupServer *server;
  GList *viewers;
  guint timer; /* while there are any */
};

/* A request that waits for a camera's next picture. */
typedef struct {
  Page *page;
  SoupServerMessage *message;
  gchar *camera; /* by name, since a reload may replace it meanwhile */
  gint64 since;
} Viewer;

static const struct {
  const gchar *path, *resource, *type;
} files[] = {
    {"/", "/gst-npu/page.html", "text/html; charset=utf-8"},
    {"/page.css", "/gst-npu/page.css", "text/css; charset=utf-8"},
    {"/page.js", "/gst-npu/page.js", "text/javascript; charset=utf-8"},
};

static const gchar *const common_headers[][2] = {
    {"Content-Security-Policy", "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
                                "form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
    /* libsoup 3.2 never closes a connection that it has kept alive and the client then ends. */
    {"Connection", "close"},
};

/* Takes @body. */
static void reply_bytes(SoupServerMessage *message, guint status, const gchar *type, GBytes *body) {
  soup_server_message_set_status(message, status, NULL);
  soup_message_headers_replace(soup_server_message_get_response_headers(message), "Content-Type",
                               type);
  soup_message_body_append_bytes(soup_server_message_get_response_body(message), body);
  g_bytes_unref(body);
}

/* Takes @text. */
static void reply(SoupServerMessage *message, guint status, const gchar *type, gchar *text) {
  reply_bytes(message, status, type, g_bytes_new_take(text, strlen(text)));
}

static void refuse(SoupServerMessage *message, guint status, const gchar *why) {
  reply(message, status, TEXT, g_strconcat(why, "\n", NULL));
}

/* Live pictures. */

static void viewer_free(Viewer *self) {
  self->page->viewers = g_list_remove(self->page->viewers, self);
  g_signal_handlers_disconnect_by_data(self->message, self);
  g_object_unref(self->message);
  g_free(self->camera);
  g_free(self);
}

static void try_to_answer(Viewer *self) {
  Camera *camera = running_find_camera(self->page->running, self->camera);
  GBytes *picture = camera ? camera_get_picture(camera, self->since) : NULL;

  if (picture)
    reply_bytes(self->message, SOUP_STATUS_OK, "image/jpeg", picture);
  else if (g_get_monotonic_time() - self->since > PICTURE_PATIENCE)
    refuse(self->message, SOUP_STATUS_SERVICE_UNAVAILABLE, "the camera gives no picture");
  else
    return;
  soup_server_message_unpause(self->message);
  viewer_free(self);
}

static gboolean answer_viewers(gpointer data) {
  Page *self = data;

  g_list_foreach(self->viewers, (GFunc)(GCallback)try_to_answer, NULL);
  if (!self->viewers)
    self->timer = 0;
  return self->viewers != NULL;
}

static void wait_for_picture(Page *self, SoupServerMessage *message, const gchar *camera) {
  Viewer *viewer = g_new(Viewer, 1);

  *viewer = (Viewer){self, g_object_ref(message), g_strdup(camera), g_get_monotonic_time()};
  g_signal_connect_swapped(message, "finished", G_CALLBACK(viewer_free), viewer);
  soup_server_message_pause(message);
  self->viewers = g_list_prepend(self->viewers, viewer);
  if (!self->timer)
    self->timer = g_timeout_add(PICTURE_POLL_MS, answer_viewers, self);
}

/* Requests. */

/* Before any body is read. A status set here is the answer. */
static void check_request(SoupServer *server, SoupServerMessage *message, const char *path,
                          GHashTable *query, gpointer data) {
  const SitePage *settings = &((Page *)data)->running->site->page;
  SoupMessageHeaders *in = soup_server_message_get_request_headers(message);
  SoupMessageHeaders *out = soup_server_message_get_response_headers(message);
  const gchar *method = soup_server_message_get_method(message);

  soup_message_body_set_accumulate(soup_server_message_get_request_body(message), FALSE);
  for (guint i = 0; i < G_N_ELEMENTS(common_headers); i++)
    soup_message_headers_replace(out, common_headers[i][0], common_headers[i][1]);
  if (!access_knows_host(settings, soup_message_headers_get_one(in, "Host"))) {
    refuse(message, SOUP_STATUS_FORBIDDEN, "this host name is not in the site's page.hosts");
  } else if (!access_has_token(settings, soup_message_headers_get_one(in, "Authorization"))) {
    soup_message_headers_replace(out, "WWW-Authenticate", "Basic realm=\"gst-npu\"");
    refuse(message, SOUP_STATUS_UNAUTHORIZED, "give the token as the password, with any user");
  } else if (method != SOUP_METHOD_GET && method != SOUP_METHOD_HEAD) {
    soup_message_headers_replace(out, "Allow", "GET, HEAD");
    refuse(message, SOUP_STATUS_METHOD_NOT_ALLOWED, "this server changes nothing");
  }
}

static void send_health(const Page *self, SoupServerMessage *message) {
  GString *report = g_string_new(NULL);
  gboolean healthy = status_check_health(self->running, report);

  reply(message, healthy ? SOUP_STATUS_OK : SOUP_STATUS_SERVICE_UNAVAILABLE, TEXT,
        g_string_free(report, FALSE));
}

static void send_snapshot(const Page *self, SoupServerMessage *message, const gchar *camera,
                          const gchar *id) {
  g_autofree gchar *path = status_find_snapshot(self->running, camera, id);
  gchar *bytes;
  gsize size;

  if (path && g_file_get_contents(path, &bytes, &size, NULL))
    reply_bytes(message, SOUP_STATUS_OK, "image/jpeg", g_bytes_new_take(bytes, size));
  else
    refuse(message, SOUP_STATUS_NOT_FOUND, "no recent event has this snapshot");
}

static void answer(SoupServer *server, SoupServerMessage *message, const char *path,
                   GHashTable *query, gpointer data) {
  Page *self = data;
  const gchar *camera = query ? g_hash_table_lookup(query, "camera") : NULL;

  for (guint i = 0; i < G_N_ELEMENTS(files); i++) {
    if (g_str_equal(path, files[i].path)) {
      reply_bytes(message, SOUP_STATUS_OK, files[i].type,
                  g_resources_lookup_data(files[i].resource, 0, NULL));
      return;
    }
  }
  if (g_str_equal(path, "/status"))
    reply(message, SOUP_STATUS_OK, "application/json", status_to_json(self->running));
  else if (g_str_equal(path, "/metrics"))
    reply(message, SOUP_STATUS_OK, "text/plain; version=0.0.4; charset=utf-8",
          metrics_to_text(self->running));
  else if (g_str_equal(path, "/healthz"))
    send_health(self, message);
  else if (g_str_equal(path, "/picture") && running_find_camera(self->running, camera))
    wait_for_picture(self, message, camera);
  else if (g_str_equal(path, "/snapshot") && camera)
    send_snapshot(self, message, camera, g_hash_table_lookup(query, "event"));
  else
    refuse(message, SOUP_STATUS_NOT_FOUND, "there is nothing here");
}

Page *page_new(const Running *running, const SitePage *place, GError **error) {
  g_autoptr(GSocketAddress) address =
      g_inet_socket_address_new_from_string(place->address, place->port);
  g_autoptr(SoupServer) server = soup_server_new(NULL, NULL);
  g_autoptr(GError) cause = NULL;

  if (!soup_server_listen(server, address, 0, &cause)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO,
                "the page cannot listen: %s\n"
                "hint: give another port, as in \"page: {listen: 8081}\", or write \"page: false\"",
                cause->message);
    return NULL;
  }

  Page *self = g_new0(Page, 1);
  GSList *uris = soup_server_get_uris(server);
  g_autofree gchar *uri = g_uri_to_string(uris->data);
  g_slist_free_full(uris, (GDestroyNotify)g_uri_unref);
  serve_log("page", "listening on %s", uri);
  self->running = running;
  self->server = g_steal_pointer(&server);
  soup_server_add_early_handler(self->server, NULL, check_request, self, NULL);
  soup_server_add_handler(self->server, NULL, answer, self, NULL);
  return self;
}

void page_free(Page *self) {
  soup_server_remove_handler(self->server, NULL);
  soup_server_disconnect(self->server);
  while (self->viewers)
    viewer_free(self->viewers->data);
  g_clear_handle_id(&self->timer, g_source_remove);
  g_object_unref(self->server);
  g_free(self);
}
