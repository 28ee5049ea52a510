#include "runtime/cascade/gather.h"

#include "runtime/result/result.h"

/* A box this near a side of its region, as a share of that region, may be cut off there. */
#define EDGE_MARGIN 0.01f

/* A cut-off box is a part of another if this much of it lies inside that. */
#define MIN_PART_INSIDE 0.6f

typedef struct {
  NpuDetection *detection;
  guint region; /* in order of arrival */
  gboolean cut;
} Candidate;

struct NpuGather {
  NpuResult *result;
  GPtrArray *parents;
  gboolean *searched; /* for each of those */
  GArray *candidates;
  guint n_regions;
  gint width, height;
};

static void candidate_clear(gpointer data) {
  npu_detection_unref(((Candidate *)data)->detection);
}

NpuGather *npu_gather_new(const NpuResult *earlier, gint width, gint height) {
  NpuGather *self = g_new(NpuGather, 1);

  *self = (NpuGather){
      .result = earlier ? npu_result_copy(earlier) : npu_result_new(),
      .candidates = g_array_new(FALSE, FALSE, sizeof(Candidate)),
      .width = width,
      .height = height,
  };
  self->parents = npu_result_flatten(self->result);
  self->searched = g_new0(gboolean, self->parents->len);
  g_array_set_clear_func(self->candidates, candidate_clear);
  return self;
}

void npu_gather_free(NpuGather *self) {
  npu_result_unref(self->result);
  g_ptr_array_unref(self->parents);
  g_free(self->searched);
  g_array_unref(self->candidates);
  g_free(self);
}

/* Along one axis. A side that is the parent's is copied, so that no rounding tells them apart. */
static void clip_span(gfloat *start, gfloat *length, gfloat parent_start, gfloat parent_length) {
  gfloat end = *start + *length, parent_end = parent_start + parent_length;
  gboolean covers = *start <= parent_start && end >= parent_end;

  *start = MAX(*start, parent_start);
  *length = covers ? parent_length : MIN(end, parent_end) - *start;
}

static NpuBox intersect(NpuBox box, const NpuBox *other) {
  clip_span(&box.x, &box.width, other->x, other->width);
  clip_span(&box.y, &box.height, other->y, other->height);
  return box;
}

static gfloat area(NpuBox box) {
  return MAX(box.width, 0) * MAX(box.height, 0);
}

static void clip_detections(NpuResult *result, const NpuBox *bounds) {
  for (guint i = npu_result_get_n_detections(result); i-- > 0;) {
    NpuDetection *detection = npu_result_get_detection(result, i);

    if (!detection->oriented)
      detection->box = intersect(detection->box, bounds);
    if (area(detection->box) == 0)
      g_ptr_array_remove_index(result->detections, i);
  }
}

static void attach(NpuDetection *parent, NpuResult *found) {
  const NpuDetection *best = npu_result_get_detection(found, 0);

  if (best && best->n_keypoints && !parent->n_keypoints) {
    parent->keypoints = g_memdup2(best->keypoints, best->n_keypoints * sizeof(NpuKeypoint));
    parent->n_keypoints = best->n_keypoints;
  }
  npu_result_merge(npu_detection_edit_result(parent), found);
}

static gboolean span_is_cut(gfloat start, gfloat length, gfloat region_start, gfloat region_length,
                            gint frame_length) {
  gfloat margin = region_length * EDGE_MARGIN, region_end = region_start + region_length;

  return (region_start > 0 && start < region_start + margin) ||
         (region_end < (gfloat)frame_length && start + length > region_end - margin);
}

static void add_candidates(NpuGather *self, const NpuBox *bounds, NpuResult *found) {
  npu_result_ensure_detections(self->result);
  for (guint i = 0; i < found->detections->len; i++) {
    NpuDetection *detection = npu_detection_ref(found->detections->pdata[i]);
    const NpuBox *box = &detection->box;
    Candidate candidate = {
        detection,
        self->n_regions,
        span_is_cut(box->x, box->width, bounds->x, bounds->width, self->width) ||
            span_is_cut(box->y, box->height, bounds->y, bounds->height, self->height),
    };

    g_array_append_val(self->candidates, candidate);
  }
  self->n_regions++;
}

void npu_gather_add(NpuGather *self, const NpuRegion *region, NpuResult *found) {
  const NpuRect *rect = &region->rect;
  NpuBox bounds = {(gfloat)rect->x, (gfloat)rect->y, (gfloat)rect->width, (gfloat)rect->height};

  if (region->kind == NPU_REGION_FRAME) {
    npu_result_merge(self->result, found);
  } else if (region->kind == NPU_REGION_DETECTION) {
    NpuDetection *parent = self->parents->pdata[region->index];

    if (region->cut.width == 0)
      clip_detections(found, &parent->box);
    /* That nothing was there in an earlier frame says nothing of this one. */
    self->searched[region->index] |= !found->predicted || npu_result_get_n_detections(found) > 0;
    attach(parent, found);
  } else if (found->detections) {
    clip_detections(found, &bounds);
    add_candidates(self, &bounds, found);
  } else {
    attach(npu_result_add_detection(self->result, &bounds, 1, (gint)region->index, "region"),
           found);
  }
  npu_result_unref(found);
}

/* A whole box beats a cut-off one, whatever their scores. */
static gint compare_candidates(gconstpointer a, gconstpointer b) {
  const Candidate *first = a, *second = b;

  return first->cut != second->cut ? first->cut - second->cut
                                   : npu_detection_compare(first->detection, second->detection);
}

static gboolean suppresses(const Candidate *kept, const Candidate *other, gfloat max_iou) {
  if (kept->region == other->region || kept->detection->class_id != other->detection->class_id)
    return FALSE;

  NpuBox a = kept->detection->box, b = other->detection->box;
  gfloat common = area(intersect(a, &b));
  return common > max_iou * (area(a) + area(b) - common) ||
         (other->cut && max_iou < 1 && common > MIN_PART_INSIDE * area(b));
}

static void mark_unsearched(NpuGather *self, const NpuDuty *duty) {
  self->result->unsearched |= !duty->parents && duty->skipped;
  for (guint i = 0; duty->parents && i < duty->parents->len; i++) {
    guint index = g_array_index(duty->parents, NpuRegion, i).index;

    ((NpuDetection *)self->parents->pdata[index])->unsearched |= !self->searched[index];
  }
}

NpuResult *npu_gather_finish(NpuGather *self, const NpuDecodeLimits *limits, const NpuDuty *duty) {
  g_autoptr(GPtrArray) kept = g_ptr_array_new();
  NpuResult *result = npu_result_ref(self->result);

  if (duty && npu_decoder_locates(duty->decoder))
    mark_unsearched(self, duty);
  g_array_sort(self->candidates, compare_candidates);
  for (guint i = 0; i < self->candidates->len && kept->len < limits->top_k; i++) {
    Candidate *candidate = &g_array_index(self->candidates, Candidate, i);
    guint j = 0;

    while (j < kept->len && !suppresses(kept->pdata[j], candidate, limits->nms_iou))
      j++;
    if (j == kept->len) {
      g_ptr_array_add(kept, candidate);
      g_ptr_array_add(result->detections, npu_detection_ref(candidate->detection));
    }
  }
  if (kept->len)
    npu_result_sort_detections(result);
  npu_gather_free(self);
  return result;
}
