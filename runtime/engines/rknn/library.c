#include "rknn/library.h"

#include <pthread.h>
#include <stdio_ext.h>

#include "common/makers.h"
#include "rknn/board.h"

#define LIBRARY "librknnrt.so"
#define WHERE_TO_GET                                                                               \
  "rknpu2/runtime/Linux/librknn_api in Rockchip's repository airockchip/rknn-toolkit2"
#define MAX_CORES 3
#define CALL_ROW(result, name, ...) {"rknn_" #name, (gpointer *)&npu_rknn.name},

NpuRknn npu_rknn;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gpointer library;
static gboolean has_memory_calls;

static const gchar *explain(int status) {
  switch (status) {
  case RKNN_TIMED_OUT:
    return "the NPU did not answer in time";
  case RKNN_NO_DEVICE:
    return "the NPU is not available";
  case RKNN_NO_MEMORY:
    return "the NPU's memory is full";
  case RKNN_BAD_PARAMETER:
    return "a parameter is not valid";
  case RKNN_BAD_MODEL:
    return "the model is not valid";
  case RKNN_BAD_CONTEXT:
    return "the context is not valid";
  case RKNN_BAD_INPUT:
    return "an input is not valid";
  case RKNN_BAD_OUTPUT:
    return "an output is not valid";
  case RKNN_WRONG_DRIVER:
    return "the driver does not match the library";
  case RKNN_WRONG_PRECOMPILATION:
  case RKNN_WRONG_OPTIMISATION:
    return "the model was compiled for another driver";
  case RKNN_WRONG_CHIP:
    return "the model was compiled for another chip";
  default:
    return "failed";
  }
}

gboolean npu_rknn_check(int status, const gchar *call, GError **error) {
  return status >= 0 ||
         npu_fail(error, NPU_ERROR_ENGINE, "%s: %s (status %d)", call, explain(status), status);
}

static gboolean open_library(GError **error) {
  static const NpuMakerCall calls[] = {NPU_RKNN_CALLS(CALL_ROW)};
  gpointer opened = npu_maker_open_from(
      LIBRARY, LIBRARY, "on a Rockchip board, copy it to /usr/lib from " WHERE_TO_GET, error);

  if (!opened || !npu_maker_find_calls(opened, LIBRARY, calls, G_N_ELEMENTS(calls), error))
    return FALSE;
  library = opened;
  return TRUE;
}

gboolean npu_rknn_find_memory_calls(GError **error) {
  static const NpuMakerCall calls[] = {NPU_RKNN_MEMORY_CALLS(CALL_ROW)};

  pthread_mutex_lock(&lock);
  gboolean found = has_memory_calls =
      has_memory_calls || npu_maker_find_calls(library, LIBRARY, calls, G_N_ELEMENTS(calls), error);
  pthread_mutex_unlock(&lock);
  return found;
}

/* The library prints its errors, also for the questions that we ask by trying. Those are dropped;
 * other threads wait to print, and lose nothing. */
static void set_quiet(gboolean quiet) {
  static gchar held[BUFSIZ];

  if (quiet) {
    flockfile(stdout);
    flockfile(stderr);
    fflush(stdout);
    setvbuf(stderr, held, _IOFBF, sizeof held);
  } else {
    __fpurge(stdout);
    __fpurge(stderr);
    setvbuf(stderr, NULL, _IONBF, 0);
    funlockfile(stderr);
    funlockfile(stdout);
  }
}

/* The library opens its device before it reads a model, so it finds fault with a model only if it
 * has a device. That shows one even where /sys is hidden, as in some containers. */
static gboolean library_sees_device(void) {
  gchar no_model[256] = "";
  RknnContext context = 0;

  set_quiet(TRUE);
  int status = npu_rknn.init(&context, no_model, sizeof no_model, RKNN_INIT_KEEP_PRIORITY, NULL);
  set_quiet(FALSE);
  if (status >= 0)
    npu_rknn.destroy(context);
  return status != RKNN_FAILED && status != RKNN_NO_DEVICE;
}

gboolean npu_rknn_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  pthread_mutex_lock(&lock);
  gboolean opened = library || open_library(error);
  pthread_mutex_unlock(&lock);
  if (!opened)
    return FALSE;

  g_autofree gchar *obstacle = npu_rknn_board_find_obstacle("/");
  if (obstacle && !library_sees_device()) {
    add(NULL, obstacle, data);
    return TRUE;
  }
  g_autofree gchar *chip = npu_rknn_board_get_chip("/");
  g_autofree gchar *text = g_strdup_printf("%s NPU, through " LIBRARY, chip ? chip : "A Rockchip");
  add("npu", text, data);
  return TRUE;
}

static const gchar *advise(int status) {
  switch (status) {
  case RKNN_FAILED:
  case RKNN_BAD_MODEL:
    return "the file is damaged, is for another chip, or is newer than the board's " LIBRARY
           "; the newest is in " WHERE_TO_GET;
  case RKNN_WRONG_DRIVER:
  case RKNN_WRONG_PRECOMPILATION:
  case RKNN_WRONG_OPTIMISATION:
    return "update the board's kernel, which holds the driver \"rknpu\", and " LIBRARY;
  case RKNN_WRONG_CHIP:
    return "compile it again, with this board's chip as target_platform";
  default:
    return "RKNN_LOG_LEVEL=3 makes the library say more";
  }
}

gboolean npu_rknn_open_model(const gchar *path, RknnContext *context, GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autofree gchar *bytes = NULL;
  gsize size;

  if (!path)
    return npu_fail(error, NPU_ERROR_INVALID, "engine \"rknn\" needs a model's file");
  if (!g_file_get_contents(path, &bytes, &size, &cause))
    return npu_fail(error, NPU_ERROR_NOT_FOUND, "%s", cause->message);
  if (!npu_maker_file_starts_with(path, NPU_RKNN_MAGIC) || size > G_MAXUINT32)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "this is not an RKNN model\n"
                    "hint: rknn-toolkit2 compiles one from an ONNX or TFLite file");

  int status = npu_rknn.init(context, bytes, (guint32)size, RKNN_INIT_KEEP_PRIORITY, NULL);
  if (status >= 0)
    return TRUE;
  *context = 0;
  return npu_fail(error, status == RKNN_WRONG_CHIP ? NPU_ERROR_UNSUPPORTED : NPU_ERROR_ENGINE,
                  "rknn_init: %s (status %d)\nhint: %s", explain(status), status, advise(status));
}

guint npu_rknn_count_cores(RknnContext context) {
  guint count = 0;

  set_quiet(TRUE);
  while (count < MAX_CORES && npu_rknn.set_core_mask(context, 1 << count) >= 0)
    count++;
  set_quiet(FALSE);
  return count;
}
