#include "litert/delegate.h"

#include <dlfcn.h>

#include "common/makers.h"
#include "common/tflite.h"
#include "litert/log.h"

#define OTHER_DEVICE "delegate"

typedef struct {
  const gchar *name;
  const gchar *library, *soname;
  const gchar *custom_operator; /* of a file that is compiled for it, or NULL */
  const gchar *hardware;
  const gchar *how_to_get, *what_to_check;
} Known;

static const Known known[] = {
    {"edgetpu", "libedgetpu.so", "libedgetpu.so.1", "edgetpu-custom-op", "a Coral Edge TPU",
     "install a libedgetpu that is built for TensorFlow Lite 2.17 or later",
     "check that the Coral is plugged in, that no other process has it, and that this user may "
     "open it"},
    {"teflon", "libteflon.so", "/usr/lib/teflon/libteflon.so", NULL, "an NPU that Mesa drives",
     "it is Debian's package mesa-teflon-delegate",
     "check that the kernel has the NPU's driver, and that this user is in the group \"render\""},
    {"ethosu", "libethosu_delegate.so", "libethosu_delegate.so", "ethos-u", "an Arm Ethos-U",
     "it comes with NXP's software for the i.MX 93", "check that this user may open /dev/ethosu0"},
    {"vx", "libvx_delegate.so", "libvx_delegate.so", NULL, "a VeriSilicon NPU",
     "it comes with the board maker's software", "check that this user may open /dev/galcore"},
};

struct NpuDelegate {
  gpointer handle;
  void (*destroy)(gpointer handle);
};

/* LiteRT's callback is given nothing of ours. */
static _Thread_local gpointer next_handle;

static const Known *find_known(const gchar *name) {
  for (guint i = 0; i < G_N_ELEMENTS(known); i++)
    if (g_ascii_strcasecmp(name, known[i].name) == 0)
      return &known[i];
  return NULL;
}

gboolean npu_delegate_is_known(const gchar *name) {
  return find_known(name) != NULL;
}

gboolean npu_delegate_is_device(const gchar *device) {
  return g_str_equal(device, OTHER_DEVICE) || npu_delegate_is_known(device);
}

static const gchar *find_by_operator(const gchar *path) {
  g_autofree gchar *list = path ? npu_tflite_list_custom_operators(path) : NULL;
  g_auto(GStrv) operators = g_strsplit(list ? list : "", ", ", -1);
  for (guint i = 0; i < G_N_ELEMENTS(known); i++)
    if (known[i].custom_operator &&
        g_strv_contains((const gchar *const *)operators, known[i].custom_operator))
      return known[i].name;
  return NULL;
}

const gchar *npu_delegate_imply_device(const NpuEngineConfig *config) {
  const gchar *name = npu_options_get(config, "delegate");
  if (!name)
    return find_by_operator(config->path);
  const Known *found = find_known(name);
  return found ? found->name : OTHER_DEVICE;
}

gboolean npu_delegate_check_options(const NpuEngineConfig *config, GError **error) {
  const gchar *name = npu_options_get(config, "delegate");
  if (name && !find_known(name) && !g_path_is_absolute(name) &&
      (!strstr(name, ".so") || strchr(name, '/')))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"delegate\" is \"%s\", not one of edgetpu, teflon, ethosu, vx\n"
                    "hint: for another, give its library's name, such as libneutron_delegate.so, "
                    "or its absolute path",
                    name);
  if (name && !g_str_equal(config->device, npu_delegate_imply_device(config)))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"delegate\" chooses the device, so that cannot be \"%s\"\n"
                    "hint: remove the key \"device\"",
                    config->device);
  for (guint i = 0; i < config->n_options; i++)
    if (g_str_has_prefix(config->options[i].key, NPU_DELEGATE_PREFIX) &&
        !npu_delegate_is_device(config->device))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "option \"%s\" is for a delegate, and none is chosen",
                      config->options[i].key);
  return TRUE;
}

static gpointer open_known(const Known *self, GError **error) {
  g_autoptr(GError) cause = NULL;
  gpointer library = npu_engine_open_library(self->library, self->soname, &cause);
  if (g_error_matches(cause, NPU_ERROR, NPU_ERROR_NOT_FOUND))
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "the model runs on %s, but %.*s\nhint: %s; or add its folder to NPU_LIBRARY_PATH",
                self->hardware, (gint)strcspn(cause->message, "\n"), cause->message,
                self->how_to_get);
  else if (cause)
    g_propagate_error(error, g_steal_pointer(&cause));
  return library;
}

static gpointer open_other(const gchar *name, GError **error) {
  if (!g_path_is_absolute(name))
    return npu_engine_open_library(name, name, error);
  gpointer library = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library)
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "cannot load the delegate %s", dlerror());
  return library;
}

/* In the form of LiteRT's log, which we are listening to. */
static void report(const gchar *message) {
  fprintf(stderr, "ERROR: %s\n", message);
}

