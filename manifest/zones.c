#include "manifest/zones.h"

#include "manifest/yaml/text.h"
#include "manifest/yaml/value.h"
#include "runtime/zones/geometry.h"

#define FORMAT_VERSION 1
#define LONGEST_DWELL (7 * 24 * 3600)
#define LEAST_AREA 1e-6
#define LINE_POINTS "[[0.5, 0], [0.5, 1]]"
#define ZONE_POINTS "[[0.1, 0.8], [0.3, 0.8], [0.3, 1]]"

gboolean npu_node_check_names(const NpuNode *map, guint limit, const gchar *example) {
  if (!map || map->kind == NPU_NODE_NULL)
    return FALSE;
  if (map->kind != NPU_NODE_MAP)
    return npu_node_fail(map, "must be a mapping of names\nhint: write each as \"%s\"", example);
  if (map->length > limit)
    return npu_node_fail(map, "has %u entries; the limit is %u", map->length, limit);
  for (guint i = 0; i < map->length; i++) {
    const NpuNode *key = map->items[i]->key;

    if (!*key->text || strlen(key->text) > NPU_MAX_NAME_BYTES)
      npu_document_fail(map->document, key->line, key->column, NPU_ERROR_INVALID,
                        "a name must have from 1 to " G_STRINGIFY(NPU_MAX_NAME_BYTES) " bytes");
    for (guint j = 0; j < i && !map->items[i]->merged; j++) {
      if (!map->items[j]->merged && g_str_equal(map->items[j]->key->text, key->text))
        npu_node_fail(map->items[i], "is also on line %u\nhint: give each its own name",
                      map->items[j]->key->line + 1);
    }
  }
  return TRUE;
}

gboolean npu_node_check_version(const NpuNode *root, gint64 known) {
  const NpuNode *node = npu_node_get(root, "version");
  gint64 version = known;

  if (npu_node_int(node, 0, G_MAXINT, &version) && version != known)
    return npu_node_fail(node,
                         "is %s, but this gst-npu reads version %" G_GINT64_FORMAT "\n"
                         "hint: this is the version of the file's format",
                         node->text, known);
  return TRUE;
}

GStrv npu_node_labels(const NpuNode *node) {
  g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
  const gchar *label;

  if (!node || !npu_node_check_count(node, NPU_MAX_SHAPE_LABELS))
    return NULL;
  if (npu_node_count(node) == 0)
    npu_node_fail(node, "is empty, so nothing would match\nhint: remove the key to take all");
  for (guint i = 0; i < npu_node_count(node); i++) {
    if (!npu_node_text(npu_node_item(node, i), &label))
      continue;
    if (node->kind == NPU_NODE_SCALAR && strchr(label, ','))
      npu_node_fail(node, "is one label with a comma in it\nhint: write a list, as [%s]", label);
    g_strv_builder_add(labels, label);
  }
  return g_strv_builder_end(labels);
}

static gboolean read_fraction(const NpuNode *node, gdouble *value) {
  gfloat checked;

  if (node->text && npu_text_to_number(node->text, value) && *value > 1)
    return npu_node_fail(node,
                         "is %s, but points are fractions of the frame, from 0 to 1\n"
                         "hint: divide pixels by the frame's width or height",
                         node->text);
  return npu_node_float(node, 0, 1, &checked);
}

static gboolean read_point(const NpuNode *node, NpuPoint *point) {
  if (node->kind != NPU_NODE_LIST || node->length != 2)
    return npu_node_fail(node, "must be two numbers, across and down\n"
                               "hint: write [0.5, 0.25], with a point in each decimal");
  return read_fraction(node->items[0], &point->x) && read_fraction(node->items[1], &point->y);
}

static gboolean is_same_point(NpuPoint a, NpuPoint b) {
  return G_APPROX_VALUE(a.x, b.x, 1e-6) && G_APPROX_VALUE(a.y, b.y, 1e-6);
}

