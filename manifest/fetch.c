#include "config.h"

#include "manifest/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdint.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/secrets/secrets.h"
#if HAVE_CURL
#include "runtime/engines/common/curl.h"
#endif

#define MAX_NAME 128
#define BAR_WIDTH 30

typedef struct {
  const gchar *url;
  const gchar *shown; /* without its secrets */
  const gchar *name;
  NpuFetchLimits limits;
  FILE *file;
  GChecksum *checksum;
  guint64 received;
  gint write_fault;
  gint64 drawn_at; /* 0 until the bar is drawn */
} Download;

gchar *npu_file_sha256(const gchar *path) {
  g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
  g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;

  return bytes ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes) : NULL;
}

static gboolean fail_cache(GError **error, const gchar *path, gint fault) {
  return npu_fail(error, NPU_ERROR_IO,
                  "cannot write %s: %s\nhint: XDG_CACHE_HOME chooses where models are kept", path,
                  g_strerror(fault));
}

#if HAVE_CURL
static size_t receive(char *bytes, size_t size, size_t count, void *data) {
  Download *self = data;

  self->received += size * count;
  if (self->received > self->limits.max_bytes)
    return 0;
  if (fwrite(bytes, size, count, self->file) != count) {
    self->write_fault = errno;
    return 0;
  }
  g_checksum_update(self->checksum, (const guchar *)bytes, (gssize)(size * count));
  return size * count;
}

static int draw_bar(void *data, curl_off_t total, curl_off_t done, curl_off_t to_send,
                    curl_off_t sent) {
  static const gchar bar[BAR_WIDTH + 1] = "##############################";
  Download *self = data;
  gint64 now = g_get_monotonic_time();
  g_autofree gchar *size = NULL;

  if (done == 0 || (done != total && now - self->drawn_at < G_USEC_PER_SEC / 10))
    return 0;
  self->drawn_at = now;
  size = g_format_size((guint64)done);
  if (total >= done)
    g_printerr("\r%.24s [%-*.*s] %3d%% %s\033[K", self->name, BAR_WIDTH,
               (gint)(BAR_WIDTH * done / total), bar, (gint)(100 * done / total), size);
  else
    g_printerr("\r%.24s %s\033[K", self->name, size);
  return 0;
}

static void configure(Download *self, CURL *curl) {
  curl_easy_setopt(curl, CURLOPT_URL, self->url);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS, CURLPROTO_HTTP | CURLPROTO_HTTPS);
#endif
  curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE "/" PACKAGE_VERSION);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)self->limits.timeout_s);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)self->limits.timeout_s);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)self->limits.max_bytes);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, self);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, draw_bar);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, self);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, isatty(STDERR_FILENO) ? 0L : 1L);
  npu_curl_set_up(curl);
}

static gboolean transfer(Download *self, GError **error) {
  gchar reason[CURL_ERROR_SIZE] = "";
  CURL *curl = curl_easy_init();
  CURLcode code = CURLE_FAILED_INIT;

  if (curl) {
    NpuPipeGuard guard = npu_pipe_guard_begin();

    configure(self, curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);
    code = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    npu_pipe_guard_end(&guard);
  }
  if (self->drawn_at != 0)
    g_printerr("\n");
  if (code == CURLE_OK || self->write_fault != 0)
    return TRUE;
  if (code == CURLE_FILESIZE_EXCEEDED || self->received > self->limits.max_bytes)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "%s is larger than the limit of %" G_GUINT64_FORMAT " bytes\n"
                    "hint: download it yourself, and use \"path\"",
                    self->shown, self->limits.max_bytes);
  return npu_fail(error, code == CURLE_OPERATION_TIMEDOUT ? NPU_ERROR_TIMED_OUT : NPU_ERROR_IO,
                  "cannot download %s: %s\nhint: %s", self->shown,
                  *reason ? reason : curl_easy_strerror(code),
                  code == CURLE_PEER_FAILED_VERIFICATION
                      ? "CURL_CA_BUNDLE or SSL_CERT_FILE names the certificates to trust"
                      : "check the address and https_proxy, or download the file and use \"path\"");
}
#else
static gboolean transfer(Download *self, GError **error) {
  return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "cannot download %s: this build has no libcurl\n"
                  "hint: download it yourself, and use \"path\"",
                  self->shown);
}
#endif

