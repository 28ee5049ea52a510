/* The planner judges whether a source of names fits. */
#include "tools/guess/names.h"

#include "tools/emit/write.h"
#include "tools/guess/recipe.h"

#define MAX_LABEL_FILES 16

static gboolean try_labels(NpuDraft *self, const gchar *yaml, const gchar *why) {
  self->labels = yaml;
  self->why_labels = why;

  g_autoptr(NpuPlan) plan = npu_draft_plan(self, NULL);
  if (!plan)
    self->labels = NULL;
  return plan != NULL;
}

static gboolean try_file(NpuDraft *self, const gchar *path, const gchar *why) {
  g_autoptr(GString) yaml = g_string_new(NULL);

  if (!path || !g_utf8_validate(path, -1, NULL))
    return FALSE;
  npu_write_text(yaml, path);
  return try_labels(self, npu_arena_text(self->arena, yaml->str), why);
}

static gboolean try_beside(NpuDraft *self, const gchar *name) {
  return try_file(self, npu_draft_find_beside(self, name), NPU_GUESS "found beside the model");
}

static gboolean try_usual_files(NpuDraft *self) {
  static const gchar *const endings[] = {".labels.txt", "_labels.txt", ".labels", ".names", ".txt"};
  static const gchar *const names[] = {"labels.txt", "classes.txt", "labelmap.txt",
                                       "synset.txt", "data.yaml",   "metadata.yaml"};

  for (guint i = 0; i < G_N_ELEMENTS(endings); i++) {
    if (try_beside(self, npu_draft_printf(self, "%s%s", self->stem, endings[i])))
      return TRUE;
  }
  for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
    if (try_beside(self, names[i]))
      return TRUE;
  }
  return FALSE;
}

static guint count_labels(const NpuDraft *self) {
  g_autoptr(NpuPlan) plan = npu_draft_plan(self, NULL);

  return plan ? npu_plan_get_decoder(plan)->labels_len : 0;
}

/* The folder may serve several models, so just one of its files must have that many names. */
static gboolean try_labels_folder(NpuDraft *self, guint classes) {
  const gchar *found = NULL;
  guint n_found = 0;
  g_autoptr(GDir) dir = g_dir_open(npu_draft_printf(self, "%s/labels", self->folder), 0, NULL);
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

  /* A folder of many files holds a data set's boxes, not names. */
  for (const gchar *name; dir && (name = g_dir_read_name(dir));) {
    if (names->len == MAX_LABEL_FILES)
      return FALSE;
    g_ptr_array_add(names, g_build_filename("labels", name, NULL));
  }
  for (guint i = 0; i < names->len; i++) {
    if (try_beside(self, names->pdata[i]) && count_labels(self) == classes) {
      found = names->pdata[i];
      n_found++;
    }
  }
  self->labels = NULL;
  return n_found == 1 && try_beside(self, found);
}

/* The public sets of classes, and the numbers that they have for what our pictures show. */
static const struct {
  const gchar *name;
  guint classes;
  gint sign, clock, person;
} sets[] = {
    {"coco", 80, 11, 74}, {"coco", 81, 12, 75},        {"coco", 90, 12, 84},
    {"coco", 91, 13, 85}, {"voc20", 20, .person = 14}, {"voc21", 21, .person = 15},
};

/* Other sets have as many classes, and these are also used in other orders. So the count alone
 * decides only where a trial can show nothing. */
static gboolean try_public_set(NpuDraft *self, guint classes, const NpuVerdict *verdict) {
  for (guint i = 0; i < G_N_ELEMENTS(sets); i++) {
    gboolean shown = sets[i].person ? verdict->person_class == sets[i].person
                                    : verdict->sign_class == sets[i].sign ||
                                          verdict->clock_class == sets[i].clock;

    if (sets[i].classes != classes)
      continue;
    if (shown || !verdict->responds)
      return try_labels(self, sets[i].name,
                        npu_draft_printf(self, NPU_GUESS "by the number of classes, %u%s", classes,
                                         shown ? ", and a trial run" : ""));
    g_string_append_printf(self->remarks,
                           "# It has as many classes as \"labels: %s\", but a trial run did not "
                           "show that they are those.\n",
                           sets[i].name);
  }
  return FALSE;
}