static gboolean read_points(const NpuNode *node, NpuShape *shape) {
  if (!node || !npu_node_check_count(node, NPU_MAX_SHAPE_POINTS))
    return FALSE;
  shape->points = g_new(NpuPoint, npu_node_count(node));
  for (guint i = 0; i < npu_node_count(node); i++) {
    NpuPoint point = {0};

    if (!read_point(npu_node_item(node, i), &point))
      return FALSE;
    if (i == 0 || !is_same_point(point, shape->points[shape->n_points - 1]))
      shape->points[shape->n_points++] = point;
  }
  /* Many tools close a polygon by repeating its first point. */
  if (shape->is_zone && shape->n_points > 1 &&
      is_same_point(shape->points[0], shape->points[shape->n_points - 1]))
    shape->n_points--;

  guint least = shape->is_zone ? 3 : 2;
  if (shape->n_points < least)
    return npu_node_fail(node, "needs at least %u different points\nhint: such as %s", least,
                         shape->is_zone ? ZONE_POINTS : LINE_POINTS);
  if (npu_shape_is_tangled(shape))
    return npu_node_fail(node, "has edges that cross\nhint: list the points in their order %s",
                         shape->is_zone ? "round the zone" : "along the line");
  if (shape->is_zone && npu_shape_get_area(shape) < LEAST_AREA)
    return npu_node_fail(node, "lie on one line, so the zone is empty\nhint: put it under "
                               "\"lines\", or move a point");
  return TRUE;
}

static void read_shape(const NpuNode *node, NpuShape *shape) {
  static const gchar *const common[] = {"points", "labels", "margin", NULL};
  static const gchar *const sides[] = {"left", "right", NULL};
  const gchar *const own[] = {shape->is_zone ? "dwell" : "to", NULL};
  guint side;

  shape->name = g_strdup(node->key->text);
  shape->margin = NPU_DEFAULT_MARGIN;
  if (!npu_node_check_keys(node, common, own, NULL))
    return;
  read_points(npu_node_require(node, "points", shape->is_zone ? ZONE_POINTS : LINE_POINTS), shape);
  shape->labels = npu_node_labels(npu_node_get(node, "labels"));
  npu_node_float(npu_node_get(node, "margin"), 0, 4, &shape->margin);
  if (shape->is_zone)
    npu_node_float(npu_node_get(node, "dwell"), 0, LONGEST_DWELL, &shape->dwell);
  else if (npu_node_choice(npu_node_get(node, "to"), sides, &side))
    shape->to = side == 0 ? NPU_SIDE_LEFT : NPU_SIDE_RIGHT;
}

static const NpuShape *find_shape(const GPtrArray *shapes, const gchar *name) {
  for (guint i = 0; i < shapes->len; i++) {
    if (g_str_equal(((NpuShape *)shapes->pdata[i])->name, name))
      return shapes->pdata[i];
  }
  return NULL;
}

static void read_shapes(const NpuNode *map, gboolean is_zone, GPtrArray *shapes) {
  if (!npu_node_check_names(map, NPU_MAX_SHAPES,
                            is_zone ? "till: {points: " ZONE_POINTS "}"
                                    : "door: {points: " LINE_POINTS "}"))
    return;
  for (guint i = 0; i < map->length; i++) {
    const NpuShape *namesake = find_shape(shapes, map->items[i]->key->text);

    if (namesake && namesake->is_zone != is_zone)
      npu_node_fail(map->items[i], "has the name of a line\nhint: give each its own name");
    if (namesake)
      continue;

    NpuShape *shape = g_new0(NpuShape, 1);
    shape->is_zone = is_zone;
    read_shape(map->items[i], shape);
    g_ptr_array_add(shapes, shape);
  }
}

GPtrArray *npu_zones_read(const NpuNode *lines, const NpuNode *zones) {
  GPtrArray *shapes = npu_shapes_new();

  read_shapes(lines, FALSE, shapes);
  read_shapes(zones, TRUE, shapes);
  return shapes;
}

GPtrArray *npu_zones_parse(const gchar *name, const gchar *text, GError **error) {
  static const NpuDocumentKind kind = {"the zones file",
                                       "write \"lines: {door: {points: " LINE_POINTS "}}\""};
  static const gchar *const keys[] = {"version", "lines", "zones", NULL};
  g_autoptr(NpuDocument) document = npu_document_parse_as(&kind, name, ".", text);
  g_autoptr(GPtrArray) shapes = NULL;

  if (npu_node_check_version(document->root, FORMAT_VERSION) &&
      npu_node_check_keys(document->root, keys, NULL))
    shapes = npu_zones_read(npu_node_get(document->root, "lines"),
                            npu_node_get(document->root, "zones"));
  if (shapes && shapes->len == 0 && document->n_faults == 0)
    npu_node_fail(document->root, "has no line and no zone\nhint: %s", kind.start);
  return npu_document_finish(document, error) ? g_steal_pointer(&shapes) : NULL;
}
