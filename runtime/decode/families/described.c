/* Heads as a manifest describes them. */
#include "runtime/decode/family.h"

enum {
  N_KINDS = NPU_HEAD_PART_ROW_COUNT + 1,
  MAX_PARTS = 64, /* of one head */
};

/* The keys that a kind of part takes. */
enum {
  ACTIVATES = 1 << 0, /* activation and power */
  SCALES = 1 << 1,    /* variance, scale and shift */
  MEASURES = 1 << 2,  /* units and order */
  PLACES = 1 << 3,    /* from */
  LENGTH = ACTIVATES | SCALES | MEASURES,
  POINT = LENGTH | PLACES,
};

static const gchar *const names[N_KINDS] = {NPU_HEAD_PART_NAMES};

static const struct {
  NpuRole role;
  guint channels; /* 0 for all that are left */
  gboolean varies;
  guint keys;
} kinds[N_KINDS] = {
    [NPU_HEAD_PART_UNUSED] = {NPU_ROLE_UNUSED, 1, TRUE},
    [NPU_HEAD_PART_CORNERS] = {NPU_ROLE_BOX, 4, FALSE, POINT},
    [NPU_HEAD_PART_CENTER] = {NPU_ROLE_BOX, 2, FALSE, POINT},
    [NPU_HEAD_PART_TOP_LEFT] = {NPU_ROLE_BOX, 2, FALSE, POINT},
    [NPU_HEAD_PART_SIZE] = {NPU_ROLE_SIZE, 2, FALSE, LENGTH},
    [NPU_HEAD_PART_DISTANCES] = {NPU_ROLE_BOX, 4, TRUE, POINT},
    [NPU_HEAD_PART_ANGLE] = {NPU_ROLE_ANGLE, 1, FALSE, ACTIVATES | SCALES},
    [NPU_HEAD_PART_OBJECTNESS] = {NPU_ROLE_OBJECTNESS, 1, FALSE, ACTIVATES},
    [NPU_HEAD_PART_CLASSES] = {NPU_ROLE_CLASSES, 0, TRUE, ACTIVATES},
    [NPU_HEAD_PART_SCORE] = {NPU_ROLE_CLASSES, 1, FALSE, ACTIVATES},
    [NPU_HEAD_PART_CLASS_ID] = {NPU_ROLE_CLASS_ID, 1},
    [NPU_HEAD_PART_SCORE_SUM] = {NPU_ROLE_SCORE_SUM, 1},
    [NPU_HEAD_PART_BATCH_INDEX] = {NPU_ROLE_BATCH_INDEX, 1},
    [NPU_HEAD_PART_KEYPOINTS] = {NPU_ROLE_KEYPOINTS, 0, TRUE, POINT},
    [NPU_HEAD_PART_MASK_COEFFICIENTS] = {NPU_ROLE_COEFFICIENTS, 0, TRUE},
    [NPU_HEAD_PART_PROTOTYPES] = {NPU_ROLE_NONE, 0, TRUE},
    [NPU_HEAD_PART_ROW_COUNT] = {NPU_ROLE_NONE, 1},
};

typedef struct {
  NpuDecoder *decoder;
  const NpuHeadPart *parts[NPU_N_ROLES];    /* as written, or NULL */
  const NpuHeadSpec *specs[SIMA_EV_MAX_IO]; /* those that hold candidates */
  guint n_specs, n_levels;
  gboolean spelt[SIMA_EV_MAX_IO]; /* whether each of those lists its anchors' parts one by one */
  gboolean used[SIMA_EV_MAX_IO];
  gboolean doubtful; /* a list might as well lie the other way round */
} Reader;

#define REFUSE(self, ...) ((self)->decoder->plan.problem = g_strdup_printf(__VA_ARGS__), FALSE)

