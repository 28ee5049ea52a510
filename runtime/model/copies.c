#include "runtime/model/copies.h"

#include <pthread.h>
#include <sys/stat.h>

#define MAX_PARKED 4

typedef struct Copy Copy;
struct Copy {
  Copy *next;
  GString *key;
  NpuQueue *queue; /* NULL while it loads */
  guint n_users;   /* being parked counts as one */
  gboolean parked, stalled;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t loaded = PTHREAD_COND_INITIALIZER;
static Copy *copies; /* the newest first */

/* The parent's copies have no threads in the child, and are left as they are. */
static void start_afresh(void) {
  pthread_mutex_init(&lock, NULL);
  pthread_cond_init(&loaded, NULL);
  copies = NULL;
}

static void watch_forks(void) {
  pthread_atfork(NULL, NULL, start_afresh);
}

static void append_text(GString *key, const gchar *text) {
  g_string_append_printf(key, "%zu:%s", strlen(text), text);
}

/* A file is known by its identity, so another name for it matches and a rewritten one does not. */
static void append_file(GString *key, const gchar *path) {
  struct stat status;
  if (path && stat(path, &status) == 0)
    g_string_append_printf(key, "file %ju %ju %jd %jd.%ld;", (uintmax_t)status.st_dev,
                           (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                           (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  else
    append_text(key, path ? path : "");
}

static GString *make_key(const NpuEngine *engine, const NpuEngineConfig *config,
                         const NpuCores *cores) {
  GString *key = g_string_new("");
  append_text(key, engine->name);
  append_text(key, config->device);
  append_file(key, config->path);
  g_string_append_printf(key, "cores %d %d %u", cores->mode, cores->pinned, cores->n_usable);
  for (guint i = 0; i < cores->n_ids; i++)
    g_string_append_printf(key, " %u", cores->ids[i]);
  g_string_append(key, ";options");
  for (guint i = 0; i < config->n_options; i++) {
    append_text(key, config->options[i].key);
    append_text(key, config->options[i].value);
  }
  g_string_append(key, "outputs");
  for (const gchar *const *name = config->outputs; name && *name; name++)
    append_text(key, *name);
  for (guint side = 0; side < G_N_ELEMENTS(config->contract); side++) {
    const NpuEngineContract *contract = &config->contract[side];
    g_string_append_printf(key, "contract %" G_GUINT64_FORMAT ";", contract->frame_bytes);
    for (guint i = 0; i < contract->n_tensors; i++) {
      append_text(key, contract->tensors[i].name);
      npu_form_append_key(key, &contract->tensors[i].desc);
    }
  }
  return key;
}

/* Waits while another thread loads it. */
static Copy *find(const GString *key) {
  for (;;) {
    Copy *copy = copies;
    while (copy && (copy->stalled || !g_string_equal(copy->key, key)))
      copy = copy->next;
    if (!copy || copy->queue)
      return copy;
    pthread_cond_wait(&loaded, &lock);
  }
}

static void forget(Copy *copy) {
  Copy **place = &copies;
  while (*place != copy)
    place = &(*place)->next;
  *place = copy->next;
  g_string_free(copy->key, TRUE);
  g_free(copy);
}

/* Loads with the lock released: it is slow, and an engine may launch a model of its own. */
static Copy *load(const GString *key, const NpuEngine *engine, const NpuEngineConfig *config,
                  const NpuCores *cores, GError **error) {
  Copy *copy = g_new(Copy, 1);
  *copy = (Copy){copies, g_string_new_len(key->str, (gssize)key->len)};
  copies = copy;
  pthread_mutex_unlock(&lock);
  NpuQueue *queue = npu_queue_new(engine, config, cores, error);
  pthread_mutex_lock(&lock);
  pthread_cond_broadcast(&loaded);
  copy->queue = queue;
  if (!queue)
    g_clear_pointer(&copy, forget);
  return copy;
}

/* Unparks one copy too many, whose user the caller then is. */
static NpuQueue *evict(void) {
  guint n_parked = 0;
  for (Copy *copy = copies; copy; copy = copy->next) {
    if (copy->parked && ++n_parked > MAX_PARKED) {
      copy->parked = FALSE;
      return copy->queue;
    }
  }
  return NULL;
}

NpuQueue *npu_copies_join(const NpuEngine *engine, const NpuEngineConfig *config,
                          const NpuCores *cores, gboolean park, GError **error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  g_autoptr(GString) key = make_key(engine, config, cores);
  pthread_once(&once, watch_forks);
  pthread_mutex_lock(&lock);
  Copy *copy = find(key);
  if (copy)
    g_debug("%s is loaded already with these settings, so that copy is shared",
            config->path ? config->path : "the model");
  else
    copy = load(key, engine, config, cores, error);
  NpuQueue *queue = copy ? copy->queue : NULL;
  if (copy) {
    copy->n_users += 1 + park - copy->parked;
    copy->parked = park;
  }
  NpuQueue *evicted = evict();
  pthread_mutex_unlock(&lock);
  if (evicted)
    npu_copies_leave(evicted, FALSE);
  return queue;
}

void npu_copies_leave(NpuQueue *queue, gboolean stalled) {
  if (npu_queue_is_inherited(queue))
    return;
  if (stalled)
    g_debug("a loaded copy has stalled, so the next launch loads another");
  pthread_mutex_lock(&lock);
  Copy *copy = copies;
  while (copy->queue != queue)
    copy = copy->next;
  copy->stalled |= stalled;
  gboolean last = --copy->n_users == 0;
  if (last)
    forget(copy);
  pthread_mutex_unlock(&lock);
  if (last)
    npu_queue_close(queue);
}
