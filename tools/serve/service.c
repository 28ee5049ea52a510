/* The main thread only swaps pointers and answers the page. What may take long, which is reading a
 * site and stopping cameras, is done in a task. */
#include "tools/serve/service.h"

#include "config.h"

#include <errno.h>
#include <gio/gio.h>
#include <glib-unix.h>

#include "tools/serve/elements.h"
#include "tools/serve/log.h"
#include "tools/serve/page.h"

#define SUBJECT "site"

typedef struct {
  const gchar *path;
  const SiteShare *share;
  Running running;
  Page *page;
  gboolean busy; /* with a reload */
  gboolean reload_wanted, ending;
} Service;

/* What a site needs that the one before it has not, or what is left over from that one. */
typedef struct {
  GPtrArray *cameras;
  GstElement *broker;
} Parts;

static Parts *parts_new(void) {
  Parts *self = g_new0(Parts, 1);

  self->cameras = g_ptr_array_new_with_free_func((GDestroyNotify)camera_free);
  return self;
}

static void close_broker(GstElement *broker) {
  g_autoptr(GstStructure) stats = NULL;
  gboolean connected = FALSE;
  guint64 queued = 0;

  g_object_get(broker, "stats", &stats, NULL);
  gst_structure_get(stats, "connected", G_TYPE_BOOLEAN, &connected, "queued", G_TYPE_UINT64,
                    &queued, NULL);
  if (queued > 0 && !connected)
    serve_log("mqtt", "warning: %" G_GUINT64_FORMAT " messages are lost, since the broker is away",
              queued);
  gst_element_set_state(broker, GST_STATE_NULL);
  gst_object_unref(broker);
}

