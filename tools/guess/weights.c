/* Batch normalisation leaves a convolution's results near a mean of 0 and a deviation of 1, and is
 * folded into its weights at export. So the first one's weights show how large the pixels were that
 * it was trained on, and its biases show their mean. */
#include "tools/guess/weights.h"

#include <math.h>

#define LEAST_FILTERS 8
/* The median length of a filter. Of the public models that were measured, those that take bytes
 * have 0.004 to 0.04, and the others have 0.24 to 40. */
#define LONGEST_FOR_BYTES 0.06
#define SHORTEST_FOR_UNITS 0.25
/* A filter that is this much shorter than the longest has died in training. */
#define DEAD 0.001
/* The least correlation at which the biases are taken to cancel a mean. */
#define CANCELLING 0.5

typedef struct {
  gdouble length, sum, bias;
} Filter;

static gboolean is(const NpuOnnxNode *node, const gchar *op, guint inputs) {
  return node && node->n_inputs >= inputs && node->n_outputs > 0 && g_str_equal(node->op, op);
}

static gboolean activates(const NpuOnnxNode *node) {
  static const gchar *const operators[] = {"Relu",    "LeakyRelu", "PRelu",       "Clip",
                                           "Sigmoid", "HardSwish", "HardSigmoid", NULL};

  return node && g_strv_contains(operators, node->op);
}

static gdouble get(const GArray *values, guint index, gdouble otherwise) {
  return values && index < values->len ? g_array_index(values, gdouble, index) : otherwise;
}

/* With any normalisation after it folded in. NULL if something else scales its results. */
static GArray *read_filters(const NpuOnnx *onnx, const NpuOnnxNode *conv) {
  const NpuOnnxNode *next = npu_onnx_find_consumer(onnx, conv->outputs[0]);
  gboolean normalised = is(next, "BatchNormalization", 5);
  g_autoptr(GArray) weights = npu_onnx_read_constant(onnx, conv->inputs[1]);
  g_autoptr(GArray) biases =
      conv->n_inputs > 2 ? npu_onnx_read_constant(onnx, conv->inputs[2]) : NULL;
  g_autoptr(GArray) means = normalised ? npu_onnx_read_constant(onnx, next->inputs[3]) : NULL;
  g_autoptr(GArray) variances = normalised ? npu_onnx_read_constant(onnx, next->inputs[4]) : NULL;
  const GArray *each = normalised ? variances : activates(next) ? biases : NULL;

  if (!weights || !each || each->len < LEAST_FILTERS || weights->len % each->len)
    return NULL;

  GArray *filters = g_array_new(FALSE, FALSE, sizeof(Filter));
  guint size = weights->len / each->len;
  for (guint i = 0; i < each->len; i++) {
    gdouble scale = 1 / sqrt(get(variances, i, 1) + 1e-5), squares = 0;
    Filter filter = {.bias = (get(biases, i, 0) - get(means, i, 0)) * scale};

    for (guint j = 0; j < size; j++) {
      gdouble weight = get(weights, i * size + j, 0) * scale;

      filter.sum += weight;
      squares += weight * weight;
    }
    filter.length = sqrt(squares);
    if (isfinite(filter.length))
      g_array_append_val(filters, filter);
  }
  return filters;
}

static gint compare_lengths(gconstpointer first, gconstpointer second) {
  const Filter *a = first, *b = second;

  return (a->length < b->length) - (a->length > b->length);
}

NpuPixels npu_weights_study(const NpuOnnx *onnx, const NpuOnnxNode *first) {
  g_autoptr(GArray) filters = is(first, "Conv", 2) ? read_filters(onnx, first) : NULL;
  gdouble sums = 0, biases = 0, both = 0;
  guint live = 0;

  if (!filters)
    return NPU_PIXELS_UNKNOWN;
  g_array_sort(filters, compare_lengths);

  const Filter *all = (const Filter *)(gconstpointer)filters->data;
  for (; live < filters->len && all[live].length > DEAD * all->length; live++) {
    sums += all[live].sum * all[live].sum;
    biases += all[live].bias * all[live].bias;
    both -= all[live].sum * all[live].bias;
  }
  if (live < LEAST_FILTERS)
    return NPU_PIXELS_UNKNOWN;

  /* The grey level whose results the biases best cancel. */
  gdouble mean = both / sums, length = all[live / 2].length;
  gboolean cancel = both > CANCELLING * sqrt(sums * biases);
  if (length < LONGEST_FOR_BYTES)
    return cancel && mean > 32 ? NPU_PIXELS_BYTES : NPU_PIXELS_LARGE;
  if (length < SHORTEST_FOR_UNITS)
    return NPU_PIXELS_UNKNOWN;
  return fabs(mean) < 0.1 ? NPU_PIXELS_CENTRED : NPU_PIXELS_SMALL;
}
