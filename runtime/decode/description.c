/* Any family's reading, written as a description from which a user can start. */
#include "runtime/decode/family.h"

/* A gap before each role, a size after the box, and a gap at the end. */
#define MAX_PARTS (2 * NPU_N_ROLES + 2)

static gpointer allocate(NpuDecoder *self, gsize count, gsize size) {
  gpointer memory = g_malloc0_n(count, size);

  g_ptr_array_add(self->description, memory);
  return memory;
}

static gfloat unless_one(gfloat factor) {
  return factor == 1 ? 0 : factor;
}

/* What is still to be settled stays open in the description too. */
static NpuHeadPart write_coding(const NpuCoding *coding, NpuHeadPartKind kind, gboolean settled) {
  NpuHeadPart part = coding->part;
  gboolean is_point = kind != NPU_HEAD_PART_SIZE && kind != NPU_HEAD_PART_ANGLE;

  part.kind = kind;
  part.channels = 0;
  part.variance = unless_one(part.variance);
  part.scale = unless_one(part.scale);
  part.power = unless_one(part.power);
  part.order = coding->y_first ? NPU_BOX_ORDER_YX : NPU_BOX_ORDER_AUTO;
  if (!settled || kind == NPU_HEAD_PART_ANGLE)
    part.units = NPU_UNITS_AUTO;
  if (!is_point || part.origin == NPU_ORIGIN_PICTURE)
    part.origin = NPU_ORIGIN_AUTO;
  return part;
}

static NpuHeadPart write_score(const NpuDecoder *self, NpuHeadPartKind kind, NpuScores scores,
                               gfloat power) {
  NpuHeadPart part = {kind, .power = unless_one(power)};

  if (!npu_settled(self, NPU_ASK_SCORES))
    return part;
  if (scores == NPU_SCORES_PROBABILITIES)
    part.activation = NPU_ACTIVATION_NONE;
  else if (scores == NPU_SCORES_SOFTMAX && kind == NPU_HEAD_PART_CLASSES)
    part.activation = NPU_ACTIVATION_SOFTMAX;
  else
    part.activation = NPU_ACTIVATION_SIGMOID;
  return part;
}

static NpuHeadPart write_part(const NpuDecoder *self, NpuRole role, guint channels) {
  static const NpuHeadPartKind kinds[NPU_N_ROLES] = {
      [NPU_ROLE_SCORE_SUM] = NPU_HEAD_PART_SCORE_SUM,
      [NPU_ROLE_CLASS_ID] = NPU_HEAD_PART_CLASS_ID,
      [NPU_ROLE_BATCH_INDEX] = NPU_HEAD_PART_BATCH_INDEX,
      [NPU_ROLE_COEFFICIENTS] = NPU_HEAD_PART_MASK_COEFFICIENTS,
  };
  const NpuHeadPlan *plan = &self->plan;
  const NpuField *fields = npu_level(self, 0)->fields;
  gboolean units = npu_settled(self, NPU_ASK_BOX_UNITS) != 0;
  NpuHeadPart part = {kinds[role]};

  switch (role) {
  case NPU_ROLE_BOX:
    part = write_coding(&self->box, self->box.part.kind, units);
    part.channels = channels > 4 ? channels : 0;
    return part;
  case NPU_ROLE_SIZE:
    return write_coding(&self->size, NPU_HEAD_PART_SIZE, units);
  case NPU_ROLE_ANGLE:
    return write_coding(&self->angle, NPU_HEAD_PART_ANGLE, TRUE);
  case NPU_ROLE_OBJECTNESS:
    return write_score(
        self, fields[NPU_ROLE_CLASSES].head ? NPU_HEAD_PART_OBJECTNESS : NPU_HEAD_PART_SCORE,
        self->objectness, plan->powers[0]);
  case NPU_ROLE_CLASSES:
    if (channels == 1 && !plan->peaks)
      return write_score(self, NPU_HEAD_PART_SCORE, self->scores, plan->powers[1]);
    part = write_score(self, NPU_HEAD_PART_CLASSES, self->scores, plan->powers[1]);
    part.peaks = plan->peaks;
    if (plan->first_class || plan->last_is_none)
      part.background = plan->first_class ? NPU_BACKGROUND_FIRST : NPU_BACKGROUND_LAST;
    break;
  case NPU_ROLE_KEYPOINTS:
    part = write_coding(&self->keypoints, NPU_HEAD_PART_KEYPOINTS,
                        self->answers[NPU_ASK_KEYPOINT_UNITS].grade >= NPU_GRADE_PROOF);
    break;
  default:
    break;
  }
  part.channels = channels > 1 ? channels : 0;
  return part;
}

/* The role whose field starts at @channel of @head in the first level, or none. */
static NpuRole find_role(const NpuDecoder *self, const NpuHead *head, guint channel) {
  const NpuField *fields = npu_level(self, 0)->fields;

  for (NpuRole role = NPU_ROLE_BOX; role < NPU_N_ROLES; role++) {
    if (fields[role].head == head && fields[role].first == channel)
      return role;
  }
  return NPU_ROLE_NONE;
}

