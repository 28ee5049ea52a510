#include "tools/accuracy/coco.h"

#include <math.h>

#include "runtime/base/private.h"
#include "tools/accuracy/json-file.h"

/* Past this, a double no longer holds every whole number. */
#define MAX_WHOLE 9007199254740992.0

typedef struct {
  const gchar *path;
  const gchar *list; /* the list being read, and the place in it */
  guint index;
  JsonObject *entry;
  GError **error;
  CocoSet *set;
  GHashTable *images; /* an id's key to its place, plus one */
} Reading;

static gboolean refuse(const Reading *self, const gchar *key, const gchar *fault) {
  JsonNode *node = json_file_get_member(self->entry, key);
  g_autofree gchar *value = node ? json_to_string(node, FALSE) : g_strdup("missing");

  return npu_fail(self->error, NPU_ERROR_INVALID, "%s: %s[%u].%s is %.80s, but %s", self->path,
                  self->list, self->index, key, value, fault);
}

static const gchar *get_string(JsonNode *node) {
  return node && json_node_get_value_type(node) == G_TYPE_STRING ? json_node_get_string(node)
                                                                 : NULL;
}

/* Converters from CSV and XML leave numbers in quotes. */
static gboolean get_number(JsonNode *node, gdouble *value) {
  GType type = node ? json_node_get_value_type(node) : G_TYPE_INVALID;
  const gchar *text = get_string(node);
  gchar *end = NULL;

  if (text)
    *value = g_ascii_strtod(text, &end);
  else if (type == G_TYPE_INT64 || type == G_TYPE_DOUBLE)
    *value = json_node_get_double(node);
  else
    return FALSE;
  return isfinite(*value) && (!text || (end > text && !*end));
}

static gboolean get_whole(JsonNode *node, gint64 *value) {
  gdouble number;

  if (node && json_node_get_value_type(node) == G_TYPE_INT64) {
    *value = json_node_get_int(node);
    return TRUE;
  }
  if (get_string(node))
    return g_ascii_string_to_signed(get_string(node), 10, G_MININT64, G_MAXINT64, value, NULL);
  if (!get_number(node, &number) || number != floor(number) || fabs(number) > MAX_WHOLE)
    return FALSE;
  *value = (gint64)number;
  return TRUE;
}

static JsonNode *member(const Reading *self, const gchar *key) {
  return json_file_get_member(self->entry, key);
}

/* As JSON. */
static gchar *read_image_id(const Reading *self, const gchar *key) {
  gint64 number;

  if (get_string(member(self, key)))
    return json_to_string(member(self, key), FALSE);
  if (get_whole(member(self, key), &number))
    return g_strdup_printf("%" G_GINT64_FORMAT, number);
  refuse(self, key, "must be a whole number or a string");
  return NULL;
}

/* So that 7 and "7" are one image. */
static gchar *make_key(const gchar *id) {
  return id[0] == '"' ? g_strndup(id + 1, strlen(id) - 2) : g_strdup(id);
}

static gboolean read_image(Reading *self) {
  const gchar *file = get_string(member(self, "file_name"));
  CocoImage image = {0};

  if (!file || !*file)
    return refuse(self, "file_name", "must name the image's file");
  image.id = read_image_id(self, "id");
  if (!image.id)
    return FALSE;
  image.file = g_strdup(file);
  if (!get_number(member(self, "width"), &image.width) ||
      !get_number(member(self, "height"), &image.height))
    image.width = image.height = 0;
  g_array_append_val(self->set->images, image);
  return g_hash_table_insert(self->images, make_key(image.id), NULL) ||
         refuse(self, "id", "an earlier image has that id");
}

static gboolean read_category(Reading *self) {
  const gchar *text = get_string(member(self, "name"));
  g_autofree gchar *name = text ? g_utf8_normalize(text, -1, G_NORMALIZE_NFC) : NULL;
  CocoCategory category;

  if (!get_whole(member(self, "id"), &category.id))
    return refuse(self, "id", "must be a whole number");
  category.name = name && *g_strstrip(name) ? g_steal_pointer(&name)
                                            : g_strdup_printf("%" G_GINT64_FORMAT, category.id);
  category.parent = g_strdup(get_string(member(self, "supercategory")));
  g_array_append_val(self->set->categories, category);
  return TRUE;
}

static gint compare_categories(gconstpointer first, gconstpointer second) {
  const CocoCategory *a = first, *b = second;

  return (a->id > b->id) - (a->id < b->id);
}

static gboolean read_box(const Reading *self, gdouble box[4]) {
  JsonNode *node = member(self, "bbox");
  JsonArray *array = node && JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;
  gboolean sound = array && json_array_get_length(array) == 4;

  for (guint i = 0; sound && i < 4; i++)
    sound = get_number(json_array_get_element(array, i), &box[i]) && (i < 2 || box[i] >= 0);
  return sound || refuse(self, "bbox", "must be [x, y, width, height], with no negative size");
}

static gboolean read_crowd(const Reading *self, gboolean *crowd) {
  JsonNode *node = member(self, "iscrowd");
  gint64 flag = 0;

  if (node && json_node_get_value_type(node) == G_TYPE_BOOLEAN)
    flag = json_node_get_boolean(node);
  else if (node && !JSON_NODE_HOLDS_NULL(node) && !get_whole(node, &flag))
    return refuse(self, "iscrowd", "must be 0 or 1");
  *crowd = flag != 0;
  return TRUE;
}

