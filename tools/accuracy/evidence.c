#include "tools/accuracy/evidence.h"

#include <math.h>

#include "runtime/result/result.h"
#include "tools/accuracy/precision.h"
#include "tools/cli.h"
#include "tools/media/feed.h"
#include "tools/media/interrupt.h"

/* Whatever the manifest says: a wrong setting's weak boxes are evidence too. */
#define THRESHOLD 0.2
#define THRESHOLD_WITH_LABELS 0.05
/* As a part of the best score, a gap that always counts. */
#define LARGE_GAP 0.5

typedef struct {
  const Exam *exam;
  guint done;
  NpuResult *unmirrored;
  gdouble *agreements; /* for each sample */
  GArray *boxes;       /* CocoBox, whose image is the sample's place */
} Sitting;

static gdouble sum_squared_scores(const GPtrArray *detections) {
  gdouble sum = 0;

  for (guint i = 0; i < detections->len; i++)
    sum += pow(((NpuDetection *)detections->pdata[i])->score, 2);
  return sum;
}

static gdouble agree_on_boxes(const GPtrArray *plain, const GPtrArray *mirrored, gint width) {
  g_autofree gboolean *taken = g_new0(gboolean, mirrored->len + 1);
  gdouble sum = 0;

  for (guint i = 0; i < plain->len; i++) {
    const NpuDetection *a = plain->pdata[i];
    const gdouble box[] = {width - a->box.x - a->box.width, a->box.y, a->box.width, a->box.height};
    gdouble best = 0;
    guint partner = mirrored->len;

    for (guint j = 0; j < mirrored->len; j++) {
      const NpuDetection *b = mirrored->pdata[j];
      gdouble overlap =
          box_overlap(box, (gdouble[]){b->box.x, b->box.y, b->box.width, b->box.height}, FALSE);

      if (!taken[j] && a->class_id == b->class_id && overlap > 0.5 &&
          overlap * a->score * b->score > best) {
        best = overlap * a->score * b->score;
        partner = j;
      }
    }
    taken[partner] = TRUE;
    sum += best;
  }
  if (sum == 0)
    return 0;

  /* Among many false boxes a few agree by chance, so the share that agrees counts too. The
   * logarithm keeps one crowded picture from outvoting the rest. */
  gdouble share = 2 * sum / (sum_squared_scores(plain) + sum_squared_scores(mirrored));
  return log1p(sum) * share * share;
}

static gdouble agree_on_classes(const GArray *plain, const GArray *mirrored) {
  gdouble sum = 0;

  for (const NpuClass *a = (NpuClass *)plain->data; a < (NpuClass *)plain->data + plain->len; a++) {
    for (guint i = 0; i < mirrored->len; i++) {
      const NpuClass *b = &g_array_index(mirrored, NpuClass, i);

      sum += a->class_id == b->class_id ? a->score * b->score : 0;
    }
  }
  return sum;
}

/* The overlap of all that is not background. */
static gdouble agree_on_masks(const NpuMask *plain, const NpuMask *mirrored) {
  const guint8 *a = g_bytes_get_data(plain->cells, NULL);
  const guint8 *b = g_bytes_get_data(mirrored->cells, NULL);
  guint64 both = 0, either = 0;

  for (gsize i = 0; i < (gsize)plain->rows * plain->columns; i++) {
    guint8 other = b[i - i % plain->columns + (plain->columns - 1 - i % plain->columns)];

    both += a[i] && a[i] == other;
    either += a[i] || other;
  }
  /* All foreground is no finding. */
  return either && either < 0.98 * plain->rows * plain->columns ? (gdouble)both / either : 0;
}

static gdouble agree(const NpuResult *plain, const NpuResult *mirrored, gint width) {
  if (!plain || !mirrored)
    return 0;
  if (plain->detections)
    return agree_on_boxes(plain->detections, mirrored->detections, width);
  if (plain->mask)
    return agree_on_masks(plain->mask, mirrored->mask);
  return plain->classes ? agree_on_classes(plain->classes, mirrored->classes) : 0;
}

static void push_samples(Feed *feed, gpointer data) {
  const Exam *exam = ((Sitting *)data)->exam;

  for (guint i = 0; i < exam->samples->len; i++) {
    const Sample *sample = &g_array_index(exam->samples, Sample, i);
    const FeedFrame frame = {.input = sample->input, .time = GST_CLOCK_TIME_NONE};
    g_autoptr(GstSample) mirrored = exam->set ? NULL : sample_mirror(sample);

    if (!feed_push(feed, sample->picture, &frame) ||
        (mirrored && !feed_push(feed, mirrored, &frame)))
      return;
  }
}

