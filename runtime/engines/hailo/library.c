#include "hailo/library.h"

#include <pthread.h>

#include "common/makers.h"
#include "hailo/board.h"

#define OLDEST_MINOR 20
#define MAX_DEVICES 32
#define HOW_TO_GET "on Raspberry Pi OS, \"sudo apt install hailo-all\" gets HailoRT and its driver"

NpuHailo npu_hailo;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HailoVersion version;
static HailoDevice *device;
static guint n_users;

static const gchar *explain(int status) {
  switch (status) {
  case HAILO_TIMED_OUT:
    return "the device did not answer in time";
  case HAILO_CANNOT_OPEN_FILE:
    return "the file cannot be opened";
  case HAILO_BAD_FILE:
  case HAILO_DAMAGED_FILE:
    return "the file is damaged\nhint: copy or download it again";
  case HAILO_UNSUPPORTED_FILE:
    return "this is not a HEF file that this HailoRT reads\n"
           "hint: use the Dataflow Compiler that goes with this release of HailoRT";
  case HAILO_WRONG_CHIP:
    return "the file was compiled for another chip\n"
           "hint: a Hailo-8L needs a file for hailo8l; \"hailortcli parse-hef\" shows a file's";
  case HAILO_NO_DRIVER:
    return "the driver is missing\nhint: " HOW_TO_GET;
  case HAILO_WRONG_DRIVER:
  case HAILO_DRIVER_BAD_REPLY:
  case HAILO_DRIVER_BAD_REQUEST:
    return "the driver is not of the library's release\n"
           "hint: update both together, and restart; \"modinfo hailo_pci\" shows the driver's";
  case HAILO_DRIVER_FAILED:
    return "the driver failed, or the device is gone\nhint: \"dmesg | grep hailo\" says more";
  case HAILO_IN_USE:
  case HAILO_NO_FREE_DEVICE:
    return "another process has the device\n"
           "hint: stop it, or run all the models in one process, where they share the device";
  default:
    return "failed";
  }
}

gboolean npu_hailo_check(int status, const gchar *call, GError **error) {
  if (status == 0)
    return TRUE;
  const gchar *name = npu_hailo.get_status_message(status), *text = explain(status);
  gint first_line = (gint)strcspn(text, "\n");

  return npu_fail(error, status == HAILO_WRONG_CHIP ? NPU_ERROR_UNSUPPORTED : NPU_ERROR_ENGINE,
                  "%s: %.*s (%s, status %d)%s", call, first_line, text, name ? name : "unknown",
                  status, text + first_line);
}

/* Structures have changed between releases, so the release is checked before all else. */
static gboolean open_library(GError **error) {
#define CALL_ROW(result, name, ...) {"hailo_" #name, (gpointer *)&npu_hailo.name},
  static const NpuMakerCall calls[] = {NPU_HAILO_CALLS(CALL_ROW)};
  HailoVersion found;

  /* Or it writes hailort.log into the current folder and the home folder. */
  g_setenv("HAILORT_LOGGER_PATH", "NONE", FALSE);
  gpointer library = npu_maker_open_from("libhailort.so", "libhailort.so", HOW_TO_GET, error);
  if (!library || !npu_maker_find_calls(library, "HailoRT", calls, 2, error) ||
      !npu_hailo_call(error, get_library_version, &found))
    return FALSE;
  if (found.major > 4)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "this is HailoRT %u.%u, which is for Hailo-10\nhint: " NPU_HAILO_NO_HAILO_10
                    ", with release 4",
                    found.major, found.minor);
  if (found.major < 4 || found.minor < OLDEST_MINOR)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the library is too old: HailoRT %u.%u, not 4.%d or later\nhint: " HOW_TO_GET,
                    found.major, found.minor, OLDEST_MINOR);
  if (!npu_maker_find_calls(library, "HailoRT", calls, G_N_ELEMENTS(calls), error))
    return FALSE;
  version = found;
  return TRUE;
}

gboolean npu_hailo_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  HailoDeviceId ids[MAX_DEVICES];
  size_t count = G_N_ELEMENTS(ids);
  g_autoptr(GError) cause = NULL;

  pthread_mutex_lock(&lock);
  gboolean opened = version.major > 0 || open_library(error);
  pthread_mutex_unlock(&lock);
  if (!opened)
    return FALSE;

  if (!npu_hailo_call(&cause, scan_devices, NULL, ids, &count)) {
    add(NULL, cause->message, data);
  } else if (count == 0) {
    add(NULL, npu_hailo_board_explain_absence("/"), data);
  } else {
    g_autofree gchar *text =
        g_strdup_printf("Hailo-8 or 8L at %.32s, through HailoRT %u.%u.%u", ids[0].text,
                        version.major, version.minor, version.revision);
    add("npu", text, data);
  }
  return TRUE;
}

gboolean npu_hailo_acquire_device(GError **error) {
  pthread_mutex_lock(&lock);
  gboolean acquired = n_users > 0 || npu_hailo_call(error, create_vdevice, NULL, &device);
  n_users += acquired;
  pthread_mutex_unlock(&lock);
  return acquired;
}

void npu_hailo_release_device(void) {
  pthread_mutex_lock(&lock);
  if (--n_users == 0)
    npu_hailo.release_vdevice(g_steal_pointer(&device));
  pthread_mutex_unlock(&lock);
}

HailoGroup *npu_hailo_configure(HailoFile *file, GError **error) {
  HailoGroup *groups[HAILO_MAX_GROUPS];
  size_t count = G_N_ELEMENTS(groups);

  pthread_mutex_lock(&lock);
  gboolean configured =
      npu_hailo_call(error, configure_vdevice, device, file, NULL, groups, &count);
  pthread_mutex_unlock(&lock);
  if (!configured)
    return NULL;
  if (count == 1)
    return groups[0];
  for (size_t i = 0; i < count; i++)
    npu_hailo.shutdown_network_group(groups[i]);
  g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
              "the file holds %zu network groups\nhint: compile each into a file of its own",
              count);
  return NULL;
}
