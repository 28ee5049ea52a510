/* Whether boxes behave as a detector's do. */
#include "tools/guess/verdict.h"

#include <math.h>

#include "runtime/result/result.h"

#define NOTICED 0.1f
#define CONFIDENT 0.3f
#define SURE 0.5f
#define MAX_JUDGED 20 /* of a picture's boxes */
#define MAX_COMPARED 10
#define LEAST_OVERLAP 0.6f
/* How far an edge may stray from its place, as a part of the shift. */
#define SLACK 0.35f
/* How far an edge may stray from its mirror image, as a part of the box's side. */
#define MIRROR_SLACK 0.2f
/* In the model's pixels. */
#define LEAST_SIDE 2
/* In radians. A low score that is taken for an angle is less than this. */
#define LEAST_ANGLE 0.02f

enum {
  N_EDGES = 4 /* left, top, right and bottom */
};

typedef enum {
  UNKNOWN, /* too little of the box is in both pictures */
  FOLLOWED,
  STAYED,
  LOST,
} Fate;

static const NpuDetection *get_box(const NpuResult *result, guint index) {
  return result->detections && index < result->detections->len ? result->detections->pdata[index]
                                                               : NULL;
}

guint npu_boxes_count_confident(const NpuResult *result) {
  guint count = 0;

  while (get_box(result, count) && get_box(result, count)->score >= CONFIDENT)
    count++;
  return count;
}

static void get_edges(const NpuDetection *box, const NpuShift *shift, gfloat edges[N_EDGES]) {
  NpuBounds bounds = npu_detection_get_bounds(box, shift->width, shift->height);

  edges[0] = bounds.left;
  edges[1] = bounds.top;
  edges[2] = bounds.right;
  edges[3] = bounds.bottom;
}

static gfloat get_move(const NpuShift *shift, guint edge) {
  return (gfloat)(edge % 2 ? -shift->up : shift->right);
}

/* An edge that the frame cuts off, before or after, says nothing. */
static gboolean is_telling(const NpuShift *shift, guint edge, gfloat place) {
  gfloat moved = place + get_move(shift, edge);
  gfloat margin = fabsf(get_move(shift, edge)) * SLACK / 4;

  return MIN(place, moved) > margin &&
         MAX(place, moved) < (edge % 2 ? shift->height : shift->width) - margin;
}

/* @part is 1 for a box that has moved with the picture, and 0 for one that has stayed. */
static gboolean has_moved(const NpuDetection *from, const NpuDetection *to, const NpuShift *shift,
                          gfloat part) {
  gfloat before[N_EDGES], after[N_EDGES], right = 0, down = 0;

  get_edges(from, shift, before);
  get_edges(to, shift, after);
  for (guint i = 0; i < N_EDGES; i++) {
    gfloat move = get_move(shift, i);

    if ((part == 0 || is_telling(shift, i, before[i])) &&
        !(fabsf(after[i] - before[i] - part * move) <= SLACK * fabsf(move)))
      return FALSE;
  }
  if (part == 0 || from->n_keypoints == 0)
    return TRUE;
  for (guint i = 0; i < from->n_keypoints; i++) {
    right += (to->keypoints[i].x - from->keypoints[i].x) / from->n_keypoints;
    down += (to->keypoints[i].y - from->keypoints[i].y) / from->n_keypoints;
  }
  return right > shift->right / 2.f && down < -shift->up / 2.f;
}

static gboolean find_moved(const NpuDetection *box, const NpuResult *after, const NpuShift *shift,
                           gfloat part) {
  for (guint i = 0; get_box(after, i); i++) {
    if (has_moved(box, get_box(after, i), shift, part))
      return TRUE;
  }
  return FALSE;
}

static Fate find_fate(const NpuDetection *box, const NpuResult *after, const NpuShift *shift) {
  gfloat edges[N_EDGES];
  guint telling = 0;

  get_edges(box, shift, edges);
  for (guint i = 0; i < N_EDGES; i++)
    telling += is_telling(shift, i, edges[i]);
  if (telling > 0 && find_moved(box, after, shift, 1))
    return telling >= N_EDGES - 1 ? FOLLOWED : UNKNOWN;
  if (telling > 0 && find_moved(box, after, shift, 0))
    return STAYED;
  return telling >= N_EDGES - 1 ? LOST : UNKNOWN;
}

void npu_boxes_tally(NpuBoxTally *tally, const NpuResult *before, const NpuResult *after,
                     const NpuShift *shift) {
  for (guint i = 0; i < MAX_JUDGED && get_box(before, i); i++) {
    const NpuDetection *box = get_box(before, i);
    gboolean confident = box->score >= CONFIDENT;
    gboolean tiny = MIN(box->box.width, box->box.height) < LEAST_SIDE * shift->pixel;
    Fate fate = tiny ? UNKNOWN : find_fate(box, after, shift);

    tally->confident += confident;
    tally->tiny += confident && tiny;
    tally->oriented += box->oriented;
    tally->upright += box->oriented && fabsf(box->angle) < LEAST_ANGLE;
    tally->followed += fate == FOLLOWED;
    tally->followed_confidently += fate == FOLLOWED && confident;
    tally->stayed += fate == STAYED && confident;
    tally->lost += fate == LOST && box->score >= SURE;
  }
}