static gboolean on_frame(const FeedFrame *frame, gpointer data, GError **error) {
  Sitting *self = data;
  const Exam *exam = self->exam;
  guint index = self->done++;

  if (exam->set) {
    classes_collect(exam->classes, frame->result, exam->places[index], self->boxes);
  } else if (index % 2 == 0) {
    self->unmirrored = frame->result ? npu_result_copy(frame->result) : NULL;
  } else {
    self->agreements[index / 2] = agree(self->unmirrored, frame->result, frame->width);
    g_clear_pointer(&self->unmirrored, npu_result_unref);
  }
  return TRUE;
}

static GArray *select_boxes(const GArray *boxes, const gboolean *wanted) {
  GArray *selected = g_array_new(FALSE, FALSE, sizeof(CocoBox));

  for (guint i = 0; i < boxes->len; i++) {
    if (wanted[g_array_index(boxes, CocoBox, i).image])
      g_array_append_val(selected, g_array_index(boxes, CocoBox, i));
  }
  return selected;
}

/* Of every sample but the one at @skip, which may be past the end. */
static gdouble score_without(const Sitting *self, guint skip) {
  const Exam *exam = self->exam;
  guint count = exam->samples->len;
  gdouble sum = 0;

  if (!exam->set) {
    for (guint i = 0; i < count; i++)
      sum += i == skip ? 0 : self->agreements[i];
    return sum / MAX(count - (skip < count), 1);
  }

  g_autofree gboolean *wanted = g_new0(gboolean, exam->set->images->len);
  for (guint i = 0; i < count; i++)
    wanted[exam->places[i]] = i != skip;

  g_autoptr(GArray) labels = select_boxes(exam->set->labels, wanted);
  g_autoptr(GArray) boxes = select_boxes(self->boxes, wanted);
  Precision precision = precision_measure(labels, boxes, exam->set->categories->len, NULL);
  return precision.labels > 0 ? precision.ap : 0;
}

gboolean evidence_gather(Evidence *self, NpuPlan *plan, const Exam *exam, GError **error) {
  guint count = exam->samples->len;
  g_autofree gdouble *agreements = g_new0(gdouble, count);
  g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(CocoBox));
  g_autoptr(Feed) feed = feed_new(plan, error);
  Sitting sitting = {exam, .agreements = agreements, .boxes = boxes};
  const gchar *type = plan_get_decode(plan)->decode_type;

  if (!feed)
    return FALSE;
  if (!g_str_equal(type, "semantic") && !g_str_equal(type, "classification"))
    g_object_set(feed_get_element(feed), "threshold", exam->set ? THRESHOLD_WITH_LABELS : THRESHOLD,
                 NULL);

  gboolean ran = feed_run(feed, push_samples, on_frame, &sitting, error);
  g_clear_pointer(&sitting.unmirrored, npu_result_unref);
  if (!ran)
    return FALSE;
  if (interrupt_has_come())
    return npu_fail(error, NPU_ERROR_CANCELLED, "interrupted");
  *self = (Evidence){score_without(&sitting, count), count, g_new(gdouble, count)};
  for (guint i = 0; i < count; i++)
    self->without[i] = score_without(&sitting, i);
  return TRUE;
}

void evidence_init_empty(Evidence *self, guint count) {
  *self = (Evidence){0, count, g_new0(gdouble, count)};
}

void evidence_clear(Evidence *self) {
  g_clear_pointer(&self->without, g_free);
}

/* The jackknife's standard error of the gap. */
static gdouble find_error(const Evidence *a, const Evidence *b) {
  gdouble mean = 0, squares = 0;

  for (guint i = 0; i < a->count; i++)
    mean += (a->without[i] - b->without[i]) / a->count;
  for (guint i = 0; i < a->count; i++)
    squares += pow(a->without[i] - b->without[i] - mean, 2);
  return sqrt(squares * (a->count - 1) / a->count);
}

gboolean evidence_is_worse(const Evidence *other, const Evidence *best, gdouble slack) {
  gdouble gap = best->score - other->score;

  if (best->score < EVIDENCE_LEAST_SCORE || gap <= slack * best->score)
    return FALSE;
  if (gap > LARGE_GAP * best->score)
    return TRUE;
  /* The factor is close to Student's t for 95%. */
  return best->count >= 3 && gap > (2 + 3. / (best->count - 1)) * find_error(best, other);
}
