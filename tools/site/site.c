#include "tools/site/site.h"

#include "config.h"

#include <errno.h>
#include <gio/gio.h>
#include <unistd.h>

#include "manifest/broker-address.h"
#include "manifest/yaml/text.h"
#include "manifest/yaml/value.h"
#include "manifest/yaml/words.h"
#include "manifest/zones.h"
#include "runtime/base/text.h"

#define FORMAT_VERSION 1
#define MAX_CAMERAS 1024
#define MAX_HOSTS 64
#define LOOPBACK "127.0.0.1"
#define DEFAULT_PORT 8080
#define SHORTEST_TOKEN 16
#define CAMERA_EXAMPLE "door: {source: rtsp://camera/stream, models: [yolox.yaml]}"

static const NpuDocumentKind kind = {"the site", "write \"cameras: {" CAMERA_EXAMPLE "}\""};

/* MQTT and snapshots. */

static void read_certificate(SiteElement *sink, const NpuNode *map, const gchar *key,
                             gboolean tls) {
  const NpuNode *node = npu_node_get(map, key);
  const gchar *path;

  if (!npu_node_file(node, &path))
    return;
  if (!tls)
    npu_node_fail(node, "is given, but the broker's address asks for no TLS\n"
                        "hint: start the address with mqtts://");
  else if (access(path, R_OK) != 0)
    npu_node_fail(node, "cannot be read: %s", g_strerror(errno));
  site_element_set(sink, key, path);
}

/* Gives whether it asks for TLS. */
static gboolean read_broker(SiteElement *sink, const NpuNode *node) {
  g_autofree gchar *host = NULL;
  g_autoptr(GError) error = NULL;
  const gchar *text = NULL;
  gboolean tls = TRUE;
  gint port;

  if (npu_node_text(node, &text) && !npu_broker_address_parse(text, &host, &port, &tls, &error))
    npu_node_fail_error(node, error);
  site_element_set(sink, "broker", text);
  return tls;
}

static SiteElement *read_mqtt(const NpuNode *map, const gchar *machine) {
  static const gchar *const keys[] = {"broker",     "topic",       "send",
                                      "max-queued", "credentials", "ca-file",
                                      "cert-file",  "key-file",    NULL};
  static const gchar *const kinds[] = {"events", "results", "all", NULL};
  g_autoptr(GError) error = NULL;
  const gchar *topic = "gst-npu";

  if (!npu_node_check_keys(map, keys, NULL))
    return NULL;

  SiteElement *sink = site_element_new("npumqttsink");
  gboolean tls = read_broker(sink, npu_node_require(map, "broker", "mqtt://localhost"));
  npu_node_text(npu_node_get(map, "topic"), &topic);

  g_autofree gchar *level = npu_text_escape(machine, NPU_MAX_NAME_BYTES);
  g_autofree gchar *status = g_strjoin("/", topic, "status", level, NULL);
  if (!npu_topic_check(topic, &error) || !npu_topic_check(status, &error))
    npu_node_fail_error(npu_node_place(map, "topic"), error);
  site_element_set(sink, "topic", topic);
  site_element_set(sink, "status-topic", status);
  site_element_read_choice(sink, "send", npu_node_get(map, "send"), kinds);
  site_element_read_count(sink, "max-queued", npu_node_get(map, "max-queued"), 1, G_MAXINT);
  site_element_read_credentials(sink, npu_node_get(map, "credentials"));
  read_certificate(sink, map, "ca-file", tls);
  read_certificate(sink, map, "cert-file", tls);
  read_certificate(sink, map, "key-file", tls);
  if (!npu_node_get(map, "cert-file") != !npu_node_get(map, "key-file"))
    npu_node_fail(map, "needs both \"cert-file\" and \"key-file\", or neither");
  return sink;
}

static SiteElement *read_snapshots(const NpuNode *map) {
  static const gchar *const keys[] = {"folder", "max-mib", NULL};
  const gchar *folder = NULL;
  gint64 mib;

  if (!npu_node_check_keys(map, keys, NULL))
    return NULL;

  SiteElement *element = site_element_new("npusnapshot");
  npu_node_file(npu_node_require(map, "folder", "snapshots"), &folder);
  site_element_set(element, "folder", folder);
  if (npu_node_int(npu_node_get(map, "max-mib"), 1, G_MAXINT, &mib)) {
    g_autofree gchar *bytes = g_strdup_printf("%" G_GINT64_FORMAT, mib << 20);

    site_element_set(element, "max-bytes", bytes);
  }
  return element;
}

/* The page. */

