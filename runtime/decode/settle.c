/* What the numbers mean is settled once. A plan that could ask no model leaves that to the first
 * frame that shows it, and holds the later frames to the answer. */
#include "runtime/decode/family.h"

/* Each question's key in a manifest, and the words for its answers. */
static const struct {
  const gchar *key, *words[5];
} questions[NPU_N_QUESTIONS] = {
    {"class-ids", {NULL, "first", "last", "none"}},
    {"blank", {NULL, "first", "last"}},
    {"scores", {NULL, "probabilities", "logits", "sigmoid", "softmax"}},
    {"box-units", {NULL, "pixels", "normalized", "offsets"}},
    {"box-format", {NULL, "corners", "center-size"}},
    {"keypoint-units", {NULL, "pixels", "normalized"}},
};

/* @known, unless it is AUTO: then @usual, for want of evidence. */
static NpuAnswer start_from(guint known, guint usual) {
  return known ? (NpuAnswer){known, NPU_GRADE_KNOWN} : (NpuAnswer){usual, NPU_GRADE_NONE};
}

static gboolean apply(NpuDecoder *self, GError **error) {
  const NpuHeadPlan *plan = &self->plan;
  const NpuHead *sum =
      plan->levels->len ? npu_level(self, 0)->fields[NPU_ROLE_SCORE_SUM].head : NULL;

  if (plan->place_ids)
    plan->place_ids(self, self->answers[NPU_ASK_CLASS_IDS].value);
  self->scores = self->answers[NPU_ASK_SCORES].value;
  self->objectness = plan->objectness ? plan->objectness : self->scores;
  self->units = self->answers[NPU_ASK_BOX_UNITS].value;
  npu_choose_geometry(self);
  return !sum || self->scores == NPU_SCORES_PROBABILITIES ||
         npu_fail(error, NPU_ERROR_INVALID,
                  "\"%s\" reads output \"%s\" as the sum of the classes' probabilities, but the "
                  "classes are logits\nhint: if that output is an angle, use \"type: yolov8-obb\"; "
                  "if it is an objectness, \"type: yolox\"",
                  self->family->name, sum->name);
}

static NpuAnswer plan_scores(NpuDecoder *self) {
  NpuHeadPlan *plan = &self->plan;
  const NpuField *field = npu_decoder_find_scores(self);
  NpuScores scores = self->stated.scores ? self->stated.scores : plan->scores;

  if (!field)
    return start_from(
        scores > NPU_SCORES_PROBABILITIES ? NPU_SCORES_SIGMOID : NPU_SCORES_PROBABILITIES, 0);
  if (!scores && npu_head_is_within(field->head, NPU_LEAST_PROBABILITY, NPU_GREATEST_PROBABILITY))
    scores = NPU_SCORES_PROBABILITIES;
  self->scores_by_name = !scores && npu_head_is_named(field->head, "logit");
  plan->scores = self->scores_by_name ? NPU_SCORES_LOGITS : scores;
  if (plan->scores == NPU_SCORES_LOGITS)
    return start_from(plan->logits, NPU_SCORES_SOFTMAX);
  return start_from(plan->scores, NPU_SCORES_PROBABILITIES);
}

