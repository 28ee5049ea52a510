#include "openvino/hazards.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "common/makers.h"
#include "common/onnx/onnx.h"
#include "common/tflite.h"

#define NAMES(...) ((const gchar *const[]){__VA_ARGS__, NULL})

/* Without VNNI, pairs of 8-bit products are added in 16 bits, and the sum saturates. The variable
 * holds OpenVINO's kernels to an older instruction set. */
static gboolean sums_saturate(void) {
#ifdef __x86_64__
  const gchar *limit = g_getenv("ONEDNN_MAX_CPU_ISA");
  guint features = 0, unused;

  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  return (limit && g_strv_contains(NAMES("SSE41", "AVX", "AVX2", "AVX512_CORE"), limit)) ||
         !(__builtin_cpu_supports("avx512vnni") || features & bit_AVXVNNI);
#else
  return FALSE;
#endif
}

/* The node that feeds the first input of @node, if it is an @op. @node may be NULL. */
static const NpuOnnxNode *find_before(const NpuOnnx *onnx, const NpuOnnxNode *node,
                                      const gchar *op) {
  const NpuOnnxNode *before =
      node && node->n_inputs ? npu_onnx_find_producer(onnx, node->inputs[0]) : NULL;

  return before && g_str_equal(before->op, op) ? before : NULL;
}

static gboolean multiplies_bytes(const NpuOnnx *onnx) {
  for (guint i = 0; i < npu_onnx_count_nodes(onnx); i++) {
    const NpuOnnxNode *node = npu_onnx_get_node(onnx, i);

    if (g_strv_contains(NAMES("QLinearConv", "QLinearMatMul"), node->op) ||
        (g_strv_contains(NAMES("Conv", "ConvTranspose", "Gemm", "MatMul"), node->op) &&
         find_before(onnx, node, "DequantizeLinear")))
      return TRUE;
  }
  return FALSE;
}

/* OpenVINO 2026.5 follows a null pointer when it moves such a quantiser above its Concat. */
static gboolean check_requantising(const NpuOnnx *onnx, GError **error) {
  for (guint i = 0; i < npu_onnx_count_nodes(onnx); i++) {
    const NpuOnnxNode *node = npu_onnx_get_node(onnx, i);
    const NpuOnnxNode *first =
        find_before(onnx, find_before(onnx, node, "DequantizeLinear"), "QuantizeLinear");

    if (g_str_equal(node->op, "QuantizeLinear") && find_before(onnx, first, "Concat"))
      return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                      "\"%s\" is a Concat that is quantised twice, which crashes OpenVINO\n"
                      "hint: use \"engine: onnxruntime\"",
                      first->inputs[0]);
  }
  return TRUE;
}

/* An IR file is left alone: OpenVINO's own quantiser allows for the saturation. */
gboolean npu_ov_check_hazards(const NpuEngineConfig *config, GError **error) {
  gboolean is_tflite = npu_tflite_recognise(config->path);
  g_autoptr(NpuOnnx) onnx =
      !is_tflite && npu_onnx_recognise(config->path) ? npu_onnx_open(config->path, NULL) : NULL;
  guint allowed = FALSE;

  if (!npu_options_get_choice(config, "saturation", NAMES("forbid", "allow"), &allowed, error) ||
      (onnx && !check_requantising(onnx, error)))
    return FALSE;
  if (allowed || !g_str_equal(config->device, "cpu") || !sums_saturate() ||
      !(onnx ? multiplies_bytes(onnx) : is_tflite && npu_tflite_multiplies_bytes(config->path)))
    return TRUE;
  return npu_fail(
      error, NPU_ERROR_UNSUPPORTED,
      "this processor has no VNNI, so OpenVINO's 8-bit sums would saturate and give "
      "wrong results\nhint: use \"engine: %s\". If the weights were quantised to 7 bits "
      "for such processors, set the option \"saturation: allow\"",
      is_tflite ? "litert" : "onnxruntime");
}
