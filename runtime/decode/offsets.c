/* The box encodings that several families share. */
#include "runtime/decode/family.h"

NpuEdges npu_from_distances(const NpuDecoder *self, const NpuCandidate *candidate,
                            const gfloat *values) {
  const NpuPrior *cell = npu_candidate_prior(self, candidate);
  guint bins = npu_candidate_field(self, candidate, NPU_ROLE_BOX)->count / 4;
  gfloat x = cell->x + self->plan.centre * cell->width;
  gfloat y = cell->y + self->plan.centre * cell->height, means[4];
  const gfloat *sides = bins > 1 ? means : values;

  if (bins > 1)
    self->kernels->mean_bins(values, bins, means);
  return (NpuEdges){x - sides[0] * cell->width, y - sides[1] * cell->height,
                    x + sides[2] * cell->width, y + sides[3] * cell->height};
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