static void read_listen(const NpuNode *node, SitePage *page) {
  const gchar *text = LOOPBACK;

  npu_node_text(node, &text);

  gboolean is_port = text[strspn(text, G_CSET_DIGITS)] == '\0';
  g_autofree gchar *whole = g_strconcat("http://", is_port ? LOOPBACK ":" : "", text, NULL);
  g_autoptr(GUri) uri = strpbrk(text, "/@?#") ? NULL : g_uri_parse(whole, G_URI_FLAGS_NONE, NULL);
  const gchar *host = uri && g_uri_get_host(uri) ? g_uri_get_host(uri) : "";
  g_autoptr(GInetAddress) address =
      g_inet_address_new_from_string(g_ascii_strcasecmp(host, "localhost") == 0 ? LOOPBACK : host);
  if (!address) {
    npu_node_fail(node, "is not an IP address and a port\n"
                        "hint: write 127.0.0.1:8080, or 0.0.0.0:8080 for every address");
    return;
  }
  page->address = g_inet_address_to_string(address);
  page->is_loopback = g_inet_address_get_is_loopback(address);
  page->port = g_uri_get_port(uri) < 0 ? DEFAULT_PORT : g_uri_get_port(uri);
}

static void read_token(const NpuNode *node, SitePage *page) {
  g_autoptr(GError) error = NULL;
  const gchar *path;

  if (!npu_node_file(node, &path))
    return;
  page->token = npu_text_read(path, &error);
  /* The name is not repeated, since it may be the token itself. */
  if (!page->token)
    npu_node_fail(node, "names no text file that can be read\n"
                        "hint: make one with \"openssl rand -hex 16 > token\"");
  else if (strlen(g_strstrip(page->token)) < SHORTEST_TOKEN || strpbrk(page->token, " \t\n"))
    npu_node_fail(node,
                  "must hold one word of at least %d characters\n"
                  "hint: make one with \"openssl rand -hex 16\"",
                  SHORTEST_TOKEN);
}

