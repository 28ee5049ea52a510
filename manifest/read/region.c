#include "manifest/read/region.h"

static void read_scale(const NpuNode *node, NpuRegionShape *shape) {
  const NpuField *field = npu_field_find(npu_region_fields, "scale");

  if (node->kind == NPU_NODE_LIST)
    npu_read_field(node, field, shape);
  else if (npu_node_float(node, field->min, field->max, &shape->scale[0]))
    shape->scale[1] = shape->scale[0];
}

static void check_pair(const NpuNode *node, const guint *pair, guint length) {
  if (node && (length != 2 || pair[0] == pair[1]))
    npu_node_fail(node, "needs the numbers of two different keypoints\n"
                        "hint: they count from 0, as in [0, 2]");
}

static gboolean holds_pairs(const NpuNode *node, guint n_values) {
  for (guint i = 0; i < npu_node_count(node); i++) {
    const NpuNode *item = npu_node_item(node, i);

    if (item->kind == NPU_NODE_LIST && item->length != 2)
      return FALSE;
  }
  return n_values % 2 == 0;
}

static void check_places(const NpuNode *node, const NpuRegionShape *shape) {
  gboolean differ = FALSE;

  for (guint i = 2; i < shape->fit_keypoints_len; i++)
    differ = differ || shape->fit_keypoints[i] != shape->fit_keypoints[i % 2];
  if (!differ || !holds_pairs(node, shape->fit_keypoints_len))
    npu_node_fail(node, "needs an x and a y for each keypoint, at two places or more\n"
                        "hint: write them in the input's pixels, as [[38.3, 51.7], [73.5, 51.5]]");
}

void npu_region_read(const NpuNode *node, NpuRegionShape *shape) {
  if (!node || !npu_node_check_keys(node, npu_field_keys(node->document, npu_region_fields), NULL))
    return;

  const NpuNode *upright = npu_node_get(node, "upright"), *level = npu_node_get(node, "level");
  const NpuNode *fit = npu_node_get(node, "fit-keypoints"), *scale = npu_node_get(node, "scale");
  if (scale)
    read_scale(scale, shape);
  if (!npu_read_fields(node, npu_region_fields, shape))
    return;
  check_pair(upright, shape->upright, shape->upright_len);
  check_pair(level, shape->level, shape->level_len);
  if (upright && level)
    npu_node_fail(level, "turns the box, and so does upright\nhint: keep one of the two");
  if (!fit)
    return;
  check_places(fit, shape);
  for (const NpuField *field = npu_region_fields; field->member; field++) {
    const NpuNode *other = npu_node_get(node, field->key);

    if (other && other != fit)
      npu_node_fail(other, "has no effect, since fit-keypoints settles the picture's place, size "
                           "and angle\nhint: remove one of the two");
  }
}

gboolean npu_region_check_places(const NpuNode *node, const NpuRegionShape *shape, gint64 width,
                                 gint64 height) {
  const NpuNode *fit = npu_node_get(node, "fit-keypoints");
  gboolean fractions = fit && MIN(width, height) > 2;

  for (guint i = 0; i < shape->fit_keypoints_len; i++)
    fractions = fractions && ABS(shape->fit_keypoints[i]) <= 1;
  return !fractions ||
         npu_node_fail(fit,
                       "puts every keypoint in the input's first pixel\nhint: the places are in "
                       "pixels, so multiply fractions by %" G_GINT64_FORMAT
                       " and %" G_GINT64_FORMAT,
                       width, height);
}
