/* What an ONNX graph's last operators make of its scores. */
#include "manifest/read/meaning.h"

#include "runtime/engines/common/onnx/onnx.h"

/* How many nodes a walk may visit, and so how deep it may recurse. */
#define MAX_STEPS 256

#define IS(node, ...) g_strv_contains((const gchar *const[]){__VA_ARGS__, NULL}, (node)->op)

typedef struct {
  const NpuOnnx *onnx;
  guint steps;
} Walk;

static NpuScores trace(Walk *walk, const gchar *edge, NpuScorePlace place);

/* Scores that are only some of the channels can be followed if they are the last ones. */
static NpuScores trace_concat(Walk *walk, const NpuOnnxNode *node, NpuScorePlace place) {
  NpuScores last =
      place.end_it ? trace(walk, node->inputs[node->n_inputs - 1], place) : NPU_SCORES_AUTO;

  for (guint i = 0; place.fill_it && i + 1 < node->n_inputs; i++) {
    if (trace(walk, node->inputs[i], place) != last)
      return NPU_SCORES_AUTO;
  }
  return last;
}

/* A classifier's last layer gives logits. A map's may be trained to give its scores directly. */
static NpuScores trace(Walk *walk, const gchar *edge, NpuScorePlace place) {
  const NpuOnnxNode *node = npu_onnx_find_producer(walk->onnx, edge);

  if (!node || node->n_inputs == 0 || walk->steps++ >= MAX_STEPS)
    return NPU_SCORES_AUTO;
  if (IS(node, "Sigmoid", "Softmax", "HardSigmoid", "QLinearSigmoid", "QLinearSoftmax"))
    return NPU_SCORES_PROBABILITIES;
  if (IS(node, "Gemm", "MatMul", "Conv", "QGemm", "QLinearMatMul", "QLinearConv", "LogSoftmax"))
    return place.is_vector ? NPU_SCORES_LOGITS : NPU_SCORES_AUTO;
  if (IS(node, "Identity", "Cast", "QuantizeLinear", "DequantizeLinear", "Transpose", "Reshape",
         "Flatten", "Squeeze", "Unsqueeze", "GlobalAveragePool"))
    return trace(walk, node->inputs[0], place);
  if (IS(node, "Split", "Slice"))
    return trace(walk, node->inputs[0], (NpuScorePlace){0});
  if (IS(node, "Concat"))
    return trace_concat(walk, node, place);
  /* A layer's bias. */
  for (guint i = 0; place.is_vector && IS(node, "Add") && i < node->n_inputs; i++) {
    if (trace(walk, node->inputs[i], place) == NPU_SCORES_LOGITS)
      return NPU_SCORES_LOGITS;
  }
  return NPU_SCORES_AUTO;
}

NpuScores npu_read_last_operators(const gchar *path, const gchar *name,
                                  const NpuScorePlace *place) {
  g_autoptr(NpuOnnx) onnx = path && npu_onnx_recognise(path) ? npu_onnx_open(path, NULL) : NULL;

  return onnx ? trace(&(Walk){onnx}, name, *place) : NPU_SCORES_AUTO;
}
