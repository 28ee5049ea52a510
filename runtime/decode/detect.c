/* From candidates to detections. A box is decoded only when its turn comes. */
#include "runtime/decode/family.h"

/* No box in pixels has all four values this small. */
#define GREATEST_NORMALIZED 2.f

enum {
  SAMPLED_BOXES = 16,
  PREFETCHED_BOXES = 256,
  BOXES_AHEAD = 6,
};

typedef struct {
  gint offsets, normalized;
} Votes;

static void read_box(const NpuDecoder *self, const NpuCandidate *candidate, gfloat *values) {
  npu_field_read(npu_candidate_field(self, candidate, NPU_ROLE_BOX), candidate->cell, values);
  for (guint i = 0; self->plan.y_first && i < 4; i += 2) {
    gfloat y = values[i];
    values[i] = values[i + 1];
    values[i + 1] = y;
  }
}

static void prefetch_box(const NpuDecoder *self, const NpuCandidate *candidate) {
  if (self->plan.get_box)
    return;
  npu_field_prefetch(npu_candidate_field(self, candidate, NPU_ROLE_BOX), candidate->cell);
  if (self->plan.units == NPU_BOX_UNITS_OFFSETS)
    __builtin_prefetch(npu_candidate_prior(self, candidate));
}

static void vote(const NpuDecoder *self, const NpuCandidate *candidate, Votes *votes) {
  gfloat values[4], largest = 0;

  read_box(self, candidate, values);
  for (guint i = 0; i < 4; i++) {
    if (!isfinite(values[i]))
      return;
    largest = MAX(largest, fabsf(values[i]));
  }
  if (largest == 0)
    return;
  votes->normalized += largest <= GREATEST_NORMALIZED ? 1 : -1;
  if (self->plan.are_offsets)
    votes->offsets += self->plan.are_offsets(self, candidate, values) ? 1 : -1;
}

/* Each frame is judged alone, so that its results do not depend on the frames before it. The
 * voters are picked by position, since the order of candidates depends on the layout. */
static void detect_units(NpuDecoder *self) {
  const NpuCandidate *all = &g_array_index(self->candidates, NpuCandidate, 0);
  const NpuCandidate *voters[SAMPLED_BOXES] = {NULL};
  guint cells = npu_level(self, 0)->cells;
  Votes votes = {0};

  for (guint i = 0; i < self->candidates->len; i++) {
    const NpuCandidate **voter = &voters[all[i].index % SAMPLED_BOXES];
    if (!*voter || all[i].index < (*voter)->index)
      *voter = &all[i];
  }
  for (guint i = 0; i < SAMPLED_BOXES; i++) {
    if (voters[i])
      prefetch_box(self, voters[i]);
  }
  for (guint i = 0; i < SAMPLED_BOXES; i++) {
    NpuCandidate other = npu_candidate_at(self, 0, i * (cells / SAMPLED_BOXES));
    if (voters[i])
      vote(self, voters[i], &votes);
    if (self->plan.vote_widely)
      vote(self, &other, &votes);
  }
  if (self->plan.are_offsets && votes.offsets >= 0)
    self->units = NPU_BOX_UNITS_OFFSETS;
  else
    self->units = votes.normalized > 0 ? NPU_BOX_UNITS_NORMALIZED : NPU_BOX_UNITS_PIXELS;
}

/* Every cell lies between its own two corners. Few lie between a centre and a size, least of all
 * in the lower rows, so the first look nearly always settles it. */
static gboolean hold_corners(const NpuDecoder *self) {
  gboolean normalized = self->units == NPU_BOX_UNITS_NORMALIZED;
  gfloat scale_x = normalized ? (gfloat)self->width : 1;
  gfloat scale_y = normalized ? (gfloat)self->height : 1;

  for (guint i = SAMPLED_BOXES; i-- > 0;) {
    NpuCandidate at =
        npu_candidate_at(self, 0, i * (npu_level(self, 0)->cells / (2 * SAMPLED_BOXES)));
    const NpuPrior *cell = npu_candidate_prior(self, &at);
    gfloat box[4];

    read_box(self, &at, box);
    if (!(box[0] * scale_x < cell->x + 2 * cell->width &&
          box[2] * scale_x > cell->x - cell->width &&
          box[1] * scale_y < cell->y + 2 * cell->height &&
          box[3] * scale_y > cell->y - cell->height && box[0] < box[2] && box[1] < box[3]))
      return FALSE;
  }
  return TRUE;
}

