/* The part of ONNX Runtime's C API that we call. Its table only ever grows at the end, so a place
 * holds for every release. tests/model/ort-header.c checks all this against the maker's header. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The lowest version that has every call below: release 1.5. */
#define NPU_ORT_API_VERSION 5

typedef struct OrtEnv OrtEnv;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtValue OrtValue;

/* Each is the maker's constant of that name without "NPU_". */
enum {
  NPU_ORT_LOGGING_LEVEL_FATAL = 4,
  NPU_ORT_DISABLE_ALL = 0,
  NPU_ORT_ENABLE_BASIC = 1,
  NPU_ORT_ENABLE_EXTENDED = 2,
  NPU_ORT_ENABLE_ALL = 99,
  NPU_OrtDeviceAllocator = 0,
  NPU_OrtMemTypeDefault = 0,
};

/* X(place in the table, result, name, parameters). An enum is the integer type that it has in C. */
#define NPU_ORT_CALLS(X)                                                                           \
  X(2, const char *, GetErrorMessage, const OrtStatus *)                                           \
  X(3, OrtStatus *, CreateEnv, unsigned, const char *, OrtEnv **)                                  \
  X(6, OrtStatus *, DisableTelemetryEvents, const OrtEnv *)                                        \
  X(7, OrtStatus *, CreateSession, const OrtEnv *, const char *, const OrtSessionOptions *,        \
    OrtSession **)                                                                                 \
  X(8, OrtStatus *, CreateSessionFromArray, const OrtEnv *, const void *, size_t,                  \
    const OrtSessionOptions *, OrtSession **)                                                      \
  X(9, OrtStatus *, Run, OrtSession *, const OrtRunOptions *, const char *const *,                 \
    const OrtValue *const *, size_t, const char *const *, size_t, OrtValue **)                     \
  X(10, OrtStatus *, CreateSessionOptions, OrtSessionOptions **)                                   \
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

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NPU_ORT_MEMBER(place, result, name, ...) result (*name)(__VA_ARGS__);

typedef struct {
  NPU_ORT_CALLS(NPU_ORT_MEMBER)
} NpuOrtApi;

/* What OrtGetApiBase() returns. */
typedef struct {
  void *const *(*GetApi)(uint32_t version);
  const char *(*GetVersionString)(void);
} NpuOrtApiBase;
