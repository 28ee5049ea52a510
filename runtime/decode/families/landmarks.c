/* The keypoints of the one object in a crop, and perhaps a score for its being there. */
#include "runtime/decode/family.h"

/* No normalised coordinate is this large. */
#define GREATEST_NORMALIZED 4.f

enum {
  MAX_POINT_VALUES = 5, /* x, y, z, visibility and presence */
  MIN_POINTS = 2,
};

/* Points and the values of each: MediaPipe's hand, faces and body, then the usual marked faces. */
static const guint known_forms[][2] = {{21, 3}, {468, 3}, {478, 3}, {39, 5},
                                       {5, 2},  {68, 2},  {98, 2},  {106, 2}};

static const NpuHead *get_points(const NpuDecoder *self) {
  return self->plan.keypoint_list;
}

/* Into self->row, whichever way they are divided into cells. */
static void read_points(const NpuDecoder *self) {
  const NpuHead *head = get_points(self);

  for (guint cell = 0; cell < head->cells; cell++)
    npu_head_read(head, cell, 0, head->channels, self->row + (gsize)cell * head->channels);
}

typedef struct {
  guint large, small, negative; /* coordinates */
} Sizes;

static Sizes measure_points(const NpuDecoder *self) {
  Sizes sizes = {0};

  read_points(self);
  for (guint i = 0; i < 2 * self->plan.n_keypoints; i++) {
    gfloat value = self->row[i / 2 * self->plan.keypoint_values + i % 2];

    sizes.large += fabsf(value) > GREATEST_NORMALIZED;
    sizes.small += value != 0 && fabsf(value) <= GREATEST_NORMALIZED;
    sizes.negative += value < 0;
  }
  return sizes;
}

static NpuAnswer weigh_units(const NpuDecoder *self) {
  Sizes sizes = measure_points(self);

  if (sizes.large > sizes.small)
    return (NpuAnswer){NPU_BOX_UNITS_PIXELS, NPU_GRADE_PROOF};
  if (sizes.large || !sizes.small)
    return (NpuAnswer){0};
  return (NpuAnswer){NPU_BOX_UNITS_NORMALIZED, NPU_GRADE_HINT};
}

/* Small values around zero count from the picture's centre, in units that they do not show. */
static gboolean settle_units(NpuDecoder *self, GError **error) {
  const NpuAnswer *units = &self->answers[NPU_ASK_KEYPOINT_UNITS];
  gboolean first = units->grade == NPU_GRADE_NONE;

  if (!npu_settle_from_frame(self, NPU_ASK_KEYPOINT_UNITS, NPU_ASK_KEYPOINT_UNITS, error))
    return FALSE;
  if (!first || units->value != NPU_BOX_UNITS_NORMALIZED ||
      measure_points(self).negative <= self->plan.n_keypoints / 2)
    return TRUE;
  self->answers[NPU_ASK_KEYPOINT_UNITS] = (NpuAnswer){NPU_BOX_UNITS_PIXELS};
  return npu_fail(error, NPU_ERROR_INVALID,
                  "the points of output \"%s\" lie around zero, so they are neither pixels nor "
                  "fractions\nhint: state the values at the picture's edges in the manifest's "
                  "decode section, as in \"range: [-1, 1]\"",
                  get_points(self)->name);
}

/* FALSE if there is no box around them. */
static gboolean place_points(const NpuDecoder *self, NpuDetection *detection) {
  const NpuHeadPlan *plan = &self->plan;
  gboolean pixels = self->answers[NPU_ASK_KEYPOINT_UNITS].value == NPU_BOX_UNITS_PIXELS;
  gboolean y_first = self->stated.box_order == NPU_BOX_ORDER_YX;
  gfloat low = plan->range[0], span = plan->range[1] - low;
  gfloat across = pixels ? 1 : self->width / span, down = pixels ? 1 : self->height / span;
  NpuEdges box = {INFINITY, INFINITY, -INFINITY, -INFINITY};

  read_points(self);
  for (gsize i = 0; i < plan->n_keypoints; i++) {
    const gfloat *values = self->row + i * plan->keypoint_values;
    gfloat x = (values[y_first] - low) * across, y = (values[!y_first] - low) * down;

    if (!isfinite(x + y))
      return FALSE;
    detection->keypoints[i] = (NpuKeypoint){x, y, 1};
    box = (NpuEdges){MIN(box.left, x), MIN(box.top, y), MAX(box.right, x), MAX(box.bottom, y)};
  }
  detection->box = (NpuBox){box.left, box.top, box.right - box.left, box.bottom - box.top};
  return isfinite(detection->box.width * detection->box.height);
}

/* Whatever else the model says of the object: each point's third value, and other outputs. */
static gboolean attach_rest(const NpuDecoder *self, NpuDetection *detection, GError **error) {
  const NpuHeadPlan *plan = &self->plan;

  if (plan->keypoint_values > 2) {
    gfloat *depths = g_new(gfloat, plan->n_keypoints);
    g_autoptr(GBytes) bytes = g_bytes_new_take(depths, plan->n_keypoints * sizeof *depths);

    for (gsize i = 0; i < plan->n_keypoints; i++)
      depths[i] = self->row[i * plan->keypoint_values + 2];
    g_autoptr(NpuArray) z =
        npu_array_new("float32", (gint64[]){plan->n_keypoints}, 1, bytes, NULL, NULL);
    npu_result_set_array(npu_detection_edit_result(detection), "z", z);
  }
  for (const NpuHead *head = self->heads; head < self->heads + self->n_heads; head++) {
    if (!head->claimed && !npu_attach_head(self, head, npu_detection_edit_result(detection), error))
      return FALSE;
  }
  return TRUE;
}