static gboolean read_label(Reading *self) {
  g_autofree gchar *id = read_image_id(self, "image_id");
  g_autofree gchar *key = id ? make_key(id) : NULL;
  CocoCategory category;
  CocoBox label = {0};

  if (!id)
    return FALSE;
  label.image = GPOINTER_TO_UINT(g_hash_table_lookup(self->images, key));
  if (label.image-- == 0)
    return refuse(self, "image_id", "\"images\" has no such id");
  if (!get_whole(member(self, "category_id"), &category.id) ||
      !g_array_binary_search(self->set->categories, &category, compare_categories, &label.category))
    return refuse(self, "category_id", "\"categories\" has no such id");
  if (!read_box(self, label.box) || !read_crowd(self, &label.crowd))
    return FALSE;
  g_array_append_val(self->set->labels, label);
  return TRUE;
}

static gboolean read_list(Reading *self, JsonNode *root, const gchar *key,
                          gboolean (*read)(Reading *self)) {
  JsonNode *node =
      JSON_NODE_HOLDS_OBJECT(root) ? json_file_get_member(json_node_get_object(root), key) : NULL;
  JsonArray *array = node && JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;

  if (!array || json_array_get_length(array) == 0)
    return npu_fail(self->error, NPU_ERROR_INVALID,
                    "%s: there are no \"%s\"\nhint: a COCO annotation file is an object with the "
                    "lists \"images\", \"annotations\" and \"categories\"",
                    self->path, key);
  self->list = key;
  for (self->index = 0; self->index < json_array_get_length(array); self->index++) {
    node = json_array_get_element(array, self->index);
    if (!JSON_NODE_HOLDS_OBJECT(node))
      return npu_fail(self->error, NPU_ERROR_INVALID, "%s: %s[%u] must be an object", self->path,
                      key, self->index);
    self->entry = json_node_get_object(node);
    if (!read(self))
      return FALSE;
  }
  return TRUE;
}

/* The order decides between equal scores, so it is pycocotools' own. */
static gint compare_images(gconstpointer first, gconstpointer second) {
  const gchar *a = ((const CocoImage *)first)->id, *b = ((const CocoImage *)second)->id;
  gint64 x = g_ascii_strtoll(a, NULL, 10), y = g_ascii_strtoll(b, NULL, 10);

  return x != y ? (x > y) - (x < y) : strcmp(a, b);
}

static gboolean put_in_order(Reading *self) {
  GArray *images = self->set->images, *categories = self->set->categories;

  g_array_sort(images, compare_images);
  for (guint i = 0; i < images->len; i++)
    g_hash_table_insert(self->images, make_key(g_array_index(images, CocoImage, i).id),
                        GUINT_TO_POINTER(i + 1));
  g_array_sort(categories, compare_categories);
  for (guint i = 1; i < categories->len; i++) {
    const CocoCategory *category = &g_array_index(categories, CocoCategory, i);

    if (category->id == category[-1].id)
      return npu_fail(self->error, NPU_ERROR_INVALID,
                      "%s: the categories \"%s\" and \"%s\" both have the id %" G_GINT64_FORMAT,
                      self->path, category[-1].name, category->name, category->id);
  }
  return TRUE;
}

static void clear_image(gpointer data) {
  g_free(((CocoImage *)data)->id);
  g_free(((CocoImage *)data)->file);
}

static void clear_category(gpointer data) {
  g_free(((CocoCategory *)data)->name);
  g_free(((CocoCategory *)data)->parent);
}

CocoSet *coco_read(const gchar *path, GError **error) {
  g_autoptr(JsonNode) root =
      json_file_read(path, COCO_MAX_BYTES, COCO_MAX_DEPTH, "segmentation", error);
  g_autoptr(GHashTable) images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(CocoSet) set = g_new(CocoSet, 1);
  Reading reading = {.path = path, .error = error, .set = set, .images = images};

  set->images = g_array_new(FALSE, FALSE, sizeof(CocoImage));
  set->categories = g_array_new(FALSE, FALSE, sizeof(CocoCategory));
  set->labels = g_array_new(FALSE, FALSE, sizeof(CocoBox));
  g_array_set_clear_func(set->images, clear_image);
  g_array_set_clear_func(set->categories, clear_category);
  if (!root || !read_list(&reading, root, "images", read_image) ||
      !read_list(&reading, root, "categories", read_category) || !put_in_order(&reading) ||
      !read_list(&reading, root, "annotations", read_label))
    return NULL;
  return g_steal_pointer(&set);
}

void coco_free(CocoSet *self) {
  g_array_unref(self->images);
  g_array_unref(self->categories);
  g_array_unref(self->labels);
  g_free(self);
}

gdouble coco_round(gdouble value, guint decimals) {
  gdouble scale = pow(10, decimals);

  return round(value * scale) / scale;
}

static void append_number(GString *text, const gchar *before, gdouble value) {
  gchar digits[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append(text, before);
  g_string_append(text, g_ascii_formatd(digits, sizeof digits, "%.12g", value));
}

GString *coco_write_results(const CocoSet *self, const GArray *detections) {
  GString *text = g_string_new("[");

  for (guint i = 0; i < detections->len; i++) {
    const CocoBox *found = &g_array_index(detections, CocoBox, i);

    g_string_append_printf(text, "%s\n{\"image_id\": %s, \"category_id\": %" G_GINT64_FORMAT,
                           i ? "," : "", g_array_index(self->images, CocoImage, found->image).id,
                           g_array_index(self->categories, CocoCategory, found->category).id);
    for (guint side = 0; side < 4; side++)
      append_number(text, side ? ", " : ", \"bbox\": [", found->box[side]);
    append_number(text, "], \"score\": ", found->score);
    g_string_append_c(text, '}');
  }
  return g_string_append(text, "\n]\n");
}
