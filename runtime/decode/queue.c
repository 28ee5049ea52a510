/* One counting pass spreads the candidates over as many buckets of scores. A bucket is put in
 * order only when its turn comes, since a frame is often full long before its candidates run out.
 */
#include "runtime/decode/queue.h"

#include <string.h>

void npu_queue_clear(NpuQueue *self) {
  g_free(self->items);
  g_free(self->ends);
}

static inline guint bucket_of(const NpuCandidate *candidate, gfloat top, gfloat scale,
                              guint count) {
  gfloat bucket = (top - candidate->score) * scale;
  return bucket < count ? MIN((guint)bucket, count - 1) : count - 1;
}

void npu_queue_fill(NpuQueue *self, const GArray *candidates) {
  const NpuCandidate *all = (gconstpointer)candidates->data;
  guint count = candidates->len;
  gfloat top = 0, bottom = G_MAXFLOAT;

  if (count >= self->capacity) {
    self->capacity = 2 * count + 1;
    self->items = g_renew(NpuCandidate, self->items, self->capacity);
    self->ends = g_renew(guint, self->ends, self->capacity);
  }
  self->count = count;
  self->next_bucket = self->left = 0;
  for (guint i = 0; i < count; i++) {
    top = MAX(top, all[i].score);
    bottom = MIN(bottom, all[i].score);
  }

  gfloat scale = count / MAX(top - bottom, 1e-20f);
  memset(self->ends, 0, (count + 1) * sizeof *self->ends);
  for (guint i = 0; i < count; i++)
    self->ends[bucket_of(&all[i], top, scale, count) + 1]++;
  for (guint i = 1; i < count; i++)
    self->ends[i] += self->ends[i - 1];
  for (guint i = 0; i < count; i++)
    self->items[self->ends[bucket_of(&all[i], top, scale, count)]++] = all[i];
}

static inline gboolean is_better(const NpuCandidate *a, const NpuCandidate *b) {
  if (a->score != b->score)
    return a->score > b->score;
  return a->index != b->index ? a->index < b->index : a->class_id < b->class_id;
}

static inline void sift_down(NpuCandidate *heap, guint count, guint at, NpuCandidate moved) {
  for (guint child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && is_better(&heap[child + 1], &heap[child]);
    if (!is_better(&heap[child], &moved))
      break;
    heap[at] = heap[child];
  }
  heap[at] = moved;
}

static gboolean open_bucket(NpuQueue *self) {
  self->start = self->next_bucket ? self->ends[self->next_bucket - 1] : 0;
  if (self->start == self->count)
    return FALSE;
  while (self->left == 0)
    self->left = self->ends[self->next_bucket++] - self->start;

  NpuCandidate *heap = self->items + self->start;
  for (guint at = self->left / 2; at-- > 0;)
    sift_down(heap, self->left, at, heap[at]);
  return TRUE;
}

gboolean npu_queue_pop(NpuQueue *self, NpuCandidate *best) {
  if (self->left == 0 && !open_bucket(self))
    return FALSE;

  NpuCandidate *heap = self->items + self->start;
  *best = heap[0];
  self->left--;
  sift_down(heap, self->left, 0, heap[self->left]);
  return TRUE;
}
