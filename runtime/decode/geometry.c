/* From a candidate's stored values to points on the canvas. */
#include "runtime/decode/family.h"

NpuGeometry npu_geometry_of_deltas(NpuUnits units, gfloat centre_variance, gfloat size_variance) {
  return (NpuGeometry){
      .box = {NPU_HEAD_PART_CENTER, .variance = centre_variance, .units = units},
      .size = {NPU_HEAD_PART_SIZE, .variance = size_variance, .activation = NPU_ACTIVATION_EXP,
               .units = units},
      .keypoints = {NPU_HEAD_PART_KEYPOINTS, .variance = centre_variance, .units = units},
  };
}

static gfloat or_one(gfloat factor) {
  return factor == 0 ? 1 : factor;
}

gboolean npu_part_is_plain(const NpuHeadPart *part) {
  return part->activation <= NPU_ACTIVATION_NONE && or_one(part->variance) == 1 &&
         or_one(part->scale) == 1 && part->shift == 0 && or_one(part->power) == 1;
}

static NpuOrigin find_usual_origin(const NpuHeadPart *part) {
  if (part->kind == NPU_HEAD_PART_DISTANCES || part->units == NPU_UNITS_ANCHORS)
    return NPU_ORIGIN_CELL_CENTER;
  return part->units == NPU_UNITS_CELLS ? NPU_ORIGIN_CELL_CORNER : NPU_ORIGIN_PICTURE;
}

static NpuCoding make_coding(NpuHeadPart part, NpuUnits units, gboolean y_first) {
  part.variance = or_one(part.variance);
  part.scale = or_one(part.scale);
  part.power = or_one(part.power);
  if (part.units == NPU_UNITS_AUTO)
    part.units = units;
  if (part.origin == NPU_ORIGIN_AUTO)
    part.origin = find_usual_origin(&part);
  return (NpuCoding){part, npu_part_is_plain(&part),
                     part.order ? part.order == NPU_BOX_ORDER_YX : y_first};
}

static NpuUnits as_units(guint box_units) {
  return box_units == NPU_BOX_UNITS_NORMALIZED ? NPU_UNITS_NORMALIZED : NPU_UNITS_PIXELS;
}

void npu_choose_geometry(NpuDecoder *self) {
  const NpuHeadPlan *plan = &self->plan;
  gboolean corners = self->answers[NPU_ASK_BOX_FORMAT].value == NPU_BOX_FORMAT_CORNERS;
  NpuGeometry geometry = {
      .box = {corners ? NPU_HEAD_PART_CORNERS : NPU_HEAD_PART_CENTER},
      .keypoints = {.visibility = NPU_VISIBILITY_PROBABILITY},
  };

  if (plan->described || self->units == NPU_BOX_UNITS_OFFSETS)
    geometry = plan->geometry;
  if (plan->sigmoid_is_cut && self->scores == NPU_SCORES_PROBABILITIES)
    geometry.box.activation = geometry.size.activation = NPU_ACTIVATION_AUTO;
  if (plan->keypoint_values < 3)
    geometry.keypoints.visibility = NPU_VISIBILITY_NONE;
  self->box = make_coding(geometry.box, as_units(self->units), plan->y_first);
  self->size = make_coding(geometry.size, self->box.part.units, self->box.y_first);
  self->keypoints =
      make_coding(geometry.keypoints, as_units(self->answers[NPU_ASK_KEYPOINT_UNITS].value), FALSE);
  self->angle = make_coding(geometry.angle, NPU_UNITS_PIXELS, FALSE);
  self->uses_priors = self->priors && self->units == NPU_BOX_UNITS_OFFSETS;
}

static gfloat convert(const NpuHeadPart *part, gfloat value) {
  value *= part->variance;
  if (part->activation == NPU_ACTIVATION_EXP)
    value = expf(value);
  else if (part->activation == NPU_ACTIVATION_SIGMOID)
    value = npu_sigmoid(value);
  else if (part->activation == NPU_ACTIVATION_TANH)
    value = tanhf(value);
  value = value * part->scale + part->shift;
  if (part->power == 1)
    return value;
  return part->power == 2 ? value * value : powf(value, part->power);
}

/* Turns @count stored values, x and y by turns, into lengths in pixels. */
static inline void measure(const NpuDecoder *self, const NpuCoding *coding,
                           const NpuCandidate *candidate, gfloat *values, guint count) {
  const gfloat canvas[2] = {self->width, self->height}, *unit = canvas;

  for (guint i = 0; !coding->plain && i < count; i++)
    values[i] = convert(&coding->part, values[i]);
  if (coding->part.units == NPU_UNITS_PIXELS)
    return;
  if (coding->part.units == NPU_UNITS_CELLS)
    unit = npu_candidate_prior(self, candidate)->cell;
  else if (coding->part.units == NPU_UNITS_ANCHORS)
    unit = npu_candidate_prior(self, candidate)->anchor;
  for (guint i = 0; i < count; i += 2) {
    values[i] *= unit[0];
    values[i + 1] *= unit[1];
  }
}