/* The first key that @part has and should not, or NULL. */
static const gchar *find_stray_key(const NpuHeadPart *part) {
  guint keys = kinds[part->kind].keys;

  if (!(keys & ACTIVATES) && (part->activation || part->power != 0))
    return part->activation ? "activation" : "power";
  if (!(keys & SCALES) && (part->variance != 0 || part->scale != 0 || part->shift != 0))
    return part->variance != 0 ? "variance" : part->scale != 0 ? "scale" : "shift";
  if (!(keys & MEASURES) && (part->units || part->order))
    return part->units ? "units" : "order";
  if (!(keys & PLACES) && part->origin)
    return "from";
  if (part->kind != NPU_HEAD_PART_CLASSES && (part->background || part->peaks))
    return part->peaks ? "peaks" : "background";
  return part->kind != NPU_HEAD_PART_KEYPOINTS && part->visibility ? "visibility" : NULL;
}

static gboolean check_part(Reader *self, const NpuHeadPart *part) {
  if ((guint)part->kind >= N_KINDS || part->activation > NPU_ACTIVATION_EXP ||
      part->units > NPU_UNITS_ANCHORS || part->origin > NPU_ORIGIN_CELL_CENTER ||
      part->order > NPU_BOX_ORDER_YX || part->background > NPU_BACKGROUND_LAST ||
      part->visibility > NPU_VISIBILITY_LOGIT || part->channels > NPU_MAX_HEAD_VALUES ||
      !isfinite(part->variance + part->scale + part->shift + part->power) || part->power < 0)
    return REFUSE(self, "a part has a value that is out of range");

  const gchar *name = names[part->kind], *stray = find_stray_key(part);
  gboolean is_score = kinds[part->kind].keys == ACTIVATES;
  if (stray)
    return REFUSE(self, "the part \"%s\" takes no \"%s\"\nhint: remove that key", name, stray);
  if (part->channels && !kinds[part->kind].varies && part->channels != kinds[part->kind].channels)
    return REFUSE(self, "the part \"%s\" has %u channels, not %u\nhint: remove the number", name,
                  kinds[part->kind].channels, part->channels);
  if (part->kind == NPU_HEAD_PART_DISTANCES &&
      (part->channels % 4 || part->channels > 4 * NPU_MAX_BINS))
    return REFUSE(self,
                  "distances cannot have %u channels\nhint: give 4, or 4 times the bins of "
                  "each side, which are at most %d",
                  part->channels, NPU_MAX_BINS);
  if ((is_score && part->activation > NPU_ACTIVATION_SOFTMAX) ||
      (part->activation == NPU_ACTIVATION_SOFTMAX && part->kind != NPU_HEAD_PART_CLASSES))
    return REFUSE(self,
                  "the part \"%s\" cannot have that activation\nhint: a score takes none or "
                  "sigmoid, and only classes take softmax",
                  name);
  return TRUE;
}

static NpuHead *find_output(const NpuDecoder *decoder, const NpuHeadSpec *spec, guint level) {
  if (spec->outputs_len == 0)
    return decoder->n_heads == 1 ? decoder->heads : NULL;
  for (guint i = 0; i < decoder->n_heads; i++) {
    if (g_strcmp0(decoder->heads[i].name, spec->outputs[level]) == 0)
      return &decoder->heads[i];
  }
  return NULL;
}

static gboolean take_outputs(Reader *self, const NpuHeadSpec *spec) {
  for (guint i = 0; i < MAX(spec->outputs_len, 1); i++) {
    const NpuHead *head = find_output(self->decoder, spec, i);

    if (!head && !spec->outputs_len)
      return REFUSE(self, "a head does not say which output it is\nhint: add \"output: NAME\"");
    if (!head)
      return REFUSE(self, "there is no output \"%s\" to read\nhint: use one of the names above",
                    spec->outputs[i] ? spec->outputs[i] : "");
    if (self->used[head - self->decoder->heads])
      return REFUSE(self, "output \"%s\" is described twice\nhint: list all its parts in one head",
                    head->name);
    self->used[head - self->decoder->heads] = TRUE;
  }
  return TRUE;
}

