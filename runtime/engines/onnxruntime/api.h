/* The part of ONNX Runtime's C API that we call. Its table only ever grows at the end, so a place
 * holds for every release. tests/model/ort-header.c checks all this against the maker's header. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The lowest version that can run a model for us: release 1.5. */
#define NPU_ORT_API_VERSION 5

typedef struct OrtCUDAProviderOptionsV2 OrtCUDAProviderOptionsV2;
typedef struct OrtEnv OrtEnv;
typedef struct OrtEpAssignedNode OrtEpAssignedNode;
typedef struct OrtEpAssignedSubgraph OrtEpAssignedSubgraph;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus;
typedef struct OrtTensorRTProviderOptionsV2 OrtTensorRTProviderOptionsV2;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtValue OrtValue;

/* Each is the maker's constant of that name without "NPU_". */
enum {
  NPU_ORT_LOGGING_LEVEL_WARNING = 2,
  NPU_ORT_DISABLE_ALL = 0,
  NPU_ORT_ENABLE_BASIC = 1,
  NPU_ORT_ENABLE_EXTENDED = 2,
  NPU_ORT_ENABLE_ALL = 99,
  NPU_OrtDeviceAllocator = 0,
  NPU_OrtMemTypeDefault = 0,
  NPU_OrtHardwareDeviceType_CPU = 0,
  NPU_OrtHardwareDeviceType_GPU = 1,
  NPU_OrtHardwareDeviceType_NPU = 2,
};

typedef void (*NpuOrtLogFunc)(void *data, unsigned severity, const char *category,
                              const char *log_id, const char *place, const char *message);

/* X(place in the table, result, name, parameters). An enum is the integer type that it has in C. */
#define NPU_ORT_CALLS_SINCE_5(X)                                                                   \
  X(2, const char *, GetErrorMessage, const OrtStatus *)                                           \
  X(4, OrtStatus *, CreateEnvWithCustomLogger, NpuOrtLogFunc, void *, unsigned, const char *,      \
    OrtEnv **)                                                                                     \
  X(6, OrtStatus *, DisableTelemetryEvents, const OrtEnv *)                                        \
  X(7, OrtStatus *, CreateSession, const OrtEnv *, const char *, const OrtSessionOptions *,        \
    OrtSession **)                                                                                 \
  X(8, OrtStatus *, CreateSessionFromArray, const OrtEnv *, const void *, size_t,                  \
    const OrtSessionOptions *, OrtSession **)                                                      \
  X(9, OrtStatus *, Run, OrtSession *, const OrtRunOptions *, const char *const *,                 \
    const OrtValue *const *, size_t, const char *const *, size_t, OrtValue **)                     \
  X(10, OrtStatus *, CreateSessionOptions, OrtSessionOptions **)                                   \
  X(12, OrtStatus *, CloneSessionOptions, const OrtSessionOptions *, OrtSessionOptions **)         \
  X(22, OrtStatus *, SetSessionLogSeverityLevel, OrtSessionOptions *, int)                         \
  X(23, OrtStatus *, SetSessionGraphOptimizationLevel, OrtSessionOptions *, unsigned)              \
  X(24, OrtStatus *, SetIntraOpNumThreads, OrtSessionOptions *, int)                               \
  X(39, OrtStatus *, CreateRunOptions, OrtRunOptions **)                                           \
  X(46, OrtStatus *, RunOptionsSetTerminate, OrtRunOptions *)                                      \
  X(47, OrtStatus *, RunOptionsUnsetTerminate, OrtRunOptions *)                                    \
  X(49, OrtStatus *, CreateTensorWithDataAsOrtValue, const OrtMemoryInfo *, void *, size_t,        \
    const int64_t *, size_t, unsigned, OrtValue **)                                                \
  X(51, OrtStatus *, GetTensorMutableData, OrtValue *, void **)                                    \
  X(60, OrtStatus *, GetTensorElementType, const OrtTensorTypeAndShapeInfo *, unsigned *)          \
  X(61, OrtStatus *, GetDimensionsCount, const OrtTensorTypeAndShapeInfo *, size_t *)              \
  X(62, OrtStatus *, GetDimensions, const OrtTensorTypeAndShapeInfo *, int64_t *, size_t)          \
  X(65, OrtStatus *, GetTensorTypeAndShape, const OrtValue *, OrtTensorTypeAndShapeInfo **)        \
  X(69, OrtStatus *, CreateCpuMemoryInfo, int, int, OrtMemoryInfo **)                              \
  X(93, void, ReleaseStatus, OrtStatus *)                                                          \
  X(95, void, ReleaseSession, OrtSession *)                                                        \
  X(96, void, ReleaseValue, OrtValue *)                                                            \
  X(97, void, ReleaseRunOptions, OrtRunOptions *)                                                  \
  X(99, void, ReleaseTensorTypeAndShapeInfo, OrtTensorTypeAndShapeInfo *)                          \
  X(100, void, ReleaseSessionOptions, OrtSessionOptions *)                                         \
  X(130, OrtStatus *, AddSessionConfigEntry, OrtSessionOptions *, const char *, const char *)