/* Returns one of the roles that @head has. */
static NpuRole write_parts(NpuDecoder *self, const NpuHead *head, NpuHeadSpec *spec) {
  const NpuLevel *level = npu_level(self, 0);
  NpuHeadPart *parts = allocate(self, MAX_PARTS, sizeof *parts);
  NpuRole last = NPU_ROLE_NONE;
  guint count = 0;

  for (guint channel = 0; channel < head->channels / level->n_anchors;) {
    NpuRole role = find_role(self, head, channel);
    guint channels = role ? level->fields[role].count : 1;

    if (role) {
      parts[count++] = write_part(self, role, channels);
      if (role == NPU_ROLE_BOX && channels == 4 && self->box.part.kind == NPU_HEAD_PART_CENTER)
        parts[count++] = write_part(self, NPU_ROLE_SIZE, 2);
      last = role;
    } else if (count > 0 && parts[count - 1].kind == NPU_HEAD_PART_UNUSED) {
      parts[count - 1].channels++;
    } else {
      parts[count++].channels = 1;
    }
    channel += channels;
  }
  spec->parts = parts;
  spec->parts_len = count;
  return last;
}

/* The heads that have @role, finest first. FALSE if they do not all hold the same parts. */
static gboolean list_outputs(NpuDecoder *self, NpuRole role, NpuHeadSpec *spec) {
  const NpuField *first = npu_level(self, 0)->fields;
  const gchar **names = allocate(self, self->n_heads, sizeof *names);

  spec->outputs = names;
  for (guint i = 0; i < self->plan.levels->len; i += npu_level(self, i)->n_anchors) {
    const NpuField *fields = npu_level(self, i)->fields;

    for (NpuRole other = 0; other < NPU_N_ROLES; other++) {
      if ((fields[other].head == fields[role].head) != (first[other].head == first[role].head))
        return FALSE;
    }
    names[spec->outputs_len++] = fields[role].head->name;
  }
  return TRUE;
}

static NpuHeadSpec write_claimed(NpuDecoder *self, const NpuHead *head) {
  NpuHeadPart *part = allocate(self, 1, sizeof *part);

  if (head == self->plan.keypoint_list)
    *part = write_part(self, NPU_ROLE_KEYPOINTS, 0);
  else
    part->kind = head == self->plan.prototypes ? NPU_HEAD_PART_PROTOTYPES : NPU_HEAD_PART_ROW_COUNT;
  return (NpuHeadSpec){(const gchar *const *)&head->name, 1, part, 1};
}

static void write_grid(NpuDecoder *self, SimaPluginBoxDecodeStagePayload *payload) {
  const NpuGrid *grid = &self->plan.grid;
  gfloat *anchors = allocate(self, 1, sizeof grid->sizes);
  gboolean same = TRUE, uneven = FALSE;

  payload->strides = grid->strides;
  payload->strides_len = grid->n_strides;
  payload->anchors = anchors;
  for (guint i = 0; i < grid->n_strides; i++) {
    same &= grid->per_cell[i] == grid->per_cell[0];
    uneven |= self->width % grid->strides[i] || self->height % grid->strides[i];
    if (grid->sized) {
      memcpy(anchors + payload->anchors_len, grid->sizes[i],
             grid->per_cell[i] * sizeof **grid->sizes);
      payload->anchors_len += 2 * grid->per_cell[i];
    }
  }
  payload->anchors_per_cell = grid->per_cell;
  payload->anchors_per_cell_len = same ? grid->per_cell[0] > 1 : grid->n_strides;
  payload->anchor_order = grid->by_anchor ? NPU_ANCHOR_ORDER_BY_ANCHOR : NPU_ANCHOR_ORDER_AUTO;
  payload->grid_step = grid->even && uneven ? NPU_GRID_STEP_EVEN : NPU_GRID_STEP_AUTO;
}

gboolean npu_decoder_write_description(NpuDecoder *self, SimaPluginBoxDecodeStagePayload *payload) {
  const NpuHeadPlan *plan = &self->plan;
  NpuHeadSpec *specs = allocate(self, self->n_heads, sizeof *specs);
  guint count = 0;

  if (plan->run || plan->collect || plan->lists_anchors ||
      (plan->are_offsets && !npu_settled(self, NPU_ASK_BOX_UNITS)))
    return FALSE;
  for (guint i = 0; i < self->n_heads; i++) {
    const NpuHead *head = &self->heads[i];
    NpuRole role = head->claimed ? NPU_ROLE_NONE : write_parts(self, head, &specs[count]);

    if (head->claimed)
      specs[count++] = write_claimed(self, head);
    else if (role && !list_outputs(self, role, &specs[count++]))
      return FALSE;
  }
  *payload = (SimaPluginBoxDecodeStagePayload){
      .decode_type = "described",
      .canvas_width = self->width,
      .canvas_height = self->height,
      .head_order = npu_decoder_find_order(self),
      .threshold = payload->threshold,
      .nms_iou = plan->suppressed && !payload->agnostic_nms ? 1 : payload->nms_iou,
      .top_k = payload->top_k,
      .num_classes = payload->num_classes,
      .labels = payload->labels,
      .labels_len = payload->labels_len,
      .keep_classes = payload->keep_classes,
      .keep_classes_len = payload->keep_classes_len,
      .class_thresholds = payload->class_thresholds,
      .class_thresholds_len = payload->class_thresholds_len,
      .agnostic_nms = payload->agnostic_nms,
      .multi_label = payload->multi_label,
      .class_offset = payload->class_offset,
      .priors = payload->priors,
      .priors_len = plan->given_priors && self->uses_priors ? payload->priors_len : 0,
      .ignore = payload->ignore,
      .ignore_len = payload->ignore_len,
      .heads = specs,
      .heads_len = count,
      .batch = payload->batch,
      .overlaps = npu_averages_overlaps(self) ? NPU_OVERLAPS_AVERAGE : NPU_OVERLAPS_AUTO,
  };
  if (self->uses_priors)
    write_grid(self, payload);
  return TRUE;
}
