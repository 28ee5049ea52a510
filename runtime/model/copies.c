#include "runtime/model/copies.h"

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/model/files.h"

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

static gchar *identify(const GPtrArray *files) {
  return npu_files_identify((const gchar *const *)files->pdata, files->len);
}

/* Files are known by their @identity, so another name for one matches and a rewritten one does
 * not. */
static GString *make_key(const NpuEngine *engine, const NpuEngineConfig *config,
                         const NpuCores *cores, const gchar *identity) {
  GString *key = g_string_new("");
  append_text(key, engine->name);
  append_text(key, config->device);
  append_text(key, identity);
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

static NpuQueue *join(const GString *key, const NpuEngine *engine, const NpuEngineConfig *config,
                      const NpuCores *cores, gboolean park, GError **error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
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

static NpuQueue *join_files(const NpuEngine *engine, const NpuEngineConfig *config,
                            const NpuCores *cores, gboolean park, gboolean alone, GError **error) {
  static atomic_uint n_alone;
  g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
  if (config->path && !npu_model_add_files(files, engine, config->path, error))
    return NULL;
  g_autofree gchar *before = identify(files);
  g_autoptr(GString) key = make_key(engine, config, cores, before);
  if (alone)
    g_string_append_printf(key, "alone %u", atomic_fetch_add(&n_alone, 1));
  NpuQueue *queue = join(key, engine, config, cores, park, error);
  g_autofree gchar *after = identify(files);
  if (!queue || g_str_equal(before, after))
    return queue;
  /* The engine may have read some of the old weights and some of the new. */
  npu_copies_leave(queue, FALSE);
  g_set_error(error, NPU_ERROR, NPU_ERROR_IO,
              "the model's files changed while it was loading\n"
              "hint: load it again once they have been written");
  return NULL;
}

NpuQueue *npu_copies_join(const NpuEngine *engine, const NpuEngineConfig *config,
                          const NpuCores *cores, gboolean park, GError **error) {
  return join_files(engine, config, cores, park, FALSE, error);
}

NpuQueue *npu_copies_load_alone(const NpuEngine *engine, const NpuEngineConfig *config,
                                const NpuCores *cores, GError **error) {
  return join_files(engine, config, cores, FALSE, TRUE, error);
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
