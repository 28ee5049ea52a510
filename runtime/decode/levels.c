/* Matching heads to levels, and laying out their cells. */
#include <string.h>

#include "runtime/decode/family.h"

static const gchar *const role_words[NPU_N_ROLES] = {
    [NPU_ROLE_BOX] = "box|reg|loc|dis|delta",
    [NPU_ROLE_OBJECTNESS] = "obj",
    [NPU_ROLE_CLASSES] = "cls|class|score|conf|logit|prob|heat",
    [NPU_ROLE_CLASS_ID] = "cls|class|label",
    [NPU_ROLE_EXTRA] = "kp|keypoint|landmark|pose|coef|mask|angle",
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

static void add_levels(NpuDecoder *self, const Group *group) {
  const NpuHead *head = group->heads[0];
  NpuHeadPlan *plan = &self->plan;
  NpuLevel level = {
      .cells = head->cells,
      .stride = head->columns
                    ? npu_stride_for_map(self->width, self->height, head->columns, head->rows)
                    : npu_stride_for_cells(self->width, self->height, head->cells),
      .n_anchors = group->best.n_anchors,
      .first_index = plan->n_candidates,
  };

  for (; level.anchor < level.n_anchors; level.anchor++) {
    for (NpuRole role = 0; role < NPU_N_ROLES; role++) {
      NpuField *field = &level.fields[role];
      *field = group->best.fields[role];
      if (field->head)
        field->first += level.anchor * (field->head->channels / level.n_anchors);
    }
    g_array_append_val(plan->levels, level);
  }
  plan->n_candidates += level.cells * level.n_anchors;
  plan->n_classes = level.fields[NPU_ROLE_CLASSES].count;
  plan->named_heads += group->best.named_heads;
  plan->by_order |= group->tied;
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
    add_levels(self, &group);
  }
}

gboolean npu_is_flat(const NpuDecoder *self) {
  return self->plan.levels->len == 1 && !npu_level(self, 0)->fields[NPU_ROLE_BOX].head->columns;
}

static guint64 count_cells(const NpuDecoder *self, const guint *strides, guint n_strides) {
  guint64 cells = 0;
  for (guint i = 0; i < n_strides; i++)
    cells += (guint64)npu_cells_along(self->width, strides[i]) *
             npu_cells_along(self->height, strides[i]);
  return cells;
}

/* Strides of 8, 16 and 32 give a square input 21 cells for each 32 by 32 pixels. */
static void blame_size(NpuDecoder *self, guint per_cell) {
  guint candidates = self->plan.n_candidates;
  guint blocks = (guint)lround(sqrt(candidates / (21.0 * per_cell)));

  if (self->stated.strides_len)
    self->plan.problem = g_strdup_printf(
        "there are %u candidates, but the stated strides give %" G_GUINT64_FORMAT
        "\nhint: correct the strides, or remove them so that they are detected",
        candidates, per_cell * count_cells(self, self->stated.strides, self->stated.strides_len));
  else if (blocks >= 4 && 21 * blocks * blocks * per_cell == candidates)
    self->plan.problem = g_strdup_printf("%u candidates are those of a %ux%u input", candidates,
                                         32 * blocks, 32 * blocks);
}

static guint find_flat_strides(NpuDecoder *self, guint per_cell, guint strides[NPU_MAX_STRIDES]) {
  static const struct {
    guint finest, count;
  } usual[] = {{8, 3}, {8, 4}, {4, 4}, {16, 2}, {8, 2}, {8, 5}, {4, 5}};
  guint stated = self->stated.strides_len;

  for (guint i = 0; i < (stated ? 1 : G_N_ELEMENTS(usual)); i++) {
    guint count = stated ? stated : usual[i].count;
    for (guint j = 0; j < count; j++)
      strides[j] = stated ? self->stated.strides[j] : usual[i].finest << j;
    if (count_cells(self, strides, count) * per_cell == self->plan.n_candidates)
      return count;
  }
  blame_size(self, per_cell);
  return 0;
}

guint npu_find_strides(NpuDecoder *self, guint per_cell, guint strides[NPU_MAX_STRIDES]) {
  guint count = 0;

  if (npu_is_flat(self) || self->stated.strides_len)
    return find_flat_strides(self, per_cell, strides);
  for (guint i = 0; i < self->plan.levels->len; i += npu_level(self, i)->n_anchors) {
    if (!npu_level(self, i)->stride || count == NPU_MAX_STRIDES)
      return 0;
    strides[count++] = npu_level(self, i)->stride;
  }
  return count_cells(self, strides, count) * per_cell == self->plan.n_candidates ? count : 0;
}

guint npu_lay_out_grid(NpuDecoder *self) {
  guint strides[NPU_MAX_STRIDES], count = npu_find_strides(self, 1, strides);

  for (guint i = 0; i < count; i++) {
    for (guint y = 0; y < self->height; y += strides[i]) {
      for (guint x = 0; x < self->width; x += strides[i]) {
        NpuPrior cell = {x, y, strides[i], strides[i]};
        g_array_append_val(self->plan.priors, cell);
      }
    }
  }
  return count;
}

void npu_add_priors(NpuDecoder *self, guint columns, guint rows, gdouble step_x, gdouble step_y,
                    const gfloat (*sizes)[2], guint n_sizes) {
  for (guint y = 0; y < rows; y++) {
    for (guint x = 0; x < columns; x++) {
      for (guint i = 0; i < n_sizes; i++) {
        NpuPrior prior = {(x + 0.5) * step_x, (y + 0.5) * step_y, sizes[i][0], sizes[i][1]};
        g_array_append_val(self->plan.priors, prior);
      }
    }
  }
}
