#include "litert/gpu.h"

#include <dlfcn.h>
#include <glob.h>

#define GPU_NODES "/dev/{dri/renderD*,nvidia0,mali*,kgsl*,galcore,dxg}"
#define MAX_ADAPTERS 16

/* From vulkan_core.h. */
#define VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO 1
#define VK_PHYSICAL_DEVICE_TYPE_CPU 4

typedef struct {
  guint32 type;
  gconstpointer next;
  guint32 flags;
  gconstpointer application;
  guint32 n_layers;
  gconstpointer layers;
  guint32 n_extensions;
  gconstpointer extensions;
} VkInstanceCreateInfo;

typedef struct {
  guint32 api_version, driver_version, vendor, device, type;
  guint64 rest[128];
} VkPhysicalDeviceProperties;

/* WebGPU takes the best of Vulkan's adapters, even if that is a rasteriser. */
static NpuGpuKind ask_vulkan(void) {
  gpointer vulkan = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!vulkan)
    return NPU_GPU_NONE;
  int (*create)(const VkInstanceCreateInfo *, gpointer, gpointer *) =
      dlsym(vulkan, "vkCreateInstance");
  int (*list)(gpointer, guint32 *, gpointer *) = dlsym(vulkan, "vkEnumeratePhysicalDevices");
  void (*describe)(gpointer, VkPhysicalDeviceProperties *) =
      dlsym(vulkan, "vkGetPhysicalDeviceProperties");
  void (*destroy)(gpointer, gpointer) = dlsym(vulkan, "vkDestroyInstance");
  VkInstanceCreateInfo settings = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  gpointer instance, adapters[MAX_ADAPTERS];
  if (!create || !list || !describe || !destroy || create(&settings, NULL, &instance) != 0)
    return NPU_GPU_NONE;

  guint32 count = MAX_ADAPTERS;
  if (list(instance, &count, adapters) < 0)
    count = 0;
  NpuGpuKind best = count ? NPU_GPU_SOFTWARE : NPU_GPU_NONE;
  for (guint i = 0; i < count; i++) {
    VkPhysicalDeviceProperties properties;
    describe(adapters[i], &properties);
    if (properties.type != VK_PHYSICAL_DEVICE_TYPE_CPU)
      best = NPU_GPU_HARDWARE;
  }
  destroy(instance, NULL);
  return best;
}

NpuGpuKind npu_litert_find_gpu(const gchar *path) {
  if (g_str_has_suffix(path, "WebGpuAccelerator.so"))
    return ask_vulkan();
  glob_t nodes = {0};
  gboolean found = glob(GPU_NODES, GLOB_BRACE, NULL, &nodes) == 0;
  globfree(&nodes);
  return found ? NPU_GPU_HARDWARE : NPU_GPU_NONE;
}