static NpuResult *run(NpuDecoder *self, GError **error) {
  const NpuField *presence = npu_decoder_find_scores(self);
  gfloat score = presence ? npu_activate_one(self->scores, npu_field_get(presence, 0, 0)) : 1;
  g_autoptr(NpuResult) result = npu_result_new_detections();

  if (!settle_units(self, error))
    return NULL;
  if (presence && !(score > npu_threshold_for(self, 0)))
    return g_steal_pointer(&result);

  NpuDetection *detection =
      npu_result_append(result, &(NpuDetection){
                                    .score = score,
                                    .label = npu_decoder_label(self, 0),
                                    .n_keypoints = self->plan.n_keypoints,
                                    .keypoints = g_new0(NpuKeypoint, self->plan.n_keypoints),
                                });
  if (!place_points(self, detection))
    npu_result_remove_detection(result, 0);
  else if (!attach_rest(self, detection, error))
    return NULL;
  return g_steal_pointer(&result);
}

/* The last axis is the channels, so that values are read in their logical order. */
static void view_in_order(const NpuDecoder *self, NpuHead *head) {
  const sima_ev_strided_desc *shape = &head->desc.logical;
  gboolean batched = shape->rank > 0 && shape->sizes[0] == MAX(self->stated.batch, 1);
  gint last = (gint)shape->rank - 1;

  npu_head_set_axes(head, batched ? 0 : -1, batched && last == 0 ? -1 : last);
}

/* How many values each point has, or 0 if @head holds no points or does not tell. */
static guint count_point_values(const NpuDecoder *self, const NpuHead *head) {
  guint count = head->cells * head->channels, points = self->stated.num_keypoints, values = 0;

  if (points)
    values = count % points ? 0 : count / points;
  else if (head->cells >= MIN_POINTS)
    values = head->channels;
  for (guint i = 0; !points && !values && i < G_N_ELEMENTS(known_forms); i++)
    values = count == known_forms[i][0] * known_forms[i][1] ? known_forms[i][1] : 0;
  if (head->cells > 1 && head->channels != values && head->channels > 1)
    return 0;
  return values >= 2 && values <= MAX_POINT_VALUES && count / values <= NPU_MAX_KEYPOINTS ? values
                                                                                          : 0;
}

/* Claims the first output that is @wanted and named with one of @words; or else the first that is
 * not named with one of @others. */
static NpuHead *claim(NpuDecoder *self, const gboolean *wanted, const gchar *words,
                      const gchar *others) {
  NpuHead *first = NULL, *named = NULL;
  guint count = 0;

  for (guint i = self->n_heads; i-- > 0;) {
    NpuHead *head = &self->heads[i];

    if (!wanted[i] || npu_head_is_named(head, others))
      continue;
    first = head;
    named = npu_head_is_named(head, words) ? head : named;
    count++;
  }
  self->plan.by_order |= !named && count > 1;
  first = named ? named : first;
  if (first)
    first->claimed = TRUE;
  return first;
}

static NpuRating match(NpuDecoder *self, guint reading) {
  gboolean points[SIMA_EV_MAX_IO] = {0}, single[SIMA_EV_MAX_IO] = {0};
  NpuHeadPlan *plan = &self->plan;

  for (guint i = 0; i < self->n_heads; i++) {
    view_in_order(self, &self->heads[i]);
    points[i] = count_point_values(self, &self->heads[i]) > 0;
    single[i] = self->heads[i].cells * self->heads[i].channels == 1;
  }
  plan->keypoint_list = claim(self, points, "landmark|xyz|keypoint|point", "world");
  if (!plan->keypoint_list) {
    plan->problem = g_strdup("no output is a known number of points, each of 2 to 5 values\n"
                             "hint: state how many there are, as in \"num-keypoints: 21\"");
    return NPU_FIT_NONE;
  }
  plan->keypoint_values = count_point_values(self, get_points(self));
  plan->n_keypoints = get_points(self)->cells * get_points(self)->channels / plan->keypoint_values;

  NpuHead *presence = claim(self, single, "presence|flag|score|conf", "handed|left|right");
  if (presence)
    npu_use_as_scores(self, presence);
  gboolean ranged = self->stated.range[0] != self->stated.range[1];
  plan->range[0] = ranged ? self->stated.range[0] : 0;
  plan->range[1] = ranged ? self->stated.range[1] : 1;
  plan->questions[NPU_ASK_KEYPOINT_UNITS] =
      (NpuOwnQuestion){weigh_units, ranged ? NPU_BOX_UNITS_NORMALIZED : self->stated.keypoint_units,
                       NPU_BOX_UNITS_PIXELS};
  plan->n_classes = 1;
  plan->only_label = "landmarks";
  plan->run = run;
  return NPU_FIT_CERTAIN;
}

static const NpuDecodeLimits defaults = {0.5f, 0.45f, 100};

const NpuFamily npu_landmarks_families[] = {
    {"landmarks", "one object's points, and perhaps a score", match, 1, .unlisted = TRUE,
     .defaults = &defaults, .keys = NPU_KEY_RANGE},
    {NULL},
};
