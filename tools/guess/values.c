/* Whether a vector or a map holds scores of classes, and not coordinates, depths or colours. */
#include "tools/guess/verdict.h"

#include <math.h>
#include <npu/model.h>

#include "runtime/tensor/tensor.h"

#define MAX_CELLS 4096 /* that are looked at in a map */
#define GREATEST_LOGIT 200
#define GREATEST_MEAN_LOGIT 10
#define GREATEST_CENTRED_POINT 2
#define GREATEST_MAP_LOGIT 100
/* Quantising lets a probability stray this far. */
#define LEAST_PROBABILITY (-0.1f)
#define GREATEST_PROBABILITY 1.25f

typedef struct {
  gdouble sum, squares;
  gdouble confidence; /* the best class's share of a softmax */
  gfloat least, greatest;
  gboolean fractional;
} Cell;

static Cell study_cell(const gfloat *values, guint count, gsize step) {
  Cell cell = {.least = INFINITY, .greatest = -INFINITY};
  gdouble shares = 0;

  for (guint i = 0; i < count; i++) {
    gfloat value = values[i * step];

    cell.sum += value;
    cell.squares += (gdouble)value * value;
    cell.least = MIN(cell.least, value);
    cell.greatest = MAX(cell.greatest, value);
    cell.fractional |= value != roundf(value);
  }
  for (guint i = 0; i < count; i++)
    shares += exp((gdouble)values[i * step] - cell.greatest);
  cell.confidence = 1 / shares;
  return cell;
}

/* How many values lie between one class and the next; 0 if no axis holds the classes. */
static gsize find_step(const sima_ev_tensor_desc *desc, guint classes) {
  const sima_ev_strided_desc *shape = &desc->logical;
  gint axis = npu_tensor_find_axis(desc, SIMA_EV_AXIS_C);
  gsize step = 1;

  for (guint i = 1; i <= shape->rank && (axis < 0 || shape->sizes[axis] != classes); i++)
    axis = (gint)(i % shape->rank);
  if (axis < 0 || shape->sizes[axis] != classes)
    return 0;
  for (guint i = axis + 1; i < shape->rank; i++)
    step *= shape->sizes[i];
  return step;
}

/* Dense real values in the tensor's own order, or NULL. */
static gfloat *read_values(const sima_ev_tensor_desc *output) {
  gsize count = npu_tensor_count(output);
  g_autofree gfloat *values = g_try_new(gfloat, count);
  g_autofree gchar *axes = npu_tensor_axes_string(output);
  sima_ev_tensor_desc dense;

  return values &&
                 npu_tensor_wrap(&dense, values, count * sizeof *values, SIMA_EV_DTYPE_FP32,
                                 output->logical.rank, output->logical.sizes, axes, NULL) &&
                 npu_tensor_convert(output, &dense, NULL)
             ? g_steal_pointer(&values)
             : NULL;
}

/* The part of the three channels' variance that their mean has. One class's score rises where the
 * others fall, which leaves little; brightness is most of a picture's. */
static gdouble measure_common_part(const gfloat *values, gsize cells, gsize step) {
  gdouble sums[4] = {0}, squares[4] = {0}, apart = 0;

  for (gsize at = 0; at < cells; at++) {
    const gfloat *cell = values + at / step * step * 3 + at % step;
    const gdouble all[] = {cell[0], cell[step], cell[2 * step],
                           ((gdouble)cell[0] + cell[step] + cell[2 * step]) / 3};

    for (guint i = 0; i < 4; i++) {
      sums[i] += all[i];
      squares[i] += all[i] * all[i];
    }
  }
  for (guint i = 0; i < 3; i++)
    apart += (squares[i] - sums[i] * sums[i] / (gdouble)cells) / 3;
  return (squares[3] - sums[3] * sums[3] / (gdouble)cells) / apart;
}

