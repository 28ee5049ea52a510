#include "tools/accuracy/classes.h"

#include "runtime/result/result.h"
#include "tools/cli.h"

#define NONE (-1)
/* For heads that hold class ids, whose count nothing states. */
#define UNCOUNTED_CLASSES 4096
#define COCO_CLASSES 80
#define COCO_LAST_ID 90

struct Classes {
  const CocoSet *set;
  guint count;
  gint *categories;   /* for each class, a place in the set or NONE */
  gboolean *taken;    /* for each category */
  guint first;        /* 1 if the first category is only the others' parent */
  gboolean from_zero; /* the model's first class is known to be 0 */
  guint by_name, by_id;
  const gchar *rule; /* how ids were matched */
};

/* Without case and joiners, and in COCO's words where Pascal VOC has others. */
static gchar *make_key(const gchar *name) {
  static const gchar *const synonyms[][2] = {{"aeroplane", "airplane"},
                                             {"motorbike", "motorcycle"},
                                             {"sofa", "couch"},
                                             {"tvmonitor", "tv"}};
  g_autofree gchar *valid = g_utf8_make_valid(name, -1);
  g_autofree gchar *folded = g_utf8_casefold(valid, -1);
  g_autofree gchar *plain = g_utf8_normalize(folded, -1, G_NORMALIZE_ALL);
  GString *key = g_string_new(NULL);

  for (const gchar *at = plain; *at; at++) {
    if (!strchr(" \t_-", *at))
      g_string_append_c(key, *at);
  }
  for (guint i = 0; i < G_N_ELEMENTS(synonyms); i++) {
    if (g_str_equal(key->str, synonyms[i][0]))
      g_string_assign(key, synonyms[i][1]);
  }
  return g_string_free(key, FALSE);
}

static const CocoCategory *get_category(const Classes *self, guint index) {
  return &g_array_index(self->set->categories, CocoCategory, index);
}

/* For each category, whether a label has it. */
static gboolean *find_used(const CocoSet *set) {
  gboolean *used = g_new0(gboolean, set->categories->len);

  for (guint i = 0; i < set->labels->len; i++)
    used[g_array_index(set->labels, CocoBox, i).category] = TRUE;
  return used;
}

/* Roboflow's files start with a category that has no labels, and is the others' supercategory.
 * Where a converter has dropped that key, it shows as an id 0 for which the model has no class. */
static gboolean starts_with_parent(const Classes *self) {
  g_autofree gboolean *used = find_used(self->set);
  guint count = self->set->categories->len;
  gboolean is_parent = get_category(self, 0)->id == 0 && count == self->count + 1;

  for (guint i = 0; i < self->count; i++) {
    if (self->categories[i] == 0)
      return FALSE;
  }
  for (guint i = 1; i < count; i++)
    is_parent |= g_strcmp0(get_category(self, i)->parent, get_category(self, 0)->name) == 0;
  return is_parent && !used[0];
}

/* Some exporters add a parent category with a child's name and no labels, so those with labels are
 * entered last. */
static GHashTable *index_names(const Classes *self) {
  GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  guint count = self->set->categories->len;
  g_autofree gboolean *used = find_used(self->set);

  for (guint i = 0; i < 2 * count; i++) {
    if (used[i % count] == (i >= count))
      g_hash_table_insert(names, make_key(get_category(self, i % count)->name),
                          GUINT_TO_POINTER(i % count + 1));
  }
  return names;
}

static void match_names(Classes *self, const SimaPluginBoxDecodeStagePayload *decode) {
  g_autoptr(GHashTable) names = index_names(self);

  for (guint i = 0; i < decode->labels_len; i++) {
    g_autofree gchar *key = make_key(decode->labels[i]);
    gint category = GPOINTER_TO_INT(g_hash_table_lookup(names, key)) - 1;

    if (category != NONE) {
      self->categories[i] = category;
      self->taken[category] = TRUE;
      self->by_name++;
    }
  }
}

typedef enum {
  BY_ORDER,
  BY_ID,
  BY_ID_FROM_ONE,
  N_RULES,
} Rule;

/* The class that @rule gives a category. */
static gint64 apply_rule(const Classes *self, Rule rule, guint category) {
  gint64 id = MAX(get_category(self, category)->id, NONE);

  return rule == BY_ORDER ? (gint64)category - self->first : rule == BY_ID ? id : id - 1;
}