/* Prototypes and a count are whole outputs, and belong to no stride. */
static gboolean claim(Reader *self, const NpuHeadSpec *spec, const NpuHeadPart *part) {
  NpuHeadPlan *plan = &self->decoder->plan;
  NpuHead *head = find_output(self->decoder, spec, 0);
  gboolean count = part->kind == NPU_HEAD_PART_ROW_COUNT;

  if (spec->parts_len > 1 || spec->outputs_len > 1 || (count ? plan->count.head : plan->prototypes))
    return REFUSE(self, "\"%s\" must be all that one output holds\nhint: give it a head of its own",
                  names[part->kind]);
  if (count ? head->channels != 1 : !head->columns || head->cells != head->columns * head->rows)
    return REFUSE(self, "output \"%s\" is not %s\nhint: check which output holds \"%s\"",
                  head->name, count ? "one number for each picture" : "a map", names[part->kind]);
  head->claimed = TRUE;
  if (count)
    plan->count = (NpuField){head, 0, 1};
  else
    plan->prototypes = head;
  return TRUE;
}

/* How many of the first @end parts of @spec have @role. */
static guint count_role(const NpuHeadSpec *spec, guint end, NpuRole role) {
  guint count = 0;

  for (guint i = 0; i < end; i++)
    count += kinds[spec->parts[i].kind].role == role;
  return count;
}

/* A head may list a part again for each further anchor of a cell. */
static gboolean is_for_next_anchor(const Reader *self, const NpuHeadSpec *spec,
                                   const NpuHeadPart *part) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->decoder->stated;
  NpuRole role = kinds[part->kind].role;

  return (stated->anchors_len || stated->anchors_per_cell_len) &&
         count_role(spec, (guint)(part - spec->parts), role) > 0 &&
         self->parts[role]->kind == part->kind;
}

static gboolean are_alike(const NpuHeadPart *a, const NpuHeadPart *b) {
  return a->channels == b->channels && a->activation == b->activation &&
         a->variance == b->variance && a->scale == b->scale && a->shift == b->shift &&
         a->power == b->power && a->units == b->units && a->origin == b->origin &&
         a->order == b->order && a->background == b->background && a->peaks == b->peaks &&
         a->visibility == b->visibility;
}

static gboolean take_spec(Reader *self, const NpuHeadSpec *spec) {
  if (spec->parts_len == 0 || spec->parts_len > MAX_PARTS)
    return REFUSE(self, "a head holds 1 to %d parts, not %u", MAX_PARTS, spec->parts_len);
  if (!take_outputs(self, spec))
    return FALSE;
  for (const NpuHeadPart *part = spec->parts; part < spec->parts + spec->parts_len; part++) {
    if (!check_part(self, part))
      return FALSE;

    NpuRole role = kinds[part->kind].role;
    if (role == NPU_ROLE_NONE)
      return claim(self, spec, part);
    if (role != NPU_ROLE_UNUSED && is_for_next_anchor(self, spec, part)) {
      if (!are_alike(self->parts[role], part))
        return REFUSE(self,
                      "the part \"%s\" is not the same for each anchor\nhint: give it the same "
                      "keys each time",
                      names[part->kind]);
      self->spelt[self->n_specs] = self->decoder->plan.lists_anchors = TRUE;
    } else if (self->parts[role] && role != NPU_ROLE_UNUSED) {
      return REFUSE(self,
                    "the parts \"%s\" and \"%s\" say the same thing\nhint: keep one, and "
                    "call the other \"unused\"",
                    names[self->parts[role]->kind], names[part->kind]);
    }
    self->parts[role] = part;
  }

  NpuHead *head = find_output(self->decoder, spec, 0);
  guint levels = MAX(spec->outputs_len, 1);
  if (spec->parts_len == 1 && levels == 1 && spec->parts->kind == NPU_HEAD_PART_KEYPOINTS &&
      npu_use_keypoint_list(self->decoder, head))
    return TRUE;
  if (self->n_specs && levels != self->n_levels)
    return REFUSE(self,
                  "one head lists %u outputs and another %u\nhint: give each head one output "
                  "for each stride",
                  self->n_levels, levels);
  self->n_levels = levels;
  self->specs[self->n_specs++] = spec;
  return TRUE;
}

