/* Matching heads to levels. */
#include <string.h>

#include "runtime/decode/family.h"

static const gchar *const role_words[NPU_N_ROLES] = {
    [NPU_ROLE_BOX] = "box|reg|loc|dis|delta",
    [NPU_ROLE_OBJECTNESS] = "obj",
    [NPU_ROLE_CLASSES] = "cls|class|score|conf|logit|prob|heat",
    [NPU_ROLE_CLASS_ID] = "cls|class|label",
    [NPU_ROLE_SIZE] = "wh|size|scale",
    [NPU_ROLE_SCORE_SUM] = "score_sum",
    [NPU_ROLE_BATCH_INDEX] = "batch",
    [NPU_ROLE_KEYPOINTS] = "kp|keypoint|landm|pose",
    [NPU_ROLE_COEFFICIENTS] = "coef|mask",
    [NPU_ROLE_ANGLE] = "angle",
    [NPU_ROLE_UNUSED] = "obj",
};

/* One way to share out the parts among a group's heads. Its fields are the first anchor's. */
typedef struct {
  NpuField fields[NPU_N_ROLES];
  guint n_anchors;
  guint named_heads;
  guint used; /* a bit for each head */
} Sharing;

typedef struct {
  NpuHead *heads[NPU_N_ROLES];
  guint n_heads;
  guint wanted_classes;
  Sharing best;
  guint best_merit;
  gboolean tied;
} Group;

static void consider(Group *group, const Sharing *sharing) {
  guint classes = sharing->fields[NPU_ROLE_CLASSES].count;
  guint merit = 1 + 2 * sharing->named_heads + (classes == group->wanted_classes);

  if (merit == group->best_merit)
    group->tied = TRUE;
  if (merit <= group->best_merit)
    return;
  group->best = *sharing;
  group->best_merit = merit;
  group->tied = FALSE;
}

/* Gives @head the next @count parts, if they fill it. */
static gboolean place(Sharing *sharing, NpuHead *head, const NpuPart *parts, guint count) {
  guint channels = head->channels / sharing->n_anchors, fixed = 0, open = 0, first = 0;

  for (guint i = 0; i < count; i++) {
    fixed += parts[i].channels;
    open += parts[i].channels == 0;
  }
  if (head->channels % sharing->n_anchors || open > 1 ||
      (open ? fixed >= channels : fixed != channels))
    return FALSE;
  for (guint i = 0; i < count; i++) {
    guint size = parts[i].channels ? parts[i].channels : channels - fixed;
    sharing->fields[parts[i].role] = (NpuField){head, first, size};
    first += size;
  }
  if (count == 1 && npu_head_is_named(head, parts->words ? parts->words : role_words[parts->role]))
    sharing->named_heads++;
  return TRUE;
}

static void share_out(Group *group, const NpuPart *parts, const Sharing *so_far) {
  if (parts->role == NPU_ROLE_NONE && so_far->used == (1u << group->n_heads) - 1)
    consider(group, so_far);
  for (guint i = 0; i < group->n_heads; i++) {
    for (guint count = 1; !(so_far->used >> i & 1) && parts[count - 1].role; count++) {
      Sharing next = *so_far;
      next.used |= 1u << i;
      if (place(&next, group->heads[i], parts, count))
        share_out(group, parts + count, &next);
    }
  }
}

/* Takes the unclaimed heads that have the most cells below @limit. */
static gboolean gather(NpuDecoder *self, guint limit, Group *group) {
  guint cells = 0;

  for (guint i = 0; i < self->n_heads; i++) {
    if (!self->heads[i].claimed && self->heads[i].cells < limit)
      cells = MAX(cells, self->heads[i].cells);
  }
  for (guint i = 0; i < self->n_heads && group->n_heads < NPU_N_ROLES; i++) {
    if (!self->heads[i].claimed && self->heads[i].cells == cells)
      group->heads[group->n_heads++] = &self->heads[i];
  }
  return group->n_heads > 0;
}

void npu_add_levels(NpuDecoder *self, const NpuField fields[NPU_N_ROLES], guint n_anchors) {
  NpuHeadPlan *plan = &self->plan;
  NpuLevel level = {
      .cells = fields[NPU_ROLE_BOX].head->cells,
      .n_anchors = n_anchors,
      .first_index = plan->n_candidates,
  };

  for (; level.anchor < n_anchors; level.anchor++) {
    for (NpuRole role = 0; role < NPU_N_ROLES; role++) {
      NpuField *field = &level.fields[role];
      *field = fields[role];
      if (field->head)
        field->first += level.anchor * (field->head->channels / n_anchors);
    }
    g_array_append_val(plan->levels, level);
  }
  plan->n_candidates += level.cells * n_anchors;
  plan->n_classes = fields[NPU_ROLE_CLASSES].count;
}

static gboolean agrees_with_first(const NpuDecoder *self, const Sharing *sharing) {
  for (NpuRole role = 0; self->plan.levels->len && role < NPU_N_ROLES; role++) {
    if (sharing->fields[role].count != npu_level(self, 0)->fields[role].count)
      return FALSE;
  }
  return TRUE;
}

gboolean npu_match_levels(NpuDecoder *self, const NpuPart *parts, guint min_anchors,
                          guint max_anchors) {
  for (guint limit = G_MAXUINT;;) {
    Group group = {.wanted_classes = self->plan.levels->len ? self->plan.n_classes
                                                            : npu_decoder_wanted_classes(self)};
    if (!gather(self, limit, &group))
      return self->plan.levels->len > 0;
    limit = group.heads[0]->cells;
    for (guint anchors = min_anchors; anchors <= max_anchors; anchors++)
      share_out(&group, parts, &(Sharing){.n_anchors = anchors});
    if (!group.best_merit || !agrees_with_first(self, &group.best) ||
        self->plan.n_candidates + (guint64)limit * group.best.n_anchors > NPU_MAX_HEAD_CELLS)
      return FALSE;
    npu_add_levels(self, group.best.fields, group.best.n_anchors);
    self->plan.named_heads += group.best.named_heads;
    self->plan.by_order |= group.tied;
  }
}

gboolean npu_is_flat(const NpuDecoder *self) {
  return self->plan.levels->len == 1 && !npu_level(self, 0)->fields[NPU_ROLE_BOX].head->columns;
}

gboolean npu_use_count(NpuDecoder *self, guint most) {
  for (guint i = 0; i < self->n_heads; i++) {
    NpuHead *head = &self->heads[i];

    if (head->channels == 1 && head->cells <= most) {
      head->claimed = TRUE;
      self->plan.count = (NpuField){head, 0, 1};
      return TRUE;
    }
  }
  return FALSE;
}

const NpuField *npu_decoder_find_scores(const NpuDecoder *self) {
  if (self->plan.levels->len == 0)
    return NULL;

  const NpuField *fields = npu_level(self, 0)->fields;
  return &fields[fields[NPU_ROLE_CLASSES].head ? NPU_ROLE_CLASSES : NPU_ROLE_OBJECTNESS];
}

NpuHeadOrder npu_decoder_find_order(const NpuDecoder *self) {
  NpuHeadOrder order = NPU_HEAD_ORDER_AUTO;

  for (guint i = 0; i < self->n_heads; i++) {
    const NpuHead *head = &self->heads[i];
    if (head->claimed || head->order == NPU_HEAD_ORDER_AUTO)
      continue;
    if (order != NPU_HEAD_ORDER_AUTO && order != head->order)
      return NPU_HEAD_ORDER_AUTO;
    order = head->order;
  }
  return order;
}