static void add_picture(NpuValueTally *tally, const gfloat *values, gsize cells, guint classes,
                        gsize step) {
  guint sampled = MIN(cells, MAX_CELLS), distributions = 0, units = 0, positive = 0, high = 0;
  gfloat least = INFINITY, greatest = -INFINITY;
  gdouble sum = 0, confidence = 0;

  for (guint i = 0; i < sampled; i++) {
    /* An odd spacing, so that the cells are not those of a few columns. */
    gsize at = (gsize)i * (cells / sampled | 1) % cells;
    Cell cell = study_cell(values + at / step * step * classes + at % step, classes, step);

    least = MIN(least, cell.least);
    greatest = MAX(greatest, cell.greatest);
    sum += cell.sum / classes;
    confidence += cell.confidence;
    /* Eight bits round the many small shares of a softmax to nothing. */
    distributions += cell.least >= -0.01f && cell.sum < 1.1 && cell.sum > 0.9 - classes / 512.;
    units += cell.least < 0 && fabs(cell.squares - 1) < 0.01;
    positive += cell.greatest > 0;
    high += cell.greatest > 0.5f;
    tally->fractional |= cell.fractional;
  }
  if (!(least < greatest))
    return;
  tally->least = tally->pictures ? MIN(tally->least, least) : least;
  tally->greatest = tally->pictures ? MAX(tally->greatest, greatest) : greatest;
  tally->pictures++;
  tally->distributions += distributions > 0.9 * sampled;
  tally->unit_vectors += units == sampled;
  tally->filled += (least < LEAST_PROBABILITY ? positive : high) > 0.9 * sampled ||
                   (least >= 0 && greatest > GREATEST_PROBABILITY && positive > sampled / 2);
  tally->mean += sum / sampled;
  tally->confidence = MAX(tally->confidence, confidence / sampled);
}

void npu_values_tally(NpuValueTally *tally, const sima_ev_tensor_desc *output, guint classes,
                      gboolean lifelike) {
  const sima_ev_strided_desc *shape = &output->logical;
  gsize step = classes > 1 ? find_step(output, classes) : 1;
  g_autofree gfloat *values = step ? read_values(output) : NULL;
  gsize cells = npu_tensor_count(output) / classes;

  /* The picture is the first of its batch. */
  if (shape->rank > 1 && (shape->axis_semantics[0] == SIMA_EV_AXIS_N || shape->rank % 2 == 0) &&
      cells % shape->sizes[0] == 0)
    cells /= shape->sizes[0];
  tally->classes = classes;
  if (values && cells > 0)
    add_picture(tally, values, cells, classes, step);
  if (values && cells > 1 && classes == 3 && lifelike)
    tally->coloured = measure_common_part(values, cells, step) > 0.6;
}

static gboolean are_within_one(const NpuValueTally *tally) {
  return tally->least >= LEAST_PROBABILITY && tally->greatest <= GREATEST_PROBABILITY;
}

static gfloat get_magnitude(const NpuValueTally *tally) {
  return MAX(-tally->least, tally->greatest);
}

/* The usual 68, 98 or 106 points of a face, counted from the picture's centre. A classifier of so
 * many classes has far greater logits. */
static gboolean are_centred_points(const NpuValueTally *tally) {
  return (tally->classes == 2 * 68 || tally->classes == 2 * 98 || tally->classes == 2 * 106) &&
         !are_within_one(tally) && get_magnitude(tally) < GREATEST_CENTRED_POINT;
}

void npu_values_judge_vector(const NpuValueTally *tally, NpuVerdict *verdict) {
  gdouble mean = tally->mean / MAX(tally->pictures, 1);

  if (tally->pictures == 0)
    return;
  if (tally->distributions == tally->pictures)
    verdict->proof = NPU_PROOF_STRONG;
  else if (tally->unit_vectors == tally->pictures)
    verdict->fault = "its scores are a vector of length 1";
  else if (tally->fractional &&
           (get_magnitude(tally) > GREATEST_LOGIT || mean > GREATEST_MEAN_LOGIT))
    verdict->fault = "its scores are out of range";
  else if (are_centred_points(tally))
    verdict->fault = "its scores look like coordinates";
  else if (are_within_one(tally) && tally->classes >= 8 && mean > 0.35)
    verdict->fault = "most of its classes score highly at once";
}

static void judge_foreground(const NpuValueTally *tally, NpuVerdict *verdict) {
  if (!tally->fractional && tally->least >= 0 && tally->greatest > 1)
    verdict->fault = "its scores are whole numbers";
  else if (tally->filled == tally->pictures && !are_within_one(tally))
    verdict->fault = "its scores are out of range";
}

/* A segmenter is sure of most cells of some picture, if only that they are background. */
void npu_values_judge_map(const NpuValueTally *tally, NpuVerdict *verdict) {
  if (tally->pictures == 0)
    return;
  if (tally->classes == 1)
    judge_foreground(tally, verdict);
  else if (tally->distributions == tally->pictures && tally->confidence > 1.05 / tally->classes &&
           tally->mean * tally->classes > 0.7 * tally->pictures)
    verdict->proof = NPU_PROOF_STRONG;
  else if (tally->fractional && get_magnitude(tally) > GREATEST_MAP_LOGIT)
    verdict->fault = "its scores are out of range";
  else if (tally->coloured)
    verdict->fault = "its map looks like a picture";
  else if (tally->confidence < 0.2 + 0.8 / tally->classes || are_within_one(tally))
    verdict->fault = "no class stands out in its map";
}