static gboolean check_roles(Reader *self) {
  const NpuHeadPart *const *parts = self->parts, *classes = parts[NPU_ROLE_CLASSES];
  const NpuHeadPlan *plan = &self->decoder->plan;

  for (guint i = 0; i < self->decoder->n_heads; i++) {
    if (!self->used[i])
      return REFUSE(self,
                    "no head describes output \"%s\"\nhint: describe it, or list it under "
                    "\"ignore\"",
                    self->decoder->heads[i].name);
  }
  if (!parts[NPU_ROLE_BOX] ||
      (kinds[parts[NPU_ROLE_BOX]->kind].channels == 2) != (parts[NPU_ROLE_SIZE] != NULL))
    return REFUSE(self, "the parts do not make one box\nhint: a box is corners, distances, center "
                        "and size, or top-left and size");
  if (!classes && !parts[NPU_ROLE_OBJECTNESS])
    return REFUSE(self, "no part is a score\nhint: add classes, score or objectness");
  if (parts[NPU_ROLE_CLASS_ID] && classes && classes->kind == NPU_HEAD_PART_CLASSES)
    return REFUSE(self,
                  "both classes and class-id give the class\nhint: beside class-id, write score");
  if (parts[NPU_ROLE_SCORE_SUM] && (!classes || parts[NPU_ROLE_CLASS_ID]))
    return REFUSE(self, "score-sum has no classes to sum\nhint: call it \"unused\"");
  if (classes && parts[NPU_ROLE_OBJECTNESS] &&
      !classes->activation != !parts[NPU_ROLE_OBJECTNESS]->activation)
    return REFUSE(self, "only one of the two scores has an activation\nhint: state both; that of a "
                        "probability is \"none\"");
  if (!parts[NPU_ROLE_COEFFICIENTS] != !plan->prototypes)
    return REFUSE(self, "masks need both mask-coefficients and prototypes\nhint: add the other");
  return self->n_levels <= NPU_MAX_STRIDES ||
         REFUSE(self, "a head lists %u outputs; the limit is %d", self->n_levels, NPU_MAX_STRIDES);
}

static guint count_channels(const NpuHeadPart *part) {
  return part->channels ? part->channels : kinds[part->kind].channels;
}

/* Sets each anchor's @fields. Anchors share a part that a spelt head lists only once. */
static gboolean place_parts(Reader *self, guint index, NpuHead *head, guint anchors,
                            NpuField fields[][NPU_N_ROLES]) {
  const NpuHeadSpec *spec = self->specs[index];
  guint rounds = self->spelt[index] ? 1 : anchors; /* of its parts, in a row */
  g_assert(rounds > 0);
  guint channels = head->channels / rounds, open = 0, first = 0;
  guint64 fixed = 0;

  for (guint i = 0; i < spec->parts_len; i++) {
    fixed += count_channels(&spec->parts[i]);
    open += count_channels(&spec->parts[i]) == 0;
  }
  if (open > 1)
    return REFUSE(self,
                  "several parts of output \"%s\" could have any number of channels\nhint: "
                  "state all but one, as in \"classes: 80\"",
                  head->name);
  if (head->channels % rounds || (open ? fixed >= channels : fixed != channels))
    return REFUSE(self,
                  "output \"%s\" has %u channels, but its parts take %s%" G_GUINT64_FORMAT
                  "%s\nhint: list every channel; \"unused: N\" skips some",
                  head->name, head->channels, open ? "more than " : "", fixed,
                  rounds > 1 ? " for each anchor" : "");
  for (guint i = 0; i < spec->parts_len; i++) {
    NpuRole role = kinds[spec->parts[i].kind].role;
    guint count = count_channels(&spec->parts[i]);
    guint listed = role == NPU_ROLE_UNUSED ? 1 : count_role(spec, spec->parts_len, role);

    if (listed != 1 && listed != anchors)
      return REFUSE(self,
                    "the part \"%s\" is listed %u times, but a row of output \"%s\" has %u "
                    "anchors\nhint: list it once for each, or once if they share it",
                    names[spec->parts[i].kind], listed, head->name, anchors);
    count = count ? count : channels - (guint)fixed;
    for (guint anchor = 0; anchor < anchors; anchor++) {
      if (listed == 1 || anchor == count_role(spec, i, role))
        fields[anchor][role] = (NpuField){head, first + anchor % rounds * channels, count};
    }
    first += count;
  }
  self->doubtful |= open && !head->columns && head->order == NPU_HEAD_ORDER_CHANNELS_FIRST &&
                    head->cells < 4 * head->channels;
  return TRUE;
}

