/* The part of LiteRT's C API that we call, as it is in version 1 of its runtime ABI. No package has
 * its headers; they are litert/c/ in its source. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NPU_LITERT_ABI_MAJOR 1
#define NPU_LITERT_ALIGNMENT 64
/* XNNPACK may read this many bytes past the end of an input. */
#define NPU_LITERT_OVERREAD 16

typedef struct LiteRtAccelerator LiteRtAccelerator;
typedef struct LiteRtAcceleratorMetrics LiteRtAcceleratorMetrics;
typedef struct LiteRtBuffer LiteRtBuffer;
typedef struct LiteRtCompiledModel LiteRtCompiledModel;
typedef struct LiteRtEnvironment LiteRtEnvironment;
typedef struct LiteRtMetrics LiteRtMetrics;
typedef struct LiteRtModel LiteRtModel;
typedef struct LiteRtOpaqueOptions LiteRtOpaqueOptions;
typedef struct LiteRtOptions LiteRtOptions;
typedef struct LiteRtRequirements LiteRtRequirements;

enum {
  LITERT_CPU = 1 << 0,
  LITERT_GPU = 1 << 1,
  LITERT_NPU = 1 << 2,

  LITERT_SETTING_COMPILER_FOLDER = 0,
  LITERT_SETTING_DISPATCH_FOLDER = 1,
  LITERT_SETTING_CACHE_FOLDER = 18,
  LITERT_SETTING_RUNTIME_FOLDER = 22,
  LITERT_SETTING_ACCELERATORS = 24,
  LITERT_SETTING_LOG_SEVERITY = 25,

  LITERT_ANY_INTEGER = 2,
  LITERT_ANY_STRING = 8,
  LITERT_LOG_WARNING = 2,
  LITERT_LOG_SILENT = 4,
  LITERT_BUFFER_HOST = 1,
  LITERT_LOCK_READ = 0,
  LITERT_LOCK_WRITE = 1,
};

typedef struct {
  int tag;
  struct {
    int type;
    union {
      int64_t integer;
      const char *string;
    };
  } value;
} LiteRtSetting;

typedef struct {
  unsigned rank : 7;
  unsigned has_strides : 1;
  int32_t sizes[8];
  uint32_t strides[8];
} LiteRtLayout;

typedef struct {
  int element;
  LiteRtLayout layout;
} LiteRtTensorType;

typedef struct {
  int major, minor, patch;
} LiteRtVersion;

/* The sizes that the maker's headers assert. */
static_assert(sizeof(void *) != 8 || sizeof(LiteRtSetting) == 24, "LiteRtSetting");
static_assert(sizeof(LiteRtLayout) == 68 && sizeof(LiteRtTensorType) == 72, "LiteRtTensorType");

