/* A stand-in for an ONNX Runtime that is built with providers whose hardware is not here. It passes
 * all else on to the real library at REAL. Each provider that is added is printed, and takes no
 * operator. The places in the table are those of onnxruntime_c_api.h. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef REAL
#define REAL "libonnxruntime.so"
#endif

enum {
  CREATE_STATUS = 0,
  CREATE_ENV_WITH_LOGGER = 4,
  CREATE_SESSION = 7,
  SET_THREADS = 24,
  GET_PROVIDERS = 125,
  RELEASE_PROVIDERS = 126,
  APPEND_TENSORRT = 170,
  CREATE_TENSORRT_OPTIONS = 171,
  UPDATE_TENSORRT_OPTIONS = 172,
  RELEASE_TENSORRT_OPTIONS = 174,
  APPEND_CUDA = 204,
  CREATE_CUDA_OPTIONS = 205,
  UPDATE_CUDA_OPTIONS = 206,
  RELEASE_CUDA_OPTIONS = 208,
  APPEND = 216,
  N_CALLS = 413,
};

typedef struct {
  void *const *(*get_api)(unsigned version);
  const char *(*get_version)(void);
} Base;

typedef void (*Logger)(void *data, int severity, const char *category, const char *id,
                       const char *place, const char *message);

static void *const *real;
static void *table[N_CALLS];
static Logger logger;
static int on_npu;

static void *fail(const char *message) {
  void *(*create)(int, const char *) = real[CREATE_STATUS];
  return create(1, message);
}

static void *succeed(void) {
  return NULL;
}

static void *create_env(Logger function, void *data, int level, const char *id, void **env) {
  void *(*create)(Logger, void *, int, const char *, void **) = real[CREATE_ENV_WITH_LOGGER];
  logger = function;
  return create(function, data, level, id, env);
}

static void *get_providers(const char ***names, int *count) {
  static const char *providers[] = {"TensorrtExecutionProvider", "CUDAExecutionProvider",
                                    "OpenVINOExecutionProvider", "XnnpackExecutionProvider",
                                    "AcmeExecutionProvider",     "DnnlExecutionProvider",
                                    "AzureExecutionProvider",    "CPUExecutionProvider"};
  *names = providers;
  *count = sizeof providers / sizeof *providers;
  return NULL;
}

/* As the real one does, this gives the reason only in the log. */
static void *need(const char *provider, const char *soname) {
  if (dlopen(soname, RTLD_NOW)) {
    fprintf(stderr, "added %s\n", provider);
    return NULL;
  }
  logger(NULL, 3, "", "", "", dlerror());
  return fail("Failed to load shared library");
}

static void *append_tensorrt(void) {
  return need("TensorRT", "libnvinfer.so.99");
}

static void *append_cuda(void) {
  return need("CUDA", "libcudart.so.99");
}

static void *append(void *options, const char *name, const char *const *keys,
                    const char *const *values, size_t count) {
  if (strcmp(name, "DnnlExecutionProvider") == 0)
    return fail("Unknown provider name");
  on_npu = 0;
  for (size_t i = 0; i < count; i++) {
    if (strcmp(values[i], "GPU") == 0)
      return fail("Device GPU is not available");
    on_npu |= strcmp(values[i], "NPU") == 0;
    fprintf(stderr, "added %s with %s=%s\n", name, keys[i], values[i]);
  }
  return NULL;
}

static void *set_threads(void *options, int count) {
  void *(*set)(void *, int) = real[SET_THREADS];
  fprintf(stderr, "%d threads\n", count);
  return set(options, count);
}

static void *create_session(void *env, const char *path, void *options, void **session) {
  void *(*create)(void *, const char *, void *, void **) = real[CREATE_SESSION];
  if (on_npu)
    logger(NULL, 2, "", "", "",
           "Model compilation failed at OV NPU.Falling back to OV CPU for execution");
  return create(env, path, options, session);
}

static void *const *get_api(unsigned version) {
  return table;
}

const Base *OrtGetApiBase(void) {
  static Base base;
  const Base *(*get_real)(void) = dlsym(dlopen(REAL, RTLD_NOW), "OrtGetApiBase");
  real = get_real()->get_api(24);
  memcpy(table, real, sizeof table);
  table[RELEASE_PROVIDERS] = table[CREATE_TENSORRT_OPTIONS] = table[UPDATE_TENSORRT_OPTIONS] =
      table[RELEASE_TENSORRT_OPTIONS] = table[CREATE_CUDA_OPTIONS] = table[UPDATE_CUDA_OPTIONS] =
          table[RELEASE_CUDA_OPTIONS] = succeed;
  table[CREATE_ENV_WITH_LOGGER] = create_env;
  table[CREATE_SESSION] = create_session;
  table[SET_THREADS] = set_threads;
  table[GET_PROVIDERS] = get_providers;
  table[APPEND_TENSORRT] = append_tensorrt;
  table[APPEND_CUDA] = append_cuda;
  table[APPEND] = append;
  base = (Base){get_api, get_real()->get_version};
  return &base;
}
