/* The box encodings that several families share. */
#include "runtime/decode/family.h"

/* A lane for each side of a box. The compiler maps these onto any processor's baseline vectors. */
typedef gfloat Sides __attribute__((vector_size(16)));
typedef gint32 SideBits __attribute__((vector_size(16)));

static inline Sides greater(Sides a, Sides b) {
  SideBits take_b = b > a;
  return (Sides)(((SideBits)b & take_b) | ((SideBits)a & ~take_b));
}

/* For @x at most 0, to a few parts in ten million: a power of two times a Taylor series. NaN stays
 * NaN. With expf(), 64 calls a box cost more than scanning the heads. */
static inline Sides exponential(Sides x) {
  const gfloat round_to_whole = 0x1.8p23f;
  x = greater(x, (Sides){-80, -80, -80, -80});
  Sides shifted = x * (gfloat)(1 / G_LN2) + round_to_whole;
  Sides r = x - (shifted - round_to_whole) * (gfloat)G_LN2, square = r * r;
  Sides series = (1 + r) + square * ((1.f / 2 + r * (1.f / 6)) +
                                     square * (1.f / 24 + r * (1.f / 120) + square * (1.f / 720)));
  return series * (Sides)((((SideBits)shifted + 127) & 0xff) << 23);
}

/* Each side's mean bin, weighted by the softmax of its @bins values. */
static Sides mean_bins(const gfloat *values, gsize bins) {
  Sides logits[NPU_MAX_BINS], top = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  Sides total = {0}, weighted = {0}, position = {0};

  for (gsize i = 0; i < bins; i++) {
    logits[i] = (Sides){values[i], values[bins + i], values[2 * bins + i], values[3 * bins + i]};
    top = greater(top, logits[i]);
  }
  for (gsize i = 0; i < bins; i++, position += 1) {
    Sides weight = exponential(logits[i] - top);
    total += weight;
    weighted += weight * position;
  }
  return weighted / total;
}

NpuEdges npu_from_distances(const NpuDecoder *self, const NpuCandidate *candidate,
                            const gfloat *values) {
  const NpuPrior *cell = npu_candidate_prior(self, candidate);
  guint bins = npu_candidate_field(self, candidate, NPU_ROLE_BOX)->count / 4;
  Sides sides =
      bins > 1 ? mean_bins(values, bins) : (Sides){values[0], values[1], values[2], values[3]};
  gfloat x = cell->x + self->plan.centre * cell->width;
  gfloat y = cell->y + self->plan.centre * cell->height;

  sides *= cell->width;
  return (NpuEdges){x - sides[0], y - sides[1], x + sides[2], y + sides[3]};
}

NpuEdges npu_from_deltas(const NpuDecoder *self, const NpuCandidate *candidate,
                         const gfloat *values) {
  const NpuPrior *prior = npu_candidate_prior(self, candidate);
  const gfloat *variances = self->plan.variances;

  return npu_edges_around(prior->x + values[0] * variances[0] * prior->width,
                          prior->y + values[1] * variances[0] * prior->height,
                          expf(values[2] * variances[1]) * prior->width,
                          expf(values[3] * variances[1]) * prior->height);
}
