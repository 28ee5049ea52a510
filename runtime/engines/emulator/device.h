/* An emulated device, as its options and its contract make it. */
#pragma once

#include <npu/engine.h>
#include <pthread.h>

typedef struct {
  gdouble latency_ms, stall_ms;
  guint64 queue_depth, memory_size;
  guint64 fail_after, fail_every, stall_after, vanish_after;
  const gchar *replay;
  gboolean has_backend;
} Settings;

typedef struct {
  Settings settings;
  NpuModelInfo *info;
  NpuModel *backend;
  gint dump; /* a file descriptor, or -1 */
  guint64 frame_bytes, n_frames;
  guint64 *offsets; /* of each output, in a frame of the dump */

  pthread_mutex_t lock;
  pthread_cond_t woken;
  gboolean *interrupted; /* for each lane */
  gint64 busy_until;
} Device;

/* The backend is not yet launched. */
Device *emulator_device_new(const NpuEngineConfig *config, GError **error);
void emulator_device_free(Device *device);

NpuOptionKind emulator_get_option_kind(const NpuEngineConfig *config, const NpuOption *option);
NpuModel *emulator_open_original(const NpuEngineConfig *config, GError **error);

/* With nothing behind it, a device cannot work out an output's shape: fails if one is free. */
gboolean emulator_device_check_fixed(const Device *device, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Device, emulator_device_free)