static inline void find_origin(const NpuDecoder *self, const NpuCoding *coding,
                               const NpuCandidate *candidate, gfloat origin[2]) {
  origin[0] = origin[1] = 0;
  if (coding->part.origin == NPU_ORIGIN_PICTURE)
    return;
  const NpuPrior *prior = npu_candidate_prior(self, candidate);
  gfloat back = coding->part.origin == NPU_ORIGIN_CELL_CORNER ? 0.5f : 0;
  origin[0] = prior->centre[0] - back * prior->cell[0];
  origin[1] = prior->centre[1] - back * prior->cell[1];
}

static inline void swap(gfloat pair[2]) {
  gfloat first = pair[0];
  pair[0] = pair[1];
  pair[1] = first;
}

void npu_place_point(const NpuDecoder *self, const NpuCoding *coding, const NpuCandidate *candidate,
                     gfloat point[2]) {
  gfloat origin[2];

  if (coding->y_first)
    swap(point);
  measure(self, coding, candidate, point, 2);
  find_origin(self, coding, candidate, origin);
  point[0] += origin[0];
  point[1] += origin[1];
}

static inline void read_box(const NpuDecoder *self, const NpuCandidate *candidate,
                            gfloat values[4]) {
  const NpuField *fields = npu_level(self, candidate->level)->fields;
  const NpuField *box = &fields[NPU_ROLE_BOX];
  gfloat bins[4 * NPU_MAX_BINS];

  npu_field_read(box, candidate->cell, box->count > 4 ? bins : values);
  if (box->count > 4)
    self->kernels->mean_bins(bins, box->count / 4, values);
  else if (box->count < 4)
    npu_field_read(&fields[NPU_ROLE_SIZE], candidate->cell, values + 2);
  if (self->box.y_first)
    swap(values);
  if (self->size.y_first)
    swap(values + 2);
}

void npu_read_box(const NpuDecoder *self, const NpuCandidate *candidate, gfloat values[4]) {
  read_box(self, candidate, values);
}

/* Distances run along the box's own sides, so its centre turns about their origin. */
static NpuEdges turn(const NpuDecoder *self, const NpuCandidate *candidate, NpuEdges box,
                     const gfloat origin[2]) {
  const NpuField *field = npu_candidate_field(self, candidate, NPU_ROLE_ANGLE);
  gfloat angle = convert(&self->angle.part, npu_field_get(field, candidate->cell, 0));

  if (self->box.part.kind == NPU_HEAD_PART_DISTANCES) {
    gfloat along = (box.left + box.right) / 2 - origin[0];
    gfloat across = (box.top + box.bottom) / 2 - origin[1];

    box = npu_edges_around(origin[0] + along * cosf(angle) - across * sinf(angle),
                           origin[1] + along * sinf(angle) + across * cosf(angle),
                           box.right - box.left, box.bottom - box.top);
  }
  box.angle = angle;
  return box;
}

NpuEdges npu_get_box(const NpuDecoder *self, const NpuCandidate *candidate) {
  NpuHeadPartKind kind = self->box.part.kind;
  gfloat v[4], at[2];
  NpuEdges box;

  if (self->plan.get_box)
    return self->plan.get_box(self, candidate);
  read_box(self, candidate, v);
  find_origin(self, &self->box, candidate, at);
  if (kind == NPU_HEAD_PART_DISTANCES) {
    measure(self, &self->box, candidate, v, 4);
    box = (NpuEdges){at[0] - v[0], at[1] - v[1], at[0] + v[2], at[1] + v[3]};
  } else if (kind == NPU_HEAD_PART_CORNERS) {
    measure(self, &self->box, candidate, v, 4);
    box = (NpuEdges){at[0] + v[0], at[1] + v[1], at[0] + v[2], at[1] + v[3]};
  } else {
    measure(self, &self->box, candidate, v, 2);
    measure(self, &self->size, candidate, v + 2, 2);
    gfloat x = at[0] + v[0], y = at[1] + v[1];
    box = kind == NPU_HEAD_PART_CENTER ? npu_edges_around(x, y, v[2], v[3])
                                       : (NpuEdges){x, y, x + v[2], y + v[3]};
  }
  return self->plan.oriented ? turn(self, candidate, box, at) : box;
}
