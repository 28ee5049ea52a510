/* MoveNet: 17 keypoints of y, x and score, for one person or with a box for each of several. */
#include "runtime/decode/family.h"

enum {
  KEYPOINTS = 17,
  POSE_VALUES = 3 * KEYPOINTS,
  PERSON_VALUES = POSE_VALUES + 5,
};

/* Reads a person's keypoints in pixels, and for several people the box and the score after them. */
static void read_person(const NpuDecoder *self, guint person, gfloat values[PERSON_VALUES]) {
  const NpuHead *head = self->heads;
  gboolean normalized = self->units != NPU_BOX_UNITS_PIXELS;

  if (head->channels == PERSON_VALUES)
    npu_head_read(head, person, 0, PERSON_VALUES, values);
  for (gsize i = 0; i < KEYPOINTS; i++) {
    if (head->channels == 3)
      npu_head_read(head, i, 0, 3, values + 3 * i);
    values[3 * i] *= normalized ? self->height : 1;
    values[3 * i + 1] *= normalized ? self->width : 1;
  }
  for (guint i = 0; head->channels == PERSON_VALUES && normalized && i < 4; i++)
    values[POSE_VALUES + i] *= i % 2 ? self->width : self->height;
}

/* A lone person scores the mean of the keypoints' scores. */
static gboolean collect(NpuDecoder *self, GError **error) {
  gfloat values[PERSON_VALUES] = {0};

  for (guint person = 0; person < self->plan.n_candidates; person++) {
    read_person(self, person, values);
    NpuCandidate candidate = {.score = values[PERSON_VALUES - 1], .index = person};
    for (guint i = 0; self->heads->channels == 3 && i < KEYPOINTS; i++)
      candidate.score += isfinite(values[3 * i + 2]) ? values[3 * i + 2] / KEYPOINTS : 0;
    npu_activate(self, &candidate.score, 1);
    npu_offer(self, &candidate);
  }
  return TRUE;
}

/* A lone person's box is the one around the keypoints. */
static NpuEdges get_box(const NpuDecoder *self, const NpuCandidate *candidate) {
  gfloat values[PERSON_VALUES] = {0};
  const gfloat *corners = values + POSE_VALUES;
  NpuEdges box = {INFINITY, INFINITY, -INFINITY, -INFINITY};

  read_person(self, candidate->index, values);
  if (self->heads->channels == PERSON_VALUES)
    return (NpuEdges){corners[1], corners[0], corners[3], corners[2]};
  for (const gfloat *point = values; point < corners; point += 3) {
    if (isfinite(point[0] + point[1]))
      box = (NpuEdges){MIN(box.left, point[1]), MIN(box.top, point[0]), MAX(box.right, point[1]),
                       MAX(box.bottom, point[0])};
  }
  return box;
}

static void add_keypoints(NpuDecoder *self, const NpuCandidate *candidate,
                          NpuDetection *detection) {
  gfloat values[PERSON_VALUES] = {0};

  read_person(self, candidate->index, values);
  detection->n_keypoints = KEYPOINTS;
  detection->keypoints = g_new(NpuKeypoint, KEYPOINTS);
  for (gsize i = 0; i < KEYPOINTS; i++)
    detection->keypoints[i] = (NpuKeypoint){values[3 * i + 1], values[3 * i], values[3 * i + 2]};
}

static NpuRating match(NpuDecoder *self, guint reading) {
  const NpuHead *head = self->heads;
  gboolean one = head->cells == KEYPOINTS && head->channels == 3;
  NpuHeadPlan *plan = &self->plan;

  if (self->n_heads != 1 || !(one || (head->channels == PERSON_VALUES && head->cells <= 16)))
    return NPU_FIT_NONE;
  plan->n_candidates = one ? 1 : head->cells;
  plan->n_classes = 1;
  plan->only_label = "person";
  plan->n_keypoints = KEYPOINTS;
  plan->units =
      plan->units == NPU_BOX_UNITS_PIXELS ? NPU_BOX_UNITS_PIXELS : NPU_BOX_UNITS_NORMALIZED;
  plan->scores = NPU_SCORES_PROBABILITIES;
  plan->suppressed = TRUE;
  plan->collect = collect;
  plan->get_box = get_box;
  plan->complete = add_keypoints;
  return NPU_FIT_CERTAIN;
}

const NpuFamily npu_movenet_families[] = {
    {"movenet", "one output, [17,3] for one person or [people,56]", match, 1},
    {NULL},
};
