/* Sizes and the meanings of axes. */
#include "manifest/read/tensor.h"

#include "runtime/tensor/tensor.h"

static const gchar letters[] = NPU_AXIS_LETTERS;

static gint find_axis(const sima_ev_strided_desc *shape, guint axis) {
  for (guint i = 0; i < shape->rank; i++) {
    if (shape->axis_semantics[i] == axis)
      return (gint)i;
  }
  return -1;
}

gboolean npu_shape_is_named(const sima_ev_strided_desc *shape) {
  return shape->rank > 0 && find_axis(shape, SIMA_EV_AXIS_UNKNOWN) < 0;
}

gint64 npu_shape_get(const sima_ev_strided_desc *shape, sima_ev_axis_semantic axis) {
  gint index = find_axis(shape, axis);

  return index < 0 ? 0 : shape->sizes[index];
}

void npu_shape_name(sima_ev_strided_desc *shape, const gchar *axes) {
  for (guint i = 0; axes[i]; i++)
    shape->axis_semantics[i] = (guint8)(strchr(letters, axes[i]) - letters);
}

gboolean npu_shape_reorder(sima_ev_strided_desc *shape, const sima_ev_strided_desc *like) {
  sima_ev_strided_desc next = {.rank = like->rank};

  if (!npu_shape_is_named(shape) || !npu_shape_is_named(like))
    return FALSE;
  for (guint i = 0; i < shape->rank; i++) {
    if (shape->sizes[i] > 1 && find_axis(like, shape->axis_semantics[i]) < 0)
      return FALSE;
  }
  for (guint i = 0; i < like->rank; i++) {
    gint from = find_axis(shape, like->axis_semantics[i]);

    next.axis_semantics[i] = like->axis_semantics[i];
    next.sizes[i] = from < 0 ? 1 : shape->sizes[from];
  }
  *shape = next;
  return TRUE;
}

const gchar *npu_shape_text(NpuDocument *document, const sima_ev_strided_desc *shape) {
  GString *text = g_string_new("[");

  for (guint i = 0; i < shape->rank; i++) {
    g_string_append(text, i > 0 ? "," : "");
    if (shape->sizes[i] == NPU_FREE_SIZE)
      g_string_append_c(text, '?');
    else
      g_string_append_printf(text, "%" G_GINT64_FORMAT, shape->sizes[i]);
  }
  return npu_arena_take(document->arena, g_string_free(g_string_append_c(text, ']'), FALSE));
}

static gboolean read_sizes(const NpuNode *node, sima_ev_strided_desc *shape) {
  sima_ev_strided_desc next = {.rank = npu_node_count(node)};

  if (node->kind != NPU_NODE_LIST)
    return npu_node_fail(node, "must be a list of sizes\nhint: write it as [1, 3, 640, 640]");
  if (!npu_node_check_count(node, SIMA_EV_MAX_RANK))
    return FALSE;
  for (guint i = 0; i < next.rank; i++) {
    if (g_strcmp0(node->items[i]->text, "-1") == 0)
      next.sizes[i] = NPU_FREE_SIZE;
    else if (!npu_node_int(node->items[i], 1, (gint64)NPU_MAX_TENSOR_BYTES, &next.sizes[i]))
      return FALSE;
  }
  if (next.rank == shape->rank)
    memcpy(next.axis_semantics, shape->axis_semantics, sizeof next.axis_semantics);
  *shape = next;
  return TRUE;
}

static gboolean read_axes(const NpuNode *node, gboolean may_reorder, sima_ev_strided_desc *shape) {
  sima_ev_strided_desc named = {0};
  g_autofree gchar *axes = NULL;
  const gchar *text = NULL;

  if (!npu_node_text(node, &text))
    return FALSE;
  axes = g_ascii_strup(text, -1);
  named.rank = strlen(axes);
  if (named.rank > SIMA_EV_MAX_RANK || strspn(axes, letters) != named.rank)
    return npu_node_fail(node,
                         "must have a letter of N, C, D, H, W or ? for each axis, such as NHWC");
  npu_shape_name(&named, axes);
  if (may_reorder && npu_shape_reorder(shape, &named))
    return TRUE;
  if (named.rank != shape->rank)
    return npu_node_fail(node, "names %u axes, but the shape %s has %u", named.rank,
                         npu_shape_text(node->document, shape), shape->rank);
  npu_shape_name(shape, axes);
  return TRUE;
}

gboolean npu_read_shape(const NpuNode *node, sima_ev_strided_desc *shape) {
  const NpuNode *sizes = npu_node_get(node, "shape");
  const NpuNode *axes = npu_node_get(node, "axes");

  return (!sizes || read_sizes(sizes, shape)) && (!axes || read_axes(axes, !sizes, shape));
}

void npu_tensor_take_axes(sima_ev_tensor_desc *desc, const sima_ev_strided_desc *shape) {
  memcpy(desc->logical.axis_semantics, shape->axis_semantics, SIMA_EV_MAX_RANK);
  if (desc->physical_kind == SIMA_EV_LAYOUT_STRIDED)
    memcpy(desc->physical.strided.axis_semantics, shape->axis_semantics, SIMA_EV_MAX_RANK);
}
