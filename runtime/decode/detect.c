/* From candidates to detections. A box is decoded only when its turn comes. */
#include "runtime/decode/family.h"

enum {
  PREFETCHED_BOXES = 256,
  BOXES_AHEAD = 6,
};

static void prefetch_box(const NpuDecoder *self, const NpuCandidate *candidate) {
  if (self->plan.get_box)
    return;
  npu_field_prefetch(npu_candidate_field(self, candidate, NPU_ROLE_BOX), candidate->cell);
  if (self->uses_priors)
    __builtin_prefetch(npu_candidate_prior(self, candidate));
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
  if (self->plan.keypoint_values)
    npu_add_keypoints(self, candidate, detection);
  if (self->plan.prototypes)
    npu_add_mask(self, candidate, detection);
}

static void average_keypoints(NpuDecoder *self, const NpuCandidate *candidate, gfloat share,
                              NpuDetection *mean) {
  NpuDetection own = {0};

  npu_add_keypoints(self, candidate, &own);
  for (guint i = 0; i < mean->n_keypoints; i++) {
    mean->keypoints[i].x += (own.keypoints[i].x - mean->keypoints[i].x) * share;
    mean->keypoints[i].y += (own.keypoints[i].y - mean->keypoints[i].y) * share;
  }
  g_free(own.keypoints);
}

/* @weight is the sum of the scores that @mean holds. */
static void average_into(NpuDecoder *self, const NpuCandidate *candidate, const NpuEdges *box,
                         NpuDetection *mean, gfloat *weight) {
  gfloat share = candidate->score / (*weight += candidate->score);
  NpuBox *to = &mean->box;

  to->x += (box->left - to->x) * share;
  to->y += (box->top - to->y) * share;
  to->width += (box->right - box->left - to->width) * share;
  to->height += (box->bottom - box->top - to->height) * share;
  if (self->plan.keypoint_values)
    average_keypoints(self, candidate, share, mean);
}

/* MediaPipe's weighted suppression: a box becomes the mean of itself and those that it overlaps. */
static void keep_means(NpuDecoder *self, NpuResult *result) {
  GPtrArray *kept = result->detections;
  g_autoptr(GArray) weights = g_array_new(FALSE, FALSE, sizeof(gfloat));

  for (NpuCandidate candidate; npu_queue_pop(&self->queue, &candidate);) {
    NpuEdges box = npu_get_box(self, &candidate);
    guint group = self->stated.agnostic_nms ? 0 : candidate.class_id;

    if (!is_sound(&box) || !is_in_frame(self, &box))
      continue;
    gint better = npu_nms_find(self->nms, &box, group);
    if (better >= 0) {
      average_into(self, &candidate, &box, kept->pdata[better],
                   &g_array_index(weights, gfloat, better));
    } else if (kept->len < self->limits.top_k) {
      npu_nms_offer(self->nms, &box, group);
      add_detection(self, result, &candidate, box);
      /* Unclipped, as the others will be. */
      ((NpuDetection *)kept->pdata[kept->len - 1])->box =
          (NpuBox){box.left, box.top, box.right - box.left, box.bottom - box.top};
      g_array_append_val(weights, candidate.score);
    }
  }
}

/* Boxes lie in memory that the scan did not touch. Each is asked for a few turns before its own, so
 * that it arrives while others are decoded; a processor drops requests that come all at once. */
static void prefetch_queued(const NpuDecoder *self, guint place) {
  if (place < MIN(self->queue.count, PREFETCHED_BOXES))
    prefetch_box(self, &self->queue.items[place]);
}

NpuResult *npu_detect(NpuDecoder *self, GError **error) {
  const NpuHeadPlan *plan = &self->plan;
  NpuAnswer *scores = &self->answers[NPU_ASK_SCORES];
  gboolean agnostic = self->stated.agnostic_nms;

  if (!plan->collect)
    npu_collect_candidates(self);
  else if (!plan->collect(self, error))
    return NULL;
  if (!npu_settle_from_frame(self, NPU_ASK_BOX_UNITS, NPU_ASK_KEYPOINT_UNITS, error))
    return NULL;

  NpuResult *result = npu_result_new_detections();
  if (self->candidates->len == 0)
    return result;
  /* The samples may all have been zero, but these results rest on the answer. */
  scores->grade = MAX(scores->grade, NPU_GRADE_HINT);
  npu_queue_fill(&self->queue, self->candidates);
  guint ahead = 0;
  while (ahead < BOXES_AHEAD)
    prefetch_queued(self, ahead++);
  npu_nms_start(self->nms, plan->suppressed && !agnostic ? 1 : self->limits.nms_iou,
                plan->oriented);
  if (npu_averages_overlaps(self)) {
    keep_means(self, result);
    return result;
  }
  for (NpuCandidate candidate;
       result->detections->len < self->limits.top_k && npu_queue_pop(&self->queue, &candidate);) {
    prefetch_queued(self, ahead++);
    NpuEdges box = npu_get_box(self, &candidate);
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
