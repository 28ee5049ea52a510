/* A line of text by connectionist temporal classification: the best class of each step, less
 * repeats and blanks. The labels are the alphabet. */
#include "runtime/decode/family.h"

enum {
  MAX_STEP_PIXELS = 32,
  MAX_EXTRA_CLASSES = 2, /* past the alphabet: the blank, and then a space */
};

typedef struct {
  guint class_id;
  gfloat score;
} Step;

static guint read_best(const NpuDecoder *self, guint step) {
  const NpuHead *head = self->heads;

  npu_head_read(head, step, 0, head->channels, self->row);
  return (guint)self->map_kernels->find_best(self->row, head->channels);
}

/* Most steps are blank, and all are where there is no text. */
static NpuAnswer weigh_blank(const NpuDecoder *self) {
  const NpuHead *head = self->heads;
  guint first = 0, last = 0;

  for (guint step = 0; step < head->cells; step++) {
    guint best = read_best(self, step);

    /* A step of equal values shows nothing. */
    first += best == 0 && self->row[0] != self->row[head->channels - 1];
    last += best == head->channels - 1;
  }
  if (first == last)
    return (NpuAnswer){0};
  return (NpuAnswer){first > last ? NPU_BLANK_FIRST : NPU_BLANK_LAST,
                     4 * MAX(first, last) >= 3 * head->cells ? NPU_GRADE_PROOF : NPU_GRADE_HINT};
}

static guint get_blank(const NpuDecoder *self) {
  return self->answers[NPU_ASK_BLANK].value == NPU_BLANK_FIRST ? 0 : self->heads->channels - 1;
}

static Step read_step(NpuDecoder *self, guint step) {
  guint best = read_best(self, step), count = self->heads->channels;

  if (!isfinite(self->row[best]))
    return (Step){get_blank(self)};
  if (best == get_blank(self))
    return (Step){best};
  if (self->scores != NPU_SCORES_SOFTMAX)
    return (Step){best, npu_activate_one(self->scores, self->row[best])};
  npu_activate(self, self->row, count);
  return (Step){best, self->row[best]};
}

/* Where two pieces that both saw these steps are best joined: near the middle, at a character on
 * which they agree, or else where both have a gap. Either may place a character a step off. */
static guint find_seam(const Step *before, const Step *after, guint count, guint blank) {
  guint best = count / 2, least = G_MAXUINT;

  for (guint i = 1; i + 1 < count; i++) {
    guint cost = (guint)ABS((gint)(i - count / 2));
    gboolean gap = TRUE;

    for (guint j = i - 1; j <= i + 1; j++)
      gap &= before[j].class_id == blank && after[j].class_id == blank;
    if (gap)
      cost += count / 8;
    else if (before[i].class_id != after[i].class_id || before[i].class_id == blank)
      cost += count;
    if (cost < least) {
      least = cost;
      best = i;
    }
  }
  return best;
}

/* Adds this picture's steps to @line, whose steps from @start it saw too. */
static void add_piece(NpuDecoder *self, GArray *line, guint start) {
  guint known = line->len, count = self->heads->cells;

  for (guint i = 0; i < count; i++) {
    Step step = read_step(self, i);
    g_array_append_val(line, step);
  }
  if (start >= known)
    return;

  const Step *steps = &g_array_index(line, Step, 0);
  guint seam = find_seam(steps + start, steps + known, MIN(known - start, count), get_blank(self));
  g_array_remove_range(line, start + seam, known - start);
}

static const gchar *spell(const NpuDecoder *self, guint class_id) {
  gboolean unlisted_first = get_blank(self) == 0 && self->labels->len < self->heads->channels;
  guint letter = class_id - unlisted_first;

  return letter < self->labels->len ? self->labels->pdata[letter] : " ";
}

/* The text's score is the mean of its characters'. */
static void write_text(const NpuDecoder *self, const GArray *line, NpuResult *result) {
  g_autoptr(GString) text = g_string_new(NULL);
  guint blank = get_blank(self), before = blank, count = 0;
  gdouble sum = 0;

  for (guint i = 0; i < line->len; i++) {
    const Step *step = &g_array_index(line, Step, i);

    if (step->class_id != blank && step->class_id != before) {
      g_string_append(text, spell(self, step->class_id));
      sum += step->score;
      count++;
    }
    before = step->class_id;
  }
  if (*g_strstrip(text->str) && sum / count > self->limits.threshold) {
    npu_result_set_text(result, text->str);
    npu_result_set_value(result, "text-score",
                         g_variant_new_double(round(sum / count * 1e6) / 1e6));
  }
}

static NpuResult *run(NpuDecoder *self, GError **error) {
  NpuResult *result = npu_result_new();
  NpuPiece piece = self->meta ? self->meta->piece : (NpuPiece){0};

  if (!self->state) {
    self->state = g_array_new(FALSE, FALSE, sizeof(Step));
    self->free_state = (GDestroyNotify)g_array_unref;
  }
  if (piece.index == 0)
    g_array_set_size(self->state, 0);
  add_piece(self, self->state,
            (guint)lround((gdouble)piece.index * piece.step * self->heads->cells / self->width));
  if (piece.index + 1 >= piece.count)
    write_text(self, self->state, result);
  return result;
}

/* The last axis that has room for the alphabet, or -1. */
static gint find_class_axis(const sima_ev_strided_desc *shape, guint letters) {
  gint axis = (gint)shape->rank - 1;

  while (axis >= 0 &&
         (shape->sizes[axis] < MAX(letters, 2) || shape->sizes[axis] > letters + MAX_EXTRA_CLASSES))
    axis--;
  return axis;
}

/* Some makers put the steps before the batch. */
static gint find_batch_axis(const NpuDecoder *self, gint class_axis) {
  const sima_ev_strided_desc *shape = &self->heads->desc.logical;

  for (gint axis = 0; axis < (gint)shape->rank; axis++) {
    if (axis != class_axis && shape->sizes[axis] == MAX(self->stated.batch, 1))
      return axis;
  }
  return -1;
}

static NpuRating match(NpuDecoder *self, guint reading) {
  guint letters = self->stated.labels_len;
  NpuHeadPlan *plan = &self->plan;
  NpuHead *head = self->heads;
  gint axis = find_class_axis(&head->desc.logical, letters);

  if (self->n_heads != 1 || head->desc.logical.rank < 2)
    return NPU_FIT_NONE;
  if (letters == 0 || axis < 0) {
    plan->problem = g_strdup_printf(
        "an alphabet of %u characters fits no axis, even with a blank and a space\nhint: under "
        "\"labels\", name the model's own alphabet: a file with one character on each line",
        letters);
    return NPU_FIT_NONE;
  }
  npu_head_set_axes(head, find_batch_axis(self, axis), axis);
  if (head->cells * MAX_STEP_PIXELS < self->width)
    return NPU_FIT_NONE;
  npu_use_as_scores(self, head);
  plan->logits = NPU_SCORES_SOFTMAX;
  plan->questions[NPU_ASK_BLANK] =
      (NpuOwnQuestion){weigh_blank, self->stated.blank, NPU_BLANK_FIRST};
  plan->run = run;
  return NPU_FIT_CERTAIN;
}

static const NpuDecodeLimits defaults = {0.5f, 0.45f, 100};

const NpuFamily npu_ctc_families[] = {
    {"ctc", "one output with a score for each character, at steps of at most 32 pixels", match, 1,
     .unlisted = TRUE, .defaults = &defaults, .keys = NPU_KEY_BLANK, .boxless = TRUE},
    {NULL},
};
