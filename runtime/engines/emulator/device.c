#include "emulator/device.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/makers.h"
#include "common/onnx/onnx.h"

#define BACKEND_PREFIX "backend."
#define MAX_MS 3600000
#define NEVER G_MAXUINT64

static const gchar *const known[] = {"latency-ms", "queue-depth",    "memory-size",  "replay",
                                     "backend",    "backend-device", BACKEND_PREFIX, "fail-after",
                                     "fail-every", "stall-after",    "stall-ms",     "vanish-after",
                                     NULL};

/* The backend's name, in lower case; NULL if none is given. */
static gchar *name_backend(const NpuEngineConfig *config) {
  const gchar *name = npu_options_get(config, "backend");
  return name ? g_ascii_strdown(name, -1) : NULL;
}

NpuOptionKind emulator_get_option_kind(const NpuEngineConfig *config, const NpuOption *option) {
  if (g_str_equal(option->key, "replay"))
    return NPU_OPTION_FILE;
  if (!g_str_has_prefix(option->key, BACKEND_PREFIX))
    return g_strv_contains(known, option->key) ? NPU_OPTION_SETTING : NPU_OPTION_UNKNOWN;

  g_autofree gchar *name = name_backend(config);
  const NpuEngine *backend = NULL;
  if (name ? !g_str_equal(name, "emulator") : config->path != NULL)
    backend = npu_engine_find(name, config->path, NULL);
  return npu_engine_get_option_kind(
      backend, &(NpuEngineConfig){config->path},
      &(NpuOption){option->key + strlen(BACKEND_PREFIX), option->value});
}

/* The replay, the memory, the time and the faults belong to the device with its contract, which is
 * not known yet. So the file is opened with only the backend's options. */
NpuModel *emulator_open_original(const NpuEngineConfig *config, GError **error) {
  static const NpuOption no_backend = {"backend", "none"};
  g_autofree NpuOption *options = g_new(NpuOption, config->n_options + 1);
  gboolean needs_backend = TRUE;
  guint count = 0;
  for (guint i = 0; i < config->n_options; i++) {
    const NpuOption *option = &config->options[i];
    if (g_str_equal(option->key, "replay") ||
        (g_str_equal(option->key, no_backend.key) &&
         g_ascii_strcasecmp(option->value, no_backend.value) == 0))
      needs_backend = FALSE;
    else if (g_str_has_prefix(option->key, "backend"))
      options[count++] = *option;
  }
  /* Even a device that needs no backend is better off asking one, which can find inner shapes. */
  NpuModel *model = npu_model_new(config->path, "emulator", config->device, options, count,
                                  needs_backend ? error : NULL);
  if (model || needs_backend)
    return model;
  return npu_model_new(config->path, "emulator", config->device, &no_backend, 1, error);
}

static gboolean read_settings(const NpuEngineConfig *config, Settings *s, GError **error) {
  g_autofree gchar *backend = name_backend(config);
  *s = (Settings){.queue_depth = 4,
                  .memory_size = NEVER,
                  .fail_after = NEVER,
                  .stall_after = NEVER,
                  .vanish_after = NEVER,
                  .replay = npu_options_get(config, "replay")};
  s->has_backend = backend ? !g_str_equal(backend, "none") : config->path && !s->replay;
  if (!npu_options_check(config, "emulator", known, error))
    return FALSE;
  if (s->has_backend && s->replay)
    return npu_fail(error, NPU_ERROR_INVALID, "the emulator takes a backend or a replay, not both");
  if (g_strcmp0(backend, "emulator") == 0)
    return npu_fail(error, NPU_ERROR_INVALID, "the emulator cannot be its own backend");
  return npu_options_get_real(config, "latency-ms", MAX_MS, &s->latency_ms, error) &&
         npu_options_get_real(config, "stall-ms", MAX_MS, &s->stall_ms, error) &&
         npu_options_get_count(config, "queue-depth", 1, 64, &s->queue_depth, error) &&
         npu_options_get_count(config, "memory-size", 1, G_MAXINT64, &s->memory_size, error) &&
         npu_options_get_count(config, "fail-after", 0, G_MAXINT64, &s->fail_after, error) &&
         npu_options_get_count(config, "fail-every", 1, G_MAXINT64, &s->fail_every, error) &&
         npu_options_get_count(config, "stall-after", 0, G_MAXINT64, &s->stall_after, error) &&
         npu_options_get_count(config, "vanish-after", 0, G_MAXINT64, &s->vanish_after, error);
}

static gboolean has_contract(const NpuEngineConfig *config) {
  return config->contract[NPU_OUTPUT].n_tensors > 0;
}

/* The model behind the device. Given the contract, the runtime converts to and from its floats. */
static NpuModel *new_backend(const NpuEngineConfig *config, GError **error) {
  g_autofree NpuOption *options = g_new(NpuOption, config->n_options + 1);
  NpuEngineConfig inner = *config;
  inner.device = npu_options_get(config, "backend-device");
  inner.options = options;
  inner.n_options = 0;
  for (guint i = 0; i < config->n_options; i++)
    if (g_str_has_prefix(config->options[i].key, BACKEND_PREFIX))
      options[inner.n_options++] =
          (NpuOption){config->options[i].key + strlen(BACKEND_PREFIX), config->options[i].value};
  g_autofree gchar *name = name_backend(config);
  g_autoptr(NpuModel) model = npu_model_new_for_config(name, &inner, error);
  if (model && !has_contract(config) && config->outputs &&
      !npu_model_select_outputs(model, config->outputs, error))
    return NULL;
  return g_steal_pointer(&model);
}

