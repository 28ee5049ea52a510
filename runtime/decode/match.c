/* Choosing how to read the heads, and saying why none of a family's readings will do. */
#include "runtime/decode/family.h"
#include "runtime/tensor/tensor.h"

enum {
  COCO_CLASSES = 80,
  /* A family that fits this much worse than another is refused, unless the manifest insists. */
  SUSPICIOUS_GAP = 2,
  MAX_LISTED_HEADS = 12,
};

typedef struct {
  const NpuFamily *family;
  NpuHeadOrder order;
  guint number;
  guint fit;
  gboolean right_classes;
  guint named_heads;
  gboolean distinctive, class_ids;
} Reading;

void npu_head_plan_clear(NpuHeadPlan *plan) {
  for (guint i = 0; plan->levels && i < plan->levels->len; i++)
    g_clear_pointer(&g_array_index(plan->levels, NpuLevel, i).scan, npu_scan_free);
  g_clear_pointer(&plan->levels, g_array_unref);
  g_clear_pointer(&plan->problem, g_free);
}

static void try_reading(NpuDecoder *self, Reading *reading) {
  guint wanted = npu_decoder_wanted_classes(self);

  npu_head_plan_clear(&self->plan);
  self->plan = (NpuHeadPlan){
      .levels = g_array_new(FALSE, FALSE, sizeof(NpuLevel)),
      .logits = NPU_SCORES_SIGMOID,
      .units = self->stated.box_units,
      .powers = {1, 1},
  };
  self->family = reading->family;
  npu_heads_view(self->heads, self->n_heads, self->width, self->height, reading->order);
  reading->fit = self->family->match(self, reading->number);
  if (reading->fit > NPU_FIT_LOOSE && self->plan.n_classes == COCO_CLASSES)
    reading->fit++;
  reading->right_classes = !wanted || !self->plan.n_classes || self->plan.n_classes == wanted;
  reading->named_heads = self->plan.named_heads;
  reading->distinctive = reading->fit >= NPU_FIT_LIKELY && !self->plan.by_width;
  reading->class_ids = self->plan.levels->len && npu_level(self, 0)->fields[NPU_ROLE_CLASS_ID].head;
}

static gint compare_readings(gconstpointer first, gconstpointer second) {
  const Reading *a = first, *b = second;

  if (!a->fit || !b->fit)
    return (gint)b->fit - (gint)a->fit;
  if (a->right_classes != b->right_classes)
    return b->right_classes - a->right_classes;
  if (a->family == b->family && a->named_heads != b->named_heads)
    return (gint)b->named_heads - (gint)a->named_heads;
  return (gint)b->fit - (gint)a->fit;
}

static Reading best_reading(NpuDecoder *self, const NpuFamily *family, gchar **problem) {
  Reading best = {family};

  for (NpuHeadOrder order = 0; order <= NPU_HEAD_ORDER_CHANNELS_FIRST; order++) {
    if (self->stated.head_order != NPU_HEAD_ORDER_AUTO && self->stated.head_order != order)
      continue;
    for (guint number = 0; number < family->n_readings; number++) {
      Reading reading = {family, order, number};
      try_reading(self, &reading);
      if (compare_readings(&reading, &best) < 0)
        best = reading;
      if (problem && !*problem && !reading.fit)
        *problem = g_steal_pointer(&self->plan.problem);
    }
  }
  return best;
}

static GArray *rank_families(NpuDecoder *self) {
  g_autofree const NpuFamily **families = npu_families_list();
  GArray *readings = g_array_new(FALSE, FALSE, sizeof(Reading));

  for (const NpuFamily **family = families; *family; family++) {
    Reading reading = (*family)->unlisted ? (Reading){0} : best_reading(self, *family, NULL);
    if (reading.fit)
      g_array_append_val(readings, reading);
  }
  g_array_sort(readings, compare_readings);
  return readings;
}

GArray *npu_decoder_rank(NpuDecoder *self) {
  g_autoptr(GArray) readings = rank_families(self);
  GArray *list = g_array_new(FALSE, FALSE, sizeof(NpuReading));

  for (guint i = 0; i < readings->len; i++) {
    const Reading *reading = &g_array_index(readings, Reading, i);
    NpuReading item = {reading->family->name, reading->distinctive, reading->class_ids,
                       reading->fit};

    g_array_append_val(list, item);
  }
  return list;
}