static NpuEdges get_box(const NpuDecoder *self, const NpuCandidate *candidate) {
  gfloat values[4 * NPU_MAX_BINS];

  if (self->plan.get_box)
    return self->plan.get_box(self, candidate);
  read_box(self, candidate, values);
  if (self->units == NPU_BOX_UNITS_OFFSETS)
    return self->plan.from_offsets(self, candidate, values);
  for (guint i = 0; self->units == NPU_BOX_UNITS_NORMALIZED && i < 4; i++)
    values[i] *= i % 2 ? self->height : self->width;

  NpuEdges box = self->corners ? (NpuEdges){values[0], values[1], values[2], values[3]}
                               : npu_edges_around(values[0], values[1], values[2], values[3]);
  if (self->plan.oriented)
    box.angle =
        npu_field_get(npu_candidate_field(self, candidate, NPU_ROLE_EXTRA), candidate->cell, 0);
  return box;
}

static gboolean is_sound(const NpuEdges *box) {
  gfloat width = box->right - box->left, height = box->bottom - box->top;
  return width > 0 && height > 0 && isfinite(width * height) && isfinite(box->angle);
}

static gboolean is_in_frame(const NpuDecoder *self, const NpuEdges *box) {
  const NpuEdges *frame = &self->frame;
  return self->plan.oriented || (box->right > frame->left && box->left < frame->right &&
                                 box->bottom > frame->top && box->top < frame->bottom);
}

static void add_detection(NpuDecoder *self, NpuResult *result, const NpuCandidate *candidate,
                          NpuEdges box) {
  /* Clipped here too: a huge box's far edge would not survive being held as a size. */
  if (!self->plan.oriented)
    box =
        (NpuEdges){MAX(box.left, self->frame.left - 1), MAX(box.top, self->frame.top - 1),
                   MIN(box.right, self->frame.right + 1), MIN(box.bottom, self->frame.bottom + 1)};
  NpuDetection *detection = npu_result_append(
      result, &(NpuDetection){
                  .box = {box.left, box.top, box.right - box.left, box.bottom - box.top},
                  .score = candidate->score,
                  .class_id = (gint)candidate->class_id,
                  .label = npu_decoder_label(self, candidate->class_id),
                  .oriented = self->plan.oriented,
                  .angle = box.angle,
              });
  if (self->plan.complete)
    self->plan.complete(self, candidate, detection);
}

/* Boxes lie in memory that the scan did not touch. Each is asked for a few turns before its own, so
 * that it arrives while others are decoded; a processor drops requests that come all at once. */
static void prefetch_queued(const NpuDecoder *self, guint place) {
  if (place < MIN(self->queue.count, PREFETCHED_BOXES))
    prefetch_box(self, &self->queue.items[place]);
}

NpuResult *npu_detect(NpuDecoder *self) {
  const NpuHeadPlan *plan = &self->plan;
  NpuResult *result = npu_result_new_detections();
  gboolean agnostic = self->stated.agnostic_nms;

  if (plan->collect)
    plan->collect(self);
  else
    npu_collect_candidates(self);
  if (self->candidates->len == 0)
    return result;
  if (plan->units == NPU_BOX_UNITS_AUTO)
    detect_units(self);
  self->corners = plan->corners || (plan->maybe_corners && self->units != NPU_BOX_UNITS_OFFSETS &&
                                    hold_corners(self));

  npu_queue_fill(&self->queue, self->candidates);
  guint ahead = 0;
  while (ahead < BOXES_AHEAD)
    prefetch_queued(self, ahead++);
  npu_nms_start(self->nms, plan->suppressed && !agnostic ? 1 : self->limits.nms_iou,
                plan->oriented);
  for (NpuCandidate candidate;
       result->detections->len < self->limits.top_k && npu_queue_pop(&self->queue, &candidate);) {
    prefetch_queued(self, ahead++);
    NpuEdges box = get_box(self, &candidate);
    if (is_sound(&box) && is_in_frame(self, &box) &&
        npu_nms_offer(self->nms, &box, agnostic ? 0 : candidate.class_id))
      add_detection(self, result, &candidate, box);
  }
  return result;
}

void npu_add_classes(NpuDecoder *self, NpuResult *result, guint limit) {
  result->classes = g_array_new(FALSE, FALSE, sizeof(NpuClass));
  npu_queue_fill(&self->queue, self->candidates);
  for (NpuCandidate best; result->classes->len < limit && npu_queue_pop(&self->queue, &best);) {
    npu_result_add_class(result, (gint)best.class_id, best.score,
                         npu_decoder_label(self, best.class_id));
  }
}
