#include "onnxruntime/nvidia.h"

#include <dlfcn.h>
#include <glob.h>
#include <npu/engine.h>

gboolean npu_nvidia_has_gpu(void) {
  gpointer driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  int (*init)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
  int (*count_devices)(int *) = driver ? dlsym(driver, "cuDeviceGetCount") : NULL;
  int count = 0;
  return init && count_devices && init(0) == 0 && count_devices(&count) == 0 && count > 0;
}

/* A library that is loaded answers to its soname from then on. One that fails is reported by the
 * provider that needs it. */
static void load_all(gchar **paths) {
  for (; paths && *paths; paths++)
    dlopen(*paths, RTLD_NOW | RTLD_LOCAL);
}

void npu_nvidia_load_libraries(const gchar *onnxruntime) {
  /* Each comes after those that it needs. */
  static const gchar *const names[] = {"cudart", "cublasLt", "cublas",  "nvrtc",       "curand",
                                       "cufft",  "cudnn",    "nvinfer", "nvonnxparser"};
  /* The wheel has the library in PACKAGES/onnxruntime/capi. */
  g_autofree gchar *folder = g_path_get_dirname(onnxruntime);
  for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
    g_autofree gchar *name = g_strdup_printf("lib%s.so.*", names[i]);
    g_auto(GStrv) on_path = npu_engine_find_libraries(name);
    load_all(on_path);
    g_autofree gchar *pattern =
        g_strdup_printf("%s/../../{nvidia/*/lib,tensorrt_libs}/%s", folder, name);
    glob_t in_wheels = {0};
    if (!*on_path && glob(pattern, GLOB_BRACE, NULL, &in_wheels) == 0)
      load_all(in_wheels.gl_pathv);
    globfree(&in_wheels);
  }
}
