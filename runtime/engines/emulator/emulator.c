/* An emulated accelerator. It takes and gives only its contract's device layout, and serves one
 * request at a time, for a set time. What it gives comes from a model on another engine, from a
 * dump, or is zeros. Each loaded copy is a device of its own. */
#include <math.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/makers.h"
#include "emulator/device.h"

#define FAR_FUTURE ((gint64)G_MAXINT32 * G_USEC_PER_SEC)

static gboolean list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  add("emulated", "An emulated accelerator, for tests: no hardware", data);
  return TRUE;
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  g_autoptr(Device) device = emulator_device_new(config, error);
  if (device)
    npu_model_info_merge(info, device->info);
  return device != NULL;
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  g_autoptr(Device) device = emulator_device_new(config, error);
  if (!device || !emulator_device_check_fixed(device, error) ||
      (device->backend && !npu_model_launch(device->backend, error)))
    return NULL;
  *n_lanes = device->settings.queue_depth;
  device->interrupted = g_new0(gboolean, *n_lanes);
  return g_steal_pointer(&device);
}

static void unload(gpointer device) {
  emulator_device_free(device);
}

static void set_interrupted(gpointer data, guint lane, gboolean interrupted) {
  Device *device = data;
  pthread_mutex_lock(&device->lock);
  device->interrupted[lane] = interrupted;
  pthread_cond_broadcast(&device->woken);
  pthread_mutex_unlock(&device->lock);
}

static gint64 latency_us(const Device *device) {
  return llround(device->settings.latency_ms * 1000);
}

/* Books the device's next free time. A queued request starts the moment that the one before it
 * ends, whether or not the host's threads are awake. */
static gint64 book(Device *device) {
  pthread_mutex_lock(&device->lock);
  gint64 end = MAX(device->busy_until, g_get_monotonic_time()) + latency_us(device);
  device->busy_until = end;
  pthread_mutex_unlock(&device->lock);
  return end;
}

static void give_back(Device *device) {
  pthread_mutex_lock(&device->lock);
  device->busy_until -= latency_us(device);
  pthread_mutex_unlock(&device->lock);
}

static gboolean sleep_until(Device *device, guint lane, gint64 time, GError **error) {
  /* The kernel's usual slack would add a twentieth to a millisecond. */
  int slack = prctl(PR_GET_TIMERSLACK);
  prctl(PR_SET_TIMERSLACK, 1UL);
  struct timespec end = {time / G_USEC_PER_SEC, time % G_USEC_PER_SEC * 1000};
  pthread_mutex_lock(&device->lock);
  while (!device->interrupted[lane] &&
         pthread_cond_timedwait(&device->woken, &device->lock, &end) == 0)
    continue;
  gboolean interrupted = device->interrupted[lane];
  pthread_mutex_unlock(&device->lock);
  prctl(PR_SET_TIMERSLACK, (unsigned long)MAX(slack, 0));
  return !interrupted || npu_fail(error, NPU_ERROR_CANCELLED, "the request was interrupted");
}

/* Plays the fault, if any, that request @serial is due. */
static gboolean play_faults(Device *device, guint64 serial, guint lane, GError **error) {
  const Settings *settings = &device->settings;
  if (serial >= settings->vanish_after)
    return npu_fail(error, NPU_ERROR_NOT_FOUND, "the emulated device has vanished");
  if (serial == settings->fail_after ||
      (settings->fail_every && (serial + 1) % settings->fail_every == 0))
    return npu_fail(error, NPU_ERROR_ENGINE,
                    "the emulated device failed request %" G_GUINT64_FORMAT ", as asked",
                    serial + 1);
  if (serial >= settings->stall_after && settings->stall_ms == 0)
    return sleep_until(device, lane, FAR_FUTURE, error);
  if (serial == settings->stall_after)
    g_usleep((gulong)(settings->stall_ms * 1000));
  return TRUE;
}

/* Gives the backend the request's tensors in its own order. An output that is not wanted, or has no
 * address, is left with no type, so that the job finds memory for it. */
static sima_ev_tensor_desc *arrange(const Device *device, NpuDirection side,
                                    const NpuEngineBinding *bindings, guint count) {
  sima_ev_tensor_desc *descs =
      g_new0(sima_ev_tensor_desc, npu_model_info_get_n_tensors(device->info, side));
  for (guint i = 0; i < count; i++)
    if (bindings[i].desc.storage.addr)
      descs[npu_model_find_tensor(device->backend, side, bindings[i].name)] = bindings[i].desc;
  return descs;
}

static gboolean run_backend(const Device *device, const NpuEngineRequest *request, GError **error) {
  g_autofree sima_ev_tensor_desc *inputs =
      arrange(device, NPU_INPUT, request->inputs, request->n_inputs);
  g_autofree sima_ev_tensor_desc *outputs =
      arrange(device, NPU_OUTPUT, request->outputs, request->n_outputs);
  g_autoptr(NpuJob) job = npu_model_run_open(device->backend, inputs, outputs, error);
  for (guint i = 0; job && i < request->n_outputs; i++) {
    const NpuEngineBinding *output = &request->outputs[i];
    gint index = npu_model_find_tensor(device->backend, NPU_OUTPUT, output->name);
    if (!output->desc.storage.addr &&
        !request->deliver(request, i, npu_job_get_output(job, index), error))
      return FALSE;
  }
  return job != NULL;
}

/* From the dump, which starts again at its end; with no dump, zeros. */
static gboolean read_output(const Device *device, guint64 serial, guint index, gpointer data,
                            gsize size, GError **error) {
  if (device->dump < 0) {
    memset(data, 0, size);
    return TRUE;
  }
  guint64 offset = serial % device->n_frames * device->frame_bytes + device->offsets[index];
  return pread(device->dump, data, size, (off_t)offset) == (gssize)size ||
         npu_fail(error, NPU_ERROR_IO, "the replay has been cut short since it was opened");
}

static gboolean replay(const Device *device, const NpuEngineRequest *request, GError **error) {
  for (guint i = 0; i < request->n_outputs; i++) {
    const NpuEngineBinding *output = &request->outputs[i];
    gint index = npu_model_info_find(device->info, NPU_OUTPUT, output->name);
    sima_ev_tensor_desc made = npu_model_info_get_tensor(device->info, NPU_OUTPUT, index)->desc;
    g_autofree gpointer own = output->desc.storage.addr ? NULL : g_malloc(made.storage.nbytes);
    if (!read_output(device, request->serial, index, own ? own : npu_tensor_data(&output->desc),
                     made.storage.nbytes, error))
      return FALSE;
    made.storage = (sima_ev_storage_desc){(guintptr)own, made.storage.nbytes, SIMA_EV_ADDR_HOST};
    if (own && !request->deliver(request, i, &made, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean run(gpointer data, const NpuEngineRequest *request, GError **error) {
  Device *device = data;
  if (!play_faults(device, request->serial, request->lane, error))
    return FALSE;
  gint64 end = book(device);
  gboolean ok =
      device->backend ? run_backend(device, request, error) : replay(device, request, error);
  if (ok && end > g_get_monotonic_time())
    ok = sleep_until(device, request->lane, end, error);
  if (!ok)
    give_back(device);
  return ok;
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = NPU_ENGINE_ABI_VERSION,
      .name = "emulator",
      .flags = NPU_ENGINE_TAKES_CONTRACT,
      .list_devices = list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .set_interrupted = set_interrupted,
      .unload = unload,
      .get_option_kind = emulator_get_option_kind,
      .open_original = emulator_open_original,
  };
  return &engine;
}
