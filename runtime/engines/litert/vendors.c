#include "litert/vendors.h"

#include <dlfcn.h>
#include <glob.h>

#include "litert/library.h"

#define DISPATCH "libLiteRtDispatch_"
#define COMPILER "libLiteRtCompilerPlugin_"

/* The wheel has them beside libLiteRt.so, in vendors/VENDOR/PART. */
static GPtrArray *find_libraries(const gchar *prefix) {
  g_autofree gchar *name = g_strconcat(prefix, "*.so", NULL);
  g_autofree gchar *pattern = g_build_filename(npu_litert.folder, "vendors/*/*", name, NULL);
  g_auto(GStrv) on_path = npu_engine_find_libraries(name);
  GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
  for (gchar **path = on_path; *path; path++)
    g_ptr_array_add(paths, g_strdup(*path));
  glob_t in_wheel = {0};
  glob(pattern, 0, NULL, &in_wheel);
  for (gsize i = 0; i < in_wheel.gl_pathc; i++)
    g_ptr_array_add(paths, g_strdup(in_wheel.gl_pathv[i]));
  globfree(&in_wheel);
  return paths;
}

/* The makers write both "GoogleTensor" and "google_tensor". */
static gchar *name_vendor(const gchar *path) {
  const gchar *start = strchr(strrchr(path, '/'), '_'), *end = strrchr(path, '.');
  GString *name = g_string_new("");
  for (; start < end; start++)
    if (*start != '_')
      g_string_append_c(name, g_ascii_tolower(*start));
  return g_string_free(name, FALSE);
}

/* LiteRT is told only a folder, and takes whatever it finds there. */
static gchar *find_problem(const gchar *path, const GPtrArray *others) {
  g_autofree gchar *folder = g_path_get_dirname(path);
  for (guint i = 0; i < others->len; i++) {
    g_autofree gchar *other = g_path_get_dirname(others->pdata[i]);
    if (g_str_equal(folder, other) && !g_str_equal(path, others->pdata[i]))
      return g_strdup_printf("%s has several vendors' libraries, which LiteRT would mix; give each "
                             "vendor a folder of its own",
                             folder);
  }
  return NULL;
}

static void free_vendor(gpointer data) {
  NpuLiteRtVendor *vendor = data;
  g_free(vendor->name);
  g_free(vendor->dispatch);
  g_free(vendor->compiler);
  g_free(vendor->problem);
  g_free(vendor);
}

static gboolean has_name(gconstpointer vendor, gconstpointer name) {
  return g_str_equal(((const NpuLiteRtVendor *)vendor)->name, name);
}

GPtrArray *npu_litert_list_vendors(void) {
  g_autoptr(GPtrArray) dispatches = find_libraries(DISPATCH), compilers = find_libraries(COMPILER);
  GPtrArray *vendors = g_ptr_array_new_with_free_func(free_vendor);
  for (guint i = 0; i < dispatches->len; i++) {
    const gchar *path = dispatches->pdata[i];
    g_autofree gchar *name = name_vendor(path);
    if (g_ptr_array_find_with_equal_func(vendors, name, has_name, NULL))
      continue;
    NpuLiteRtVendor *vendor = g_new(NpuLiteRtVendor, 1);
    *vendor =
        (NpuLiteRtVendor){g_strdup(name), g_strdup(path), NULL, find_problem(path, dispatches)};
    for (guint j = 0; !vendor->compiler && j < compilers->len; j++) {
      g_autofree gchar *other = name_vendor(compilers->pdata[j]);
      if (g_str_equal(name, other))
        vendor->compiler = g_strdup(compilers->pdata[j]);
    }
    if (!vendor->problem && vendor->compiler)
      vendor->problem = find_problem(vendor->compiler, compilers);
    if (!vendor->problem && !dlopen(path, RTLD_LAZY | RTLD_LOCAL))
      vendor->problem = g_strdup_printf("cannot load %s: %s", path, dlerror());
    g_ptr_array_add(vendors, vendor);
  }
  return vendors;
}
