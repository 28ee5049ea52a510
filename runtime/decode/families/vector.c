/* One vector for a picture: class scores, or an embedding. */
#include "runtime/decode/family.h"

enum {
  EMBEDDING = 1
};

static NpuResult *run_classifier(NpuDecoder *self, GError **error) {
  NpuResult *result = npu_result_new();
  guint count = self->heads->channels;

  npu_head_read(self->heads, 0, 0, count, self->row);
  npu_activate(self, self->row, count);
  for (guint i = 0; i < count; i++) {
    NpuCandidate candidate = {.score = self->row[i], .class_id = i};
    if (candidate.score >= npu_threshold_for(self, i))
      g_array_append_val(self->candidates, candidate);
  }
  npu_add_classes(self, result, self->limits.top_k);
  return result;
}

static NpuResult *run_embedding(NpuDecoder *self, GError **error) {
  NpuResult *result = npu_result_new();
  guint count = self->heads->channels;

  npu_head_read(self->heads, 0, 0, count, self->row);
  for (guint i = 0; i < count; i++)
    self->row[i] = isfinite(self->row[i]) ? self->row[i] : 0;
  result->embedding = g_array_sized_new(FALSE, FALSE, sizeof(gfloat), count);
  g_array_append_vals(result->embedding, self->row, count);
  return result;
}

static gboolean view_as_vector(NpuHead *head) {
  const sima_ev_strided_desc *shape = &head->desc.logical;
  gint batch_axis = shape->rank == 2 && head->batch_axis < 0 ? 0 : head->batch_axis, axis = -1;

  for (gint i = 0; i < (gint)shape->rank; i++) {
    if (i != batch_axis && shape->sizes[i] > 1)
      axis = i;
  }
  npu_head_set_axes(head, batch_axis, axis);
  return head->cells == 1;
}

static NpuRating match(NpuDecoder *self, guint reading) {
  NpuHead *head = self->heads;
  NpuHeadPlan *plan = &self->plan;

  if (self->n_heads != 1 || !view_as_vector(head))
    return NPU_FIT_NONE;
  gboolean features =
      npu_head_is_named(head, "embed|feat|descriptor|pool") ||
      (head->channels % 64 == 0 && !npu_head_is_named(head, "logit|prob|class|score"));
  gboolean embedding = self->family->variant == EMBEDDING;
  plan->run = embedding ? run_embedding : run_classifier;
  if (!embedding) {
    npu_use_as_scores(self, head);
    plan->n_classes = head->channels;
    plan->logits = self->stated.multi_label ? NPU_SCORES_SIGMOID : NPU_SCORES_SOFTMAX;
  }
  if (head->batch > 64)
    return NPU_FIT_LOOSE;
  return embedding == features ? NPU_FIT_LIKELY : NPU_FIT_PLAUSIBLE;
}

static const NpuDecodeLimits best_five = {0, 0.45f, 5};

const NpuFamily npu_vector_families[] = {
    {"classification", "one output with a score for each class", match, 1, .defaults = &best_five,
     .boxless = TRUE},
    {"embedding", "one output that is a vector", match, 1, EMBEDDING, .boxless = TRUE},
    {NULL},
};
