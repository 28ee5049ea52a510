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
/* Student's t for that correlation, where it must tell two ranges of one size apart. */
#define LEAST_SIGNIFICANCE 3

typedef struct {
  gdouble length, sum, bias;
} Filter;

static GArray *measure_filters(const GArray *weights, const GArray *biases) {
  GArray *filters = g_array_new(FALSE, FALSE, sizeof(Filter));

  for (guint i = 0, size = weights->len / biases->len; i < biases->len; i++) {
    Filter filter = {.bias = g_array_index(biases, gdouble, i)};
    gdouble squares = 0;

    for (guint j = 0; j < size; j++) {
      gdouble weight = g_array_index(weights, gdouble, i * size + j);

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

NpuPixels npu_weights_study(const NpuStart *start) {
  g_autoptr(GArray) filters =
      start->weights && start->biases ? measure_filters(start->weights, start->biases) : NULL;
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
  gdouble correlation = both / sqrt(sums * biases);
  gboolean cancel = correlation > CANCELLING;
  g_debug("the first convolution has %u filters of length %.3g, which cancel a mean of %.3g with a "
          "correlation of %.2f",
          live, length, mean, correlation);
  if (length < LONGEST_FOR_BYTES)
    return cancel && mean > 32 ? NPU_PIXELS_BYTES : NPU_PIXELS_LARGE;
  if (length < SHORTEST_FOR_UNITS)
    return NPU_PIXELS_UNKNOWN;
  if (cancel &&
      correlation * sqrt(live - 2) >
          LEAST_SIGNIFICANCE * sqrt(MAX(1 - correlation * correlation, 0)) &&
      fabs(mean - 0.45) < 0.15)
    return NPU_PIXELS_FRACTIONS;
  return fabs(mean) < 0.1 ? NPU_PIXELS_CENTRED : NPU_PIXELS_SMALL;
}