/* @self is NULL for a delegate that we do not know. */
static NpuDelegate *create(gpointer library, const Known *self, const NpuEngineConfig *config,
                           GError **error) {
  gpointer (*create_delegate)(const gchar **keys, const gchar **values, gsize count,
                              void (*report)(const gchar *)) =
      dlsym(library, "tflite_plugin_create_delegate");
  NpuDelegate delegate = {NULL, dlsym(library, "tflite_plugin_destroy_delegate")};
  const gchar *name = self ? self->library : npu_options_get(config, "delegate");
  if (!create_delegate || !delegate.destroy) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "%s is not an external delegate: it has no tflite_plugin_create_delegate()", name);
    return NULL;
  }
  g_autofree const gchar **keys = g_new0(const gchar *, config->n_options + 1);
  g_autofree const gchar **values = g_new0(const gchar *, config->n_options + 1);
  gsize count = 0;
  for (guint i = 0; i < config->n_options; i++) {
    if (!g_str_has_prefix(config->options[i].key, NPU_DELEGATE_PREFIX))
      continue;
    keys[count] = config->options[i].key + strlen(NPU_DELEGATE_PREFIX);
    values[count++] = config->options[i].value;
  }
  delegate.handle = create_delegate(keys, values, count, report);
  if (delegate.handle)
    return g_memdup2(&delegate, sizeof delegate);
  g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "%s finds no device%s\nhint: %s", name,
              count ? " that suits its options" : "",
              self ? self->what_to_check : "check its driver and its options");
  return NULL;
}

void npu_delegate_free(NpuDelegate *delegate) {
  delegate->destroy(delegate->handle);
  g_free(delegate);
}

/* Returns whether to go on. Only making a delegate tells whether its hardware is there. */
static gboolean offer(const Known *self, NpuEngineDeviceFunc add, gpointer data) {
  g_autoptr(GError) error = NULL;
  gpointer library = open_known(self, &error);
  if (g_error_matches(error, NPU_ERROR, NPU_ERROR_NOT_FOUND)) {
    g_autofree gchar *absent =
        g_strdup_printf("%s: there is no %s; %s", self->name, self->library, self->how_to_get);
    return add(NULL, absent, data);
  }
  if (library) {
    npu_litert_start_listening();
    NpuDelegate *delegate = create(library, self, &(NpuEngineConfig){NULL}, &error);
    g_clear_pointer(&delegate, npu_delegate_free);
    npu_litert_stop_listening(&error);
  }
  g_autofree gchar *text = error
                               ? g_strdup_printf("%s: %s", self->name, error->message)
                               : g_strdup_printf("LiteRT (ABI %s) on %s, through %s",
                                                 npu_litert.version, self->hardware, self->library);
  return add(error ? NULL : self->name, text, data);
}

void npu_delegate_list_devices(NpuEngineDeviceFunc add, gpointer data) {
  for (guint i = 0; i < G_N_ELEMENTS(known); i++)
    if (!offer(&known[i], add, data))
      return;
}

static int get_name(const LiteRtAccelerator *accelerator, const char **name) {
  *name = "external delegate";
  return 0;
}

static int get_version(const LiteRtAccelerator *accelerator, LiteRtVersion *version) {
  *version = (LiteRtVersion){1, 0, 0};
  return 0;
}

/* LiteRT keeps the NPU for its own dispatch libraries, and would never ask for the delegate. */
static int get_hardware(const LiteRtAccelerator *accelerator, int *hardware) {
  *hardware = LITERT_GPU;
  return 0;
}

static void leave_to_owner(gpointer handle) {
}

static int give_delegate(gpointer context, LiteRtEnvironment *environment,
                         const LiteRtAccelerator *accelerator, LiteRtOptions *options,
                         gpointer *wrapper) {
  return npu_litert.WrapDelegate(next_handle, leave_to_owner, wrapper);
}

static gboolean add_accelerator(LiteRtEnvironment *environment, GError **error) {
  LiteRtAccelerator *accelerator = NULL;
  return npu_litert_call(error, CreateAccelerator, &accelerator) &&
         npu_litert_call(error, SetAcceleratorGetName, accelerator, get_name) &&
         npu_litert_call(error, SetAcceleratorGetVersion, accelerator, get_version) &&
         npu_litert_call(error, SetAcceleratorGetHardwareSupport, accelerator, get_hardware) &&
         npu_litert_call(error, SetDelegateFunction, accelerator, give_delegate) &&
         npu_litert_call(error, RegisterAccelerator, environment, accelerator, NULL, NULL);
}

NpuDelegate *npu_delegate_new(const NpuEngineConfig *config, LiteRtEnvironment *environment,
                              GError **error) {
  if (!npu_litert_check_delegate_calls(error) || !add_accelerator(environment, error))
    return NULL;
  const Known *self = find_known(config->device);
  gpointer library =
      self ? open_known(self, error) : open_other(npu_options_get(config, "delegate"), error);
  NpuDelegate *delegate = library ? create(library, self, config, error) : NULL;
  next_handle = delegate ? delegate->handle : NULL;
  return delegate;
}
