/* What one frame's values say about their meaning. Samples are picked by position, so the answer
 * does not depend on how a head is stored. */
#include "runtime/decode/family.h"

#define LEAST_SOFTMAX_MEAN (-2.f)

/* No box in pixels has all four values this small, and no normalised keypoint is this far out. */
#define GREATEST_NORMALIZED_BOX 2.f
#define GREATEST_NORMALIZED_POINT 4.f

enum {
  SAMPLED_CELLS = 8,
  SAMPLED_CHANNELS = 4,
  SAMPLED_BOXES = 16,
  /* So many different samples do not agree by chance. Equal ones may be padding. */
  ENOUGH_SCORES = 16,
  ENOUGH_BOXES = 8,
};

static const NpuAnswer silence;

typedef struct {
  guint seen, outside, different;
  gfloat last, sum;
} Tally;

static guint spread(guint step, guint steps, guint count) {
  return (guint)((2 * (guint64)step + 1) * count / (2 * (guint64)steps));
}

static void sample(const NpuField *field, guint max_channels, Tally *tally) {
  guint cells = field->head ? MIN(field->head->cells, SAMPLED_CELLS) : 0;
  guint channels = MIN(field->count, max_channels);

  for (guint i = 0; i < cells; i++) {
    guint cell = spread(i, cells, field->head->cells);

    for (guint j = 0; j < channels; j++) {
      gfloat value = npu_field_get(field, cell, spread(j, channels, field->count));

      if (!isfinite(value))
        continue;
      tally->seen++;
      tally->outside += value < NPU_LEAST_PROBABILITY || value > NPU_GREATEST_PROBABILITY;
      tally->different += value != tally->last;
      tally->last = value;
      tally->sum += value;
    }
  }
}

/* Training for a softmax leaves a cell's logits summing to about 0; for a sigmoid, far below. */
static NpuAnswer weigh_logits(const NpuDecoder *self) {
  const NpuLevel *level = npu_level(self, 0);
  const NpuField *classes = &level->fields[NPU_ROLE_CLASSES];
  gboolean any = FALSE;
  gint votes = 0;

  if (self->plan.logits != NPU_SCORES_AUTO)
    return (NpuAnswer){self->plan.logits, NPU_GRADE_KNOWN};
  for (guint i = 0; i < SAMPLED_CELLS; i++) {
    gfloat sum = 0;

    npu_field_read(classes, spread(i, SAMPLED_CELLS, level->cells), self->row);
    for (guint j = 0; j < classes->count; j++) {
      sum += self->row[j];
      any |= self->row[j] != 0;
    }
    votes += sum / classes->count > LEAST_SOFTMAX_MEAN ? 1 : -1;
  }
  return any ? (NpuAnswer){votes > 0 ? NPU_SCORES_SOFTMAX : NPU_SCORES_SIGMOID, NPU_GRADE_KNOWN}
             : silence;
}

/* Nearly every logit for a sigmoid is negative, so a few wild probabilities do not pass for them.
 * Logits for a softmax may be small but for one in each cell. */
static NpuAnswer weigh_scores(const NpuDecoder *self) {
  static const NpuRole roles[] = {NPU_ROLE_OBJECTNESS, NPU_ROLE_CLASSES};
  gboolean one_cell = npu_level(self, 0)->cells == 1;
  gboolean whole_cells = self->plan.logits != NPU_SCORES_SIGMOID || one_cell;
  guint different = 0, outside = 0;
  gfloat sum = 0;

  if (self->plan.scores == NPU_SCORES_LOGITS)
    return weigh_logits(self);
  for (guint role = 0; role < G_N_ELEMENTS(roles); role++) {
    Tally tally = {0};

    for (guint i = 0; i < self->plan.levels->len; i++)
      sample(&npu_level(self, i)->fields[roles[role]], whole_cells ? G_MAXUINT : SAMPLED_CHANNELS,
             &tally);
    if (tally.outside > (whole_cells ? 0 : tally.seen / 4))
      return weigh_logits(self);
    different += tally.different;
    outside += tally.outside;
    sum += tally.sum;
  }
  if (different == 0)
    return silence;

  gboolean proved = different >= ENOUGH_SCORES && !outside && (!one_cell || fabsf(sum - 1) < 0.01f);
  return (NpuAnswer){NPU_SCORES_PROBABILITIES, proved ? NPU_GRADE_PROOF : NPU_GRADE_HINT};
}

