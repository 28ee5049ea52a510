#include "runtime/decode/family.h"

static void append_finding(GString *text, const gchar *finding, gboolean stated) {
  g_string_append_printf(text, ", %s%s", finding, stated ? "" : " (detected)");
}

gchar *npu_decoder_describe(const NpuDecoder *self) {
  static const gchar *const units[] = {NULL, "boxes in pixels", "normalised boxes",
                                       "boxes as offsets"};
  static const gchar *const scores[] = {NULL, "probabilities", "logits", "logits for a sigmoid",
                                        "logits for a softmax"};
  const NpuHeadPlan *plan = &self->plan;
  NpuHeadOrder order = npu_decoder_find_order(self);
  NpuScores known = self->scores ? self->scores : plan->scores;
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
  if (order)
    append_finding(text, order == NPU_HEAD_ORDER_BOXES_FIRST ? "channels last" : "channels first",
                   self->stated.head_order);
  if (plan->n_candidates && self->units)
    append_finding(text, units[self->units], self->stated.box_units == self->units);
  else if (plan->n_candidates)
    g_string_append(text, ", box units detected in each frame");
  if (plan->levels->len && known)
    append_finding(text, scores[known], self->stated.scores);
  else if (plan->levels->len)
    g_string_append(text, ", logits or probabilities detected in each frame");
  if (plan->by_order)
    g_string_append(text, ", outputs of one shape told apart by their order");
  return g_string_free(text, FALSE);
}