/* X(result, name without "LiteRt", parameters) */
#define NPU_LITERT_CALLS(X)                                                                        \
  X(int, GetRuntimeAbiVersion, const char **)                                                      \
  X(int, CreateEnvironment, int, const LiteRtSetting *, LiteRtEnvironment **)                      \
  X(void, DestroyEnvironment, LiteRtEnvironment *)                                                 \
  X(int, CreateModelFromBuffer, LiteRtEnvironment *, const void *, size_t, LiteRtModel **)         \
  X(void, DestroyModel, LiteRtModel *)                                                             \
  X(int, CreateOptions, LiteRtOptions **)                                                          \
  X(int, SetOptionsHardwareAccelerators, LiteRtOptions *, int)                                     \
  X(int, CreateOpaqueOptions, const char *, void *, void (*)(void *), LiteRtOpaqueOptions **)      \
  X(int, AddOpaqueOptions, LiteRtOptions *, LiteRtOpaqueOptions *)                                 \
  X(void, DestroyOptions, LiteRtOptions *)                                                         \
  X(int, CreateCompiledModel, LiteRtEnvironment *, LiteRtModel *, LiteRtOptions *,                 \
    LiteRtCompiledModel **)                                                                        \
  X(int, SetCompiledModelCancellationFunction, LiteRtCompiledModel *, void *, bool (*)(void *))    \
  X(int, CompiledModelResizeInputTensor, LiteRtCompiledModel *, size_t, size_t, const int *,       \
    size_t)                                                                                        \
  X(int, GetCompiledModelOutputTensorLayouts, LiteRtCompiledModel *, size_t, size_t,               \
    LiteRtLayout *, bool)                                                                          \
  X(int, GetCompiledModelInputBufferRequirements, LiteRtCompiledModel *, size_t, size_t,           \
    LiteRtRequirements **)                                                                         \
  X(int, GetCompiledModelOutputBufferRequirements, LiteRtCompiledModel *, size_t, size_t,          \
    LiteRtRequirements **)                                                                         \
  X(int, RunCompiledModel, LiteRtCompiledModel *, size_t, size_t, LiteRtBuffer **, size_t,         \
    LiteRtBuffer **)                                                                               \
  X(int, CompiledModelGetErrorMessages, LiteRtCompiledModel *, char **)                            \
  X(int, CompiledModelClearErrors, LiteRtCompiledModel *)                                          \
  X(void, DestroyCompiledModel, LiteRtCompiledModel *)                                             \
  X(int, CompiledModelGetDelegationMetrics, LiteRtCompiledModel *, const LiteRtMetrics **)         \
  X(int, GetDelegationMetricsTotalNodeCount, const LiteRtMetrics *, int *)                         \
  X(int, GetNumDelegationMetricsAccelerators, const LiteRtMetrics *, size_t *)                     \
  X(int, GetDelegationMetricsAccelerator, const LiteRtMetrics *, size_t,                           \
    const LiteRtAcceleratorMetrics **)                                                             \
  X(int, GetAcceleratorDelegationMetricsHardwareType, const LiteRtAcceleratorMetrics *, int *)     \
  X(int, GetAcceleratorDelegationMetricsDelegatedNodeCount, const LiteRtAcceleratorMetrics *,      \
    int *)                                                                                         \
  X(int, GetTensorBufferRequirementsSupportedTensorBufferType, LiteRtRequirements *, int, int *)   \
  X(int, GetTensorBufferRequirementsStrides, LiteRtRequirements *, int *, const uint32_t **)       \
  X(int, CreateTensorBufferFromHostMemory, const LiteRtTensorType *, void *, size_t,               \
    void (*)(void *), LiteRtBuffer **)                                                             \
  X(int, CreateManagedTensorBufferFromRequirements, LiteRtEnvironment *, const LiteRtTensorType *, \
    LiteRtRequirements *, LiteRtBuffer **)                                                         \
  X(int, LockTensorBuffer, LiteRtBuffer *, void **, int)                                           \
  X(int, UnlockTensorBuffer, LiteRtBuffer *)                                                       \
  X(void, DestroyTensorBuffer, LiteRtBuffer *)

/* For external delegates. These are from litert/c/internal, so a release may lack them. */
#define NPU_LITERT_DELEGATE_CALLS(X)                                                               \
  X(int, CreateAccelerator, LiteRtAccelerator **)                                                  \
  X(int, SetAcceleratorGetName, LiteRtAccelerator *,                                               \
    int (*)(const LiteRtAccelerator *, const char **))                                             \
  X(int, SetAcceleratorGetVersion, LiteRtAccelerator *,                                            \
    int (*)(const LiteRtAccelerator *, LiteRtVersion *))                                           \
  X(int, SetAcceleratorGetHardwareSupport, LiteRtAccelerator *,                                    \
    int (*)(const LiteRtAccelerator *, int *))                                                     \
  X(int, SetDelegateFunction, LiteRtAccelerator *,                                                 \
    int (*)(void *, LiteRtEnvironment *, const LiteRtAccelerator *, LiteRtOptions *, void **))     \
  X(int, RegisterAccelerator, LiteRtEnvironment *, LiteRtAccelerator *, void *, void (*)(void *))  \
  X(int, WrapDelegate, void *, void (*)(void *), void **)
