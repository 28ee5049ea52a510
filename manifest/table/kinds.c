#include "manifest/table/kinds.h"

#include "runtime/tensor/tensor.h"

#define INWARD (NPU_STEP_QUANT | NPU_STEP_CAST | NPU_STEP_TESS)
#define OUTWARD (NPU_STEP_DEQUANT | NPU_STEP_CAST | NPU_STEP_DETESS)

/* Conversions are listed simplest first. */
static const NpuKernelKind kernels[] = {
    {"preproc", "npuprocesscvu", NPU_GRAPH_PREPROC, 0},
    {"window", "npuwindow", -1, 0},
    {"infer", "npuprocessmla", -1, 0},
    {"boxdecode", "npuboxdecode", -1, 0},
    {"cast", "npuprocesscvu", NPU_GRAPH_CAST, NPU_STEP_CAST},
    {"tess", "nputess", NPU_GRAPH_TESS, NPU_STEP_TESS},
    {"detess", "npuprocesscvu", NPU_GRAPH_DETESS, NPU_STEP_DETESS},
    {"quant", "npuquant", NPU_GRAPH_QUANT, NPU_STEP_QUANT | NPU_STEP_CAST},
    {"dequant", "npudequant", NPU_GRAPH_DEQUANT, NPU_STEP_DEQUANT | NPU_STEP_CAST},
    {"casttess", "npuprocesscvu", NPU_GRAPH_CASTTESS, NPU_STEP_CAST | NPU_STEP_TESS},
    {"detesscast", "npuprocesscvu", NPU_GRAPH_DETESSCAST, NPU_STEP_DETESS | NPU_STEP_CAST},
    {"quanttess", "npuquanttess", NPU_GRAPH_QUANTTESS, INWARD},
    {"detessdequant", "npudetessdequant", NPU_GRAPH_DETESSDEQUANT, OUTWARD},
};

/* In the order of SimaPluginStagePayloadKind, after NONE. */
static const gchar *const elements[] = {
    "npuprocesscvu", "npuprocessmla", "npuboxdecode", "npudetessdequant", "npuquant",
    "nputess",       "npudequant",    "npuquanttess", "npuwindow",        NULL,
};

const NpuKernelKind *npu_kernel_kind_find(const gchar *name) {
  for (guint i = 0; i < G_N_ELEMENTS(kernels); i++) {
    if (g_strcmp0(kernels[i].name, name) == 0)
      return &kernels[i];
  }
  return NULL;
}

const gchar **npu_kernel_kind_names(void) {
  const gchar **names = g_new0(const gchar *, G_N_ELEMENTS(kernels) + 1);

  for (guint i = 0; i < G_N_ELEMENTS(kernels); i++)
    names[i] = kernels[i].name;
  return names;
}

SimaPluginStagePayloadKind npu_element_payload_kind(const gchar *element) {
  for (guint i = 0; elements[i]; i++) {
    if (g_strcmp0(elements[i], element) == 0)
      return i + 1;
  }
  return SIMA_PLUGIN_STAGE_PAYLOAD_NONE;
}

const gchar *const *npu_element_names(void) {
  return elements;
}

gboolean npu_element_runs(const gchar *element, const NpuKernelKind *kernel) {
  if (npu_element_payload_kind(element) == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU)
    return kernel->graph_family >= 0;
  if (g_strcmp0(element, kernel->element) == 0)
    return TRUE;
  /* An element also runs any part of its own conversion. */
  for (guint i = 0; i < G_N_ELEMENTS(kernels); i++) {
    if (g_strcmp0(kernels[i].element, element) == 0)
      return kernel->steps != 0 && (kernel->steps & ~kernels[i].steps) == 0;
  }
  return FALSE;
}

static gboolean same_quantisation(const sima_ev_quant_desc *a, const sima_ev_quant_desc *b) {
  if (a->scheme != b->scheme)
    return FALSE;
  if (a->scheme != SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return a->scale == b->scale && a->zero_point == b->zero_point;
  return a->param_count == b->param_count &&
         memcmp((gconstpointer)(guintptr)a->scale_addr, (gconstpointer)(guintptr)b->scale_addr,
                a->param_count * sizeof(gfloat)) == 0 &&
         memcmp((gconstpointer)(guintptr)a->zero_point_addr,
                (gconstpointer)(guintptr)b->zero_point_addr, a->param_count * sizeof(gint32)) == 0;
}

guint npu_conversion_steps(const sima_ev_tensor_desc *from, const sima_ev_tensor_desc *to) {
  guint steps = 0;

  if (to->quant.scheme != SIMA_EV_QUANT_NONE) {
    if (from->dtype != to->dtype || !same_quantisation(&from->quant, &to->quant))
      steps |= NPU_STEP_QUANT;
  } else if (from->quant.scheme != SIMA_EV_QUANT_NONE) {
    steps |= NPU_STEP_DEQUANT;
  } else if (from->dtype != to->dtype) {
    steps |= NPU_STEP_CAST;
  }
  if (!npu_tensor_is_dense(from))
    steps |= NPU_STEP_DETESS;
  if (!npu_tensor_is_dense(to))
    steps |= NPU_STEP_TESS;
  return steps;
}

const NpuKernelKind *npu_kernel_kind_for_steps(guint steps) {
  for (guint i = 0; i < G_N_ELEMENTS(kernels); i++) {
    if (kernels[i].steps != 0 && (steps & ~kernels[i].steps) == 0)
      return &kernels[i];
  }
  return NULL;
}