static gboolean try_built_in(NpuDraft *self, guint classes, const NpuVerdict *verdict) {
  const gchar *subject = self->usual->subject;
  gboolean map = g_str_equal(self->type, "semantic");

  if (g_str_equal(self->type, "classification"))
    return FALSE;
  if (try_public_set(self, classes, verdict))
    return TRUE;
  if (subject && (classes == 1 || classes == 2))
    return (classes == 1 || map || g_str_equal(self->type, "ultraface")) &&
           try_labels(self,
                      npu_draft_printf(self, "[%s%s]", classes == 2 ? "background, " : "", subject),
                      NPU_GUESS "what this family usually finds");
  return FALSE;
}

/* TFLite's own post-processing drops the background, and numbers the rest from 0. Other makers'
 * lists of boxes start from 0 or from 1. */
static gboolean knows_first_id(const NpuDraft *self) {
  if (g_str_equal(self->type, "ssd-postprocessed"))
    return g_str_has_suffix(self->path, ".tflite");
  return g_str_has_prefix(self->type, "yolo") || g_str_equal(self->type, "rt-detr") ||
         g_str_equal(self->type, "paddle");
}

/* Such a file is numbered for the model before its post-processing. */
static gboolean starts_with_background(const NpuDraft *self) {
  g_autoptr(NpuPlan) plan = npu_draft_plan(self, NULL);
  const SimaPluginBoxDecodeStagePayload *payload = plan ? npu_plan_get_decoder(plan) : NULL;
  g_autofree gchar *first =
      g_ascii_strdown(payload && payload->labels_len ? payload->labels[0] : "", -1);

  return strstr(first, "background") || g_str_equal(first, "???") ||
         g_str_equal(first, "unlabeled") || g_str_equal(first, "0");
}

/* Rows with class ids show neither how many classes there are nor the first one's number. But a
 * model that gives our stop sign or our clock the number that COCO has for it knows COCO. */
static gboolean try_recognised(NpuDraft *self, const NpuVerdict *verdict) {
  static const struct {
    const gchar *set;
    gint sign, clock;
  } numberings[] = {{"coco80", 11, 74}, {"coco90", 12, 84}, {"coco91", 13, 85}};

  for (guint i = 0; i < G_N_ELEMENTS(numberings); i++) {
    gboolean clock = verdict->clock_class == numberings[i].clock;
    /* Class 12 is also the sign among 80 classes that count from 1. */
    gboolean sign = verdict->sign_class == numberings[i].sign && (i != 1 || knows_first_id(self));

    if (sign || clock)
      return try_labels(self, numberings[i].set,
                        npu_draft_printf(self, NPU_GUESS "it numbers a %s as COCO does",
                                         sign ? "stop sign" : "clock"));
  }
  return FALSE;
}

static gboolean name_class_ids(NpuDraft *self, const NpuVerdict *verdict) {
  if (knows_first_id(self) && try_usual_files(self) && !starts_with_background(self))
    return TRUE;
  self->labels = NULL;
  return try_recognised(self, verdict);
}

void npu_draft_find_labels(NpuDraft *self, const NpuExported *exported, const NpuChoice *choice) {
  guint classes = npu_plan_get_decoder(choice->plan)->num_classes;
  gboolean map = g_str_equal(self->type, "semantic");

  if (g_str_equal(self->type, "embedding") || g_str_equal(self->type, "db-text") ||
      self->usual->boxless)
    return;
  if (exported->classes > 0 && exported->classes == classes) {
    self->why_labels = npu_draft_printf(self, "the %u stored in the model are used", classes);
    return;
  }
  if (try_file(self, exported->labels, "from config.json"))
    return;
  if (classes == 0 && !map) {
    if (!name_class_ids(self, &choice->verdict))
      self->why_labels = "names.txt   # the model does not show how its classes are numbered, so "
                         "they are shown as numbers";
    return;
  }
  if (classes == 0)
    classes = npu_draft_count_last_channels(self);
  if (!try_usual_files(self) && !try_built_in(self, classes, &choice->verdict) &&
      !(classes > 2 && try_labels_folder(self, classes)))
    self->why_labels = "names.txt   # none were found, so classes are shown as numbers";
}
