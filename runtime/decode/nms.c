#include "runtime/decode/nms.h"

#include <math.h>
#include <string.h>

#include "runtime/result/result.h"

enum {
  BUCKETS = 256,
  MAX_VERTICES = 16,
};

typedef struct {
  NpuEdges box;
  gfloat area;
  guint group, number;
} Kept;

struct NpuNms {
  guint n_kept;
  gfloat iou;
  gboolean oriented;
  GArray *buckets[BUCKETS]; /* Kept, by group, so that a box meets few of other classes */
  guint counts[BUCKETS];
};

typedef struct {
  guint count;
  gdouble points[MAX_VERTICES][2];
} Polygon;

NpuNms *npu_nms_new(void) {
  return g_new0(NpuNms, 1);
}

void npu_nms_free(NpuNms *self) {
  for (guint i = 0; i < BUCKETS; i++)
    g_clear_pointer(&self->buckets[i], g_array_unref);
  g_free(self);
}

void npu_nms_start(NpuNms *self, gfloat iou, gboolean oriented) {
  self->n_kept = 0;
  self->iou = iou;
  self->oriented = oriented;
  memset(self->counts, 0, sizeof self->counts);
}

static Polygon outline(const NpuEdges *box) {
  NpuDetection shape = {
      .box = {box->left, box->top, box->right - box->left, box->bottom - box->top},
      .angle = box->angle};
  gfloat corners[4][2];
  Polygon polygon = {4};

  npu_detection_get_corners(&shape, corners);
  for (guint i = 0; i < 8; i++)
    polygon.points[i / 2][i % 2] = corners[i / 2][i % 2];
  return polygon;
}

/* Twice the area of a triangle: positive if it runs clockwise on the screen. */
static gdouble turn(const gdouble a[2], const gdouble b[2], const gdouble c[2]) {
  return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
}

/* What is left of @polygon on the inner side of the edge from @a to @b. */
static Polygon cut(const Polygon *polygon, const gdouble a[2], const gdouble b[2]) {
  Polygon left = {0};

  for (guint i = 0; i < polygon->count && left.count + 2 <= MAX_VERTICES; i++) {
    const gdouble *from = polygon->points[i], *to = polygon->points[(i + 1) % polygon->count];
    gdouble from_side = turn(a, b, from), to_side = turn(a, b, to);
    if (from_side >= 0)
      memcpy(left.points[left.count++], from, sizeof left.points[0]);
    if ((from_side >= 0) != (to_side >= 0)) {
      gdouble along = from_side / (from_side - to_side);
      left.points[left.count][0] = from[0] + along * (to[0] - from[0]);
      left.points[left.count++][1] = from[1] + along * (to[1] - from[1]);
    }
  }
  return left;
}

static gfloat oriented_overlap(const NpuEdges *a, const NpuEdges *b) {
  gfloat reach = a->right - a->left + a->bottom - a->top + b->right - b->left + b->bottom - b->top;
  if (fabsf(a->left + a->right - b->left - b->right) > reach ||
      fabsf(a->top + a->bottom - b->top - b->bottom) > reach)
    return 0;

  Polygon shared = outline(a), window = outline(b);
  gdouble area = 0;
  for (guint i = 0; i < 4; i++)
    shared = cut(&shared, window.points[i], window.points[(i + 1) % 4]);
  for (guint i = 2; i < shared.count; i++)
    area += turn(shared.points[0], shared.points[i - 1], shared.points[i]) / 2;
  return (gfloat)area;
}

static inline gfloat upright_overlap(const NpuEdges *a, const NpuEdges *b) {
  gfloat width = MIN(a->right, b->right) - MAX(a->left, b->left);
  gfloat height = MIN(a->bottom, b->bottom) - MAX(a->top, b->top);
  /* Twice the positive part of each, with no branch to mispredict. */
  return (width + fabsf(width)) * (height + fabsf(height)) / 4;
}

static inline const Kept *find_overlap(const NpuNms *self, const Kept *entry) {
  const GArray *bucket = self->buckets[entry->group % BUCKETS];

  for (guint i = 0, count = self->counts[entry->group % BUCKETS]; i < count; i++) {
    const Kept *kept = &g_array_index(bucket, Kept, i);
    gfloat shared = self->oriented ? oriented_overlap(&entry->box, &kept->box)
                                   : upright_overlap(&entry->box, &kept->box);
    if (shared > self->iou * (entry->area + kept->area - shared) && kept->group == entry->group)
      return kept;
  }
  return NULL;
}

static inline Kept make_entry(const NpuNms *self, const NpuEdges *box, guint group) {
  return (Kept){*box, (box->right - box->left) * (box->bottom - box->top), group, self->n_kept};
}

gint npu_nms_find(const NpuNms *self, const NpuEdges *box, guint group) {
  Kept entry = make_entry(self, box, group);
  const Kept *kept = find_overlap(self, &entry);

  return kept ? (gint)kept->number : -1;
}

gboolean npu_nms_offer(NpuNms *self, const NpuEdges *box, guint group) {
  Kept entry = make_entry(self, box, group);
  GArray **bucket = &self->buckets[group % BUCKETS];
  guint *count = &self->counts[group % BUCKETS];

  if (self->iou >= 1)
    return TRUE;
  if (find_overlap(self, &entry))
    return FALSE;
  if (!*bucket)
    *bucket = g_array_new(FALSE, FALSE, sizeof(Kept));
  if (*count == (*bucket)->len)
    g_array_set_size(*bucket, *count + 1);
  g_array_index(*bucket, Kept, (*count)++) = entry;
  self->n_kept++;
  return TRUE;
}