/* Providers that are built in. */
#define NPU_ORT_CALLS_SINCE_12(X)                                                                  \
  X(125, OrtStatus *, GetAvailableProviders, char ***, int *)                                      \
  X(126, OrtStatus *, ReleaseAvailableProviders, char **, int)                                     \
  X(170, OrtStatus *, SessionOptionsAppendExecutionProvider_TensorRT_V2, OrtSessionOptions *,      \
    const OrtTensorRTProviderOptionsV2 *)                                                          \
  X(171, OrtStatus *, CreateTensorRTProviderOptions, OrtTensorRTProviderOptionsV2 **)              \
  X(172, OrtStatus *, UpdateTensorRTProviderOptions, OrtTensorRTProviderOptionsV2 *,               \
    const char *const *, const char *const *, size_t)                                              \
  X(174, void, ReleaseTensorRTProviderOptions, OrtTensorRTProviderOptionsV2 *)                     \
  X(204, OrtStatus *, SessionOptionsAppendExecutionProvider_CUDA_V2, OrtSessionOptions *,          \
    const OrtCUDAProviderOptionsV2 *)                                                              \
  X(205, OrtStatus *, CreateCUDAProviderOptions, OrtCUDAProviderOptionsV2 **)                      \
  X(206, OrtStatus *, UpdateCUDAProviderOptions, OrtCUDAProviderOptionsV2 *, const char *const *,  \
    const char *const *, size_t)                                                                   \
  X(208, void, ReleaseCUDAProviderOptions, OrtCUDAProviderOptionsV2 *)                             \
  X(216, OrtStatus *, SessionOptionsAppendExecutionProvider, OrtSessionOptions *, const char *,    \
    const char *const *, const char *const *, size_t)

#define NPU_ORT_CALLS_SINCE_18(X)                                                                  \
  X(279, OrtStatus *, AddExternalInitializersFromFilesInMemory, OrtSessionOptions *,               \
    const char *const *, char *const *, const size_t *, size_t)

/* Plugin providers. */
#define NPU_ORT_CALLS_SINCE_22(X)                                                                  \
  X(301, OrtStatus *, RegisterExecutionProviderLibrary, OrtEnv *, const char *, const char *)      \
  X(303, OrtStatus *, GetEpDevices, const OrtEnv *, const OrtEpDevice *const **, size_t *)         \
  X(304, OrtStatus *, SessionOptionsAppendExecutionProvider_V2, OrtSessionOptions *, OrtEnv *,     \
    const OrtEpDevice *const *, size_t, const char *const *, const char *const *, size_t)          \
  X(307, unsigned, HardwareDevice_Type, const OrtHardwareDevice *)                                 \
  X(308, uint32_t, HardwareDevice_VendorId, const OrtHardwareDevice *)                             \
  X(310, uint32_t, HardwareDevice_DeviceId, const OrtHardwareDevice *)                             \
  X(312, const char *, EpDevice_EpName, const OrtEpDevice *)                                       \
  X(316, const OrtHardwareDevice *, EpDevice_Device, const OrtEpDevice *)

/* Which provider has each node. */
#define NPU_ORT_CALLS_SINCE_24(X)                                                                  \
  X(407, OrtStatus *, Session_GetEpGraphAssignmentInfo, const OrtSession *,                        \
    const OrtEpAssignedSubgraph *const **, size_t *)                                               \
  X(408, OrtStatus *, EpAssignedSubgraph_GetEpName, const OrtEpAssignedSubgraph *, const char **)  \
  X(409, OrtStatus *, EpAssignedSubgraph_GetNodes, const OrtEpAssignedSubgraph *,                  \
    const OrtEpAssignedNode *const **, size_t *)                                                   \
  X(412, OrtStatus *, EpAssignedNode_GetOperatorType, const OrtEpAssignedNode *, const char **)

#define NPU_ORT_CALLS(X)                                                                           \
  NPU_ORT_CALLS_SINCE_5(X)                                                                         \
  NPU_ORT_CALLS_SINCE_12(X)                                                                        \
  NPU_ORT_CALLS_SINCE_18(X) NPU_ORT_CALLS_SINCE_22(X) NPU_ORT_CALLS_SINCE_24(X)

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NPU_ORT_MEMBER(place, result, name, ...) result (*name)(__VA_ARGS__);

/* A call that the release lacks is NULL. */
typedef struct {
  NPU_ORT_CALLS(NPU_ORT_MEMBER)
} NpuOrtApi;

/* What OrtGetApiBase() returns. */
typedef struct {
  void *const *(*GetApi)(uint32_t version);
  const char *(*GetVersionString)(void);
} NpuOrtApiBase;
