#include "runtime/decode/family.h"

static void append_finding(GString *text, const gchar *finding, gboolean stated) {
  g_string_append_printf(text, ", %s%s", finding, stated ? "" : " (detected)");
}

/* @words are by the answer's value. @open says what is not known yet. */
static void append_answer(GString *text, const NpuDecoder *self, NpuQuestion question,
                          const gchar *const *words, const gchar *open, gboolean stated) {
  const NpuAnswer *answer = &self->answers[question];

  if (!answer->grade)
    g_string_append_printf(text, ", %s as the first frame shows", open);
  else if (words[answer->value])
    append_finding(text, words[answer->value], stated);
}

static void append_answers(GString *text, const NpuDecoder *self) {
  static const gchar *const units[] = {NULL, "boxes in pixels", "normalised boxes",
                                       "boxes as offsets"};
  static const gchar *const formats[] = {NULL, "corners", "centres and sizes"};
  static const gchar *const points[] = {NULL, "keypoints in pixels", "normalised keypoints", NULL};
  static const gchar *const ids[] = {NULL, "class ids before scores", "class ids after scores",
                                     "no class ids"};
  static const gchar *const blanks[] = {NULL, "the blank first", "the blank last"};
  static const gchar *const scores[] = {NULL, "probabilities", NULL, "logits for a sigmoid",
                                        "logits for a softmax"};
  const SimaPluginBoxDecodeStagePayload *stated = &self->stated;
  const NpuHeadPlan *plan = &self->plan;

  if (plan->n_candidates && !(plan->described && plan->geometry.box.units))
    append_answer(text, self, NPU_ASK_BOX_UNITS, units, "box units",
                  stated->box_units == self->units);
  if (plan->either_format)
    append_answer(text, self, NPU_ASK_BOX_FORMAT, formats, "corners or sizes", stated->box_format);
  append_answer(text, self, NPU_ASK_KEYPOINT_UNITS, points, "keypoint units",
                stated->keypoint_units);
  append_answer(text, self, NPU_ASK_CLASS_IDS, ids, "class ids", stated->class_ids);
  append_answer(text, self, NPU_ASK_BLANK, blanks, "the blank's place", stated->blank);
  if (plan->levels->len)
    append_answer(text, self, NPU_ASK_SCORES, scores,
                  plan->scores ? "a sigmoid or a softmax" : "logits or probabilities",
                  stated->scores || (plan->described && plan->scores));
}

gchar *npu_decoder_describe(const NpuDecoder *self) {
  const NpuHeadPlan *plan = &self->plan;
  NpuHeadOrder order = npu_decoder_find_order(self);
  GString *text = g_string_new(self->family->name);

  if (self->stated.num_classes)
    g_string_append_printf(text, ", %u class%s", self->stated.num_classes,
                           self->stated.num_classes == 1 ? "" : "es");
  if (plan->n_candidates)
    g_string_append_printf(text, ", %u candidates", plan->n_candidates);
  if (plan->n_keypoints)
    g_string_append_printf(text, ", %u keypoints", plan->n_keypoints);
  if (plan->note)
    g_string_append_printf(text, ", %s", plan->note);
  if (self->family->keys & NPU_KEY_COLOR)
    g_string_append_printf(text, ", %s from %g to %g",
                           self->heads->channels == 1                            ? "grey"
                           : self->stated.channel_order == NPU_CHANNEL_ORDER_BGR ? "bgr"
                                                                                 : "rgb",
                           plan->range[0], plan->range[1]);
  if (order)
    append_finding(text, order == NPU_HEAD_ORDER_BOXES_FIRST ? "channels last" : "channels first",
                   self->stated.head_order);
  append_answers(text, self);
  if (plan->by_order)
    g_string_append(text, ", outputs of one shape told apart by their order");
  return g_string_free(text, FALSE);
}