/* How many anchors a cell of stride number @level has; 0 if the keys disagree. */
static guint count_anchors(const Reader *self, guint level) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->decoder->stated;
  guint strides = stated->strides_len ? stated->strides_len : self->n_levels;

  if (stated->anchors_per_cell_len == 1)
    return stated->anchors_per_cell[0];
  if (stated->anchors_per_cell_len)
    return stated->anchors_per_cell_len == strides ? stated->anchors_per_cell[level] : 0;
  if (stated->anchors_len)
    return stated->anchors_len % (2 * strides) ? 0 : stated->anchors_len / (2 * strides);
  return 1;
}

/* The anchors that share a row's channels. Otherwise each has rows of its own. */
static guint count_anchors_in_row(const Reader *self, const NpuHead *head, guint level) {
  const NpuDecoder *decoder = self->decoder;
  NpuGrid cells = {decoder->stated.strides_len, .per_cell = {0}};
  gboolean shared;

  for (guint i = 0; i < cells.n_strides; i++) {
    cells.strides[i] = decoder->stated.strides[i];
    cells.per_cell[i] = self->n_levels == 1 || i == level;
  }
  if (head->columns)
    shared = head->cells == head->columns * head->rows;
  else if (cells.n_strides)
    shared = head->cells == npu_grid_count(decoder, &cells);
  else
    shared = npu_stride_for_cells(decoder->width, decoder->height, head->cells) > 0;
  return shared ? count_anchors(self, level) : 1;
}

/* A lone score beside a class id has the objectness's role, and a lone objectness is a class. */
static void move_lone_score(const Reader *self, NpuField fields[NPU_N_ROLES]) {
  gboolean ids = self->parts[NPU_ROLE_CLASS_ID] != NULL;
  NpuRole to = ids ? NPU_ROLE_OBJECTNESS : NPU_ROLE_CLASSES;
  NpuRole from = ids ? NPU_ROLE_CLASSES : NPU_ROLE_OBJECTNESS;

  if (!fields[to].head) {
    fields[to] = fields[from];
    fields[from] = (NpuField){0};
  }
}

static gboolean add_level(Reader *self, guint level) {
  NpuDecoder *decoder = self->decoder;
  const NpuHead *first = find_output(decoder, self->specs[0], level);
  guint anchors = count_anchors_in_row(self, first, level);
  NpuField fields[NPU_MAX_ANCHORS][NPU_N_ROLES] = {{{0}}};

  for (guint i = 0; i < self->n_specs; i++) {
    NpuHead *head = find_output(decoder, self->specs[i], level);

    if (head->cells != first->cells)
      return REFUSE(self,
                    "output \"%s\" has %u rows, but \"%s\" has %u\nhint: list each head's "
                    "outputs finest stride first",
                    head->name, head->cells, first->name, first->cells);
    if (!place_parts(self, i, head, anchors, fields))
      return FALSE;
  }
  for (guint anchor = 0; anchor < anchors; anchor++)
    move_lone_score(self, fields[anchor]);
  for (NpuRole role = 0; level > 0 && role < NPU_N_ROLES; role++) {
    if (fields[0][role].count != npu_level(decoder, 0)->fields[role].count)
      return REFUSE(self,
                    "output \"%s\" does not hold the same channels as the first stride's\n"
                    "hint: check \"anchors-per-cell\"",
                    first->name);
  }
  if (decoder->plan.n_candidates + (guint64)first->cells * anchors > NPU_MAX_HEAD_CELLS)
    return REFUSE(self, "a decoder takes at most %u candidates", NPU_MAX_HEAD_CELLS);
  npu_add_levels(decoder, fields[0], anchors);

  NpuLevel *added = npu_level(decoder, decoder->plan.levels->len - anchors);
  for (guint anchor = 0; anchor < anchors; anchor++)
    memcpy(added[anchor].fields, fields[anchor], sizeof *fields);
  return TRUE;
}