static void parts_free(Parts *self) {
  for (guint i = 0; i < self->cameras->len; i++)
    camera_stop(self->cameras->pdata[i]);
  g_ptr_array_unref(self->cameras);
  g_clear_pointer(&self->broker, close_broker);
  g_free(self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parts, parts_free)

static GstBusSyncReply on_broker_message(GstBus *bus, GstMessage *message, gpointer unused) {
  g_autofree gchar *text = serve_message_get_text(message);

  if (text)
    serve_log("mqtt", "%s%s",
              GST_MESSAGE_TYPE(message) == GST_MESSAGE_INFO ? "" : "warning: ", text);
  gst_message_unref(message);
  return GST_BUS_DROP;
}

/* With these the same, the sinks share one connection. */
static gboolean is_same_broker(const SiteElement *a, const SiteElement *b) {
  static const gchar *const names[] = {"broker",  "status-topic", "credentials",
                                       "ca-file", "cert-file",    "key-file"};

  for (guint i = 0; a && b && i < G_N_ELEMENTS(names); i++) {
    if (g_strcmp0(site_element_get(a, names[i]), site_element_get(b, names[i])) != 0)
      return FALSE;
  }
  return a && b;
}

static Camera *find_unchanged(const Running *running, const SiteCamera *config) {
  Camera *camera = running_find_camera(running, config->name);

  return camera && g_str_equal(camera_get_config(camera)->signature, config->signature) ? camera
                                                                                        : NULL;
}

static gboolean check_folder(const SiteElement *snapshots, GError **error) {
  const gchar *folder = snapshots ? site_element_get(snapshots, "folder") : NULL;

  return !folder || (g_mkdir_with_parents(folder, 0750) == 0 && access(folder, W_OK) == 0) ||
         npu_fail(error, NPU_ERROR_IO, "cannot keep snapshots in %s: %s", folder,
                  g_strerror(errno));
}

/* Nothing of it runs yet. */
static Parts *prepare(const Running *running, const Site *site, GError **error) {
  g_autoptr(Parts) parts = parts_new();

  if (!check_folder(site->snapshots, error))
    return NULL;
  if (site->mqtt && !(running->site && is_same_broker(running->site->mqtt, site->mqtt))) {
    parts->broker = serve_element_new(site->mqtt, error);
    if (!parts->broker)
      return NULL;
    serve_element_watch(parts->broker, on_broker_message, NULL);
  }
  for (guint i = 0; i < site->cameras->len; i++) {
    if (find_unchanged(running, site->cameras->pdata[i]))
      continue;

    Camera *camera = camera_new(site->cameras->pdata[i], error);
    if (!camera)
      return NULL;
    g_ptr_array_add(parts->cameras, camera);
  }
  return g_steal_pointer(&parts);
}

#if HAVE_SOUP
static gboolean move_page(Service *self, const SitePage *to, GError **error) {
  const SitePage *from = self->page ? &self->running.site->page : NULL;

  if (from && g_strcmp0(from->address, to->address) == 0 && from->port == to->port)
    return TRUE;
  /* The old one goes first, since the two may want the same port. */
  g_clear_pointer(&self->page, page_free);
  self->page = to->address ? page_new(&self->running, to, error) : NULL;
  if (self->page || !to->address)
    return TRUE;
  self->page = from ? page_new(&self->running, from, NULL) : NULL;
  return FALSE;
}
#else
static gboolean move_page(Service *self, const SitePage *to, GError **error) {
  return !to->address || npu_fail(error, NPU_ERROR_UNSUPPORTED,
                                  "this gst-npu was built without libsoup 3, so it has no page\n"
                                  "hint: remove \"page\" from the site");
}
#endif

/* Takes @site, and makes it the running one unless that fails. Returns: what is left over */
static Parts *replace_site(Service *self, Site *site, GError **error) {
  Running *running = &self->running;
  g_autoptr(Parts) fresh = prepare(running, site, error);

  if (!fresh || !move_page(self, &site->page, error)) {
    site_free(site);
    return NULL;
  }

  Parts *old = parts_new();
  GPtrArray *cameras = g_ptr_array_new();
  for (guint i = 0; i < site->cameras->len; i++) {
    Camera *kept = find_unchanged(running, site->cameras->pdata[i]);

    g_ptr_array_remove(running->cameras, kept);
    g_ptr_array_add(cameras, kept ? kept : g_ptr_array_steal_index(fresh->cameras, 0));
  }
  g_ptr_array_extend_and_steal(old->cameras, running->cameras);
  running->cameras = cameras;
  if (fresh->broker || !site->mqtt) {
    old->broker = running->broker;
    running->broker = g_steal_pointer(&fresh->broker);
  }
  g_clear_pointer(&running->site, site_free);
  running->site = site;
  return old;
}

static void start_all(const Running *running) {
  if (running->broker)
    gst_element_set_state(running->broker, GST_STATE_READY);
  for (guint i = 0; i < running->cameras->len; i++)
    camera_start(running->cameras->pdata[i]);
}

/* Reloading. */

static void run_task(Service *self, GTaskThreadFunc work, gpointer data, GAsyncReadyCallback done) {
  g_autoptr(GTask) task = g_task_new(NULL, NULL, done, self);

  self->busy = TRUE;
  g_task_set_task_data(task, data, NULL);
  g_task_run_in_thread(task, work);
}

static void retire(GTask *task, gpointer unused, gpointer old, GCancellable *cancellable) {
  parts_free(old);
  g_task_return_boolean(task, TRUE);
}

/* Only now are the old cameras' devices and sessions free. */
static void on_retired(GObject *unused, GAsyncResult *result, gpointer data) {
  Service *self = data;

  start_all(&self->running);
  self->busy = FALSE;
}

static void load(GTask *task, gpointer unused, gpointer data, GCancellable *cancellable) {
  const Service *self = data;
  GError *error = NULL;
  Site *site = site_load(self->path, self->share, &error);

  if (site)
    g_task_return_pointer(task, site, NULL);
  else
    g_task_return_error(task, error);
}

static void on_loaded(GObject *unused, GAsyncResult *result, gpointer data) {
  Service *self = data;
  g_autoptr(GError) error = NULL;
  Site *site = g_task_propagate_pointer(G_TASK(result), &error);
  guint before = self->running.cameras->len;
  Parts *old = site ? replace_site(self, site, &error) : NULL;

  self->running.n_reloads++;
  self->running.reload_failed = !old;
  if (!old) {
    serve_log(SUBJECT, "the new site is wrong, so the old one goes on:\n%s", error->message);
    self->busy = FALSE;
    return;
  }

  guint kept = before - old->cameras->len;
  serve_log(SUBJECT, "reloaded; cameras kept: %u, stopped: %u, started: %u", kept,
            old->cameras->len, self->running.cameras->len - kept);
  run_task(self, retire, old, on_retired);
}

static gboolean raise_flag(gpointer flag) {
  *(gboolean *)flag = TRUE;
  return G_SOURCE_CONTINUE;
}

static void serve(Service *self) {
  while (!self->ending || self->busy) {
    if (self->reload_wanted && !self->busy) {
      self->reload_wanted = FALSE;
      run_task(self, load, self, on_loaded);
    }
    g_main_context_iteration(NULL, TRUE);
  }
}

static gboolean start(Service *self, GError **error) {
  Site *site = site_load(self->path, self->share, error);
  g_autoptr(Parts) nothing = site ? replace_site(self, site, error) : NULL;

  if (!nothing)
    return FALSE;
  serve_log(SUBJECT, "started; cameras: %u", self->running.cameras->len);
  start_all(&self->running);
  return TRUE;
}

gboolean service_run(const gchar *path, const SiteShare *share, GError **error) {
  Service self = {path, share, {.cameras = g_ptr_array_new()}};
  guint hangup = g_unix_signal_add(SIGHUP, raise_flag, &self.reload_wanted);
  gboolean started = start(&self, error);

  if (started) {
    guint interrupt = g_unix_signal_add(SIGINT, raise_flag, &self.ending);
    guint terminate = g_unix_signal_add(SIGTERM, raise_flag, &self.ending);

    serve(&self);
    /* A second signal ends the process at once. */
    g_source_remove(interrupt);
    g_source_remove(terminate);
    move_page(&self, &(SitePage){0}, NULL);
  }

  Parts *rest = parts_new();
  g_ptr_array_extend_and_steal(rest->cameras, self.running.cameras);
  rest->broker = self.running.broker;
  parts_free(rest);
  g_clear_pointer(&self.running.site, site_free);
  g_source_remove(hangup);
  if (started)
    serve_log(SUBJECT, "stopped");
  return started;
}
