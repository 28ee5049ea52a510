/* A program that links this file takes these functions' place for every library, and calls the real
 * ones. A library's calls to itself pass it by: GLib's are covered by its queues and thread pools
 * below, and GStreamer's references by a tracer. Each edge is one that the real function gives. */
#include "tests/elements/tsan-bridge.h"

#if RIG_UNDER_TSAN

#define GST_USE_UNSTABLE_API
#include <dlfcn.h>
#include <gst/gst.h>
#include <sanitizer/tsan_interface.h>

#define BRIDGE __attribute__((visibility("default")))

#define REAL(name)                                                                                 \
  __extension__({                                                                                  \
    static void *cached;                                                                           \
    void *found = __atomic_load_n(&cached, __ATOMIC_RELAXED);                                      \
    if (!found)                                                                                    \
      __atomic_store_n(&cached, found = dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED);                \
    (__typeof__(&(name)))found;                                                                    \
  })

/* Locks. GRecMutex and GRWLock are pthread locks, but they are taken from inside GLib, where
 * races.supp turns ThreadSanitizer's own interceptors off. */

#define LOCK(name, type)                                                                           \
  BRIDGE void name(type lock) {                                                                    \
    REAL(name)(lock);                                                                              \
    __tsan_acquire(lock);                                                                          \
  }
#define TRYLOCK(name, type)                                                                        \
  BRIDGE gboolean name(type lock) {                                                                \
    gboolean locked = REAL(name)(lock);                                                            \
    if (locked)                                                                                    \
      __tsan_acquire(lock);                                                                        \
    return locked;                                                                                 \
  }
#define UNLOCK(name, type)                                                                         \
  BRIDGE void name(type lock) {                                                                    \
    __tsan_release(lock);                                                                          \
    REAL(name)(lock);                                                                              \
  }

LOCK(g_mutex_lock, GMutex *)
TRYLOCK(g_mutex_trylock, GMutex *)
UNLOCK(g_mutex_unlock, GMutex *)
LOCK(g_rec_mutex_lock, GRecMutex *)
TRYLOCK(g_rec_mutex_trylock, GRecMutex *)
UNLOCK(g_rec_mutex_unlock, GRecMutex *)
LOCK(g_rw_lock_writer_lock, GRWLock *)
UNLOCK(g_rw_lock_writer_unlock, GRWLock *)
/* Readers do not order one another. */
LOCK(g_rw_lock_reader_lock, GRWLock *)

BRIDGE void g_cond_wait(GCond *cond, GMutex *mutex) {
  __tsan_release(mutex);
  REAL(g_cond_wait)(cond, mutex);
  __tsan_acquire(mutex);
}

BRIDGE gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time) {
  __tsan_release(mutex);
  gboolean signalled = REAL(g_cond_wait_until)(cond, mutex, end_time);
  __tsan_acquire(mutex);
  return signalled;
}

/* Once. The callers' inline halves are atomic loads from these same places. */

typedef struct {
  GOnce *once;
  GThreadFunc func;
  gpointer arg;
} OnceCall;

static gpointer call_once(gpointer data) {
  OnceCall *call = data;
  gpointer result = call->func(call->arg);

  __tsan_release((void *)&call->once->status);
  return result;
}

BRIDGE gpointer g_once_impl(GOnce *once, GThreadFunc func, gpointer arg) {
  gpointer result = REAL(g_once_impl)(once, call_once, &(OnceCall){once, func, arg});

  __tsan_acquire((void *)&once->status);
  return result;
}

BRIDGE gboolean(g_once_init_enter)(volatile void *location) {
  gboolean first = REAL(g_once_init_enter)(location);

  __tsan_acquire((void *)location);
  return first;
}

BRIDGE void(g_once_init_leave)(volatile void *location, gsize result) {
  __tsan_release((void *)location);
  REAL(g_once_init_leave)(location, result);
}

/* Hand-overs between threads. */

typedef struct {
  GFunc func;
  gpointer user_data;
} PoolCall;

static void call_in_pool(gpointer data, gpointer user_data) {
  __tsan_acquire(user_data);
  __tsan_acquire(data);
  ((PoolCall *)user_data)->func(data, ((PoolCall *)user_data)->user_data);
}

