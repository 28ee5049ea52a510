#include "runtime/model/modules.h"

#include <dlfcn.h>

#include "runtime/base/text.h"
#include "runtime/model/libraries.h"

#define MODULE_PREFIX "libnpu-engine-"
#define MODULE_SUFFIX ".so"

/* The names of the modules in @folders, sorted. */
static GPtrArray *list_engines(GPtrArray *folders) {
  GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < folders->len; i++) {
    g_autoptr(GDir) dir = g_dir_open(folders->pdata[i], 0, NULL);
    const gchar *entry;
    while (dir && (entry = g_dir_read_name(dir))) {
      if (!g_str_has_prefix(entry, MODULE_PREFIX) || !g_str_has_suffix(entry, MODULE_SUFFIX))
        continue;
      entry += strlen(MODULE_PREFIX);
      g_autofree gchar *name = g_strndup(entry, strlen(entry) - strlen(MODULE_SUFFIX));
      if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, g_steal_pointer(&name));
    }
  }
  npu_strings_sort(names);
  return names;
}

static gboolean check_engine(const NpuEngine *engine, const gchar *name, const gchar *path,
                             GError **error) {
  if (!engine)
    return npu_fail(error, NPU_ERROR_INVALID, "%s is not an engine: it has no npu_engine_get()",
                    path);
  if (engine->abi_version != NPU_ENGINE_ABI_VERSION)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s was built for version %u of the engine interface, and this is version %d\n"
                    "hint: build it again with this release's npu/engine.h",
                    path, engine->abi_version, NPU_ENGINE_ABI_VERSION);
  if (g_strcmp0(engine->name, name) != 0 || !engine->list_devices || !engine->describe ||
      !engine->load || !engine->run || !engine->unload || engine->alignment > NPU_BUFFER_ALIGNMENT)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "%s must give an engine named \"%s\", with every required function and an "
                    "alignment of at most %d",
                    path, name, NPU_BUFFER_ALIGNMENT);
  return TRUE;
}

static const NpuEngine *open_module(const gchar *name, const gchar *path, GError **error) {
  gpointer module = npu_open_shared_object(path, error);
  if (!module)
    return NULL;
  const NpuEngine *(*get)(void) = dlsym(module, "npu_engine_get");
  const NpuEngine *engine = get ? get() : NULL;
  return check_engine(engine, name, path, error) ? engine : NULL;
}

static const NpuEngine *open_engine(GPtrArray *folders, const gchar *name, GError **error) {
  g_autofree gchar *file = g_strconcat(MODULE_PREFIX, name, MODULE_SUFFIX, NULL);
  for (guint i = 0; i < folders->len && !strchr(name, '/'); i++) {
    g_autofree gchar *path = g_build_filename(folders->pdata[i], file, NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
      return open_module(name, path, error);
  }
  g_autoptr(GPtrArray) names = list_engines(folders);
  g_autofree gchar *installed = npu_strings_join(names), *searched = npu_strings_join(folders);
  g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
              "there is no engine \"%s\"; installed: %s\n"
              "hint: engines are looked for in %s; NPU_MODULE_PATH adds folders",
              name, installed, searched);
  return NULL;
}

typedef struct {
  const gchar *wanted; /* NULL for the first */
  gchar *found;
  GPtrArray *others;
  GString *reasons;
} Search;

static gboolean consider(const gchar *name, const gchar *description, gpointer data) {
  Search *search = data;
  if (!name)
    g_string_append_printf(search->reasons, "\n%s", description);
  else if (search->wanted && g_ascii_strcasecmp(name, search->wanted) != 0)
    g_ptr_array_add(search->others, g_strdup(name));
  else if (!search->found)
    search->found = g_strdup(name);
  return !search->found;
}