static gboolean download(Download *self, const gchar *sha256, const gchar *partial,
                         const gchar *path, GError **error) {
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  gboolean received;

  self->checksum = checksum;
  self->file = fopen(partial, "wbe");
  if (!self->file)
    return fail_cache(error, partial, errno);
  received = transfer(self, error);
  if (fflush(self->file) != 0 || fsync(fileno(self->file)) != 0)
    self->write_fault = errno;
  fclose(self->file);
  if (!received)
    return FALSE;
  if (self->write_fault != 0)
    return fail_cache(error, partial, self->write_fault);
  if (!g_str_equal(g_checksum_get_string(checksum), sha256))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "%s has the sha256 %s, not %s\n"
                    "hint: the file has changed, or this is a page about it; nothing was kept",
                    self->shown, g_checksum_get_string(checksum), sha256);
  return g_rename(partial, path) == 0 || fail_cache(error, path, errno);
}

/* What changes when a file is written; NULL if it is absent. */
static gchar *fingerprint(const gchar *path) {
  struct stat status;

  if (stat(path, &status) != 0)
    return NULL;
  return g_strdup_printf("%ju %jd %jd.%09ld\n", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                         (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/* Hashing a large model takes seconds, so a stamp records a file that has passed. */
static void write_stamp(const gchar *path, const gchar *stamp) {
  g_autofree gchar *now = fingerprint(path);

  if (now)
    g_file_set_contents(stamp, now, -1, NULL);
}

static gboolean is_intact(const gchar *path, const gchar *stamp, const gchar *sha256) {
  g_autofree gchar *now = fingerprint(path);
  g_autofree gchar *then = NULL;
  g_autofree gchar *found = NULL;

  if (now && g_file_get_contents(stamp, &then, NULL, NULL) && g_str_equal(now, then))
    return TRUE;
  found = npu_file_sha256(path);
  if (g_strcmp0(found, sha256) != 0)
    return FALSE;
  write_stamp(path, stamp);
  return TRUE;
}

/* Returns the descriptor that holds the lock, or -1. */
static gint lock_folder(const gchar *folder, GError **error) {
  g_autofree gchar *path = g_build_filename(folder, ".lock", NULL);
  gint fd =
      g_mkdir_with_parents(folder, 0755) == 0 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644) : -1;

  if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0)
    return fd;
  fail_cache(error, folder, errno);
  if (fd >= 0)
    close(fd);
  return -1;
}

/* Keeps the ending, by which an engine is chosen. */
static gchar *name_for(const gchar *shown) {
  g_autofree gchar *address = g_strndup(shown, strcspn(shown, "?#"));
  const gchar *slash = strrchr(strstr(address, "://") + strlen("://"), '/');
  const gchar *name = slash && slash[1] ? slash + 1 : "model";
  gchar *safe = g_strdup(name + MAX(strlen(name), MAX_NAME) - MAX_NAME);

  g_strcanon(safe, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-.", '_');
  if (safe[0] == '.')
    safe[0] = '_';
  return safe;
}

static gchar *fetch_into(Download *self, const gchar *folder, const gchar *sha256, GError **error) {
  g_autofree gchar *path = g_build_filename(folder, self->name, NULL);
  g_autofree gchar *stamp = g_strconcat(folder, "/.", self->name, ".checked", NULL);
  g_autofree gchar *partial = g_build_filename(folder, ".partial", NULL);
  gboolean present;
  gint lock;

  if (is_intact(path, stamp, sha256))
    return g_steal_pointer(&path);
  lock = lock_folder(folder, error);
  if (lock < 0)
    return NULL;
  present = is_intact(path, stamp, sha256) || download(self, sha256, partial, path, error);
  if (present)
    write_stamp(path, stamp);
  g_unlink(partial);
  close(lock);
  return present ? g_steal_pointer(&path) : NULL;
}

gchar *npu_fetch(const gchar *url, const gchar *sha256, NpuFetchLimits limits, GError **error) {
  g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED, NULL);
  g_autofree gchar *cache = g_canonicalize_filename(g_get_user_cache_dir(), NULL);
  g_autofree gchar *folder = g_build_filename(cache, PACKAGE, "models", sha256, NULL);
  g_autofree gchar *shown = NULL;
  g_autofree gchar *name = NULL;

  if (!uri || !g_uri_get_host(uri) ||
      !g_strv_contains((const gchar *[]){"http", "https", NULL}, g_uri_get_scheme(uri))) {
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_INVALID,
                        "this is not an http or https address\nhint: use \"path\" for a file");
    return NULL;
  }
  shown = npu_uri_hide_secrets(url);
  name = name_for(shown);
  return fetch_into(&(Download){url, shown, name, limits}, folder, sha256, error);
}