static gboolean add_levels(Reader *self) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->decoder->stated;
  guint strides = stated->strides_len ? stated->strides_len : self->n_levels;

  if (self->n_levels > 1 && strides != self->n_levels)
    return REFUSE(self,
                  "there are %u strides, but each head lists %u outputs\nhint: remove the "
                  "strides, so that they are detected",
                  strides, self->n_levels);
  for (guint i = 0; i < strides; i++) {
    if (count_anchors(self, i) < 1 || count_anchors(self, i) > NPU_MAX_ANCHORS)
      return REFUSE(self,
                    "the anchors do not give each of %u strides 1 to %d in a cell\nhint: state "
                    "\"strides\", and \"anchors-per-cell\" for all of them or for each",
                    strides, NPU_MAX_ANCHORS);
  }
  for (guint i = 0; i < self->n_levels; i++) {
    if (!add_level(self, i))
      return FALSE;
  }
  return TRUE;
}

static NpuScores as_scores(const NpuHeadPart *part) {
  static const NpuScores scores[] = {NPU_SCORES_AUTO, NPU_SCORES_PROBABILITIES, NPU_SCORES_SIGMOID,
                                     NPU_SCORES_SOFTMAX};
  return scores[part->activation];
}

static gboolean take_scores(Reader *self) {
  NpuHeadPlan *plan = &self->decoder->plan;
  const NpuHeadPart *classes = self->parts[NPU_ROLE_CLASSES],
                    *objectness = self->parts[NPU_ROLE_OBJECTNESS];

  classes = classes ? classes : objectness;
  objectness = objectness ? objectness : classes;
  g_assert(classes);
  plan->scores = as_scores(classes);
  plan->objectness = objectness == classes ? NPU_SCORES_AUTO : as_scores(objectness);
  plan->powers[0] = objectness->power > 0 ? objectness->power : 1;
  plan->powers[1] = classes->power > 0 ? classes->power : 1;
  plan->peaks = classes->peaks;
  if (classes->background && plan->n_classes < 2)
    return REFUSE(self, "the background is the only class\nhint: remove \"background\"");
  if (classes->background)
    plan->logits = NPU_SCORES_AUTO;
  plan->first_class = classes->background == NPU_BACKGROUND_FIRST;
  plan->last_is_none = classes->background == NPU_BACKGROUND_LAST;
  plan->n_classes = self->parts[NPU_ROLE_CLASS_ID] ? 0 : plan->n_classes - plan->last_is_none;
  for (guint i = 0; plan->peaks && i < plan->levels->len; i++) {
    const NpuHead *head = npu_level(self->decoder, i)->fields[NPU_ROLE_CLASSES].head;

    if (head->cells != head->columns * head->rows)
      return REFUSE(self, "output \"%s\" is no map, so it has no peaks\nhint: remove \"peaks\"",
                    head->name);
  }
  return TRUE;
}

static gboolean take_extras(Reader *self) {
  NpuDecoder *decoder = self->decoder;
  NpuHeadPlan *plan = &decoder->plan;
  const NpuField *fields = npu_level(decoder, 0)->fields;
  const NpuHeadPart *keypoints = self->parts[NPU_ROLE_KEYPOINTS];
  guint values = keypoints && keypoints->visibility ? 3 : 2;

  if (plan->prototypes && plan->prototypes->channels != fields[NPU_ROLE_COEFFICIENTS].count)
    return REFUSE(self,
                  "there are %u mask coefficients for %u prototypes\nhint: write "
                  "\"mask-coefficients: %u\"",
                  fields[NPU_ROLE_COEFFICIENTS].count, plan->prototypes->channels,
                  plan->prototypes->channels);
  if (plan->keypoint_list && plan->keypoint_list->desc.logical.sizes[3] != plan->n_candidates)
    return REFUSE(self,
                  "output \"%s\" does not hold keypoints for %u candidates\nhint: check which "
                  "output holds them",
                  plan->keypoint_list->name, plan->n_candidates);
  if (keypoints && !plan->keypoint_list)
    npu_use_keypoints(decoder, fields[NPU_ROLE_KEYPOINTS].count / values);
  if (keypoints && (plan->keypoint_values != values || fields[NPU_ROLE_KEYPOINTS].count % values))
    return REFUSE(self,
                  "the keypoints' channels are not %u for each\nhint: a keypoint has 2, or 3 "
                  "with \"visibility: probability\" or \"visibility: logit\"",
                  values);
  return TRUE;
}