gchar *npu_find_device(const NpuEngine *engine, const gchar *name, GError **error) {
  g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GString) reasons = g_string_new("");
  Search search = {name, NULL, others, reasons};
  if (!engine->list_devices(consider, &search, error)) {
    g_prefix_error(error, "engine \"%s\" cannot start: ", engine->name);
    g_clear_pointer(&search.found, g_free);
  } else if (!search.found) {
    g_autofree gchar *present = npu_strings_join(others);
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "engine \"%s\" has no device \"%s\"; present: %s%s\n"
                "hint: \"gst-npu devices\" lists every engine's devices",
                engine->name, name ? name : "default", present, reasons->str);
  }
  return search.found;
}

/* An engine that cannot start is the last resort: its error then says what to install. One that
 * could not beat @best is not started. */
static guint64 rate_engine(const NpuEngine *engine, const gchar *path, guint64 best) {
  guint rating = engine && engine->rate_file ? engine->rate_file(path) : 0;
  g_autofree gchar *device =
      (guint64)rating << 32 > best ? npu_find_device(engine, NULL, NULL) : NULL;
  return device ? (guint64)rating << 32 : rating;
}

const NpuEngine *npu_engine_find(const gchar *name, const gchar *path, GError **error) {
  g_autoptr(GPtrArray) folders = npu_list_module_folders();
  if (name)
    return open_engine(folders, name, error);

  g_autoptr(GPtrArray) names = list_engines(folders);
  const NpuEngine *best = NULL;
  guint64 best_rating = 0;
  for (guint i = 0; i < names->len; i++) {
    const NpuEngine *engine = open_engine(folders, names->pdata[i], NULL);
    guint64 rating = rate_engine(engine, path, best_rating);
    if (rating > best_rating) {
      best = engine;
      best_rating = rating;
    }
  }
  if (!best) {
    g_autofree gchar *installed = npu_strings_join(names);
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "no engine reads this type of file; installed: %s\n"
                "hint: \"gst-npu devices\" shows which engines work",
                installed);
  }
  return best;
}

const NpuEngine *npu_engine_recognise(const gchar *path) {
  g_autoptr(GPtrArray) folders = npu_list_module_folders();
  g_autoptr(GPtrArray) names = list_engines(folders);
  const NpuEngine *best = NULL;
  guint best_rating = 0;
  for (guint i = 0; i < names->len; i++) {
    const NpuEngine *engine = open_engine(folders, names->pdata[i], NULL);
    guint rating = engine && engine->rate_file ? engine->rate_file(path) : 0;
    if (rating > best_rating) {
      best = engine;
      best_rating = rating;
    }
  }
  return best;
}

GPtrArray *npu_engine_list_files(const NpuEngine *engine, const gchar *path, GError **error) {
  if (!engine || !engine->list_files)
    engine = npu_engine_recognise(path);
  return engine && engine->list_files ? engine->list_files(path, error)
                                      : g_ptr_array_new_with_free_func(g_free);
}

typedef struct {
  GPtrArray *devices;
  const gchar *engine;
} Listing;

static gboolean add_device(const gchar *name, const gchar *description, gpointer data) {
  const Listing *listing = data;
  NpuDevice *device = g_new(NpuDevice, 1);
  *device = (NpuDevice){listing->devices->len, g_strdup(listing->engine), g_strdup(name),
                        g_strdup(description)};
  g_ptr_array_add(listing->devices, device);
  return TRUE;
}

static void free_device(gpointer data) {
  NpuDevice *device = data;
  g_free(device->engine);
  g_free(device->name);
  g_free(device->description);
  g_free(device);
}

GPtrArray *npu_list_devices(void) {
  g_autoptr(GPtrArray) folders = npu_list_module_folders();
  g_autoptr(GPtrArray) names = list_engines(folders);
  Listing listing = {g_ptr_array_new_with_free_func(free_device)};
  for (guint i = 0; i < names->len; i++) {
    g_autoptr(GError) error = NULL;
    listing.engine = names->pdata[i];
    const NpuEngine *engine = open_engine(folders, listing.engine, &error);
    if (!engine || !engine->list_devices(add_device, &listing, &error))
      add_device(NULL, error->message, &listing);
  }
  return listing.devices;
}