static gboolean plan_boxes(NpuDecoder *self, GError **error) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->stated;
  NpuHeadPlan *plan = &self->plan;
  const NpuField *box = &npu_level(self, 0)->fields[NPU_ROLE_BOX];
  NpuBoxFormat format = plan->corners ? NPU_BOX_FORMAT_CORNERS : NPU_BOX_FORMAT_CENTER_SIZE;

  if (plan->units == NPU_BOX_UNITS_OFFSETS && !plan->described &&
      (!plan->geometry.box.kind || !self->priors))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "box units are stated as offsets, but \"%s\" has no grid or priors for "
                    "output \"%s\"\nhint: remove the box units, so that they are detected",
                    self->family->name, box->head->name);
  if (stated->box_order != NPU_BOX_ORDER_AUTO && box->count <= 4)
    plan->y_first = stated->box_order == NPU_BOX_ORDER_YX;
  if (!plan->units && !plan->are_offsets && npu_head_is_within(box->head, -2, 2))
    plan->units = NPU_BOX_UNITS_NORMALIZED;
  if (stated->variances[0] > 0 && stated->variances[1] > 0 && !plan->described &&
      plan->geometry.size.activation == NPU_ACTIVATION_EXP) {
    plan->geometry.box.variance = plan->geometry.keypoints.variance = stated->variances[0];
    plan->geometry.size.variance = stated->variances[1];
  }
  plan->either_format &= plan->units != NPU_BOX_UNITS_OFFSETS;
  self->answers[NPU_ASK_BOX_UNITS] = start_from(plan->units, NPU_BOX_UNITS_PIXELS);
  self->answers[NPU_ASK_BOX_FORMAT] =
      start_from(stated->box_format || plan->either_format ? stated->box_format : format, format);
  if (npu_keypoints_need_units(self))
    self->answers[NPU_ASK_KEYPOINT_UNITS] =
        start_from(stated->keypoint_units, NPU_BOX_UNITS_PIXELS);
  return TRUE;
}

gboolean npu_settle_from_plan(NpuDecoder *self, GError **error) {
  const NpuHeadPlan *plan = &self->plan;

  for (NpuQuestion question = 0; question < NPU_N_QUESTIONS; question++) {
    const NpuOwnQuestion *own = &plan->questions[question];

    self->answers[question] =
        own->weigh ? start_from(own->stated, own->usual) : (NpuAnswer){0, NPU_GRADE_KNOWN};
  }
  self->answers[NPU_ASK_BOX_UNITS].value = plan->units;
  self->answers[NPU_ASK_SCORES] = plan_scores(self);
  return (plan->run || plan->get_box || plan_boxes(self, error)) && apply(self, error);
}

static gboolean refuse_frame(const NpuDecoder *self, NpuQuestion question, guint found,
                             GError **error) {
  const gchar *key = questions[question].key, *const *words = questions[question].words;

  return npu_fail(error, NPU_ERROR_INVALID,
                  "an earlier frame was decoded with \"%s: %s\", but this frame's values mean "
                  "\"%s: %s\"\nhint: state \"%s\" in the manifest's decode section",
                  key, words[self->answers[question].value], key, words[found], key);
}

gboolean npu_settle_from_frame(NpuDecoder *self, NpuQuestion first, NpuQuestion last,
                               GError **error) {
  for (NpuQuestion question = first; question <= last; question++) {
    NpuAnswer *held = &self->answers[question];

    if (held->grade == NPU_GRADE_KNOWN)
      continue;
    NpuAnswer found = npu_weigh(self, question), before = *held;
    if (found.value == held->value) {
      held->grade = MAX(held->grade, found.grade);
    } else if (found.grade && !held->grade) {
      *held = found;
      if (!apply(self, error)) {
        *held = before;
        return FALSE;
      }
    } else if (found.grade && found.grade >= held->grade) {
      return refuse_frame(self, question, found.value, error);
    }
  }
  return TRUE;
}

guint npu_settled(const NpuDecoder *self, NpuQuestion question) {
  return self->answers[question].grade >= NPU_GRADE_PROOF ? self->answers[question].value : 0;
}

gboolean npu_decoder_is_settled(const NpuDecoder *self) {
  for (NpuQuestion question = 0; question < NPU_N_QUESTIONS; question++) {
    if (self->answers[question].grade < NPU_GRADE_PROOF)
      return FALSE;
  }
  return TRUE;
}

gboolean npu_decoder_find_open_scores(const NpuDecoder *self, NpuScorePlace *place) {
  const NpuField *field = npu_decoder_find_scores(self);

  if (!field || (self->plan.scores && !self->scores_by_name))
    return FALSE;

  guint channels = field->head->channels / MAX(npu_level(self, 0)->n_anchors, 1);
  *place = (NpuScorePlace){field->head->slot, field->count == channels,
                           field->first + field->count == channels,
                           self->plan.run && field->head->cells == 1};
  return TRUE;
}
