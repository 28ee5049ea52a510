#include "runtime/model/libraries.h"

#include <dlfcn.h>

#include "runtime/base/text.h"

static GPtrArray *folders_in_variable(const gchar *variable) {
  GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
  const gchar *value = g_getenv(variable);
  g_auto(GStrv) listed = g_strsplit(value ? value : "", G_SEARCHPATH_SEPARATOR_S, -1);
  for (gchar **folder = listed; *folder; folder++)
    if (**folder)
      g_ptr_array_add(folders, g_strdup(*folder));
  return folders;
}

/* @subfolder of the private folder, which is beside libnpu. */
static gchar *private_folder(const gchar *subfolder) {
  static const gchar anchor = 0;
  Dl_info self;
  if (!dladdr(&anchor, &self))
    g_assert_not_reached();
  g_autofree gchar *library = realpath(self.dli_fname, NULL);
  g_autofree gchar *libdir = g_path_get_dirname(library ? library : self.dli_fname);
  return g_build_filename(libdir, "gst-npu", subfolder, NULL);
}

GPtrArray *npu_list_module_folders(void) {
  GPtrArray *folders = folders_in_variable("NPU_MODULE_PATH");
  g_ptr_array_add(folders, private_folder("engines"));
  return folders;
}

/* Takes @parent. "gst-npu install" gives each maker a folder in it, hidden until it is whole. */
static void add_with_subfolders(GPtrArray *folders, gchar *parent) {
  g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);
  GPtrArray *found = g_ptr_array_new();
  const gchar *entry;
  while (dir && (entry = g_dir_read_name(dir))) {
    g_autofree gchar *path = g_build_filename(parent, entry, NULL);
    if (entry[0] != '.' && g_file_test(path, G_FILE_TEST_IS_DIR))
      g_ptr_array_add(found, g_steal_pointer(&path));
  }
  npu_strings_sort(found);
  g_ptr_array_add(folders, parent);
  g_ptr_array_extend_and_steal(folders, found);
}

static GPtrArray *library_folders(void) {
  GPtrArray *folders = folders_in_variable("NPU_LIBRARY_PATH");
  add_with_subfolders(folders, g_build_filename(g_get_user_data_dir(), "gst-npu", "lib", NULL));
  add_with_subfolders(folders, private_folder("lib"));
  return folders;
}

/* @name itself or, failing that, its highest version. */
static gchar *find_library(const gchar *folder, const gchar *name) {
  g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
  g_autofree gchar *best = NULL;
  const gchar *entry;
  while (dir && (entry = g_dir_read_name(dir))) {
    if (g_str_equal(entry, name))
      return g_build_filename(folder, name, NULL);
    if (g_str_has_prefix(entry, name) && entry[strlen(name)] == '.' &&
        g_ascii_isdigit(entry[strlen(name) + 1]) && (!best || strverscmp(entry, best) > 0)) {
      g_free(best);
      best = g_strdup(entry);
    }
  }
  return best ? g_build_filename(folder, best, NULL) : NULL;
}

gpointer npu_open_shared_object(const gchar *path, GError **error) {
  gpointer handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle)
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED, "cannot load %s", dlerror());
  return handle;
}

/* Some makers put their whole release in the soname, so the system may have it under any. */
static gpointer open_any_release(const gchar *name) {
  gpointer program = dlopen(NULL, RTLD_LAZY);
  Dl_serinfo size;
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0)
    return NULL;
  g_autofree Dl_serinfo *search = g_malloc(size.dls_size);
  *search = size;
  guint count = dlinfo(program, RTLD_DI_SERINFO, search) == 0 ? search->dls_cnt : 0;
  const Dl_serpath *folders = search->dls_serpath;
  g_autofree gchar *path = NULL;
  for (guint i = 0; !path && i < count; i++)
    path = find_library(folders[i].dls_name, name);
  /* The loader knows this folder only through its cache. */
  if (!path)
    path = find_library("/usr/local/lib", name);
  return path ? npu_open_shared_object(path, NULL) : NULL;
}

gpointer npu_engine_open_library(const gchar *name, const gchar *soname, GError **error) {
  g_autoptr(GPtrArray) folders = library_folders();
  for (guint i = 0; i < folders->len; i++) {
    g_autofree gchar *path = find_library(folders->pdata[i], name);
    if (path)
      return npu_open_shared_object(path, error);
  }
  gpointer handle = npu_open_shared_object(soname, NULL);
  if (!handle)
    handle = npu_open_shared_object(name, NULL);
  if (!handle)
    handle = open_any_release(name);
  if (!handle) {
    g_autofree gchar *searched = npu_strings_join(folders);
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "%s is not in %s or among the system's libraries\n"
                "hint: install it, or add its folder to NPU_LIBRARY_PATH",
                name, searched);
  }
  return handle;
}

gchar **npu_engine_find_libraries(const gchar *pattern) {
  g_autoptr(GPtrArray) folders = library_folders();
  g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  GPtrArray *paths = g_ptr_array_new();
  for (guint i = 0; i < folders->len; i++) {
    g_autoptr(GDir) dir = g_dir_open(folders->pdata[i], 0, NULL);
    g_autofree gchar *folder = g_canonicalize_filename(folders->pdata[i], NULL);
    GPtrArray *found = g_ptr_array_new();
    const gchar *entry;
    while (dir && (entry = g_dir_read_name(dir)))
      if (g_pattern_match_simple(pattern, entry) && g_hash_table_add(seen, g_strdup(entry)))
        g_ptr_array_add(found, g_build_filename(folder, entry, NULL));
    npu_strings_sort(found);
    g_ptr_array_extend_and_steal(paths, found);
  }
  g_ptr_array_add(paths, NULL);
  return (gchar **)g_ptr_array_free(paths, FALSE);
}