/* A rule must agree with every match by name, or "cat" could be scored as "car". */
static gboolean rule_fits(const Classes *self, Rule rule, gboolean counted) {
  guint categories = self->set->categories->len;

  for (guint i = 0; i < self->count; i++) {
    if (self->categories[i] != NONE && apply_rule(self, rule, self->categories[i]) != i)
      return FALSE;
  }
  if (rule == BY_ORDER)
    return categories - self->first == (counted ? self->count : COCO_CLASSES) ||
           (!counted && self->from_zero && get_category(self, self->first)->id == 1 &&
            get_category(self, categories - 1)->id == categories - self->first);
  /* With a background, or more classes than ids, the ids are the classes' own numbers. */
  return rule != BY_ID || self->by_name > 0 || self->count != COCO_LAST_ID ||
         get_category(self, categories - 1)->id != COCO_LAST_ID;
}

static void match_ids(Classes *self, gboolean counted) {
  static const gchar *const names[] = {"in the order of their ids", "class N as id N",
                                       "class N as id N + 1"};
  Rule rule = BY_ORDER;

  while (rule < N_RULES && !rule_fits(self, rule, counted))
    rule++;
  for (guint i = 0; rule < N_RULES && i < self->set->categories->len; i++) {
    gint64 class_id = apply_rule(self, rule, i);

    if (!self->taken[i] && class_id >= 0 && class_id < self->count &&
        self->categories[class_id] == NONE) {
      self->categories[class_id] = (gint)i;
      self->taken[i] = TRUE;
      self->by_id++;
      self->rule = names[rule];
    }
  }
}

static gboolean check_finds_boxes(const SimaPluginBoxDecodeStagePayload *decode, const gchar *name,
                                  GError **error) {
  static const gchar *const boxless[] = {"classification", "embedding", "semantic", NULL};

  if (!decode)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s ends in tensors, so it finds no boxes\nhint: add a \"decode\" section",
                    name);
  if (g_strv_contains(boxless, decode->decode_type) ||
      g_str_has_suffix(decode->decode_type, "-obb"))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s has the decoder \"%s\", but COCO's labels are of upright boxes", name,
                    decode->decode_type);
  return TRUE;
}

Classes *classes_match(const NpuPlan *plan, const gchar *name, const CocoSet *set, GError **error) {
  const SimaPluginBoxDecodeStagePayload *decode = plan_get_decode(plan);

  if (!check_finds_boxes(decode, name, error))
    return NULL;

  g_autoptr(Classes) self = g_new0(Classes, 1);
  self->set = set;
  self->count = decode->num_classes ? decode->num_classes : UNCOUNTED_CLASSES;
  self->categories = g_new(gint, self->count);
  self->taken = g_new0(gboolean, set->categories->len);
  for (guint i = 0; i < self->count; i++)
    self->categories[i] = NONE;
  match_names(self, decode);
  self->from_zero = g_str_has_prefix(decode->decode_type, "yolo") && decode->class_offset == 0;
  self->first = starts_with_parent(self);
  match_ids(self, decode->num_classes > 0);
  if (self->by_name + self->by_id > 0)
    return g_steal_pointer(&self);
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
              "no class of %s has the name or the id of a category, such as \"%s\"\n"
              "hint: give decode.labels the categories' names",
              name, get_category(self, 0)->name);
  return NULL;
}

void classes_free(Classes *self) {
  g_free(self->categories);
  g_free(self->taken);
  g_free(self);
}

void classes_report(const Classes *self, const gchar *name) {
  guint missed = 0, example = 0;

  for (guint i = self->set->categories->len; i-- > self->first;) {
    missed += !self->taken[i];
    example = self->taken[i] ? example : i;
  }
  if (self->by_id > 0)
    cli_message("%s: classes matched to categories: %u by name, and %u by id (%s)", name,
                self->by_name, self->by_id, self->rule);
  if (missed > 0)
    cli_message("%s: it has no class for %u of the categories, such as \"%s\"", name, missed,
                get_category(self, example)->name);
}

void classes_collect(const Classes *self, const NpuResult *result, guint image, GArray *boxes) {
  for (guint i = 0; result && result->detections && i < result->detections->len; i++) {
    const NpuDetection *found = result->detections->pdata[i];

    if ((guint)found->class_id >= self->count || self->categories[found->class_id] == NONE)
      continue;

    CocoBox box = {image,
                   self->categories[found->class_id],
                   {coco_round(found->box.x, 2), coco_round(found->box.y, 2),
                    coco_round(found->box.width, 2), coco_round(found->box.height, 2)},
                   coco_round(found->score, 6)};
    g_array_append_val(boxes, box);
  }
}
