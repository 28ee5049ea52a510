/* LiteRT's library, which lasts as long as the process. */
#pragma once

#include <npu/engine.h>

#include "litert/api.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NPU_LITERT_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);

typedef struct {
  NPU_LITERT_CALLS(NPU_LITERT_MEMBER)
  NPU_LITERT_DELEGATE_CALLS(NPU_LITERT_MEMBER)
  const gchar *version; /* of its ABI */
  gchar *folder;        /* that it was loaded from */
} NpuLiteRt;

/* Valid once npu_litert_open() has succeeded. */
extern NpuLiteRt npu_litert;

gboolean npu_litert_open(GError **error);
/* Fails if this release lacks the calls for external delegates. */
gboolean npu_litert_check_delegate_calls(GError **error);

/* Turns the status of @call into an error. */
gboolean npu_litert_check(int status, const gchar *call, GError **error);

#define npu_litert_call(error, name, ...)                                                          \
  npu_litert_check(npu_litert.name(__VA_ARGS__), #name, (error))