typedef struct {
  gint voters, different;
  gint normalized, offsets, corners; /* those for, less those against */
  gfloat last;
} Votes;

typedef void (*VoteFunc)(const NpuDecoder *self, const NpuCandidate *candidate, Votes *votes);

/* FALSE for values that are all zero, or not finite. */
static gboolean vote_on_units(const gfloat *values, guint count, gfloat greatest, Votes *votes) {
  gfloat largest = 0, sum = 0;

  for (guint i = 0; i < count; i++) {
    largest = MAX(largest, fabsf(values[i]));
    sum += values[i];
  }
  if (largest == 0 || !isfinite(sum))
    return FALSE;
  votes->voters++;
  votes->different += sum != votes->last;
  votes->last = sum;
  votes->normalized += largest <= greatest ? 1 : -1;
  return TRUE;
}

static void vote_on_box(const NpuDecoder *self, const NpuCandidate *candidate, Votes *votes) {
  gfloat values[4];

  npu_read_box(self, candidate, values);
  if (!vote_on_units(values, 4, GREATEST_NORMALIZED_BOX, votes))
    return;
  votes->corners += values[0] < values[2] && values[1] < values[3] ? 1 : -1;
  if (self->plan.are_offsets)
    votes->offsets += self->plan.are_offsets(self, candidate, values) ? 1 : -1;
}

static void vote_on_keypoints(const NpuDecoder *self, const NpuCandidate *candidate, Votes *votes) {
  gfloat greatest = 0;

  npu_read_keypoints(self, candidate);
  for (gsize i = 0; i < self->plan.n_keypoints; i++) {
    const gfloat *point = self->row + i * self->plan.keypoint_values;

    if (isfinite(point[0] + point[1]))
      greatest = MAX(greatest, MAX(point[0], point[1]));
  }
  vote_on_units(&greatest, 1, GREATEST_NORMALIZED_POINT, votes);
}

static void ask_candidates(const NpuDecoder *self, VoteFunc vote, Votes *votes) {
  const NpuCandidate *voters[SAMPLED_BOXES] = {NULL};

  for (guint i = 0; i < self->candidates->len; i++) {
    const NpuCandidate *candidate = &g_array_index(self->candidates, NpuCandidate, i);
    const NpuCandidate **voter = &voters[candidate->index % SAMPLED_BOXES];

    if (!*voter || candidate->index < (*voter)->index)
      *voter = candidate;
  }
  for (guint i = 0; i < SAMPLED_BOXES; i++) {
    if (voters[i])
      npu_field_prefetch(npu_candidate_field(self, voters[i], NPU_ROLE_BOX), voters[i]->cell);
  }
  for (guint i = 0; i < SAMPLED_BOXES; i++) {
    if (voters[i])
      vote(self, voters[i], votes);
  }
}

/* Rows that did not pass hold boxes too, unless the list has ended. */
static void ask_rows(const NpuDecoder *self, VoteFunc vote, Votes *votes) {
  guint first, end;

  npu_find_filled_rows(self, npu_level(self, 0), &first, &end);
  guint count = MIN(end - first, SAMPLED_BOXES);
  for (guint i = 0; i < count; i++) {
    NpuCandidate row = npu_candidate_at(self, 0, first + i * ((end - first) / count));
    vote(self, &row, votes);
  }
}

static NpuAnswer count_votes(const Votes *votes, gboolean may_be_offsets) {
  gboolean offsets = may_be_offsets && votes->offsets >= 0;
  gint lead = offsets ? votes->offsets : ABS(votes->normalized);
  NpuAnswer answer = {votes->normalized > 0 ? NPU_BOX_UNITS_NORMALIZED : NPU_BOX_UNITS_PIXELS};

  if (offsets)
    answer.value = NPU_BOX_UNITS_OFFSETS;
  else if (may_be_offsets)
    lead = MIN(lead, -votes->offsets);
  if (votes->different >= ENOUGH_BOXES && 2 * lead >= votes->voters)
    answer.grade = NPU_GRADE_PROOF;
  else if (votes->voters > 0)
    answer.grade = NPU_GRADE_HINT;
  return answer;
}

