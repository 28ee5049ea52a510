#include "tools/accuracy/precision.h"

#include <math.h>

enum {
  N_OVERLAPS = 10,
  OVERLAP_75 = 5,
  N_RECALLS = 101,
  MAX_DETECTIONS = 100,
};

/* What became of a detection, with a bit for each overlap. */
typedef struct {
  gdouble score;
  guint right, ignored;
} Verdict;

typedef struct {
  const CocoBox *start, *end;
} Span;

gdouble box_overlap(const gdouble box[4], const gdouble other[4], gboolean crowd) {
  gdouble width = MIN(box[0] + box[2], other[0] + other[2]) - MAX(box[0], other[0]);
  gdouble height = MIN(box[1] + box[3], other[1] + other[3]) - MAX(box[1], other[1]);
  gdouble shared = width * height, area = box[2] * box[3];

  if (width <= 0 || height <= 0)
    return 0;
  return shared / (crowd ? area : area + other[2] * other[3] - shared);
}

/* Rounded as numpy.linspace() does, since overlaps and recalls often fall right on a step. */
static gdouble get_step(gdouble first, gdouble last, guint index, guint count) {
  return index == count - 1 ? last : index * ((last - first) / (count - 1)) + first;
}

static gint compare_boxes(gconstpointer first, gconstpointer second) {
  const CocoBox *a = first, *b = second;

  if (a->category != b->category)
    return a->category < b->category ? -1 : 1;
  if (a->image != b->image)
    return a->image < b->image ? -1 : 1;
  if (a->crowd != b->crowd)
    return a->crowd ? 1 : -1;
  return (a->score < b->score) - (a->score > b->score);
}

static gint compare_verdicts(gconstpointer first, gconstpointer second) {
  const Verdict *a = first, *b = second;

  return (a->score < b->score) - (a->score > b->score);
}

/* Takes the boxes of @category off the front of @all. */
static Span take_category(Span *all, guint category) {
  Span part = {all->start, all->start};

  while (part.end < all->end && part.end->category == category)
    part.end++;
  all->start = part.end;
  return part;
}

static Span take_image(Span *all, guint image) {
  while (all->start < all->end && all->start->image < image)
    all->start++;

  Span part = {all->start, all->start};
  while (part.end < all->end && part.end->image == image)
    part.end++;
  all->start = part.end;
  return part;
}

/* The free label that overlaps most; failing that a crowd, which comes last and is never used up.
 */
static void judge(const CocoBox *found, Span labels, guint *taken, guint step, Verdict *verdict) {
  gdouble needed = get_step(0.5, 0.95, step, N_OVERLAPS);
  const CocoBox *best = NULL;
  guint bit = 1u << step;

  for (const CocoBox *label = labels.start; label < labels.end; label++) {
    if (best && label->crowd)
      break;

    gdouble overlap = box_overlap(found->box, label->box, label->crowd);
    if (overlap >= needed && !(taken[label - labels.start] & bit)) {
      needed = overlap;
      best = label;
    }
  }
  if (best && best->crowd) {
    verdict->ignored |= bit;
  } else if (best) {
    verdict->right |= bit;
    taken[best - labels.start] |= bit;
  }
}

static void judge_image(Span labels, Span detections, GArray *verdicts) {
  g_autofree guint *taken = g_new0(guint, labels.end - labels.start + 1);

  for (gint i = 0; i < MIN(detections.end - detections.start, MAX_DETECTIONS); i++) {
    Verdict verdict = {detections.start[i].score};

    for (guint step = 0; step < N_OVERLAPS; step++)
      judge(&detections.start[i], labels, taken, step, &verdict);
    g_array_append_val(verdicts, verdict);
  }
}

/* The mean, over recalls, of the best precision at that recall or beyond. */
static gdouble integrate(const GArray *verdicts, guint labels, guint step) {
  gdouble best[N_RECALLS] = {0}, sum = 0, beyond = 0;
  guint right = 0, counted = 0, reached = 0;

  for (guint i = 0; i < verdicts->len; i++) {
    const Verdict *verdict = &g_array_index(verdicts, Verdict, i);

    counted += !(verdict->ignored >> step & 1);
    if (!(verdict->right >> step & 1))
      continue;
    right++;
    while (reached + 1 < N_RECALLS &&
           get_step(0, 1, reached + 1, N_RECALLS) <= (gdouble)right / labels)
      reached++;
    best[reached] = MAX(best[reached], (gdouble)right / counted);
  }
  for (guint i = N_RECALLS; i-- > 0;) {
    beyond = MAX(beyond, best[i]);
    sum += beyond;
  }
  return sum / N_RECALLS;
}

static Precision measure_category(Span labels, Span detections) {
  g_autoptr(GArray) verdicts = g_array_new(FALSE, FALSE, sizeof(Verdict));
  Precision result = {NAN, NAN, NAN, .detections = detections.end - detections.start};

  for (const CocoBox *label = labels.start; label < labels.end; label++)
    result.labels += !label->crowd;
  if (result.labels == 0)
    return result;
  while (detections.start < detections.end) {
    guint image = detections.start->image;

    judge_image(take_image(&labels, image), take_image(&detections, image), verdicts);
  }
  g_array_sort(verdicts, compare_verdicts);
  result.ap = 0;
  for (guint step = 0; step < N_OVERLAPS; step++)
    result.ap += integrate(verdicts, result.labels, step) / N_OVERLAPS;
  result.ap50 = integrate(verdicts, result.labels, 0);
  result.ap75 = integrate(verdicts, result.labels, OVERLAP_75);
  return result;
}

/* GLib's sort is stable, so equal scores keep their order. */
static GArray *sort_boxes(const GArray *boxes, Span *span) {
  GArray *sorted = g_array_sized_new(FALSE, FALSE, sizeof(CocoBox), boxes->len + 1);

  g_array_append_vals(sorted, boxes->data, boxes->len);
  g_array_sort(sorted, compare_boxes);
  *span = (Span){&g_array_index(sorted, CocoBox, 0), &g_array_index(sorted, CocoBox, sorted->len)};
  return sorted;
}

Precision precision_measure(const GArray *labels, const GArray *detections, guint n_categories,
                            Precision *each) {
  Span truth, found;
  GArray *sorted[] = {sort_boxes(labels, &truth), sort_boxes(detections, &found)};
  Precision total = {.detections = detections->len};
  guint present = 0;

  for (guint i = 0; i < n_categories; i++) {
    Precision one = measure_category(take_category(&truth, i), take_category(&found, i));

    if (each)
      each[i] = one;
    if (one.labels == 0)
      continue;
    present++;
    total.labels += one.labels;
    total.ap += one.ap;
    total.ap50 += one.ap50;
    total.ap75 += one.ap75;
  }
  total.ap = present ? total.ap / present : NAN;
  total.ap50 = present ? total.ap50 / present : NAN;
  total.ap75 = present ? total.ap75 / present : NAN;
  g_array_unref(sorted[0]);
  g_array_unref(sorted[1]);
  return total;
}
