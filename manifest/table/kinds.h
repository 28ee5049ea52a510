/* The kernels that a stage may name, and the elements that run them. */
#pragma once

#include <npu/stage-abi.h>

#include "runtime/base/private.h"

/* The steps of a conversion. */
typedef enum {
  NPU_STEP_QUANT = 1 << 0,
  NPU_STEP_DEQUANT = 1 << 1,
  NPU_STEP_CAST = 1 << 2,
  NPU_STEP_TESS = 1 << 3,
  NPU_STEP_DETESS = 1 << 4,
} NpuSteps;

typedef struct {
  const gchar *name;    /* a row's kernel_kind */
  const gchar *element; /* the element that runs it by default */
  gint graph_family;    /* -1 if npuprocesscvu cannot run it */
  guint steps;          /* what it can do; 0 unless it is a conversion */
} NpuKernelKind;

/* NULL for an unknown name. */
const NpuKernelKind *npu_kernel_kind_find(const gchar *name);
/* The names, then NULL. Returns: (transfer container) */
const gchar **npu_kernel_kind_names(void);

/* The payload that @element reads, or NONE for an unknown element. */
SimaPluginStagePayloadKind npu_element_payload_kind(const gchar *element);
/* The names, then NULL. */
const gchar *const *npu_element_names(void);
gboolean npu_element_runs(const gchar *element, const NpuKernelKind *kernel);

/* The steps that take @from to @to. */
guint npu_conversion_steps(const sima_ev_tensor_desc *from, const sima_ev_tensor_desc *to);
/* The simplest conversion that has @steps, or NULL. */
const NpuKernelKind *npu_kernel_kind_for_steps(guint steps);
