#include <sched.h>

#include "runtime/model/form.h"
#include "runtime/tensor/tensor.h"
#include "tests/model/spy.h"

#ifndef SPY_ABI_VERSION
#define SPY_ABI_VERSION NPU_ENGINE_ABI_VERSION
#endif

NPU_API Spy spy = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void unlock(void) {
  pthread_cond_broadcast(&spy.changed);
  pthread_mutex_unlock(&spy.lock);
}

static gboolean list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  add("first", "A spy", data);
  add("second", "Another spy", data);
  return TRUE;
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  NpuEngineTensor tensor = {"input", {SIMA_EV_DTYPE_FP32}};
  if (!npu_tensor_set_shape(&tensor.desc, 2, (const gint64[]){NPU_FREE_SIZE, SPY_WIDTH}, error))
    return FALSE;
  npu_model_info_add_tensor(info, NPU_INPUT, &tensor);
  tensor.name = "output";
  npu_model_info_add_tensor(info, NPU_OUTPUT, &tensor);
  return TRUE;
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  guint64 lanes = *n_lanes;
  if (!npu_options_get_count(config, "lanes", 1, 64, &lanes, error))
    return NULL;
  *n_lanes = lanes;
  pthread_mutex_lock(&spy.lock);
  spy.n_loads++;
  spy.n_threads = n_threads;
  unlock();
  return g_new0(gboolean, lanes);
}

static gboolean run(gpointer copy, const NpuEngineRequest *request, GError **error) {
  const gboolean *interrupted = (gboolean *)copy + request->lane;
  const sima_ev_tensor_desc *input = &request->inputs[0].desc, *output = &request->outputs[0].desc;
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);

  pthread_mutex_lock(&spy.lock);
  if (spy.n_runs < SPY_MAX_RUNS)
    spy.runs[spy.n_runs] = (SpyRun){*(gfloat *)npu_tensor_data(input),
                                    input->logical.sizes[0],
                                    npu_tensor_data(input),
                                    npu_tensor_data(output),
                                    request->inputs[0].fd,
                                    request->inputs[0].fd_offset,
                                    request->lane,
                                    CPU_COUNT(&cpus),
                                    sched_getcpu()};
  spy.n_runs++;
  pthread_cond_broadcast(&spy.changed);
  while (spy.gated && !spy.tickets && (spy.deaf || !*interrupted))
    pthread_cond_wait(&spy.changed, &spy.lock);
  gboolean stopped = *interrupted && !spy.deaf;
  spy.tickets -= spy.gated && !stopped;
  unlock();

  if (stopped)
    return npu_fail(error, NPU_ERROR_ENGINE, "interrupted");
  if (!output->storage.addr)
    return request->deliver(request, 0, input, error);
  memcpy(npu_tensor_data(output), npu_tensor_data(input), input->storage.nbytes);
  return TRUE;
}

static void set_interrupted(gpointer copy, guint lane, gboolean interrupted) {
  pthread_mutex_lock(&spy.lock);
  ((gboolean *)copy)[lane] = interrupted;
  unlock();
}

static void unload(gpointer copy) {
  g_free(copy);
  pthread_mutex_lock(&spy.lock);
  spy.n_unloads++;
  unlock();
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = SPY_ABI_VERSION,
      .name = "spy",
      .alignment = 16,
      .list_devices = list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .set_interrupted = set_interrupted,
      .unload = unload,
  };
  return &engine;
}