static gboolean needs_priors(const NpuHeadPart *part) {
  return part->kind == NPU_HEAD_PART_DISTANCES || part->units >= NPU_UNITS_CELLS ||
         part->origin > NPU_ORIGIN_PICTURE;
}

/* Whether its stored values are places on the canvas, so that their size can show their units. */
static gboolean is_decoded(const NpuHeadPart *part) {
  return npu_part_is_plain(part) && !needs_priors(part);
}

static gboolean take_geometry(Reader *self) {
  static const NpuRole roles[] = {NPU_ROLE_BOX, NPU_ROLE_SIZE, NPU_ROLE_KEYPOINTS, NPU_ROLE_ANGLE};
  NpuHeadPlan *plan = &self->decoder->plan;
  NpuGeometry *geometry = &plan->geometry;
  NpuHeadPart *to[] = {&geometry->box, &geometry->size, &geometry->keypoints, &geometry->angle};

  for (guint i = 0; i < G_N_ELEMENTS(roles); i++) {
    if (self->parts[roles[i]])
      *to[i] = *self->parts[roles[i]];
  }
  gboolean decoded = is_decoded(&geometry->box) && is_decoded(&geometry->size) &&
                     (!geometry->size.units || geometry->size.units == geometry->box.units);
  if (!decoded && !geometry->box.units)
    return REFUSE(self,
                  "the part \"%s\" needs units\nhint: add \"units\": pixels, normalized, cells "
                  "or anchors",
                  names[geometry->box.kind]);
  if (geometry->keypoints.kind && !geometry->keypoints.units &&
      !(decoded && is_decoded(&geometry->keypoints)))
    return REFUSE(
        self,
        "the keypoints need units\nhint: add \"units\": pixels, normalized, cells or anchors");
  if (geometry->box.kind == NPU_HEAD_PART_DISTANCES && geometry->box.origin == NPU_ORIGIN_PICTURE)
    return REFUSE(self, "distances are measured from a cell\nhint: remove \"from\"");
  if (!decoded || needs_priors(&geometry->keypoints))
    plan->units = NPU_BOX_UNITS_OFFSETS;
  else if (geometry->box.units)
    plan->units =
        geometry->box.units == NPU_UNITS_PIXELS ? NPU_BOX_UNITS_PIXELS : NPU_BOX_UNITS_NORMALIZED;
  if (plan->units == NPU_BOX_UNITS_OFFSETS && !geometry->box.units)
    return REFUSE(self, "the box needs units\nhint: add \"units\" to the part \"%s\"",
                  names[geometry->box.kind]);
  plan->described = TRUE;
  plan->oriented = self->parts[NPU_ROLE_ANGLE] != NULL;
  return TRUE;
}

/* Each stride's stated anchors, which must be all of them. */
static gboolean size_anchors(Reader *self) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->decoder->stated;
  NpuGrid *grid = &self->decoder->plan.grid;
  gsize count = 0;

  for (guint i = 0; i < grid->n_strides; i++)
    count += grid->per_cell[i];
  if (stated->anchors_len != 2 * count)
    return REFUSE(self,
                  "the grid has %zu anchors, but %u are stated\nhint: under \"anchors\", list "
                  "each one's width and height in pixels, finest stride first; or give \"priors\"",
                  count, stated->anchors_len / 2);
  count = 0;
  for (guint i = 0; i < grid->n_strides; count += grid->per_cell[i++])
    memcpy(grid->sizes[i], stated->anchors + 2 * count, grid->per_cell[i] * sizeof **grid->sizes);
  grid->sized = TRUE;
  return TRUE;
}