static GStrv read_hosts(const NpuNode *node) {
  g_autoptr(GStrvBuilder) hosts = g_strv_builder_new();
  const gchar *name;

  for (guint i = 0; npu_node_check_count(node, MAX_HOSTS) && i < npu_node_count(node); i++) {
    if (!npu_node_text(npu_node_item(node, i), &name))
      continue;
    if (name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.")])
      npu_node_fail(npu_node_item(node, i), "must be a host's name alone, such as cameras.example");
    g_strv_builder_add(hosts, name);
  }
  return g_strv_builder_end(hosts);
}

static void read_page(const NpuNode *node, SitePage *page) {
  static const gchar *const keys[] = {"listen", "token", "hosts", NULL};
  gboolean on = node || HAVE_SOUP;

  if (node && node->kind == NPU_NODE_SCALAR && !g_ascii_isdigit(*node->text))
    npu_node_bool(node, &on);
  else
    npu_node_check_keys(node, keys, NULL);
  if (!on)
    return;
  read_listen(npu_node_get(node, "listen"), page);
  read_token(npu_node_get(node, "token"), page);
  page->hosts = read_hosts(npu_node_get(node, "hosts"));
  if (page->address && !page->is_loopback && !npu_node_get(node, "token"))
    npu_node_fail(npu_node_get(node, "listen"),
                  "would show the cameras to the network, so the page needs a token\n"
                  "hint: add \"token: FILE\", and make that with \"openssl rand -hex 16\"");
}

/* Cameras. */

static const gchar *find_machine(const NpuNode *camera, const NpuNode *defaults) {
  const NpuNode *node = npu_node_get(camera, "machine");
  const gchar *name = NULL;

  npu_node_text(node ? node : npu_node_get(defaults, "machine"), &name);
  return name;
}

static gboolean runs_here(const NpuNode *camera, const gchar *machine, const SiteShare *share) {
  if (share->cameras)
    return g_strv_contains((const gchar *const *)share->cameras, camera->key->text);
  return !machine || (share->all && !share->machine) ||
         g_ascii_strcasecmp(machine, share->machine ? share->machine : g_get_host_name()) == 0;
}

static void check_wanted_cameras(const NpuNode *map, gchar **wanted) {
  g_autofree const gchar **names = g_new0(const gchar *, map->length + 1);

  for (guint i = 0; i < map->length; i++)
    names[i] = map->items[i]->key->text;
  for (; wanted && *wanted; wanted++) {
    g_autofree gchar *name = npu_text_printable(*wanted);
    g_autofree gchar *hint = g_strv_contains(names, *wanted) ? NULL : npu_text_suggest(name, names);

    if (hint)
      npu_node_fail(map, "has no \"%s\"%s", name, hint);
  }
}

/* A name that is there twice is a fault, unless "<<" brought one in, and then the first wins. */
static gboolean is_repeated(const NpuNode *map, guint index) {
  for (guint i = 0; i < index; i++) {
    if (g_str_equal(map->items[i]->key->text, map->items[index]->key->text))
      return TRUE;
  }
  return FALSE;
}

static void read_cameras(Site *self, const NpuNode *map, const SiteCommons *commons,
                         const SiteShare *share) {
  const NpuNode *placed = NULL, *unplaced = NULL;

  if (map && map->length == 0 && map->kind != NPU_NODE_SCALAR)
    npu_node_fail(map, "is empty\nhint: add one, as \"" CAMERA_EXAMPLE "\"");
  if (!map || !npu_node_check_names(map, MAX_CAMERAS, CAMERA_EXAMPLE))
    return;
  check_wanted_cameras(map, share->cameras);
  for (guint i = 0; i < map->length && map->document->n_faults <= NPU_MAX_FAULTS; i++) {
    const gchar *machine = find_machine(map->items[i], commons->defaults);
    gboolean here = runs_here(map->items[i], machine, share) && !is_repeated(map, i);
    SiteCamera *camera = site_camera_read(map->items[i], commons, here);

    if (machine)
      placed = map->items[i];
    else
      unplaced = map->items[i];
    if (here)
      g_ptr_array_add(self->cameras, camera);
    else
      site_camera_unref(camera);
  }
  if (placed && unplaced)
    npu_node_fail(unplaced, "has no \"machine\", as others have, so every machine would run it\n"
                            "hint: give it one, or give one in \"defaults\"");
  else if (self->cameras->len == 0 && map->document->n_faults == 0)
    npu_node_fail(map, "has none for the machine \"%s\"\nhint: name another with --machine",
                  share->machine ? share->machine : g_get_host_name());
}

static void release_plan(gpointer plan) {
  if (plan)
    npu_plan_unref(plan);
}

static void read_site(Site *self, const NpuNode *root, const SiteShare *share) {
  static const gchar *const keys[] = {"version",   "cameras", "defaults", "mqtt",
                                      "snapshots", "page",    NULL};
  g_autoptr(GHashTable) plans =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_plan);

  if (!npu_node_check_version(root, FORMAT_VERSION) || !npu_node_check_keys(root, keys, NULL))
    return;
  self->mqtt =
      read_mqtt(npu_node_get(root, "mqtt"), share->machine ? share->machine : g_get_host_name());
  self->snapshots = read_snapshots(npu_node_get(root, "snapshots"));
  read_page(npu_node_get(root, "page"), &self->page);

  const SiteCommons commons = {npu_node_get(root, "defaults"), self->mqtt, self->snapshots,
                               self->page.address != NULL, plans};
  npu_node_check_keys(commons.defaults, site_default_keys, NULL);
  read_cameras(self, npu_node_require(root, "cameras", "{" CAMERA_EXAMPLE "}"), &commons, share);
}

Site *site_load(const gchar *path, const SiteShare *share, GError **error) {
  g_autofree gchar *text = npu_text_read(path, error);
  g_autofree gchar *name = g_utf8_make_valid(path, -1);
  g_autofree gchar *folder = g_path_get_dirname(path);

  if (!text)
    return NULL;

  g_autoptr(NpuDocument) document = npu_document_parse_as(&kind, name, folder, text);
  g_autoptr(Site) self = g_new0(Site, 1);
  self->cameras = g_ptr_array_new_with_free_func((GDestroyNotify)site_camera_unref);
  read_site(self, document->root, share);
  return npu_document_finish(document, error) ? g_steal_pointer(&self) : NULL;
}

/* What comes through a pipe can be read only once, and so is left for the manifest's reader. */
gboolean site_file_is_one(const gchar *path) {
  g_autofree gchar *text =
      g_file_test(path, G_FILE_TEST_IS_REGULAR) ? npu_text_read(path, NULL) : NULL;
  g_autofree gchar *lower = text ? g_ascii_strdown(text, -1) : NULL;
  g_autoptr(NpuDocument) document =
      lower && strstr(lower, "camera") ? npu_document_parse_as(&kind, "", ".", text) : NULL;

  return document &&
         (npu_node_get(document->root, "cameras") || npu_node_get(document->root, "camera"));
}

void site_free(Site *self) {
  g_ptr_array_unref(self->cameras);
  g_clear_pointer(&self->mqtt, site_element_free);
  g_clear_pointer(&self->snapshots, site_element_free);
  g_free(self->page.address);
  g_free(self->page.token);
  g_strfreev(self->page.hosts);
  g_free(self);
}