/* Whether @result has a box at the mirror image of @box, moved right by @widths of its own. */
static gboolean find_mirrored(const NpuDetection *box, const NpuResult *result,
                              const NpuShift *shift, gfloat widths) {
  gfloat wanted[N_EDGES], edges[N_EDGES];

  get_edges(box, shift, wanted);

  gfloat width = wanted[2] - wanted[0], slack = MIRROR_SLACK * width;
  gfloat left = shift->width - wanted[2] + widths * width;
  for (guint i = 0; i < MAX_JUDGED && get_box(result, i); i++) {
    get_edges(get_box(result, i), shift, edges);
    if (fabsf(edges[0] - MAX(left, 0)) < slack &&
        fabsf(edges[2] - MIN(left + width, shift->width)) < slack &&
        fabsf(edges[1] - wanted[1]) < MIRROR_SLACK * (wanted[3] - wanted[1]))
      return TRUE;
  }
  return FALSE;
}

/* A corner that is taken for a centre moves with the picture, but misses its mirror image by the
 * box's width. */
void npu_boxes_tally_mirrored(NpuBoxTally *tally, const NpuResult *before, const NpuResult *after,
                              const NpuShift *shift) {
  for (guint i = 0; i < MAX_JUDGED && i < npu_boxes_count_confident(before); i++) {
    const NpuDetection *box = get_box(before, i);

    if (find_mirrored(box, after, shift, 0))
      tally->mirrored++;
    else
      tally->displaced +=
          find_mirrored(box, after, shift, -1) || find_mirrored(box, after, shift, 1);
  }
}

/* A true detector, too, has the odd box that stays or is lost, so the majority decides. */
void npu_boxes_judge(const NpuBoxTally *tally, NpuVerdict *verdict) {
  if (2 * tally->tiny > tally->confident)
    verdict->fault = "its boxes have no size";
  else if (tally->stayed > 2 * tally->followed)
    verdict->fault = "its boxes stay put when the picture is shifted";
  else if (tally->lost > 2 * tally->followed_confidently &&
           (tally->followed == 0 || tally->lost > 2))
    verdict->fault = "its boxes do not move with the picture";
  else if (tally->displaced > tally->mirrored)
    verdict->fault = "its boxes miss their mirror images";
  else if (4 * tally->upright > 3 * tally->oriented)
    verdict->fault = "its angles are all zero";
  else if (tally->followed_confidently > 0 &&
           tally->followed_confidently >= tally->stayed + tally->lost)
    verdict->proof = NPU_PROOF_STRONG;
  else if (tally->followed > 0)
    verdict->proof = NPU_PROOF_WEAK;
}

static const NpuDetection *find_near(const NpuResult *result, gfloat x, gfloat y, gfloat reach,
                                     gfloat least) {
  for (guint i = 0; get_box(result, i) && get_box(result, i)->score >= least; i++) {
    const NpuBox *box = &get_box(result, i)->box;

    if (hypotf(box->x + box->width / 2 - x, box->y + box->height / 2 - y) < reach)
      return get_box(result, i);
  }
  return NULL;
}

gint npu_boxes_find_class(const NpuResult *result, gfloat x, gfloat y, gfloat reach) {
  const NpuDetection *found = find_near(result, x, y, reach, NOTICED);

  return found ? found->class_id : -1;
}

gfloat npu_boxes_find_height(const NpuResult *result, gfloat x, gfloat y, gfloat reach) {
  const NpuDetection *found = find_near(result, x, y, reach, CONFIDENT);

  return found ? found->box.height : 0;
}

gboolean npu_boxes_misplace(const NpuResult *result, gint class_id, gfloat x, gfloat y,
                            gfloat radius) {
  gboolean sure = FALSE;

  for (guint i = 0; i < npu_boxes_count_confident(result); i++) {
    const NpuBox *box = &get_box(result, i)->box;
    gfloat across = MIN(box->x + box->width, x + radius) - MAX(box->x, x - radius);
    gfloat down = MIN(box->y + box->height, y + radius) - MAX(box->y, y - radius);
    gfloat both = MAX(across, 0) * MAX(down, 0);

    if (get_box(result, i)->class_id != class_id)
      continue;
    if (both > LEAST_OVERLAP * (box->width * box->height + 4 * radius * radius - both))
      return FALSE;
    sure |= get_box(result, i)->score >= SURE;
  }
  return sure;
}

static gboolean are_alike(const NpuDetection *a, const NpuDetection *b, gfloat pixel) {
  return a->class_id == b->class_id && fabsf(a->score - b->score) <= 0.05f * a->score &&
         a->oriented == b->oriented && a->n_keypoints == b->n_keypoints && !a->mask == !b->mask &&
         fabsf(a->box.x - b->box.x) < pixel && fabsf(a->box.y - b->box.y) < pixel &&
         fabsf(a->box.width - b->box.width) < pixel &&
         fabsf(a->box.height - b->box.height) < pixel &&
         (!a->n_keypoints || fabsf(a->keypoints->x - b->keypoints->x) < pixel);
}

static gboolean is_among(const NpuResult *some, const NpuResult *all, gfloat pixel) {
  for (guint i = 0; i < MAX_COMPARED && get_box(some, i); i++) {
    guint other = 0;

    while (get_box(all, other) && !are_alike(get_box(some, i), get_box(all, other), pixel))
      other++;
    if (!get_box(all, other))
      return FALSE;
  }
  return TRUE;
}

gboolean npu_boxes_agree(const NpuResult *a, const NpuResult *b, gfloat pixel) {
  return is_among(a, b, pixel) && is_among(b, a, pixel);
}