/* With no contract, the device's layout is the model's own. */
static gboolean describe_device(const NpuEngineConfig *config, const NpuModel *backend,
                                NpuModelInfo *info, GError **error) {
  if (has_contract(config)) {
    for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++)
      for (guint i = 0; i < config->contract[side].n_tensors; i++)
        npu_model_info_add_tensor(info, side, &config->contract[side].tensors[i]);
    return TRUE;
  }
  if (backend) {
    npu_model_info_merge(info, npu_model_get_info(backend));
    return TRUE;
  }
  if (!config->path)
    return npu_fail(error, NPU_ERROR_INVALID, "the emulator needs a model file or a stage");
  g_autoptr(NpuOnnx) onnx = npu_onnx_open(config->path, error);
  return onnx && npu_onnx_describe(onnx, config->outputs, info, error);
}

static guint64 sum_bytes(const NpuModelInfo *info, NpuDirection side) {
  guint64 bytes = 0;
  for (guint i = 0; i < npu_model_info_get_n_tensors(info, side); i++)
    bytes += npu_model_info_get_tensor(info, side, i)->desc.storage.nbytes;
  return bytes;
}

/* The device holds the model's file, and the tensors of every request in its queue. */
static gboolean check_memory(const Device *device, const gchar *path, GError **error) {
  const Settings *settings = &device->settings;
  struct stat status;
  guint64 weights = path && stat(path, &status) == 0 ? (guint64)status.st_size : 0;
  guint64 request = sum_bytes(device->info, NPU_INPUT) + sum_bytes(device->info, NPU_OUTPUT);
  guint64 needed = weights + settings->queue_depth * request;
  if (needed > settings->memory_size)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "the emulated device has %" G_GUINT64_FORMAT
                    " bytes of memory, and needs %" G_GUINT64_FORMAT ": %" G_GUINT64_FORMAT
                    " for the model, and %" G_GUINT64_FORMAT " for each of %" G_GUINT64_FORMAT
                    " queued requests\n"
                    "hint: raise memory-size, or lower queue-depth",
                    settings->memory_size, needed, weights, request, settings->queue_depth);
  return TRUE;
}

gboolean emulator_device_check_fixed(const Device *device, GError **error) {
  for (guint i = 0; !device->backend && i < npu_model_info_get_n_tensors(device->info, NPU_OUTPUT);
       i++) {
    const NpuEngineTensor *output = npu_model_info_get_tensor(device->info, NPU_OUTPUT, i);
    if (output->desc.storage.nbytes == 0)
      return npu_fail(error, NPU_ERROR_INVALID,
                      "output \"%s\" has no fixed shape, so the emulator needs a backend or a "
                      "stage that gives one",
                      output->name);
  }
  return TRUE;
}

/* With no contract, a dump's tensors are back to back. */
static void place_outputs(Device *device, const NpuEngineConfig *config) {
  guint count = npu_model_info_get_n_tensors(device->info, NPU_OUTPUT);
  guint64 end = 0;
  device->offsets = g_new(guint64, count);
  for (guint i = 0; i < count; i++) {
    const sima_ev_storage_desc *storage =
        &npu_model_info_get_tensor(device->info, NPU_OUTPUT, i)->desc.storage;
    device->offsets[i] = has_contract(config) ? (guint64)storage->storage_offset_bytes : end;
    end += storage->nbytes;
  }
  device->frame_bytes = has_contract(config) ? config->contract[NPU_OUTPUT].frame_bytes : end;
}

static gboolean open_dump(Device *device, const gchar *path, GError **error) {
  struct stat status;
  device->dump = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (device->dump < 0 || fstat(device->dump, &status) < 0 || !S_ISREG(status.st_mode))
    return npu_fail(error, NPU_ERROR_NOT_FOUND, "the replay \"%s\" is not a readable file", path);
  gsize size = (gsize)status.st_size;
  if (size == 0 || device->frame_bytes == 0 || size % device->frame_bytes != 0)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the replay \"%s\" has %zu bytes, which is not a whole number of frames of "
                    "%" G_GUINT64_FORMAT " bytes",
                    path, size, device->frame_bytes);
  device->n_frames = size / device->frame_bytes;
  return TRUE;
}

void emulator_device_free(Device *device) {
  g_clear_pointer(&device->backend, npu_model_unref);
  if (device->dump >= 0)
    close(device->dump);
  npu_model_info_free(device->info);
  pthread_cond_destroy(&device->woken);
  pthread_mutex_destroy(&device->lock);
  g_free(device->interrupted);
  g_free(device->offsets);
  g_free(device);
}

static void init_condition(pthread_cond_t *condition) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(condition, &attributes);
  pthread_condattr_destroy(&attributes);
}

Device *emulator_device_new(const NpuEngineConfig *config, GError **error) {
  g_autoptr(Device) device = g_new0(Device, 1);
  const Settings *settings = &device->settings;
  device->dump = -1;
  device->info = npu_model_info_new();
  pthread_mutex_init(&device->lock, NULL);
  init_condition(&device->woken);
  if (!read_settings(config, &device->settings, error) ||
      (settings->has_backend && !(device->backend = new_backend(config, error))) ||
      !describe_device(config, device->backend, device->info, error) ||
      !check_memory(device, config->path, error))
    return NULL;
  place_outputs(device, config);
  if (settings->replay &&
      (!emulator_device_check_fixed(device, error) || !open_dump(device, settings->replay, error)))
    return NULL;
  return g_steal_pointer(&device);
}