/* The candidates decide. Other rows can confirm them, or speak for a frame that has none. */
static NpuAnswer weigh_units(const NpuDecoder *self, NpuQuestion question, VoteFunc vote) {
  gboolean may_be_offsets = question == NPU_ASK_BOX_UNITS && self->plan.are_offsets;
  gboolean proved = self->answers[question].grade >= NPU_GRADE_PROOF;
  Votes passed = {0}, others = {0};

  ask_candidates(self, vote, &passed);
  if (passed.voters && may_be_offsets && self->plan.vote_widely)
    ask_rows(self, vote, &passed);

  NpuAnswer answer = count_votes(&passed, may_be_offsets);
  if (answer.value == NPU_BOX_UNITS_PIXELS && passed.normalized < 0)
    answer.grade = NPU_GRADE_PROOF;
  if (proved || answer.grade == NPU_GRADE_PROOF)
    return answer;
  ask_rows(self, vote, &others);

  NpuAnswer wide = count_votes(&others, may_be_offsets);
  return wide.grade == NPU_GRADE_PROOF && (!answer.grade || wide.value == answer.value) ? wide
                                                                                        : answer;
}

/* Every cell lies between its own two corners. Few lie between a centre and a size, least of all
 * in the lower rows. AUTO for a cell with no box. */
static NpuBoxFormat judge_cell(const NpuDecoder *self, guint sample) {
  gboolean normalized = self->units == NPU_BOX_UNITS_NORMALIZED;
  const gfloat scale[2] = {normalized ? self->width : 1, normalized ? self->height : 1};
  NpuCandidate at =
      npu_candidate_at(self, 0, sample * (npu_level(self, 0)->cells / (2 * SAMPLED_BOXES)));
  const NpuPrior *prior = npu_candidate_prior(self, &at);
  gfloat box[4];

  npu_read_box(self, &at, box);
  if (!(box[2] > 0 && box[3] > 0))
    return NPU_BOX_FORMAT_AUTO;
  for (guint i = 0; i < 2; i++) {
    gfloat slack = 1.5f * prior->cell[i];

    if (!(box[i] < box[i + 2] && box[i] * scale[i] < prior->centre[i] + slack &&
          box[i + 2] * scale[i] > prior->centre[i] - slack))
      return NPU_BOX_FORMAT_CENTER_SIZE;
  }
  return NPU_BOX_FORMAT_CORNERS;
}

static NpuAnswer weigh_format(const NpuDecoder *self) {
  const NpuAnswer *held = &self->answers[NPU_ASK_BOX_FORMAT];
  gboolean proved = held->grade >= NPU_GRADE_PROOF;
  guint counts[NPU_BOX_FORMAT_CENTER_SIZE + 1] = {0};
  Votes votes = {0};

  if (self->units == NPU_BOX_UNITS_OFFSETS || !self->answers[NPU_ASK_BOX_UNITS].grade)
    return silence;
  for (guint i = SAMPLED_BOXES; i-- > 0;) {
    NpuBoxFormat format = judge_cell(self, i);

    if (proved && (format == held->value || format == NPU_BOX_FORMAT_AUTO))
      return silence;
    counts[format]++;
  }
  for (guint format = NPU_BOX_FORMAT_CORNERS; format < G_N_ELEMENTS(counts); format++) {
    if (4 * counts[format] >= 3 * SAMPLED_BOXES)
      return (NpuAnswer){format, NPU_GRADE_PROOF};
  }
  ask_candidates(self, vote_on_box, &votes);
  if (votes.corners < 0)
    return (NpuAnswer){NPU_BOX_FORMAT_CENTER_SIZE, NPU_GRADE_PROOF};
  return votes.voters ? (NpuAnswer){held->value, NPU_GRADE_HINT} : silence;
}

/* Some exports normalise boxes and leave keypoints in pixels. None does the opposite. */
static NpuAnswer weigh_keypoint_units(const NpuDecoder *self) {
  if (!self->answers[NPU_ASK_BOX_UNITS].grade)
    return silence;
  if (self->units != NPU_BOX_UNITS_NORMALIZED)
    return (NpuAnswer){NPU_BOX_UNITS_PIXELS, self->answers[NPU_ASK_BOX_UNITS].grade};
  return weigh_units(self, NPU_ASK_KEYPOINT_UNITS, vote_on_keypoints);
}

NpuAnswer npu_weigh(const NpuDecoder *self, NpuQuestion question) {
  if (self->plan.questions[question].weigh)
    return self->plan.questions[question].weigh(self);
  switch (question) {
  case NPU_ASK_SCORES:
    return weigh_scores(self);
  case NPU_ASK_BOX_UNITS:
    return weigh_units(self, question, vote_on_box);
  case NPU_ASK_BOX_FORMAT:
    return weigh_format(self);
  default:
    return weigh_keypoint_units(self);
  }
}