/* The few pools of a test last as long as it does, so the call is never freed. */
BRIDGE GThreadPool *g_thread_pool_new(GFunc func, gpointer user_data, gint max_threads,
                                      gboolean exclusive, GError **error) {
  PoolCall *call = g_memdup2(&(PoolCall){func, user_data}, sizeof(PoolCall));

  __tsan_release(call);
  return REAL(g_thread_pool_new)(call_in_pool, call, max_threads, exclusive, error);
}

BRIDGE gboolean g_thread_pool_push(GThreadPool *pool, gpointer data, GError **error) {
  __tsan_release(data);
  return REAL(g_thread_pool_push)(pool, data, error);
}

static gpointer acquired(gpointer item) {
  if (item)
    __tsan_acquire(item);
  return item;
}

BRIDGE void g_async_queue_push(GAsyncQueue *queue, gpointer data) {
  __tsan_release(data);
  REAL(g_async_queue_push)(queue, data);
}

BRIDGE gpointer g_async_queue_try_pop(GAsyncQueue *queue) {
  return acquired(REAL(g_async_queue_try_pop)(queue));
}

BRIDGE gpointer g_async_queue_timeout_pop(GAsyncQueue *queue, guint64 timeout) {
  return acquired(REAL(g_async_queue_timeout_pop)(queue, timeout));
}

BRIDGE GstMessage *gst_bus_timed_pop_filtered(GstBus *bus, GstClockTime timeout,
                                              GstMessageType types) {
  return acquired(REAL(gst_bus_timed_pop_filtered)(bus, timeout, types));
}

BRIDGE GstMessage *gst_bus_pop_filtered(GstBus *bus, GstMessageType types) {
  return gst_bus_timed_pop_filtered(bus, 0, types);
}

BRIDGE GstFlowReturn gst_buffer_pool_acquire_buffer(GstBufferPool *pool, GstBuffer **buffer,
                                                    GstBufferPoolAcquireParams *params) {
  GstFlowReturn flow = REAL(gst_buffer_pool_acquire_buffer)(pool, buffer, params);

  if (flow == GST_FLOW_OK)
    __tsan_acquire(*buffer);
  return flow;
}

/* References: whoever drops the last one, or finds itself the only holder, follows the others. */

UNLOCK(gst_mini_object_unref, GstMiniObject *)

BRIDGE GstMiniObject *gst_mini_object_make_writable(GstMiniObject *mini_object) {
  return acquired(REAL(gst_mini_object_make_writable)(mini_object));
}

BRIDGE gboolean gst_mini_object_is_writable(const GstMiniObject *mini_object) {
  return REAL(gst_mini_object_is_writable)(mini_object) && acquired((gpointer)mini_object);
}

/* Drops a count unless it is the last, where ThreadSanitizer can see that done. */
static gboolean drop_spare(guint *count) {
  guint seen = __atomic_load_n(count, __ATOMIC_ACQUIRE);

  while (seen > 1 && !__atomic_compare_exchange_n(count, &seen, seen - 1, FALSE, __ATOMIC_RELEASE,
                                                  __ATOMIC_ACQUIRE))
    continue;
  return seen > 1;
}

BRIDGE void g_object_unref(gpointer object) {
  if (!drop_spare(&((GObject *)object)->ref_count))
    REAL(g_object_unref)(object);
}

static _Thread_local GDestroyNotify box_clear_func;

static void clear_box(gpointer box) {
  __tsan_acquire(box);
  if (box_clear_func)
    box_clear_func(box);
}

BRIDGE void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func) {
  __tsan_release(mem_block);
  box_clear_func = clear_func;
  REAL(g_atomic_rc_box_release_full)(mem_block, clear_box);
}

static void on_unreffed(GObject *tracer, GstClockTime time, GstMiniObject *object, gint count) {
  if (count == 0)
    __tsan_acquire(object);
  __tsan_release(object);
}

static void on_post(GObject *tracer, GstClockTime time, GstElement *element, GstMessage *message) {
  __tsan_release(message);
}

void tsan_bridge_start(void) {
  GType type = g_type_register_static_simple(GST_TYPE_TRACER, "TsanBridge", sizeof(GstTracerClass),
                                             NULL, sizeof(GstTracer), NULL, 0);
  GstTracer *tracer = gst_object_ref_sink(g_object_new(type, NULL));

  gst_tracing_register_hook(tracer, "mini-object-unreffed", G_CALLBACK(on_unreffed));
  gst_tracing_register_hook(tracer, "element-post-message-pre", G_CALLBACK(on_post));
}

#endif