/* Whether each level has the candidates of its own stride. */
static gboolean levels_fit_grid(const Reader *self) {
  const NpuDecoder *decoder = self->decoder;
  const NpuGrid *grid = &decoder->plan.grid;

  for (guint i = 0, at = 0; self->n_levels > 1 && i < grid->n_strides; i++) {
    const NpuLevel *level = npu_level(decoder, at);
    NpuGrid one = {1, {grid->strides[i]}, {grid->per_cell[i]}};

    if (npu_grid_count(decoder, &one) != (guint64)level->cells * level->n_anchors ||
        (i > 0 && grid->strides[i] <= grid->strides[i - 1]))
      return FALSE;
    at += level->n_anchors;
  }
  return npu_grid_count(decoder, grid) == decoder->plan.n_candidates;
}

static gboolean take_grid(Reader *self) {
  NpuDecoder *decoder = self->decoder;
  const SimaPluginBoxDecodeStagePayload *stated = &decoder->stated;
  const NpuLevel *level = npu_level(decoder, 0);
  const NpuHead *head = level->fields[NPU_ROLE_BOX].head;
  NpuGrid *grid = &decoder->plan.grid;

  grid->n_strides = stated->strides_len;
  for (guint i = 0; i < stated->strides_len; i++) {
    grid->strides[i] = stated->strides[i];
    grid->per_cell[i] = count_anchors(self, i);
  }
  if (!stated->strides_len && stated->anchors_per_cell_len <= 1)
    npu_find_grid(decoder, count_anchors(self, 0));
  g_clear_pointer(&decoder->plan.problem, g_free);
  if (!levels_fit_grid(self))
    return REFUSE(self,
                  "%u candidates are not those of %s strides\nhint: state \"strides\" and "
                  "\"anchors-per-cell\", and list outputs finest stride first",
                  decoder->plan.n_candidates, stated->strides_len ? "the stated" : "any usual");
  grid->even = stated->grid_step == NPU_GRID_STEP_EVEN;
  grid->by_anchor = level->n_anchors == 1 &&
                    (stated->anchor_order ? stated->anchor_order == NPU_ANCHOR_ORDER_BY_ANCHOR
                                          : head->columns > 0);
  return TRUE;
}

static gboolean take_priors(Reader *self) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->decoder->stated;
  NpuHeadPlan *plan = &self->decoder->plan;
  const NpuHeadPart *parts[] = {&plan->geometry.box, &plan->geometry.size,
                                &plan->geometry.keypoints};
  gboolean needed = FALSE, sized = FALSE;

  for (guint i = 0; i < G_N_ELEMENTS(parts); i++) {
    needed |= needs_priors(parts[i]);
    sized |= parts[i]->units == NPU_UNITS_ANCHORS;
  }
  if (!needed)
    return TRUE;
  if (!stated->priors_len)
    return take_grid(self) && (!sized || size_anchors(self));
  plan->given_priors = TRUE;
  return stated->priors_len / 4 == plan->n_candidates ||
         REFUSE(self, "there are %u boxes, but %u priors\nhint: give this model's own priors",
                plan->n_candidates, stated->priors_len / 4);
}

static gboolean take_specs(Reader *self) {
  const SimaPluginBoxDecodeStagePayload *stated = &self->decoder->stated;

  if (stated->heads_len == 0)
    return REFUSE(self,
                  "it has no heads\nhint: add \"heads\"; \"gst-npu check\" prints those of any "
                  "other type, to start from");
  if (stated->box_format || stated->variances[0] > 0 || stated->anchor_scale > 0 ||
      stated->class_ids)
    return REFUSE(self, "its parts take the place of box-format, class-ids, variances and "
                        "anchor-scale\nhint: remove those keys");
  for (guint i = 0; i < stated->heads_len; i++) {
    if (!take_spec(self, &stated->heads[i]))
      return FALSE;
  }
  return check_roles(self);
}

static NpuRating match(NpuDecoder *decoder, guint reading) {
  Reader self = {decoder};

  if (!take_specs(&self) || !add_levels(&self) || !take_scores(&self) || !take_extras(&self) ||
      !take_geometry(&self) || !take_priors(&self))
    return NPU_FIT_NONE;
  return self.doubtful ? NPU_FIT_LIKELY : NPU_FIT_CERTAIN;
}

const NpuFamily npu_described_families[] = {
    {"described", "the heads that the manifest describes", match, 1, .unlisted = TRUE},
    {NULL},
};