/* The best of the other families that the shapes speak for; its fit is 0 if there is none. */
static Reading find_rival(NpuDecoder *self, const NpuFamily *family) {
  g_autoptr(GArray) readings = rank_families(self);

  for (guint i = 0; i < readings->len; i++) {
    Reading reading = g_array_index(readings, Reading, i);
    if (reading.family != family && reading.fit > NPU_FIT_LOOSE)
      return reading;
  }
  return (Reading){0};
}

static void append_head(GString *text, const NpuHead *head) {
  g_autofree gchar *shape = npu_tensor_shape_string(&head->desc);
  g_string_append_printf(text, "\"%s\" %s", head->name, shape);
}

static void append_heads(GString *text, const NpuDecoder *self) {
  g_string_append(text, self->n_heads == 1 ? "output " : "outputs ");
  for (guint i = 0; i < MIN(self->n_heads, MAX_LISTED_HEADS); i++) {
    g_string_append(text, i ? ", " : "");
    append_head(text, &self->heads[i]);
  }
  if (self->n_heads > MAX_LISTED_HEADS)
    g_string_append_printf(text, " and %u more", self->n_heads - MAX_LISTED_HEADS);
}

static void explain_misfit(GString *text, const NpuDecoder *self, const NpuFamily *family,
                           const gchar *problem, const Reading *rival) {
  g_string_append_printf(text, "decoder \"%s\" does not fit ", family->name);
  append_heads(text, self);
  g_string_append_printf(text, " of a %ux%u input: ", self->width, self->height);
  if (problem)
    g_string_append(text, problem);
  else
    g_string_append_printf(text, "it reads %s", family->expects);
  if (problem && strstr(problem, "\nhint: "))
    return;
  if (self->stated.head_order != NPU_HEAD_ORDER_AUTO && !rival->fit)
    g_string_append(text, "\nhint: remove the stated axis order, so that it is detected");
  else if (rival->fit)
    g_string_append_printf(text, "\nhint: these shapes fit \"type: %s\"", rival->family->name);
  else
    g_string_append(text, "\nhint: check the input's size; \"ignore\" leaves outputs unread, and "
                          "\"type: described\" reads any head");
}

static void explain_classes(GString *text, NpuDecoder *self, const Reading *rival) {
  const NpuHeadPlan *plan = &self->plan;
  guint wanted = npu_decoder_wanted_classes(self);
  const NpuField *scores = npu_decoder_find_scores(self);

  g_string_append_printf(
      text, self->stated.labels_len == wanted ? "there are %u labels" : "%u classes are stated",
      wanted);
  g_string_append(text, ", but output ");
  append_head(text, scores ? scores->head : self->heads);
  g_string_append_printf(text, " holds %u classes as \"%s\" reads it%s\nhint: ", plan->n_classes,
                         self->family->name, plan->first_class ? ", counting the background" : "");
  if (rival->fit && rival->right_classes)
    g_string_append_printf(text, "\"type: %s\" fits with %u; otherwise ", rival->family->name,
                           wanted);
  g_string_append_printf(text, "give %u, or none", plan->n_classes);
}

gboolean npu_decoder_match(NpuDecoder *self, GError **error) {
  const NpuFamily *family = self->family;
  g_autofree gchar *problem = NULL;
  g_autoptr(GString) text = g_string_new(NULL);
  Reading own = best_reading(self, family, &problem), rival = {0};
  gboolean insists = self->stated.num_classes || self->stated.head_order != NPU_HEAD_ORDER_AUTO;

  /* What says that the input's size is wrong outweighs a reading that is only possible. */
  if (problem && own.fit == NPU_FIT_LOOSE)
    own.fit = NPU_FIT_NONE;
  if (!own.fit || !own.right_classes || (!insists && own.fit < NPU_FIT_LIKELY))
    rival = find_rival(self, family);
  if (!own.fit) {
    explain_misfit(text, self, family, problem, &rival);
    return npu_fail(error, NPU_ERROR_INVALID, "%s", text->str);
  }
  try_reading(self, &own);
  if (rival.fit >= own.fit + SUSPICIOUS_GAP && (own.right_classes || rival.right_classes)) {
    explain_misfit(text, self, family, NULL, &rival);
    if (self->plan.n_classes && own.right_classes)
      g_string_append_printf(text, "; if it is \"%s\" with %u classes, state num-classes",
                             family->name, self->plan.n_classes);
  } else if (!own.right_classes) {
    explain_classes(text, self, &rival);
  }
  return text->len == 0 || npu_fail(error, NPU_ERROR_INVALID, "%s", text->str);
}
